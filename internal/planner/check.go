package planner

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet/admission"
)

// Result is the answer for several workloads that are to run together.
type Result struct {
	Verdict
	// NUMAOnly is set if a pod was placed on a node whose requests could not be added up.
	NUMAOnly  bool           `json:"numaOnly,omitempty"`
	Workloads []WorkloadPlan `json:"workloads"`
	// Displaced is where the pods of the nodes that were taken away would go.
	Displaced []Move `json:"displaced,omitempty"`
}

// WorkloadPlan is one workload's part in a Result.
type WorkloadPlan struct {
	Workload string `json:"workload,omitempty"`
	Replicas int    `json:"replicas"`
	// Placed is how many of them the fullest plan that was found holds.
	Placed int `json:"placed"`
	// Replaces counts the workload's pods that run now, and that give their room back.
	Replaces int `json:"replaces,omitempty"`
	// Keeps counts those that stay as they are. Replicas and Placed include them.
	Keeps int    `json:"keeps,omitempty"`
	Stall *Stall `json:"stall,omitempty"`
	// Nodes is left out by fit, whose own list has every node's answer.
	Nodes []Placement `json:"nodes,omitempty"`
}

// PlaceAll places all replicas of all workloads, and the cluster's displaced pods. A workload that already runs
// is an update, which takes the place of its own pods.
func (c *Cluster) PlaceAll(workloads []workload.Workload) Result {
	vacated := c.Vacated(workloads...)
	displaced := groupDisplaced(vacated.Displaced)
	s := vacated.newProblem(slices.Concat(workloads, displaced.workloads)).solve()
	result := Result{Verdict: s.Verdict, NUMAOnly: s.isNUMAOnly(), Displaced: displaced.moves(s.layout, len(workloads))}
	for i, w := range s.workloads[:len(workloads)] {
		plan := WorkloadPlan{Workload: w.Name, Replicas: w.Replicas, Placed: s.placedOf(i), Nodes: s.placements(i)}
		result.Workloads = append(result.Workloads, plan)
	}
	c.noteRemoteDevices(&result.Verdict, s.problem, func(strict *Cluster) Outcome { return strict.PlaceAll(workloads).Outcome })
	return result
}

func (l *layout) placements(parent int) (placements []Placement) {
	byNode, devicesByNode := map[int][][]int{}, map[int][][]int{}
	for _, a := range l.assignments {
		if l.parts[a.part].parent == parent {
			byNode[a.node] = append(byNode[a.node], a.numa)
			if a.deviceNUMA != nil {
				devicesByNode[a.node] = append(devicesByNode[a.node], a.deviceNUMA)
			}
		}
	}
	for _, index := range slices.Sorted(maps.Keys(byNode)) {
		node := l.nodes[index]
		room := node.outlook.Room(&l.sim, l.partsOf[parent][0].candidate, admission.MaxReplicas)
		placements = append(placements, Placement{
			Node:         node.Name,
			Replicas:     len(byNode[index]),
			NUMA:         byNode[index],
			DeviceNUMA:   devicesByNode[index],
			StrandedCPUs: node.StrandedBy(&l.workloads[parent], room.Replicas),
		})
	}
	return placements
}

// Check is PlaceAll for workloads that are about to be applied. It also plays their rollouts, and its outcome
// is Placed only if nothing else is known to hold the pods up.
func (c *Cluster) Check(workloads []workload.Workload) Result {
	return c.check(c.Vacated(workloads...).newProblem(workloads))
}

// CheckAndCount is Check that also returns the Room of each workload once all their present pods have ended, and
// the cluster then.
func (c *Cluster) CheckAndCount(workloads []workload.Workload) (result Result, rooms []Room, vacated *Cluster) {
	p := c.Vacated(workloads...).newProblem(workloads)
	for i := range workloads {
		rooms = append(rooms, p.room(i, admission.MaxReplicas))
	}
	return c.check(p), rooms, p.Cluster
}

