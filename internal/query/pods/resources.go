package pods

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet"
)

// Resources is what a pod's containers have been given, added up. Plain init containers are left out.
type Resources struct {
	// CPUs is the exclusive CPUs, from the kubelet or from DRA.
	CPUs     kubelet.IDSet `json:"cpus,omitzero"`
	CPUCount int           `json:"cpuCount"`
	// Memory is the pinned memory and hugepages, in bytes.
	Memory int64 `json:"memory"`
	// NUMA is the NUMA nodes of the CPUs, the memory and the devices.
	NUMA    kubelet.IDSet `json:"numa,omitzero"`
	Devices []Devices     `json:"devices,omitempty"`
	// DevicesUnknown is set if the pod may have devices that are not among Devices.
	DevicesUnknown bool `json:"devicesUnknown,omitempty"`
}

// Devices is a pod's devices of one kind.
type Devices struct {
	// Name is the devices' resource, or their driver if they come through DRA.
	Name  string `json:"name"`
	DRA   bool   `json:"dra,omitempty"`
	Count int64  `json:"count"`
	// IDs is empty for a resource that has too many devices for the agent to list them.
	IDs []string `json:"ids,omitempty"`
}

func resourcesOf(containers []cluster.LocatedAssignment) (sum Resources) {
	var podLevelMemory int64
	for _, container := range containers {
		if container.Init {
			continue
		}
		sum.CPUs = sum.CPUs.Union(container.CPUs).Union(container.ClaimedCPUs)
		sum.NUMA = sum.NUMA.Union(container.CPUNUMA).Union(container.MemoryNUMA).Union(container.DeviceNUMA)
		for _, block := range container.Memory {
			if container.Name == "" {
				podLevelMemory += block.Bytes
			} else {
				sum.Memory += block.Bytes
			}
		}
		for resource, ids := range container.Devices {
			sum.devices(string(resource), false).add(ids)
		}
		for _, counted := range container.DeviceCounts {
			sum.devices(string(counted.Resource), false).Count += counted.Count
		}
		for _, claimed := range container.ClaimedDevices {
			sum.devices(claimed.Driver, true).add(claimed.Names)
		}
	}
	sum.CPUCount = sum.CPUs.Size()
	// The containers' memory is a part of what the pod was given as a whole.
	sum.Memory = max(sum.Memory, podLevelMemory)
	// A token only stands for a GPU that DRA chooses.
	sum.Devices = slices.DeleteFunc(sum.Devices, func(devices Devices) bool { return devices.Name == string(kubelet.GPUToken) })
	slices.SortStableFunc(sum.Devices, func(a, b Devices) int { return cmp.Compare(a.Name, b.Name) })
	return sum
}

// devices adds an entry if there is none of that kind.
func (r *Resources) devices(name string, dra bool) *Devices {
	at := slices.IndexFunc(r.Devices, func(devices Devices) bool { return devices.Name == name && devices.DRA == dra })
	if at < 0 {
		at = len(r.Devices)
		r.Devices = append(r.Devices, Devices{Name: name, DRA: dra})
	}
	return &r.Devices[at]
}

// add counts a device once although several containers share its claim.
func (d *Devices) add(ids []string) {
	before := len(d.IDs)
	d.IDs = append(d.IDs, ids...)
	slices.Sort(d.IDs)
	d.IDs = slices.Compact(d.IDs)
	d.Count += int64(len(d.IDs) - before)
}
