package kubelet

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/numascout/numascout/api/quantity"
)

// Allocations is the kubelet's accounts as its next admission will find them: what ended pods
// left in the checkpoints is already released.
type Allocations struct {
	// CPUs are those that the CPU manager could ever give out. Empty while it is off.
	CPUs IDSet `json:"cpus,omitzero"`
	// Memory is ordered by NUMA node. Empty while the memory manager is off.
	Memory []NodeMemory `json:"memory,omitempty"`
	// MemoryOutcomes is set when the kubelet's random order of releasing ended pods matters.
	// It lists every result, and Memory has the least that any of them leaves free.
	MemoryOutcomes [][]NodeMemory `json:"memoryOutcomes,omitempty"`
	// MemoryUndetermined is set when there were too many such orders to try.
	MemoryUndetermined bool `json:"memoryUndetermined,omitempty"`
	// Devices has every healthy or held device, ordered by resource and id.
	Devices []Device `json:"devices,omitempty"`
	// Pods is ordered by pod. Pods that hold nothing are absent.
	Pods []PodAssignment `json:"holders,omitempty"`
}

// NodeMemory is the memory manager's account of one NUMA node.
type NodeMemory struct {
	NUMA int `json:"numa"`
	// Group is the nodes of the latest block put here, or this node alone.
	Group IDSet `json:"group"`
	// Blocks counts the blocks that touch this node, one per container and type.
	Blocks      int     `json:"blocks,omitempty"`
	Allocatable Amounts `json:"allocatable"`
	Free        Amounts `json:"free"`
}

// Device is one device of a device plugin.
type Device struct {
	Resource Resource `json:"resource"`
	ID       string   `json:"id"`
	// NUMA is empty for a device without topology.
	NUMA IDSet `json:"numa,omitzero"`
	// Unhealthy marks a held device that the kubelet would not hand out again.
	Unhealthy bool `json:"unhealthy,omitempty"`
}

// DeviceKey identifies a device. Ids are unique only within a resource.
type DeviceKey struct {
	Resource Resource
	ID       string
}

// Key returns the device's identity.
func (d Device) Key() DeviceKey { return DeviceKey{d.Resource, d.ID} }

// DeviceOwners returns, for each held device, its holder's index in Holders.
func (b Allocations) DeviceOwners() map[DeviceKey]int {
	owners := map[DeviceKey]int{}
	for i, holder := range b.Pods {
		for _, container := range holder.Containers {
			for resource, ids := range container.Devices {
				for _, id := range ids {
					owners[DeviceKey{resource, id}] = i
				}
			}
		}
	}
	return owners
}

// DeviceIDs groups the devices' ids by resource, as a Holding has them. It is nil for none.
func DeviceIDs(devices []Device) (ids map[Resource][]string) {
	for _, device := range devices {
		if ids == nil {
			ids = map[Resource][]string{}
		}
		ids[device.Resource] = append(ids[device.Resource], device.ID)
	}
	return ids
}

// CompareDevices orders devices by resource, then id.
func CompareDevices(a, b Device) int {
	return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.ID, b.ID))
}

// PodAssignment is a pod and all that the kubelet has assigned to it.
type PodAssignment struct {
	Pod PodRef `json:"pod"`
	// Containers is ordered by name.
	Containers []ContainerAssignment `json:"containers"`
}

// ContainerAssignment is what one container was given. Later containers reuse a plain init container's
// CPUs and devices, so the holdings of one pod can overlap.
type ContainerAssignment struct {
	// Name is empty for what the pod holds as a whole.
	Name string `json:"name"`
	// Init marks a plain init container, which List hides. A sidecar is not one.
	Init bool  `json:"init,omitempty"`
	CPUs IDSet `json:"cpus,omitzero"`
	// Memory is ordered by resource.
	Memory []MemoryBlock `json:"memory,omitempty"`
	// Devices has sorted ids.
	Devices map[Resource][]string `json:"devices,omitempty"`
}

// IsEmpty reports whether the container was given nothing.
func (h ContainerAssignment) IsEmpty() bool {
	return h.CPUs.IsEmpty() && len(h.Memory) == 0 && len(h.Devices) == 0
}

// MemoryNUMA returns the NUMA nodes of the container's memory blocks.
func (h ContainerAssignment) MemoryNUMA() IDSet {
	var nodes IDSet
	for _, block := range h.Memory {
		nodes = nodes.Union(block.NUMA)
	}
	return nodes
}

// CPUs returns every CPU that the pod holds.
func (h PodAssignment) CPUs() IDSet {
	if len(h.Containers) == 1 {
		return h.Containers[0].CPUs
	}
	var cpus IDSet
	for _, container := range h.Containers {
		cpus = cpus.Union(container.CPUs)
	}
	return cpus
}

// InitOnlyCPUs returns the CPUs that the pod holds for its plain init containers alone.
func (h PodAssignment) InitOnlyCPUs() IDSet {
	cpus := h.CPUs()
	for _, container := range h.Containers {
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
