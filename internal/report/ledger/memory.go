package ledger

import (
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// setMemory works out each NUMA node's free memory. It starts from the totals in the checkpoint, because
// the blocks do not say how they are split over NUMA nodes. It then releases the blocks of ended pods,
// and charges the blocks that List shows and the checkpoint lacks.
func (r *update) setMemory(allocations *kubelet.Allocations) {
	type owner struct{ uid, container string }
	var entries kubelet.Entries[[]kubelet.MemoryBlock]
	if file := r.memoryCheckpoint(); file != nil {
		entries = file.Entries
	}
	// Every entry of an unchanged pod is live, and List shows no block of it that the checkpoint lacks.
	live := map[owner]bool{}
	var unrecorded []kubelet.MemoryBlock
	for tracked := range r.changedPods(r.next.Pods) {
		for _, assignment := range tracked.Assignments {
			switch {
			case tracked.AdmissionPending:
			case kubelet.EqualBlocks(assignment.Memory, entries[tracked.KubeletUID][assignment.Name]):
				live[owner{tracked.KubeletUID, assignment.Name}] = true
			default:
				unrecorded = append(unrecorded, assignment.Memory...)
			}
		}
	}
	ended := map[string][]kubelet.MemoryBlock{}
	for _, uid := range r.otherRecordedUIDs {
		for container, blocks := range entries[uid] {
			if !live[owner{uid, container}] {
				ended[uid+"/"+container] = blocks
			}
		}
	}
	recorded := r.recordedMemory()
	table := kubelet.NewMemoryTable(kubelet.MemoryIndex(recorded), recorded)
	var releases [][]kubelet.Block
	for _, key := range slices.Sorted(maps.Keys(ended)) {
		releases = append(releases, table.Blocks(ended[key]))
	}
	outcomes, complete := table.ReleaseInAnyOrder(releases)
	for i := range outcomes {
		for _, block := range table.Blocks(unrecorded) {
			outcomes[i].Charge(block)
		}
	}
	allocations.SetMemory(outcomes, complete)
}

// recordedMemory returns each NUMA node's allocatable memory, less what the checkpoint has in use.
func (r *update) recordedMemory() []kubelet.NodeMemory {
	byID := map[int]kubelet.NodeMemory{}
	for id := range r.next.Allocatable.Memory {
		byID[id] = kubelet.NodeMemory{NUMA: id, Group: kubelet.NewIDSet(id)}
	}
	if file := r.memoryCheckpoint(); file != nil {
		for _, node := range file.Nodes {
			byID[node.NUMA] = node
		}
	}
	var nodes []kubelet.NodeMemory
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		saved := byID[id]
		node := kubelet.NodeMemory{
			NUMA: id, Group: saved.Group, Blocks: saved.Blocks,
			Allocatable: kubelet.Amounts{}, Free: kubelet.Amounts{},
		}
		for resource, allocatable := range r.next.Allocatable.Memory[id] {
			used := max(saved.Allocatable[resource]-saved.Free[resource], 0)
			node.Allocatable[resource] = allocatable
			node.Free[resource] = max(allocatable-used, 0)
		}
		nodes = append(nodes, node)
	}
	return nodes
}
