package kubelet

import (
	"regexp"
	"slices"
)

// NoNUMA is the locality of a PCI device whose NUMA node the kernel does not know.
const NoNUMA = -1

// Machine is the hardware. Ids are the kernel's and may have gaps; only online CPUs count.
type Machine struct {
	Sockets []Socket   `json:"sockets"` // by id
	NUMA    []NUMANode `json:"numa"`    // by id
	// L3 is ordered by first CPU.
	L3 []L3Group `json:"l3,omitempty"`
	// L3IDsUnknown is set if the kernel's ids are missing or repeat, so that the ids in L3 are our own. The kubelet
	// tells caches apart only by the kernel's ids.
	L3IDsUnknown bool `json:"l3IDsUnknown,omitempty"`
	// PCI is ordered by address. Virtual functions are a count on their parent.
	PCI []PCIDevice `json:"pci,omitempty"`
	// PCIeRoots is ordered by name. It lacks the roots whose NUMA node is not known.
	PCIeRoots []PCIeRoot `json:"pcieRoots,omitempty"`
	// InstructionSets is a sorted subset of avx2 and avx512.
	InstructionSets []string `json:"instructionSets,omitempty"`
	// ResourceControl is nil where resctrl is not visible.
	ResourceControl *ResourceControl `json:"resourceControl,omitempty"`
	// AppArmor is whether the kubelet finds AppArmor enabled on the host. It is nil if that is not known.
	AppArmor *bool `json:"appArmor,omitempty"`
}

// Socket is a CPU package.
type Socket struct {
	ID int `json:"id"`
	// Cores holds the threads of each core, ordered by first CPU.
	Cores []IDSet `json:"cores"`
}

// NUMANode is a NUMA node, which may lack CPUs, memory or both.
type NUMANode struct {
	ID   int   `json:"id"`
	CPUs IDSet `json:"cpus,omitzero"`
	// Sockets is ascending, and empty for a node without CPUs. POWER7 has a socket -1.
	Sockets []int `json:"sockets,omitempty"`
	// Memory has MemTotal, hugepages included, and each size's pool. What could not be read is absent.
	Memory Amounts `json:"memory,omitempty"`
	// Distances is keyed by NUMA node id, and has every node or none.
	Distances map[int]int `json:"distances,omitempty"`
}

// L3Group is the CPUs that share a level-3 cache.
type L3Group struct {
	// ID is unique in the machine.
	ID   int   `json:"id"`
	CPUs IDSet `json:"cpus"`
}

// PCIKind is what a PCI device is for. Its values are zone types.
type PCIKind string

// The kinds of PCI device whose locality matters to workloads.
const (
	GPU     PCIKind = "GPU"
	NIC     PCIKind = "NIC"
	Storage PCIKind = "Storage"
)

// PCIDevice is a GPU, a network card or an NVMe controller. What could not be read is empty.
type PCIDevice struct {
	Address string  `json:"address"`
	Kind    PCIKind `json:"kind"`
	// NUMA is NoNUMA or the id of one of the machine's nodes.
	NUMA int `json:"numa"`
	// Vendor and Device are four hex digits each.
	Vendor string `json:"vendor,omitempty"`
	Device string `json:"device,omitempty"`
	Driver string `json:"driver,omitempty"`
	// Interfaces is sorted: eth0, nvme0.
	Interfaces       []string `json:"interfaces,omitempty"`
	VirtualFunctions int      `json:"virtualFunctions,omitempty"`
}

// ResourceControl is what the kernel's resctrl can partition.
type ResourceControl struct {
	CacheAllocation           bool `json:"cat"`
	MemoryBandwidthAllocation bool `json:"mba"`
}

// CPUs returns every online CPU, those in no NUMA node included.
func (m Machine) CPUs() IDSet {
	var cpus []int
	for _, socket := range m.Sockets {
		for _, core := range socket.Cores {
			cpus = append(cpus, core.List()...)
		}
	}
	for _, node := range m.NUMA {
		cpus = append(cpus, node.CPUs.List()...)
	}
	return NewIDSet(cpus...)
}

// NUMAIndex returns the ids of the NUMA nodes.
func (m Machine) NUMAIndex() NUMAIndex {
	index := make(NUMAIndex, len(m.NUMA))
	for i, node := range m.NUMA {
		index[i] = node.ID
	}
	return index
}

// NUMAOf returns the NUMA nodes that have any of the CPUs.
func (m Machine) NUMAOf(cpus IDSet) IDSet {
	listed := cpus.List()
	var nodes []int
	for _, node := range m.NUMA {
		if slices.ContainsFunc(listed, node.CPUs.Contains) {
			nodes = append(nodes, node.ID)
		}
	}
	return NewIDSet(nodes...)
}

// NUMAByCPU returns the NUMA node of each CPU that is in one.
func (m Machine) NUMAByCPU() map[int]int {
	nodes := map[int]int{}
	for _, node := range m.NUMA {
		for cpu := range node.CPUs.All() {
			nodes[cpu] = node.ID
		}
	}
	return nodes
}

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// IsPCIAddress reports whether name has the form 0000:3b:00.0.
func IsPCIAddress(name string) bool { return pciAddress.MatchString(name) }
