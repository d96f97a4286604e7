package kubelet

import (
	"maps"
	"slices"
)

// ZoneTotals is one NUMA node's totals: Allocatable less Charges is exactly what the kubelet has
// not assigned there.
type ZoneTotals struct {
	// NUMA is NoNUMA for the account of devices without topology.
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
	for _, charge := range a.Pods {
		sum += charge.Amounts[resource]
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

// ZoneTotals returns an account for each of Machine.NUMA, in that order, and one for the devices
// that are on none of them.
func (n Node) ZoneTotals() (numa []ZoneTotals, unplaced ZoneTotals) {
	sheet := newBalanceSheet(n.Machine)
	if n.Allocations != nil {
		sheet.enterCPUs(n)
		sheet.enterMemory(n)
		sheet.enterDevices(*n.Allocations)
	}
	accounts := make([]ZoneTotals, len(sheet.pages))
	for i, page := range sheet.pages {
		for _, holder := range slices.Sorted(maps.Keys(page.charges)) {
			page.Pods = append(page.Pods, PodAmounts{n.Allocations.Pods[holder].Pod, page.charges[holder]})
		}
		accounts[i] = page.ZoneTotals
	}
	return accounts[:len(n.Machine.NUMA)], accounts[len(n.Machine.NUMA)]
}
