package kubelet

import "fmt"

// Limits on what is read from an object that anybody may have written. They are far above any real node. They bound
// whatever is built from the model that grows faster than the object's text, such as a table of every type of memory
// on every NUMA node. docs/reference/objects.md lists them.
const (
	// MaxNUMANodes is the most that Linux can be built for.
	MaxNUMANodes = 1024
	// maxPCIeRoots allows for Hyper-V, which gives each device a root of its own.
	maxPCIeRoots = 4096
	// maxMachineCPUs counts a CPU once for each core, NUMA node and cache that lists it. Faulty firmware lists one often.
	maxMachineCPUs = 8 * (MaxID + 1)
	// maxAssignedCPUs counts a CPU once for each container that has it, since init containers pass theirs on.
	maxAssignedCPUs = 32 * (MaxID + 1)
	// maxFurtherNUMANodes counts every NUMA node but the first of each device and each memory block.
	maxFurtherNUMANodes   = 16384
	maxClaimingContainers = 1024
	// maxMemoryTypes counts ordinary memory and each size of hugepages.
	maxMemoryTypes = 16
	// maxDeviceGroups counts, over all resources, the different sets of NUMA nodes that devices are on.
	maxDeviceGroups = 1024
)

// CheckLimits refuses a machine that is larger than any real one.
func (m Machine) CheckLimits() error {
	cpus := 0
	for _, socket := range m.Sockets {
		for _, core := range socket.Cores {
			cpus += core.Size()
		}
	}
	for _, node := range m.NUMA {
		cpus += node.CPUs.Size()
	}
	for _, cache := range m.L3 {
		cpus += cache.CPUs.Size()
	}
	return firstExceeded(
		limit{len(m.NUMA), MaxNUMANodes, "NUMA nodes"},
		limit{len(m.PCIeRoots), maxPCIeRoots, "PCIe roots"},
		limit{cpus, maxMachineCPUs, "CPUs in the lists of cores, NUMA nodes and caches"},
	)
}

// CheckLimits refuses allocations that are larger than any that an agent publishes.
func (a Allocations) CheckLimits() error {
	type deviceGroup struct {
		resource Resource
		numa     string
	}
	cpus, furtherNodes := 0, 0
	for _, pod := range a.Pods {
		for _, container := range pod.Containers {
			cpus += container.CPUs.Size()
			for _, block := range container.Memory {
				furtherNodes += max(block.NUMA.Size()-1, 0)
			}
		}
	}
	groups := map[deviceGroup]bool{}
	addDevices := func(resource Resource, numa IDSet) {
		furtherNodes += max(numa.Size()-1, 0)
		if len(groups) <= maxDeviceGroups {
			groups[deviceGroup{resource, numa.String()}] = true
		}
	}
	for _, device := range a.Devices {
		addDevices(device.Resource, device.NUMA)
	}
	for _, counted := range a.countedByHolder() {
		addDevices(counted.Resource, counted.NUMA)
	}
	types := map[Resource]bool{}
	for _, node := range a.Memory {
		for resource := range node.Allocatable {
			if len(types) <= maxMemoryTypes {
				types[resource] = true
			}
		}
	}
	return firstExceeded(
		limit{len(a.Memory), MaxNUMANodes, "NUMA nodes with memory"},
		limit{len(types), maxMemoryTypes, "types of memory"},
		limit{len(a.MemoryOutcomes), maxMemoryOutcomes, "possible states of the memory manager"},
		limit{cpus, maxAssignedCPUs, "CPUs in the lists of containers"},
		limit{furtherNodes, maxFurtherNUMANodes, "further NUMA nodes of devices and memory blocks"},
		limit{len(groups), maxDeviceGroups, "groups of devices"},
	)
}

// CheckLimits refuses more claimed devices than an agent publishes.
func (d DRA) CheckLimits() error {
	cpus, groups, furtherNodes := 0, 0, 0
	for _, container := range d.Containers {
		cpus += container.CPUs.Size()
		groups += len(container.Devices)
		for _, devices := range container.Devices {
			furtherNodes += max(devices.NUMA.Size()-1, 0)
		}
	}
	return firstExceeded(
		limit{len(d.Containers), maxClaimingContainers, "containers with claims"},
		limit{cpus, maxAssignedCPUs, "CPUs in the lists of containers"},
		limit{groups, maxDeviceGroups, "groups of devices"},
		limit{furtherNodes, maxFurtherNUMANodes, "further NUMA nodes of devices"},
	)
}

type limit struct {
	count, most int
	what        string
}

func firstExceeded(limits ...limit) error {
	for _, l := range limits {
		if l.count > l.most {
			return fmt.Errorf("there are more than %d %s", l.most, l.what)
		}
	}
	return nil
}
