package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet/admission"
)

// Plan prints where replicas would go, or what stands in the way.
func (p *Page) Plan(result plan.Plan) {
	unmet := result.Unmet
	if result.Short > 0 {
		unmet += fmt.Sprintf(" (%d short)", result.Short)
	}
	switch result.Outcome {
	case plan.Placed:
		p.placed(result)
	case plan.Impossible:
		p.SayStyled(render.Red, "Impossible: %s.", unmet)
	default:
		p.SayStyled(render.Yellow, "No plan is known: %s.", unmet)
	}
	if result.Room == 0 && result.Unknown == nil && result.Warnings == nil {
		p.Say("No node admits the pod: kubectl numa fit tells why.")
	}
	p.displaced(result.Displaced)
	p.caveats(result.Caveats)
}

func (p *Page) placed(result plan.Plan) {
	p.SayStyled(render.Bold, "Placed %s on %s; there is room for %d.",
		render.Count(result.Replicas, "replica"), render.Count(len(result.Nodes), "node"), result.Room)
	header := []string{"NODE"}
	for _, groups := range result.Groups {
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
	t := render.NewTable(append(header, "REPLICAS", "STRANDED", "NUMA OF EACH")...)
	for _, at := range result.Nodes {
		row := []string{at.Node}
		for i, key := range result.Keys {
			if key != fleet.KeyNode {
				row = append(row, at.Groups[i])
			}
		}
		t.Add(append(
			row,
			strconv.Itoa(at.Replicas),
			size(admission.Size{CPUs: at.StrandedCPUs}),
			numaOfEach(at.NUMA),
		)...)
	}
	if len(result.Nodes) > 0 {
		p.ShortTable(t, "node")
	}
}

func numaOfEach(replicas [][]int) string {
	if !slices.ContainsFunc(replicas, func(ids []int) bool { return len(ids) > 0 }) {
		return "not pinned"
	}
	var lists []string
	for _, ids := range replicas {
		lists = append(lists, idList(ids))
	}
	return strings.Join(lists, " ")
}
