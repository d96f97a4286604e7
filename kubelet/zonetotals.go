package kubelet

import (
	"maps"
	"slices"
)

// ZoneTotals is one NUMA node's totals: Allocatable less Pods is exactly what the kubelet has
// not assigned there.
type ZoneTotals struct {
	// NUMA is NoNUMA for the totals of devices without topology.
	NUMA        int
	Capacity    Amounts
	Allocatable Amounts
	// Lost is memory that the kubelet counts as used though no pod holds it. It is already
	// taken off Allocatable.
	Lost Amounts
	// Pods is ordered by pod, and has no empty entry.
	Pods []PodAmounts `json:"Charges"`
}

// PodAmounts is what one pod holds on one NUMA node, over all its containers.
type PodAmounts struct {
	Pod     PodRef
	Amounts Amounts
}

// Allocated returns how much of the resource pods hold.
func (a ZoneTotals) Allocated(resource Resource) (sum int64) {
	for _, pod := range a.Pods {
		sum += pod.Amounts[resource]
	}
	return sum
}

// Free returns how much of the resource is not assigned. It means nothing where the node does
// not track the resource.
func (a ZoneTotals) Free(resource Resource) int64 {
	return a.Allocatable[resource] - a.Allocated(resource)
}

// Tracks reports whether the kubelet assigns the resource by NUMA node. Where it does not,
// people are told "not tracked", never "free".
func (n Node) Tracks(resource Resource) bool {
	switch {
	case n.Allocations == nil:
		return false
	case resource == CPU:
		return n.Config.CPUManager == ManagerOn
	case resource.IsMemory():
		return n.Config.MemoryManager == ManagerOn
	default:
		return true
	}
}

// ZoneTotals returns the totals of each of Machine.NUMA, in that order, and those of the devices
// that are on none of them.
func (n Node) ZoneTotals() (numa []ZoneTotals, unplaced ZoneTotals) {
	builder := newTotalsBuilder(n.Machine)
	if n.Allocations != nil {
		builder.addCPUs(n)
		builder.addMemory(n)
		builder.addDevices(*n.Allocations)
	}
	totals := make([]ZoneTotals, len(builder.zones))
	for i, zone := range builder.zones {
		for _, holder := range slices.Sorted(maps.Keys(zone.byPod)) {
			zone.Pods = append(zone.Pods, PodAmounts{n.Allocations.Pods[holder].Pod, zone.byPod[holder]})
		}
		totals[i] = zone.ZoneTotals
	}
	return totals[:len(n.Machine.NUMA)], totals[len(n.Machine.NUMA)]
}
