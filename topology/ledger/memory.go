package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/topology/model"
)

// Bounds on trying the orders in which the kubelet may release ended containers.
const (
	maxReleaseStates = 512
	maxOutcomes      = 8
)

// enterMemory starts from the memory manager's own totals, which the blocks cannot rebuild,
// releases what ended pods left there, and charges what List shows that they lack.
func (r *reading) enterMemory(books *model.Books) {
	// Releasing a block on several nodes does not undo it, so the totals from before it stand.
	if r.previous.Checkpoints.Memory != nil && slices.ContainsFunc(r.next.Tenants, isHeldBackAndSpans) {
		r.next.Checkpoints.Memory = r.previous.Checkpoints.Memory
	}
	type owner struct{ uid, container string }
	var entries model.Entries[[]model.MemoryBlock]
	if file := r.memoryCheckpoint(); file != nil {
		entries = file.Entries
	}
	live := make(map[owner]bool, len(entries))
	var unrecorded []model.MemoryBlock
	for _, tenant := range r.next.Tenants {
		for _, holding := range tenant.Holdings {
			switch {
			case tenant.HeldBack:
			case model.EqualBlocks(holding.Memory, entries[tenant.KubeletUID][holding.Name]):
				live[owner{tenant.KubeletUID, holding.Name}] = true
			default:
				unrecorded = append(unrecorded, holding.Memory...)
			}
		}
	}
	ended := map[string][]model.MemoryBlock{}
	for uid, containers := range entries {
		for container, blocks := range containers {
			if !live[owner{uid, container}] {
				ended[uid+"/"+container] = blocks
			}
		}
	}
	var releases [][]model.MemoryBlock
	for _, key := range slices.Sorted(maps.Keys(ended)) {
		releases = append(releases, ended[key])
	}

	outcomes, exhaustive := releaseInAnyOrder(r.recordedMemory(), releases)
	for _, outcome := range outcomes {
		for _, block := range unrecorded {
			model.ChargeBlock(outcome, block)
		}
	}
	books.Memory = leastFree(outcomes)
	if books.MemoryUndetermined = !exhaustive || len(outcomes) > maxOutcomes; !books.MemoryUndetermined && len(outcomes) > 1 {
		books.MemoryOutcomes = outcomes
	}
}

func isHeldBackAndSpans(tenant Tenant) bool {
	return tenant.HeldBack && slices.ContainsFunc(tenant.Holdings, func(h model.Holding) bool { return h.MemoryNUMA().Size() > 1 })
}

// recordedMemory returns what the kubelet offers on each node, less what its checkpoint has in use.
func (r *reading) recordedMemory() []model.NodeMemory {
	byID := map[int]model.NodeMemory{}
	for id := range r.next.Offer.Memory {
		byID[id] = model.NodeMemory{NUMA: id, Group: model.NewIDSet(id)}
	}
	if file := r.memoryCheckpoint(); file != nil {
		for _, node := range file.Nodes {
			byID[node.NUMA] = node
		}
	}
	var nodes []model.NodeMemory
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		saved := byID[id]
		node := model.NodeMemory{NUMA: id, Group: saved.Group, Blocks: saved.Blocks, Allocatable: model.Amounts{}, Free: model.Amounts{}}
		for resource, allocatable := range r.next.Offer.Memory[id] {
			used := max(saved.Allocatable[resource]-saved.Free[resource], 0)
			node.Allocatable[resource], node.Free[resource] = allocatable, max(allocatable-used, 0)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// releaseInAnyOrder returns every distinct result of releasing the containers' blocks, which
// the kubelet does in map order. Past the bound it returns those found so far, and false.
func releaseInAnyOrder(nodes []model.NodeMemory, containers [][]model.MemoryBlock) (outcomes [][]model.NodeMemory, exhaustive bool) {
	release := func(nodes []model.NodeMemory, blocks []model.MemoryBlock) {
		for _, block := range blocks {
			model.ReleaseBlock(nodes, block)
		}
	}
	var contested [][]model.MemoryBlock
	for _, blocks := range containers {
		if slices.ContainsFunc(containers, func(other []model.MemoryBlock) bool { return overlapUnequally(blocks, other) }) {
			contested = append(contested, blocks)
		} else {
			release(nodes, blocks)
		}
	}

	visited, results := map[string]bool{}, map[string][]model.NodeMemory{}
	var explore func(nodes []model.NodeMemory, left [][]model.MemoryBlock)
	explore = func(nodes []model.NodeMemory, left [][]model.MemoryBlock) {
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
			after := model.CloneMemory(nodes)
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
func overlapUnequally(a, b []model.MemoryBlock) bool {
	if len(a) == 0 || len(b) == 0 || a[0].NUMA.Size() == 1 && b[0].NUMA.Size() == 1 {
		return false
	}
	return !a[0].NUMA.Equal(b[0].NUMA) && !a[0].NUMA.Intersection(b[0].NUMA).IsEmpty()
}

func leastFree(outcomes [][]model.NodeMemory) []model.NodeMemory {
	least := model.CloneMemory(outcomes[0])
	for _, outcome := range outcomes[1:] {
		for i, node := range outcome {
			for resource, free := range node.Free {
				least[i].Free[resource] = min(least[i].Free[resource], free)
			}
		}
	}
	return least
}
