package kubelet

import (
	"cmp"
	"maps"
	"slices"
)

// AllPods is the holder that stands for every pod in summarized Allocations.
func AllPods() PodRef { return PodRef{PodName{"numascout.dev", "all-pods"}, UnknownUID} }

// Summarized returns the allocations with all pods merged into AllPods. Every total stays exact,
// and the size no longer depends on the number of pods.
func (a Allocations) Summarized() Allocations {
	if len(a.Pods) == 0 {
		return a
	}
	type place struct {
		resource Resource
		nodes    string
	}
	var cpus []int
	blocks := map[place]MemoryBlock{}
	for _, pod := range a.Pods {
		for _, container := range pod.Containers {
			cpus = append(cpus, container.CPUs.List()...)
			for _, block := range container.Memory {
				key := place{block.Resource, block.NUMA.String()}
				block.Bytes += blocks[key].Bytes
				blocks[key] = block
			}
		}
	}
	all := ContainerAssignment{CPUs: NewIDSet(cpus...)}
	for _, stock := range a.countedByHolder() {
		if stock.Holder >= 0 {
			all.DeviceCounts = addDeviceCount(all.DeviceCounts, stock.DeviceCount)
		}
	}
	all.Memory = slices.SortedFunc(maps.Values(blocks), func(x, y MemoryBlock) int {
		return cmp.Or(cmp.Compare(x.Resource, y.Resource), slices.Compare(x.NUMA.List(), y.NUMA.List()))
	})
	owners := a.DeviceOwners()
	all.Devices = DeviceIDs(slices.DeleteFunc(slices.Clone(a.Devices), func(device Device) bool {
		_, held := owners[device.Key()]
		return !held
	}))
	a.Pods = []PodAssignment{{Pod: AllPods(), Containers: []ContainerAssignment{all}}}
	return a
}
