package fit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/query/why"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet/admission"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Print prints the answer for people.
func (a Answer) Print(to *query.Page) {
	p := page{to}
	for i := range a.workloads {
		w := &a.workloads[i]
		if w.Replicas == 0 && len(w.Kept) > 0 {
			continue
		}
		p.room(w, a.rooms[i])
		p.MemoryGroups(a.groupsOf[i])
		if a.advised[i] != nil {
			a.advised[i].PrintAdvice(to)
		} else {
			p.DeviceShortage(a.vacated.NearestDeviceMiss(w, a.rooms[i].Nodes))
		}
		p.refusalRisks(a.vacated, w, a.rooms[i], a.advised[i])
	}
	p.verdict(a.Result, a.workloads)
}

// room prints one workload's total, and the nodes grouped by their answer.
func (p page) room(w *workload.Workload, room planner.Room) {
	fits := room.Nodes
	total := room.OnNodes
	var nodes int
	var atLeast string
	for _, fit := range fits {
		if fit.Outcome == admission.Admit {
			nodes++
		}
		if fit.AtLeast || fit.Outcome == admission.Unknown {
			atLeast = "at least "
		}
	}
	p.Gap()
	name := cmp.Or(w.Name, "The pod")
	switch {
	case nodes == 0 && atLeast != "":
		p.SayStyled(render.Bold, "%s is not known to fit on any node.", name)
	case nodes == 0:
		p.SayStyled(render.Bold, "%s fits on no node.", name)
	default:
		wanted := ""
		if w.Replicas > total {
			wanted = fmt.Sprintf(", but it asks for %d", w.Replicas)
		}
		p.SayStyled(render.Bold, "%s fits on %d of %s: %s%s in all%s.",
			name, nodes, words.Count(len(fits), "node"), atLeast, words.Count(total, "replica"), wanted)
	}
	p.Answers(query.GroupAnswers(fits), true, w.Waits())
	if quota := room.Quota; quota != nil && quota.Replicas < min(w.Replicas, total) {
		p.Say("The ResourceQuota %s has %s left for %s.", quota.Quota, quota.Resource, words.Count(quota.Replicas, "replica"))
	}
	if p.Wide || placesDevicesOnFewNodes(fits) {
		p.placements(fits)
	}
	warnings := slices.DeleteFunc(planner.CaveatsOf(fits).Warnings, func(l planner.Listing) bool {
		return l.Remark == planner.NUMAOnlyRemark
	})
	p.Listings("Warning", warnings)
}

// placesDevicesOnFewNodes reports whether the table of placements says where devices land, and is short.
func placesDevicesOnFewNodes(fits []planner.NodeRoom) bool {
	nodes := 0
	for _, fit := range fits {
		if slices.ContainsFunc(fit.Containers, func(c admission.Placement) bool { return len(c.DeviceNUMA) > 0 }) {
			nodes++
		}
	}
	return nodes > 0 && nodes <= query.ShortList
}

// placements shows where the first replica's containers would be.
func (p page) placements(fits []planner.NodeRoom) {
	t := render.NewTable("NODE", "CONTAINER", "CPU NUMA", "MEMORY NUMA", "DEVICE NUMA", "ALIGNED")
	for _, fit := range fits {
		for _, c := range fit.Containers {
			aligned, style := query.AlignedWord(c.Aligned)
			t.Add(fit.Node, c.Name, query.IDList(c.CPUNUMA), query.IDList(c.MemoryNUMA), query.IDList(c.DeviceNUMA), aligned)
			t.Paint(5, style)
		}
	}
	if t.Len() > 0 {
		p.Table(t)
	}
	if slices.ContainsFunc(fits, func(fit planner.NodeRoom) bool { return fit.PlacementUnknown }) {
		p.SayStyled(render.Faint, "Where the kubelet chooses at random, every possible NUMA node is listed.")
	}
}

// refusalRisks warns of the nodes to which a scheduler may send a pod that then fails.
func (p page) refusalRisks(c *planner.Cluster, w *workload.Workload, room planner.Room, advice *why.Explanation) {
	nodes := c.RefusalRisks(w, room.Nodes)
	if len(nodes) == 0 {
		return
	}
	warning := fmt.Sprintf("Its scheduler may send a pod to a node that refuses it (%s).", p.Names(nodes, query.ShortList))
	// Under our scheduler, a pod that can never fit would wait for ever.
	if advice == nil || advice.NeverFits == nil {
		warning += " " + query.UseOurScheduler(w.MayBeOptedIn(&c.Objects))
	}
	p.SayStyled(render.Yellow, "%s", warning)
}

// verdict prints the rollouts that would stall, and the answer for all workloads together.
func (p page) verdict(result planner.Result, workloads []workload.Workload) {
	if len(workloads) > 1 {
		p.Gap()
	}
	pods := 0
	for i, part := range result.Workloads {
		pods += part.Replicas
		if part.Keeps > 0 {
			p.Say("%s keeps %s, which the update does not replace.", part.Workload, words.Count(part.Keeps, "pod"))
		}
		if part.Replaces > 0 {
			p.Say("%s is an update: it replaces %s, whose room is counted as free.",
				part.Workload, words.Count(part.Replaces, "pod"))
		}
		if workloads[i].OnePerNode && part.Replicas == 0 {
			p.SayStyled(render.Yellow, "Warning: %s selects no node.", part.Workload)
		}
		if part.Stall != nil {
			p.Stall(part)
		}
	}
	switch {
	case result.Outcome == planner.Placed && pods == 0:
		p.SayStyled(render.Green, "Fits, since it asks for no pod.")
	case result.Outcome == planner.Placed && result.NUMAOnly:
		p.SayStyled(render.Yellow, "Fits (NUMA-only): the NUMA nodes have room for %s, but the other pods' requests "+
			"were not added up.", query.AllOf(pods))
	case result.Outcome == planner.Placed:
		p.SayStyled(render.Green, "Fits: there is room for %s.", query.AllOf(pods))
	case result.Outcome == planner.Impossible:
		p.SayStyled(render.Red, "Does not fit: %s.", result.Unmet)
	default:
		p.SayStyled(render.Yellow, "Not known to fit: %s.", result.Unmet)
	}
	p.Unchecked(result.Verdict)
}
