package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet/admission"
)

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
