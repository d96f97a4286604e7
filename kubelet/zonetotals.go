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

// DeviceTotal is the devices of one resource that are on the same NUMA nodes.
type DeviceTotal struct {
	Resource Resource
	// NUMA is empty for devices that are on none of the machine's NUMA nodes.
	NUMA        IDSet
	Count, Held int64
}

// DeviceTotals counts each device once, so its counts can be added up. ZoneTotals counts a device on each of
// its NUMA nodes, since it can serve a pod on any of them.
func (n Node) DeviceTotals() []DeviceTotal {
	if n.Allocations == nil {
		return nil
	}
	present := NewIDSet(n.Machine.NUMAIndex()...)
	var totals []DeviceTotal
	for stock := range n.Allocations.DeviceStock() {
		numa := stock.NUMA.Intersection(present)
		i := slices.IndexFunc(totals, func(total DeviceTotal) bool {
			return total.Resource == stock.Resource && total.NUMA.Equal(numa)
		})
		if i < 0 {
			i = len(totals)
			totals = append(totals, DeviceTotal{Resource: stock.Resource, NUMA: numa})
		}
		totals[i].Count += stock.Count
		if stock.Holder >= 0 {
			totals[i].Held += stock.Count
		}
	}
	return totals
}

// FreeCPUsOnFullCores returns the unassigned CPUs whose siblings are all unassigned too, and not reserved. It
// means nothing where the node does not track CPUs.
func (n Node) FreeCPUsOnFullCores() IDSet {
	if n.Allocations == nil {
		return IDSet{}
	}
	free := n.Allocations.CPUs
	for _, pod := range n.Allocations.Pods {
		free = free.Difference(pod.CPUs())
	}
	var cpus []int
	for _, socket := range n.Machine.Sockets {
		for _, core := range socket.Cores {
			if core.IsSubsetOf(free) {
				cpus = slices.AppendSeq(cpus, core.All())
			}
		}
	}
	return NewIDSet(cpus...)
}
