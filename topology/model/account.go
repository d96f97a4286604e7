package model

import (
	"maps"
	"slices"
)

// Account is one NUMA node's totals: Allocatable less Charges is exactly what the kubelet has
// not assigned there.
type Account struct {
	// NUMA is NoNUMA for the account of devices without topology.
	NUMA        int
	Capacity    Amounts
	Allocatable Amounts
	// Lost is memory that the kubelet counts as used though no pod holds it. It is already
	// taken off Allocatable.
	Lost Amounts
	// Charges is ordered by pod, and has no empty entry.
	Charges []Charge
}

// Charge is what one pod holds on one NUMA node, over all its containers.
type Charge struct {
	Pod     PodRef
	Amounts Amounts
}

// Allocated returns how much of the resource pods hold.
func (a Account) Allocated(resource Resource) (sum int64) {
	for _, charge := range a.Charges {
		sum += charge.Amounts[resource]
	}
	return sum
}

// Free returns how much of the resource is not assigned. It means nothing where the node does
// not track the resource.
func (a Account) Free(resource Resource) int64 {
	return a.Allocatable[resource] - a.Allocated(resource)
}

// Tracks reports whether the kubelet assigns the resource by NUMA node. Where it does not,
// people are told "not tracked", never "free".
func (n Node) Tracks(resource Resource) bool {
	switch {
	case n.Books == nil:
		return false
	case resource == CPU:
		return n.Settings.CPUManager == ManagerOn
	case resource.IsMemory():
		return n.Settings.MemoryManager == ManagerOn
	default:
		return true
	}
}

// Accounts returns an account for each of Machine.NUMA, in that order, and one for the devices
// that are on none of them.
func (n Node) Accounts() (numa []Account, unplaced Account) {
	sheet := newBalanceSheet(n.Machine)
	if n.Books != nil {
		sheet.enterCPUs(n)
		sheet.enterMemory(n)
		sheet.enterDevices(*n.Books)
	}
	accounts := make([]Account, len(sheet.pages))
	for i, page := range sheet.pages {
		for _, holder := range slices.Sorted(maps.Keys(page.charges)) {
			page.Charges = append(page.Charges, Charge{n.Books.Holders[holder].Pod, page.charges[holder]})
		}
		accounts[i] = page.Account
	}
	return accounts[:len(n.Machine.NUMA)], accounts[len(n.Machine.NUMA)]
}
