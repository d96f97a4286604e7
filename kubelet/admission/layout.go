package admission

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// layout is the part of a node that admission does not change.
type layout struct {
	*kubelet.Inventory
	all kubelet.NUMAMask
	// distances is indexed by position, and nil where the kubelet could not use them.
	distances [][]int
	// cpus is nil while the CPU manager is off.
	cpus         *cpuTopology
	deviceKinds  []deviceKind
	deviceGroups int
	// scoreWeights is nil without an allocation strategy.
	scoreWeights map[kubelet.Resource]int64
	// identity is worked out at its first use, which most nodes never have.
	identity func() []byte
}

func newLayout(snapshot *Snapshot, r *rules) (l *layout, problem string) {
	node := snapshot.Topology
	index := node.Machine.NUMAIndex()
	switch {
	case len(index) == 0:
		return nil, "no NUMA node is published"
	case len(index) > kubelet.MaxMaskNodes:
		return nil, "more than 64 NUMA nodes are not modelled"
	case !slices.IsSorted(index):
		return nil, damagedAllocations
	case slices.Max(index) >= kubelet.MaxMaskNodes && (r.policy != kubelet.PolicyNone || r.pinsMemory):
		return nil, "the kubelet cannot align to NUMA ids above 63"
	}
	l = &layout{Inventory: kubelet.NewInventory(node), all: index.All(), distances: distancesOf(node.Machine)}
	if r.pinsMemory && (l.Memory.IsEmpty() || l.Memory.Nodes().Width() != len(node.Allocations.Memory)) {
		return nil, damagedAllocations
	}
	if r.strategy != noStrategy {
		l.scoreWeights, _ = kubelet.ParseScoreWeights(node.Config.TopologyOptions[kubelet.OptionScoreWeights])
	}
	if r.pinsCPUs {
		l.cpus, problem = snapshot.CPUCache.topologyOf(node.Machine, node.Allocations.CPUs)
		if problem != "" {
			return nil, problem
		}
		// Without the kernel's ids, cadvisor drops the caches or merges them, depending on the architecture and on
		// which file it misses (GetCacheInfo in its utils/sysfs/sysfs.go).
		if r.alignByUncoreCache && l.cpus.usesCacheIDs && node.Machine.L3IDsUnknown {
			return nil, "the kernel gives the L3 caches no distinct ids, so the kubelet's choice of CPUs under " +
				kubelet.OptionAlignByUncoreCache + " is not known"
		}
	}
	hidden := l.addHiddenResources(snapshot.Object)
	for i := range l.Devices {
		devices := &l.Devices[i]
		if len(devices.Groups) > maxDeviceGroups {
			return nil, "devices of one resource on more than 64 different sets of NUMA nodes are not modelled"
		}
		l.deviceKinds = append(l.deviceKinds, deviceKind{
			DeviceInventory: devices, index: i, firstGroup: l.deviceGroups, hidden: hidden[devices.Resource],
		})
		l.deviceGroups += len(devices.Groups)
	}
	l.identity = sync.OnceValue(func() []byte { return identityOf(snapshot, l) })
	return l, ""
}

// addHiddenResources counts the devices that only the Node's capacity shows, and adds the resources of
// which all devices are unhealthy.
func (l *layout) addHiddenResources(object *corev1.Node) kubelet.Amounts {
	if object == nil {
		return nil
	}
	hidden := kubelet.Amounts{}
	for name, quantity := range object.Status.Capacity {
		resource, capacity := kubelet.Resource(name), kubelet.Value(quantity)
		kind := l.DeviceKind(resource)
		switch {
		case kind >= 0:
			for _, group := range l.Devices[kind].Groups {
				capacity -= group.Total
			}
			hidden[resource] = max(capacity, 0)
		case resource.IsExtended() && capacity > kubelet.Value(object.Status.Allocatable[name]):
			l.Devices = append(l.Devices, kubelet.DeviceInventory{Resource: resource})
			hidden[resource] = capacity
		}
	}
	return hidden
}

// distancesOf returns nil if a distance is missing, or if the ids have gaps. The kubelet looks a
// distance up by id in a list that has no gaps (cm/topologymanager/numa_info.go), and would crash.
func distancesOf(machine kubelet.Machine) [][]int {
	distances := make([][]int, len(machine.NUMA))
	for position, node := range machine.NUMA {
		if node.ID != position || len(node.Distances) != len(machine.NUMA) {
			return nil
		}
		distances[position] = make([]int, len(machine.NUMA))
		for id := range machine.NUMA {
			distances[position][id] = node.Distances[id]
		}
	}
	return distances
}

func (l *layout) distanceWithin(set kubelet.NUMAMask) int {
	sum := 0
	for from := range set.Positions() {
		for to := range set.Positions() {
			sum += l.distances[from][to]
		}
	}
	return sum
}

// deviceKind returns nil for a resource that no device plugin is known to serve.
func (l *layout) deviceKind(resource kubelet.Resource) *deviceKind {
	if index := l.DeviceKind(resource); index >= 0 {
		return &l.deviceKinds[index]
	}
	return nil
}

func (l *layout) cpuWords() int {
	if l.cpus == nil {
		return 0
	}
	return l.cpus.words
}
