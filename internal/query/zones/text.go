package zones

import (
	"fmt"
	"strconv"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Print prints the answer for people.
func (r Routing) Print(to *query.Page) { page{to}.routing(r) }

// routing prints whether zone hints would be on, and each zone's part in that.
func (p page) routing(r Routing) {
	if r.Hints {
		p.SayStyled(render.Green, "Hints would be on with %s.", words.Count(r.Endpoints, "endpoint"))
	} else {
		p.SayStyled(render.Red, "Hints would be off. The controller says: %s.", r.Reason)
	}
	if r.Endpoints == 0 && r.Replicas > 0 {
		p.SayStyled(render.Yellow, "There is no room for any replica: kubectl numa fit tells why.")
	} else if r.Endpoints < r.Replicas {
		replicas := words.Count(r.Replicas, "replica")
		p.SayStyled(render.Yellow, "There is room for only %d of %s.", r.Endpoints, replicas)
	}
	t := render.NewTable("ZONE", "CPUS", "SHARE", "NEEDS", "FIT", "GETS", "OVERLOAD")
	var cramped []string
	for _, z := range r.Zones {
		overload := "-"
		if z.Overload != nil {
			overload = fmt.Sprintf("%.0f%%", 100*max(*z.Overload, 0))
		}
		t.Add(
			z.Zone,
			query.Cores(z.MilliCPU),
			fmt.Sprintf("%.0f%%", 100*z.Share),
			strconv.Itoa(z.Needs),
			strconv.Itoa(z.Fit),
			strconv.Itoa(z.Endpoints),
			overload,
		)
		if z.Endpoints < z.Needs {
			t.Paint(6, render.Red)
		}
		if z.Fit < z.Needs {
			cramped = append(cramped, z.Zone)
		}
	}
	if len(r.Zones) > 0 {
		p.ShortTable(t, "zone")
	}
	if r.Hints && cramped != nil {
		p.SayStyled(render.Yellow, "Too few replicas fit in %s: some traffic would cross zones.",
			p.Names(cramped, query.ShortList))
	}
	switch {
	case r.Smallest > 0:
		p.Say("The smallest count that works is %d.", r.Smallest)
	case len(r.Zones) < 2: // the controller's reason speaks of labels even then
		p.Say("No count would work: hints need ready workers in two zones or more.")
	default:
		p.Say("No count that fits would work.")
	}
	p.Displaced(r.Displaced)
	p.Caveats(r.Caveats)
	p.Unchecked(planner.Verdict{Outcome: planner.NotKnown, Unchecked: r.Unchecked})
}
