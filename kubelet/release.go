package kubelet

import (
	"maps"
	"slices"
)

// CloneMemory returns a copy that ReleaseBlock and ChargeBlock may change.
func CloneMemory(nodes []NodeMemory) []NodeMemory {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].Free = maps.Clone(nodes[i].Free)
	}
	return nodes
}

// ReleaseBlock gives a block back as the memory manager does: to its lowest node first, up to
// all that is in use there, whoever was charged for it. What does not fit is lost.
func ReleaseBlock(nodes []NodeMemory, block MemoryBlock) {
	left := block.Bytes
	for i := range nodes {
		node := &nodes[i]
		if !block.NUMA.Contains(node.NUMA) {
			continue
		}
		if node.Blocks = max(node.Blocks-1, 0); node.Blocks == 0 {
			node.Group = NewIDSet(node.NUMA)
		}
		if share := min(left, node.Allocatable[block.Resource]-node.Free[block.Resource]); share > 0 {
			node.Free[block.Resource] += share
			left -= share
		}
	}
}

// ChargeBlock takes a block as the memory manager does: from its lowest node until that is full.
func ChargeBlock(nodes []NodeMemory, block MemoryBlock) {
	left := block.Bytes
	for i := range nodes {
		node := &nodes[i]
		if !block.NUMA.Contains(node.NUMA) {
			continue
		}
		node.Blocks++
		node.Group = block.NUMA
		if share := min(left, node.Free[block.Resource]); share > 0 {
			node.Free[block.Resource] -= share
			left -= share
		}
	}
}

// EqualBlocks reports whether two containers were given the same memory.
func EqualBlocks(a, b []MemoryBlock) bool {
	return slices.EqualFunc(a, b, func(x, y MemoryBlock) bool {
		return x.Resource == y.Resource && x.Bytes == y.Bytes && x.NUMA.Equal(y.NUMA)
	})
}

// Without returns the books as they would be once the pod has ended.
func (b Allocations) Without(pod PodRef) Allocations {
	i := slices.IndexFunc(b.Pods, func(h PodAssignment) bool { return h.Pod == pod })
	if i < 0 {
		return b
	}
	release := func(nodes []NodeMemory) []NodeMemory {
		nodes = CloneMemory(nodes)
		for _, container := range b.Pods[i].Containers {
			for _, block := range container.Memory {
				ReleaseBlock(nodes, block)
			}
		}
		return nodes
	}
	b.Memory, b.MemoryOutcomes = release(b.Memory), slices.Clone(b.MemoryOutcomes)
	for n, outcome := range b.MemoryOutcomes {
		b.MemoryOutcomes[n] = release(outcome)
	}
	b.Pods = slices.Delete(slices.Clone(b.Pods), i, i+1)
	held := b.DeviceOwners()
	b.Devices = slices.DeleteFunc(slices.Clone(b.Devices), func(device Device) bool {
		_, stillHeld := held[device.Key()]
		return device.Unhealthy && !stillHeld
	})
	return b
}
