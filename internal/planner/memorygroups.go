package planner

import (
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet/admission"
)

// MemoryGroup is one of a node's memory groups, for which a pod is rejected there or is not aligned.
type MemoryGroup struct {
	Node string `json:"node"`
	admission.MemoryGroup
}

// GroupsInTheWay takes each node's answer for the workload.
func (c *Cluster) GroupsInTheWay(w *workload.Workload, rooms []NodeRoom) (groups []MemoryGroup) {
	for i := range rooms {
		for _, group := range c.Node(rooms[i].Node).likely().GroupsInTheWay(w.Pod, &rooms[i].Verdict) {
			groups = append(groups, MemoryGroup{rooms[i].Node, group})
		}
	}
	return groups
}

// GroupsThatSpread returns the memory groups in which a running pod is not aligned, with the other pods that keep them.
func (c *Cluster) GroupsThatSpread(pod *cluster.Pod) (groups []MemoryGroup) {
	node := c.Node(pod.Node)
	if node == nil {
		return nil
	}
	containers := node.AssignmentsOf(pod.Ref.PodName)
	for _, group := range node.likely().MemoryGroups() {
		isSpreadOverIt := func(container cluster.LocatedAssignment) bool {
			return container.Aligned != nil && !*container.Aligned && slices.Equal(container.MemoryNUMA.List(), group.NUMA)
		}
		group.Holders = slices.DeleteFunc(group.Holders, func(holder admission.MemoryHolder) bool { return holder.Pod == pod.Ref.PodName })
		if len(group.NUMA) > 1 && len(group.Holders) > 0 && slices.ContainsFunc(containers, isSpreadOverIt) {
			groups = append(groups, MemoryGroup{node.Name, group})
		}
	}
	return groups
}
