package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/admission"
	"github.com/numascout/numascout/fleet"
	"github.com/numascout/numascout/render"
)

// mostRows keeps a long list to one screen, unless the page is wide.
const mostRows = 30

// shortened prints the table's first rows, and counts the rest.
func (p *Page) shortened(t *table, noun string) {
	more := len(t.rows) - 1 - mostRows
	if more <= 0 || p.Wide {
		p.table(t)
		return
	}
	t.rows = t.rows[:1+mostRows]
	p.table(t)
	p.Say("And %s: -o wide lists all.", render.Count(more, "more "+noun))
}

// Plan prints where replicas would go, or what stands in the way.
func (p *Page) Plan(plan fleet.Plan) {
	unmet := plan.Unmet
	if plan.Short > 0 {
		unmet += fmt.Sprintf(" (%d short)", plan.Short)
	}
	switch plan.Outcome {
	case fleet.Placed:
		p.placed(plan)
	case fleet.Impossible:
		p.say(render.Red, "Impossible: %s.", unmet)
	default:
		p.say(render.Yellow, "No plan is known: %s.", unmet)
	}
	if plan.Room == 0 && plan.Unknown == nil && plan.Warnings == nil {
		p.Say("No node admits the pod: kubectl numa fit tells why.")
	}
	if p.caveats(plan.Caveats); plan.Outcome == fleet.Placed {
		p.LeftOut()
	}
}

func (p *Page) placed(plan fleet.Plan) {
	p.say(render.Bold, "Placed %s on %s; there is room for %d.", render.Count(plan.Replicas, "replica"), render.Count(len(plan.Nodes), "node"), plan.Room)
	header := []string{"NODE"}
	for _, groups := range plan.Groups {
		if groups.Key == fleet.KeyNode {
			continue
		}
		header = append(header, strings.ToUpper(string(groups.Key)))
		var shares []string
		for _, name := range slices.Sorted(maps.Keys(groups.Replicas)) {
			shares = append(shares, fmt.Sprintf("%d in %s", groups.Replicas[name], name))
		}
		p.Say("By %s: %s.", groups.Key, p.names(shares, 2*shortList))
	}
	t := newTable(append(header, "REPLICAS", "STRANDED", "NUMA OF EACH")...)
	for _, at := range plan.Nodes {
		row, numa := []string{at.Node}, []string{}
		for i, key := range plan.Keys {
			if key != fleet.KeyNode {
				row = append(row, at.Groups[i])
			}
		}
		for _, ids := range at.NUMA {
			numa = append(numa, idList(ids))
		}
		if !slices.ContainsFunc(at.NUMA, func(ids []int) bool { return len(ids) > 0 }) {
			numa = []string{"not pinned"}
		}
		t.add(append(row, strconv.Itoa(at.Replicas), size(admission.Size{CPUs: at.StrandedCPUs}), strings.Join(numa, " "))...)
	}
	if len(plan.Nodes) > 0 {
		p.shortened(t, "node")
	}
}

// Routing prints whether zone hints would be on, and each zone's part in that.
func (p *Page) Routing(r fleet.Routing) {
	if r.Hints {
		p.say(render.Green, "Hints would be on with %s.", render.Count(r.Endpoints, "endpoint"))
	} else {
		p.say(render.Red, "Hints would be off. The controller says: %s.", r.Reason)
	}
	if r.Endpoints < r.Replicas {
		p.say(render.Yellow, "Only %d of %s fit.", r.Endpoints, render.Count(r.Replicas, "replica"))
	}
	t := newTable("ZONE", "CPUS", "SHARE", "NEEDS", "FIT", "GETS", "OVERLOAD")
	var cramped []string
	for _, z := range r.Zones {
		overload := "-"
		if z.Overload != nil {
			overload = fmt.Sprintf("%.0f%%", 100*max(*z.Overload, 0))
		}
		t.add(z.Zone, cores(z.MilliCPU), fmt.Sprintf("%.0f%%", 100*z.Share), strconv.Itoa(z.Needs), strconv.Itoa(z.Fit), strconv.Itoa(z.Endpoints), overload)
		if z.Endpoints < z.Needs {
			t.paint(6, render.Red)
		}
		if z.Fit < z.Needs {
			cramped = append(cramped, z.Zone)
		}
	}
	if len(r.Zones) > 0 {
		p.shortened(t, "zone")
	}
	if r.Hints && cramped != nil {
		p.say(render.Yellow, "Too few replicas fit in %s: some traffic would cross zones.", p.names(cramped, shortList))
	}
	switch {
	case r.Smallest > 0:
		p.Say("The smallest count that works is %d.", r.Smallest)
	case len(r.Zones) < 2: // the controller's reason speaks of labels even then
		p.Say("No count would work: hints need ready workers in two zones or more.")
	default:
		p.Say("No count that fits would work.")
	}
	if p.caveats(r.Caveats); r.Hints {
		p.LeftOut()
	}
}

// Decision prints a claim's answer and its figures.
func (p *Page) Decision(d fleet.Decision) {
	style := map[fleet.ClaimOutcome]render.Style{fleet.Accepted: render.Green, fleet.Rejected: render.Red}[d.Outcome]
	p.say(cmp.Or(style, render.Yellow), "%s", DecisionLine(d))
	t := newTable("", "CPU", "MEMORY")
	t.indent = 2
	row := func(label string, cpu, memory int64) { t.add(label, cores(cpu), render.Bytes(memory)) }
	row("Allocatable on "+render.Count(d.Workers, "worker"), d.CPU.Allocatable, d.Memory.Allocatable)
	if d.CPU.Capacity != d.CPU.Allocatable || d.Memory.Capacity != d.Memory.Allocatable {
		row("With over-commit", d.CPU.Capacity, d.Memory.Capacity)
	}
	row("Other namespaces' quotas", d.CPU.OtherQuotas, d.Memory.OtherQuotas)
	row("Available", d.CPU.Available, d.Memory.Available)
	row("Most for one claim", d.CPU.MaxClaim, d.Memory.MaxClaim)
	row("Requested now", d.CPU.Requested, d.Memory.Requested)
	row("Claimed", d.CPU.Claimed, d.Memory.Claimed)
	u := d.Usable
	if u != nil {
		row("Usable by "+render.Count(int(u.Replicas), "more pod"), u.MilliCPU, u.Memory)
	}
	if p.table(t); u != nil {
		p.Say("The claim allows %d more of these pods, and the nodes admit %d.", u.ByQuota, u.ByNodes)
	}
	p.caveats(d.Caveats)
}

// DecisionLine is a claim's answer in one sentence.
func DecisionLine(d fleet.Decision) string {
	return strings.TrimSuffix(fmt.Sprintf("The claim of %s is %s: %s", d.Namespace, d.Outcome, strings.Join(d.Reasons, "; ")), ": ") + "."
}
