package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// Bounds on trying the orders in which the kubelet may release ended containers.
const (
	maxReleaseStates = 512
	maxOutcomes      = 8
)

// enterMemory starts from the memory manager's own totals, which the blocks cannot rebuild,
// releases what ended pods left there, and charges what List shows that they lack.
func (r *update) enterMemory(allocations *kubelet.Allocations) {
	// Releasing a block on several nodes does not undo it, so the totals from before it stand.
	if r.previous.Checkpoints.Memory != nil && slices.ContainsFunc(r.next.Pods, isPendingAndSpansNodes) {
		r.next.Checkpoints.Memory = r.previous.Checkpoints.Memory
	}
	type owner struct{ uid, container string }
	var entries kubelet.Entries[[]kubelet.MemoryBlock]
	if file := r.memoryCheckpoint(); file != nil {
		entries = file.Entries
	}
	live := make(map[owner]bool, len(entries))
	var unrecorded []kubelet.MemoryBlock
	for _, tracked := range r.next.Pods {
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
	for uid, containers := range entries {
		for container, blocks := range containers {
			if !live[owner{uid, container}] {
				ended[uid+"/"+container] = blocks
			}
		}
	}
	var releases [][]kubelet.MemoryBlock
	for _, key := range slices.Sorted(maps.Keys(ended)) {
		releases = append(releases, ended[key])
	}

	outcomes, exhaustive := releaseInAnyOrder(r.recordedMemory(), releases)
	for _, outcome := range outcomes {
		for _, block := range unrecorded {
			kubelet.ChargeBlock(outcome, block)
		}
	}
	allocations.Memory = leastFree(outcomes)
	if allocations.MemoryUndetermined = !exhaustive || len(outcomes) > maxOutcomes; !allocations.MemoryUndetermined && len(outcomes) > 1 {
		allocations.MemoryOutcomes = outcomes
	}
}

func isPendingAndSpansNodes(tracked TrackedPod) bool {
	return tracked.AdmissionPending && slices.ContainsFunc(tracked.Assignments, func(h kubelet.ContainerAssignment) bool { return h.MemoryNUMA().Size() > 1 })
}

// recordedMemory returns what the kubelet offers on each node, less what its checkpoint has in use.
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
		node := kubelet.NodeMemory{NUMA: id, Group: saved.Group, Blocks: saved.Blocks, Allocatable: kubelet.Amounts{}, Free: kubelet.Amounts{}}
		for resource, allocatable := range r.next.Allocatable.Memory[id] {
			used := max(saved.Allocatable[resource]-saved.Free[resource], 0)
			node.Allocatable[resource], node.Free[resource] = allocatable, max(allocatable-used, 0)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// releaseInAnyOrder returns every distinct result of releasing the containers' blocks, which
// the kubelet does in map order. Past the bound it returns those found so far, and false.
func releaseInAnyOrder(nodes []kubelet.NodeMemory, containers [][]kubelet.MemoryBlock) (outcomes [][]kubelet.NodeMemory, exhaustive bool) {
	release := func(nodes []kubelet.NodeMemory, blocks []kubelet.MemoryBlock) {
		for _, block := range blocks {
			kubelet.ReleaseBlock(nodes, block)
		}
	}
	var contested [][]kubelet.MemoryBlock
	for _, blocks := range containers {
		if slices.ContainsFunc(containers, func(other []kubelet.MemoryBlock) bool { return overlapUnequally(blocks, other) }) {
			contested = append(contested, blocks)
		} else {
			release(nodes, blocks)
		}
	}

	visited, results := map[string]bool{}, map[string][]kubelet.NodeMemory{}
	var explore func(nodes []kubelet.NodeMemory, left [][]kubelet.MemoryBlock)
	explore = func(nodes []kubelet.NodeMemory, left [][]kubelet.MemoryBlock) {
		if len(left) == 0 {
			results[fmt.Sprint(nodes)] = nodes
			return
		}
		state := fmt.Sprint(nodes, left)
		if visited[state] {
			return
		}
		visited[state] = true
		for i := 0; i < len(left) && (i == 0 || len(visited) <= maxReleaseStates); i++ {
			after := kubelet.CloneMemory(nodes)
			release(after, left[i])
			explore(after, slices.Delete(slices.Clone(left), i, i+1))
		}
	}
	explore(nodes, contested)
	for _, key := range slices.Sorted(maps.Keys(results)) {
		outcomes = append(outcomes, results[key])
	}
	return outcomes, len(visited) <= maxReleaseStates
}

// overlapUnequally reports whether the order of two releases can matter: blocks on the same
// nodes, or on none in common, commute.
func overlapUnequally(a, b []kubelet.MemoryBlock) bool {
	if len(a) == 0 || len(b) == 0 || a[0].NUMA.Size() == 1 && b[0].NUMA.Size() == 1 {
		return false
	}
	return !a[0].NUMA.Equal(b[0].NUMA) && !a[0].NUMA.Intersection(b[0].NUMA).IsEmpty()
}

func leastFree(outcomes [][]kubelet.NodeMemory) []kubelet.NodeMemory {
	least := kubelet.CloneMemory(outcomes[0])
	for _, outcome := range outcomes[1:] {
		for i, node := range outcome {
			for resource, free := range node.Free {
				least[i].Free[resource] = min(least[i].Free[resource], free)
			}
		}
	}
	return least
}
