package place

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet/admission"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Print prints the answer for people.
func (o One) Print(to *query.Page) { page{to}.plan(o.Plan) }

// Print prints the answer for people.
func (s Several) Print(to *query.Page) { page{to}.together(s.Result) }

// plan prints where replicas would go, or what stands in the way.
func (p page) plan(result planner.Plan) {
	unmet := result.Unmet
	if result.Short > 0 && result.Short < result.Replicas {
		unmet += fmt.Sprintf(" (%d short)", result.Short)
	}
	switch result.Outcome {
	case planner.Placed:
		p.placed(result)
	case planner.Impossible:
		p.SayStyled(render.Red, "Impossible: %s.", unmet)
	default:
		p.SayStyled(render.Yellow, "No plan is known: %s.", unmet)
	}
	if result.Outcome != planner.Placed && result.Room == 0 && result.Unknown == nil && result.Warnings == nil {
		p.Say("For each node's reason, run kubectl numa fit on the same pod.")
	}
	p.Displaced(result.Displaced)
	p.Caveats(result.Caveats)
	p.Unchecked(result.Verdict)
}

func (p page) placed(result planner.Plan) {
	if result.Replicas == 0 {
		p.SayStyled(render.Bold, "There is no replica to place.")
		return
	}
	p.SayStyled(render.Bold, "The plan puts %s on %s; there is room for %d.",
		words.Count(result.Replicas, "replica"), words.Count(len(result.Nodes), "node"), result.Room)
	header := []string{"NODE"}
	for _, groups := range result.Groups {
		if groups.Key == cluster.KeyNode {
			continue
		}
		header = append(header, strings.ToUpper(string(groups.Key)))
		var shares []string
		for _, name := range slices.Sorted(maps.Keys(groups.Replicas)) {
			shares = append(shares, fmt.Sprintf("%d in %s", groups.Replicas[name], name))
		}
		p.Say("By %s: %s.", groups.Key, p.Names(shares, 2*query.ShortList))
	}
	t := render.NewTable(append(header, "REPLICAS", "STRANDED", "NUMA OF EACH")...)
	for _, at := range result.Nodes {
		row := []string{at.Node}
		for i, key := range result.Keys {
			if key != cluster.KeyNode {
				row = append(row, at.Groups[i])
			}
		}
		t.Add(append(
			row,
			strconv.Itoa(at.Replicas),
			query.Size(admission.Size{CPUs: at.StrandedCPUs}),
			numaOfEach(at),
		)...)
	}
	if len(result.Nodes) > 0 {
		p.ShortTable(t, "node")
	}
}

func numaOfEach(at planner.Placement) string {
	if !slices.ContainsFunc(at.DeviceNUMA, func(ids []int) bool { return len(ids) > 0 }) {
		return listsOf(at.NUMA)
	}
	return listsOf(at.NUMA) + "; devices " + listsOf(at.DeviceNUMA)
}

func listsOf(replicas [][]int) string {
	if !slices.ContainsFunc(replicas, func(ids []int) bool { return len(ids) > 0 }) {
		return "not pinned"
	}
	var lists []string
	for _, ids := range replicas {
		lists = append(lists, query.IDList(ids))
	}
	return strings.Join(lists, " ")
}

// together prints where the pods of several workloads would go.
func (p page) together(result planner.Result) {
	t := render.NewTable("WORKLOAD", "NODE", "REPLICAS", "NUMA OF EACH")
	short := render.NewTable("WORKLOAD", "REPLICAS", "ROOM FOUND FOR")
	pods := 0
	for _, part := range result.Workloads {
		pods += part.Replicas
		short.Add(part.Workload, strconv.Itoa(part.Replicas), strconv.Itoa(part.Placed))
		for _, at := range part.Nodes {
			t.Add(part.Workload, at.Node, strconv.Itoa(at.Replicas), numaOfEach(at))
		}
	}
	switch result.Outcome {
	case planner.Placed:
		p.SayStyled(render.Bold, "The plan holds %s of %s.",
			words.Count(pods, "replica"), words.Count(len(result.Workloads), "workload"))
		p.ShortTable(t, "row")
	case planner.Impossible:
		p.SayStyled(render.Red, "Impossible: %s.", result.Unmet)
		p.ShortTable(short, "workload")
	default:
		p.SayStyled(render.Yellow, "No plan is known: %s.", result.Unmet)
		p.ShortTable(short, "workload")
	}
	p.Displaced(result.Displaced)
	p.Unchecked(result.Verdict)
}
