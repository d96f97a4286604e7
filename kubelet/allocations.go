package kubelet

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/numascout/numascout/api/quantity"
)

// Allocations is the state of the kubelet's resource managers as its next admission will find it.
// What ended pods left in the checkpoints is already released.
type Allocations struct {
	// CPUs are those that the CPU manager could ever give out. Empty while it is off.
	CPUs IDSet `json:"cpus,omitzero"`
	// HeldButFreeCPUs is the CPUs that a pod holds and that the kubelet would give out again. On a
	// machine with uneven cores it can give one CPU to two pods, and frees it when the first ends.
	HeldButFreeCPUs IDSet `json:"heldButFreeCPUs,omitzero"`
	// Memory is ordered by NUMA node. Empty while the memory manager is off.
	Memory []NodeMemory `json:"memory,omitempty"`
	// MemoryOutcomes is set when the kubelet's random order of releasing ended pods matters.
	// It lists every result, and Memory has the least that any of them leaves free.
	MemoryOutcomes [][]NodeMemory `json:"memoryOutcomes,omitempty"`
	// MemoryUndetermined is set when there were too many such orders to try.
	MemoryUndetermined bool `json:"memoryUndetermined,omitempty"`
	// Devices has every healthy or held device, ordered by resource and id.
	Devices []Device `json:"devices,omitempty"`
	// FreeDeviceCounts has the free devices of the resources that are counted: see WithDeviceCounts.
	FreeDeviceCounts []DeviceCount `json:"freeDeviceCounts,omitempty"`
	// Pods is ordered by pod. A pod that holds nothing is absent, unless a manager has handled it.
	Pods []PodAssignment `json:"holders,omitempty"`
}

// NodeMemory is the memory manager's state of one NUMA node.
type NodeMemory struct {
	NUMA int `json:"numa"`
	// Group is the nodes of the latest block put here, or this node alone.
	Group IDSet `json:"group"`
	// Blocks counts the blocks that touch this node, one per container and type.
	Blocks      int     `json:"blocks,omitempty"`
	Allocatable Amounts `json:"allocatable"`
	Free        Amounts `json:"free"`
}

// PodAssignment is a pod and all that the kubelet has assigned to it.
type PodAssignment struct {
	Pod PodRef `json:"pod"`
	// Containers is ordered by name.
	Containers []ContainerAssignment `json:"containers"`
}

// ContainerAssignment is what one container was given. Later containers reuse a plain init container's
// CPUs and devices, so the assignments of one pod can overlap.
type ContainerAssignment struct {
	// Name is empty for the pod-level assignment.
	Name string `json:"name"`
	// Init marks a plain init container, which List hides. A sidecar is not one.
	Init bool  `json:"init,omitempty"`
	CPUs IDSet `json:"cpus,omitzero"`
	// Memory is ordered by resource.
	Memory []MemoryBlock `json:"memory,omitempty"`
	// Devices has sorted ids.
	Devices map[Resource][]string `json:"devices,omitempty"`
	// DeviceCounts has the devices of the resources that are counted. Those never overlap.
	DeviceCounts []DeviceCount `json:"deviceCounts,omitempty"`
}

// IsEmpty reports whether the container was given nothing.
func (c ContainerAssignment) IsEmpty() bool {
	return c.CPUs.IsEmpty() && len(c.Memory) == 0 && len(c.Devices) == 0 && len(c.DeviceCounts) == 0
}

// EqualAssignments reports whether two pods' containers were given the same.
func EqualAssignments(a, b []ContainerAssignment) bool {
	if len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] {
		return true
	}
	return slices.EqualFunc(a, b, func(x, y ContainerAssignment) bool {
		return x.Name == y.Name && x.Init == y.Init && x.CPUs.Equal(y.CPUs) && EqualBlocks(x.Memory, y.Memory) &&
			maps.EqualFunc(x.Devices, y.Devices, slices.Equal) && reflect.DeepEqual(x.DeviceCounts, y.DeviceCounts)
	})
}

// MemoryNUMA returns the NUMA nodes of the container's memory blocks.
func (c ContainerAssignment) MemoryNUMA() IDSet {
	var nodes IDSet
	for _, block := range c.Memory {
		nodes = nodes.Union(block.NUMA)
	}
	return nodes
}

// PodLevel returns what the pod was given as a whole, from spec.resources. It is empty for most pods.
func (p PodAssignment) PodLevel() ContainerAssignment {
	for _, container := range p.Containers {
		if container.Name == "" {
			return container
		}
	}
	return ContainerAssignment{}
}

// CPUs returns every CPU that the pod holds.
func (p PodAssignment) CPUs() IDSet {
	if len(p.Containers) == 1 {
		return p.Containers[0].CPUs
	}
	var cpus IDSet
	for _, container := range p.Containers {
		cpus = cpus.Union(container.CPUs)
	}
	return cpus
}

// InitOnlyCPUs returns the CPUs that the pod holds for its plain init containers alone.
func (p PodAssignment) InitOnlyCPUs() IDSet {
	cpus := p.CPUs()
	for _, container := range p.Containers {
		if !container.Init {
			cpus = cpus.Difference(container.CPUs)
		}
	}
	return cpus
}

// MemoryBlock is one type of memory on a set of NUMA nodes. In JSON it is "memory=100Mi@0-1".
type MemoryBlock struct {
	Resource Resource
	Bytes    int64
	NUMA     IDSet
}

// EqualBlocks reports whether two containers were given the same memory.
func EqualBlocks(a, b []MemoryBlock) bool {
	return slices.EqualFunc(a, b, func(x, y MemoryBlock) bool {
		return x.Resource == y.Resource && x.Bytes == y.Bytes && x.NUMA.Equal(y.NUMA)
	})
}

// MarshalText implements encoding.TextMarshaler.
func (b MemoryBlock) MarshalText() ([]byte, error) {
	size := b.Resource.Quantity(b.Bytes)
	return []byte(string(b.Resource) + "=" + size.String() + "@" + b.NUMA.String()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *MemoryBlock) UnmarshalText(text []byte) error {
	name, rest, _ := strings.Cut(string(text), "=")
	sizeText, nodes, found := strings.Cut(rest, "@")
	// Neither an exponent nor a sign is ever written.
	if !found || strings.ContainsAny(strings.TrimSuffix(sizeText, "Ei"), "eE-") {
		return fmt.Errorf("%.40q is not a memory block such as memory=100Mi@0-1", text)
	}
	size, err := quantity.Parse(sizeText)
	if err != nil {
		return fmt.Errorf("memory block %.40q: %w", text, err)
	}
	*b = MemoryBlock{Resource: Resource(name), Bytes: size.Value()}
	return b.NUMA.UnmarshalText([]byte(nodes))
}
