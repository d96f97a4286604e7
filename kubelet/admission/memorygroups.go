package admission

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// MemoryGroup is NUMA nodes on which the memory manager has pinned memory. Until the last of that memory is released,
// it pins other memory to exactly the same NUMA nodes, or to none of them.
type MemoryGroup struct {
	NUMA []int `json:"numa"`
	// Holders has the largest first.
	Holders []MemoryHolder `json:"pods"`
}

// MemoryHolder is a pod that has memory in a group.
type MemoryHolder struct {
	Pod kubelet.PodName `json:"pod"`
	// Bytes counts hugepages too.
	Bytes int64 `json:"bytes"`
}

// MemoryGroups returns the groups in which a published pod still has memory, by their lowest NUMA node.
func (n *Node) MemoryGroups() (groups []MemoryGroup) {
	if n.unknownReason != "" || !n.rules.pinsMemory {
		return nil
	}
	memory := &n.states[0].memory
	var seen kubelet.NUMAMask
	for position := range memory.Occupied().Positions() {
		nodes := memory.Group(position)
		if seen.Has(position) {
			continue
		}
		seen |= nodes
		if holders := n.memoryHoldersOn(nodes); holders != nil {
			groups = append(groups, MemoryGroup{NUMA: n.layout.Index.IDs(nodes), Holders: holders})
		}
	}
	return groups
}

// memoryHoldersOn goes by blocks and not by amounts, since a block can tie a NUMA node to a group and take none of its
// memory.
func (n *Node) memoryHoldersOn(nodes kubelet.NUMAMask) (holders []MemoryHolder) {
	for _, pod := range n.snapshot.Topology.Allocations.Pods {
		holder, hasBlock := MemoryHolder{Pod: pod.Pod.PodName}, false
		for _, container := range pod.Containers {
			for _, block := range container.Memory {
				if n.layout.Index.Mask(block.NUMA)&nodes != 0 {
					holder.Bytes += block.Bytes
					hasBlock = true
				}
			}
		}
		if hasBlock && !n.hasReleased(pod.Pod) {
			holders = append(holders, holder)
		}
	}
	slices.SortStableFunc(holders, func(a, b MemoryHolder) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return holders
}

// hasReleased reports whether a published pod has ended since the snapshot.
func (n *Node) hasReleased(pod kubelet.PodRef) bool {
	isBound := func(bound BoundPod) bool { return bound.Pod == pod.PodName }
	return slices.Contains(n.tracked, pod) && !slices.ContainsFunc(n.pods, isBound)
}

// GroupsInTheWay takes the node's verdict on a pod. It returns the memory groups for which the pod is rejected, or is
// admitted and not aligned.
func (n *Node) GroupsInTheWay(p *Pod, verdict *Verdict) []MemoryGroup {
	if shortage := verdict.Shortage; shortage != nil && shortage.Cause == closedByGroups {
		return slices.DeleteFunc(n.MemoryGroups(), func(group MemoryGroup) bool { return len(group.NUMA) == shortage.Width })
	}
	var spread []int
	for _, container := range verdict.Containers {
		if container.Aligned != nil && !*container.Aligned && len(container.MemoryNUMA) > 1 {
			spread = append(spread, container.MemoryNUMA...)
		}
	}
	if spread == nil {
		return nil
	}
	groups := slices.DeleteFunc(n.MemoryGroups(), func(group MemoryGroup) bool {
		return len(group.NUMA) == 1 || !slices.Contains(spread, group.NUMA[0])
	})
	var holders []kubelet.PodName
	for _, group := range groups {
		for _, holder := range group.Holders {
			holders = append(holders, holder.Pod)
		}
	}
	if holders == nil || !new(Simulator).Admit(n.Without(holders), p).IsAligned() {
		return nil
	}
	return groups
}
