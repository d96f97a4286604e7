package kubelet

import (
	"maps"
	"slices"
)

// StartupConfig is what the kubelet's configuration file and drop-ins say, and so what it will start
// with. Its flags cannot be seen, and may replace any of it.
type StartupConfig struct {
	Config Config `json:"settings"`
	// Reserved is the memory of kubeReserved and systemReserved together. They cannot hold hugepages.
	Reserved int64 `json:"reserved,omitempty"`
	// Eviction is memory.available in evictionHard. It is 0 if EvictionIsPercentage is set.
	Eviction             int64 `json:"eviction,omitempty"`
	EvictionIsPercentage bool  `json:"evictionIsPercentage,omitempty"`
}

// PolicyDiffers reports whether a manager would reject a checkpoint for being of another policy
// (restoreState in cm/cpumanager/state and cm/memorymanager/state). A policy that is not set is none.
func PolicyDiffers(configured, recorded Manager) bool {
	return (configured == ManagerOn) != (recorded == ManagerOn)
}

// ReservationError is why the static memory manager rejects reservedMemory.
type ReservationError struct {
	// AbsentNUMA has the NUMA nodes that the machine lacks. If it is empty, the other fields are set.
	AbsentNUMA IDSet
	Resource   Resource
	// Total is the sum of reservedMemory. Needed is what it has to be, or 0 if that is not known.
	Total, Needed int64
}

// ValidateReservedMemory returns why a kubelet would not start with this reservedMemory, or nil. It models
// validateReservedMemory in cm/memorymanager/memory_manager.go, and NewPolicyStatic.
func (c StartupConfig) ValidateReservedMemory(machine Machine) *ReservationError {
	if c.Config.MemoryManager != ManagerOn {
		return nil
	}
	named := NewIDSet(slices.Collect(maps.Keys(c.Config.ReservedMemory))...)
	if absent := named.Difference(NewIDSet(machine.NUMAIndex()...)); !absent.IsEmpty() {
		return &ReservationError{AbsentNUMA: absent}
	}
	total := sumOverNUMA(c.Config.ReservedMemory)
	needed := Amounts{Memory: c.Reserved + c.Eviction}
	if c.EvictionIsPercentage {
		// The kubelet takes the percentage of its own figure for the node's memory, which it does not tell.
		needed[Memory] = total[Memory]
	}
	if total[Memory] == 0 {
		return &ReservationError{Resource: Memory, Needed: needed[Memory]}
	}
	for _, resource := range total.Resources() {
		if total[resource] != needed[resource] {
			return &ReservationError{Resource: resource, Total: total[resource], Needed: needed[resource]}
		}
	}
	return nil
}

// FlagsMayExplain reports whether a kubelet that has run with the static memory manager may be making
// up the difference with flags: by giving reservedMemory, by reserving more than the files do, or by
// doing without the eviction threshold.
func (c StartupConfig) FlagsMayExplain(e ReservationError) bool {
	if !e.AbsentNUMA.IsEmpty() {
		return false
	}
	lacksOnlyEviction := e.Resource == Memory && e.Needed-e.Total == c.Eviction
	return len(c.Config.ReservedMemory) == 0 || e.Needed < e.Total || lacksOnlyEviction
}

// TotalReserved returns the sum of the reservedMemory with which the checkpoint was made.
func (c *MemoryCheckpoint) TotalReserved() Amounts { return sumOverNUMA(c.SystemReserved) }

func sumOverNUMA(byNUMA map[int]Amounts) Amounts {
	sum := Amounts{}
	for _, amounts := range byNUMA {
		for resource, amount := range amounts {
			sum[resource] += amount
		}
	}
	return sum
}
