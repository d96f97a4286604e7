package kubelet

// MemoryBalance compares the memory manager's view of some NUMA nodes with the kernel's. The manager counts only
// Guaranteed pods (Allocate in cm/memorymanager/policy_static.go), and sets nothing aside in the kernel. So any other
// pod can take the pages that a pinned container has been assigned and has yet to touch.
type MemoryBalance struct {
	// Allocatable and Assigned are bytes of ordinary memory, without hugepages.
	Allocatable, Assigned int64
	// Shortfall is how much of the allocatable memory others than the pinned pods hold, and the kernel cannot reclaim.
	// It stays the same while pinned pods come, go and touch their memory.
	Shortfall int64
}

// Lack returns how much of the assigned memory the kernel could not supply. It is negative if there is some to spare.
func (b MemoryBalance) Lack() int64 { return b.Assigned + b.Shortfall - b.Allocatable }

// IsOverbooked allows for the last twentieth of a limit, which a container that stays alive does not use.
func (b MemoryBalance) IsOverbooked() bool { return b.Lack() > b.Assigned/20 }

// MemoryShortfall adds up what the findings say of the NUMA nodes. It is 0 where they are not drained.
func MemoryShortfall(findings []Finding, nodes IDSet) (shortfall int64) {
	// The note on some NUMA nodes and the warnings about the pods there all give the same figure.
	var counted IDSet
	for _, finding := range findings {
		if finding.Kind == MemoryOverbooked && !finding.NUMA.Intersection(nodes).Difference(counted).IsEmpty() {
			shortfall += ClampAmount(finding.ShortfallBytes)
			counted = counted.Union(finding.NUMA)
		}
	}
	return shortfall
}
