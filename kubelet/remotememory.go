package kubelet

import (
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/words"
)

// This file has the placements that the kubelet allows, and from which the kernel cannot give a container local memory.

// RemoteCause is why a container's memory cannot be beside its CPUs.
type RemoteCause uint8

// The causes.
const (
	// MemoryWithoutCPUs is a GPU's or a CXL device's memory. The memory manager hands it out like any other.
	MemoryWithoutCPUs RemoteCause = iota
	// CPUsWithoutMemory is a NUMA node whose memory channels are empty.
	CPUsWithoutMemory
	// TooFewHugepages is possible only without the memory manager. The kubelet then counts the hugepages of the whole node.
	TooFewHugepages
)

// RemoteByPlacement is memory that is remote because of where a container is, whatever the container does.
type RemoteByPlacement struct {
	Cause    RemoteCause
	NUMA     IDSet
	Resource Resource
	// Explanation is what the container has, such as "CPUs on NUMA 1, which has no memory".
	Explanation string
}

// ContainerHome is where a container is pinned.
type ContainerHome struct {
	// CPUs and Memory are NUMA nodes. Each is empty if that part is not pinned.
	CPUs, Memory IDSet
	// Requests has at least the container's hugepages.
	Requests Amounts
}

// HugepageDemand is, for each NUMA node, the hugepages of the pods that have all their exclusive CPUs there.
type HugepageDemand map[int]Amounts

// Add counts the requests of a pod whose exclusive CPUs are on these NUMA nodes.
func (d HugepageDemand) Add(cpuNodes IDSet, requests Amounts) {
	if cpuNodes.Size() != 1 {
		return
	}
	numa := cpuNodes.List()[0]
	for resource, amount := range requests {
		if !resource.IsHugepages() {
			continue
		}
		if d[numa] == nil {
			d[numa] = Amounts{}
		}
		d[numa][resource] += amount
	}
}

// RemoteByPlacement judges one container. The demand includes the container's own pod.
func (m Machine) RemoteByPlacement(home ContainerHome, demand HugepageDemand) (found []RemoteByPlacement) {
	if nodes := home.Memory.Intersection(m.NUMAWithoutCPUs()); !nodes.IsEmpty() {
		explanation := fmt.Sprintf("memory pinned to NUMA %s, where there are no CPUs", nodes)
		found = append(found, RemoteByPlacement{MemoryWithoutCPUs, nodes, Memory, explanation})
	}
	if nodes := home.CPUs.Intersection(m.NUMAWithoutMemory()); !nodes.IsEmpty() {
		explanation := fmt.Sprintf("CPUs on NUMA %s, where there is no memory", nodes)
		return append(found, RemoteByPlacement{CPUsWithoutMemory, nodes, CPU, explanation})
	}
	if home.CPUs.IsEmpty() || !home.Memory.IsEmpty() {
		return found
	}
	for _, resource := range slices.DeleteFunc(home.Requests.Resources(), func(r Resource) bool { return !r.IsHugepages() }) {
		var local, anywhere, requested int64
		for _, numa := range m.NUMA {
			anywhere += numa.Memory[resource]
			if home.CPUs.Contains(numa.ID) {
				local += numa.Memory[resource]
				requested += demand[numa.ID][resource]
			}
		}
		own := home.Requests[resource]
		if max(own, requested) <= local || local == anywhere {
			continue
		}
		explanation := fmt.Sprintf("CPUs on NUMA %s, where there is %s of %s for its request of %s",
			home.CPUs, words.Bytes(local), resource, words.Bytes(own))
		if own <= local {
			explanation += " and those of the other pinned containers"
		}
		found = append(found, RemoteByPlacement{TooFewHugepages, home.CPUs, resource, explanation})
	}
	return found
}

// NUMAWithoutCPUs is empty on a machine whose firmware puts no CPU in any NUMA node.
func (m Machine) NUMAWithoutCPUs() IDSet {
	var nodes []int
	for _, numa := range m.NUMA {
		if numa.CPUs.IsEmpty() {
			nodes = append(nodes, numa.ID)
		}
	}
	if len(nodes) == len(m.NUMA) {
		return IDSet{}
	}
	return NewIDSet(nodes...)
}

// NUMAWithoutMemory leaves out the NUMA nodes whose memory could not be read.
func (m Machine) NUMAWithoutMemory() IDSet {
	var nodes []int
	for _, numa := range m.NUMA {
		if total, known := numa.Memory[Memory]; known && total == 0 {
			nodes = append(nodes, numa.ID)
		}
	}
	return NewIDSet(nodes...)
}