func (c *Cluster) check(p *problem) Result {
	s := p.solve()
	result := Result{Verdict: s.Verdict, NUMAOnly: s.isNUMAOnly()}
	before := c.allNodes()
	for i := range s.workloads {
		w := &s.workloads[i]
		old := s.oldPodsOf(w, before)
		kept := len(w.Kept)
		plan := WorkloadPlan{Workload: w.Name, Replicas: kept + w.Replicas, Placed: kept + s.placedOf(i), Keeps: kept}
		if w.Unchanged && w.OnePerNode {
			plan.Keeps = min(len(old), w.Replicas)
		}
		if w.Unchanged {
			old = nil
		}
		plan.Replaces = len(slices.DeleteFunc(slices.Clone(old), func(pod oldPod) bool { return pod.node == noNode }))
		if s.Outcome == Placed && w.Strategy != nil && plan.Replicas > 0 {
			var isProved bool
			if plan.Stall, isProved = s.stallOf(i, before, old); !isProved {
				remark := "the rollout of " + w.Name + " has too many orders to try, and may stall in one that was not tried"
				result.Note(kinds.Unchecked{Name: rolloutOrder, Remark: remark})
			}
		}
		if plan.Stall != nil {
			plan.Stall.Remedy = plan.Stall.remedyFor(w)
		}
		if plan.Stall != nil && !plan.Stall.IsNext {
			result.noteStall(w, plan.Stall)
		}
		if w.Staged && s.Outcome == Impossible {
			result.Outcome = NotKnown
			result.Unmet = s.Unmet + ", but " + w.Name + " starts only once other pods have completed"
		}
		if w.NeedsOldTemplate {
			result.Downgrade(NotKnown, w.Name+" lacks pods below its partition, which get an earlier template")
		}
		result.Workloads = append(result.Workloads, plan)
	}
	if result.Outcome == Placed {
		s.count(-1)
		if doubt := cmp.Or(p.whatMayLeadAstray(), c.whoMayComeFirst(p)); doubt != "" {
			result.Downgrade(NotKnown, "there is room, but "+doubt)
		}
	}
	c.noteRemoteDevices(&result.Verdict, p, func(strict *Cluster) Outcome { return strict.Check(p.workloads).Outcome })
	return result
}

func (r *Result) noteStall(w *workload.Workload, stall *Stall) {
	where := ""
	if stall.isByQuota() {
		where = " on a ResourceQuota"
	}
	if stall.Certain {
		r.Downgrade(Impossible, "the rollout of "+w.Name+" would stall"+where)
	}
	r.Downgrade(NotKnown, "the rollout of "+w.Name+" may stall"+where)
}

// whatMayLeadAstray is for a problem that has a plan. A scheduler places one pod at a time, and never takes one back,
// so rules that tie a workload's pods to each other can lead it to a dead end.
func (p *problem) whatMayLeadAstray() string {
	for i, parts := range p.partsOf {
		if len(parts) > 1 || !p.rules.MayDeadEnd(parts[0].index) {
			continue
		}
		rooms := make([]int, len(p.nodes))
		for node, room := range p.nodeRooms(i, parts[0].Replicas) {
			rooms[node] = room.Replicas
		}
		if p.rules.FindsDeadEnd(parts[0].index, rooms, parts[0].Replicas) {
			return fmt.Sprintf("by its affinity or spread, %s fits only if the scheduler happens to choose well for its first pods",
				parts[0].Title())
		}
	}
	return ""
}

// whoMayComeFirst is for a problem that has a plan. It looks for pending pods that could take the room.
func (c *Cluster) whoMayComeFirst(p *problem) string {
	const remark = "pods that are pending, such as %s, may take it first"
	rivals := p.rivals()
	if len(rivals) == 0 {
		return ""
	}
	var fresh []*cluster.Pod
	waiting := groupDisplaced(rivals)
	// A pod for which its scheduler has found no node can only have room where an old pod has ended.
	freed := p.Select(func(node *Node) bool { return node != c.Node(node.Name) })
	for i, pods := range waiting.pods {
		if pods[0].Stuck.Message == "" {
			fresh = append(fresh, pods...)
		} else if len(freed.Nodes) > 0 && freed.hasRoomForOne(&waiting.workloads[i]) {
			return fmt.Sprintf(remark, pods[0].Ref.PodName)
		}
	}
	if fresh == nil {
		return ""
	}
	crowded := *p.Cluster
	crowded.Displaced = fresh
	settled, _ := crowded.Resettle()
	if after := settled.newProblem(p.workloads); !after.greedy(after.hardestFirst()).isComplete() {
		return fmt.Sprintf(remark, fresh[0].Ref.PodName)
	}
	return ""
}

// rivals returns the pods without a node that a scheduler may take before one of the problem's.
func (p *problem) rivals() (pods []*cluster.Pod) {
	lowest := int32(math.MaxInt32)
	for _, part := range p.parts {
		// A pod that cannot preempt has to leave the room to whichever pod has taken it.
		if part.Replicas > 0 && !part.MayPreempt(math.MinInt32) {
			lowest = math.MinInt32
		} else if part.Replicas > 0 {
			lowest = min(lowest, part.Priority())
		}
	}
	for i := range p.Source.Unplaced {
		pod := &p.Source.Unplaced[i]
		isPending := pod.Node == "" && pod.Active() && pod.Stuck != nil && len(pod.Template.Spec.SchedulingGates) == 0
		if isPending && pod.Priority() >= lowest && !p.isGone(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (c *Cluster) hasRoomForOne(w *workload.Workload) bool {
	return slices.ContainsFunc(c.RoomForNext(w).Nodes, func(room NodeRoom) bool { return room.Outcome != admission.Reject })
}
