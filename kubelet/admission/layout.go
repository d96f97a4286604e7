package admission

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// layout is the part of a node that admission does not change. NUMA nodes and sockets go by
// position.
type layout struct {
	ids                       []int
	all, withCPUs, withMemory mask
	// distances is nil where any is missing.
	distances [][]int

	cores          []core
	cells          []cell
	numaCPUs       []int64
	socketCPUs     []int64
	socketNodes    []mask
	threadsPerCore int64

	memoryTypes []kubelet.Resource
	// allocatable is indexed by type of memory, then by NUMA node.
	allocatable [][]int64

	deviceKinds []deviceKind
	// deviceClasses has the NUMA nodes of each class of interchangeable devices.
	deviceClasses []mask
}

type core struct {
	numa int
	// threads has a bit for each CPU, and reserved those that the CPU manager never gives out.
	threads, reserved threadSet
}

// cell is the cores, in order, that one socket and one NUMA node have in common.
type cell struct {
	numa, socket int
	cores        []int
}

const damagedBooks = "the published books do not match the hardware"

func newLayout(machine kubelet.Machine) (l *layout, doubt string) {
	if len(machine.NUMA) == 0 {
		return nil, "no NUMA node is published"
	} else if len(machine.NUMA) > maxNUMANodes {
		return nil, "more than 64 NUMA nodes are not modelled"
	}
	l = &layout{numaCPUs: make([]int64, len(machine.NUMA))}
	for position, numa := range machine.NUMA {
		l.ids, l.all = append(l.ids, numa.ID), l.all|only(position)
	}
	for _, numa := range machine.NUMA {
		if len(numa.Distances) != len(l.ids) {
			l.distances = nil
			break
		}
		row := make([]int, len(l.ids))
		for position, id := range l.ids {
			row[position] = numa.Distances[id]
		}
		l.distances = append(l.distances, row)
	}
	return l, ""
}

// maskOf leaves out ids that the machine lacks.
func (l *layout) maskOf(ids kubelet.IDSet) (set mask) {
	for position, id := range l.ids {
		if ids.Contains(id) {
			set |= only(position)
		}
	}
	return set
}

// idsOf never returns nil, so that JSON has a list.
func (l *layout) idsOf(set mask) []int {
	ids := make([]int, 0, set.width())
	for position := range set.positions() {
		ids = append(ids, l.ids[position])
	}
	return ids
}

// addCPUs lays out the cores, and returns their free threads.
func (l *layout) addCPUs(machine kubelet.Machine, books *kubelet.Allocations) (free cpuPool, doubt string) {
	held := map[int]bool{}
	for _, holder := range books.Pods {
		for _, holding := range holder.Containers {
			for _, cpu := range holding.CPUs.UnsortedList() {
				held[cpu] = true
			}
		}
	}
	sockets := slices.DeleteFunc(slices.Clone(machine.Sockets), func(s kubelet.Socket) bool { return len(s.Cores) == 0 })
	l.socketCPUs, l.socketNodes = make([]int64, len(sockets)), make([]mask, len(sockets))
	var total, usable int64
	for socket := range sockets {
		for _, threads := range sockets[socket].Cores {
			cpus := threads.List()
			if len(cpus) == 0 || len(cpus) > maxThreads {
				return nil, damagedBooks
			}
			c := core{numa: slices.IndexFunc(machine.NUMA, func(n kubelet.NUMANode) bool { return n.CPUs.Contains(cpus[0]) })}
			if c.numa < 0 {
				return nil, "a CPU is in no NUMA node"
			}
			var unassigned threadSet
			for bit, cpu := range cpus {
				c.threads |= 1 << bit
				if !books.CPUs.Contains(cpu) {
					c.reserved |= 1 << bit
				} else if usable++; !held[cpu] {
					unassigned |= 1 << bit
				}
			}
			l.addCore(c, socket)
			free, total = append(free, unassigned), total+int64(len(cpus))
		}
	}
	if total == 0 || usable != int64(books.CPUs.Size()) {
		return nil, damagedBooks
	}
	l.threadsPerCore = total / int64(len(l.cores))
	return free, ""
}

func (l *layout) addCore(c core, socket int) {
	at := slices.IndexFunc(l.cells, func(x cell) bool { return x.numa == c.numa && x.socket == socket })
	if at < 0 {
		at, l.cells = len(l.cells), append(l.cells, cell{numa: c.numa, socket: socket})
	}
	l.cells[at].cores = append(l.cells[at].cores, len(l.cores))
	l.cores = append(l.cores, c)
	l.numaCPUs[c.numa] += c.threads.size()
	l.socketCPUs[socket] += c.threads.size()
	l.socketNodes[socket] |= only(c.numa)
	l.withCPUs |= only(c.numa)
}

func (l *layout) addMemory(nodes []kubelet.NodeMemory) (doubt string) {
	for _, node := range nodes {
		position := slices.Index(l.ids, node.NUMA)
		if position < 0 {
			return damagedBooks
		}
		l.withMemory |= only(position)
		for resource, allocatable := range node.Allocatable {
			kind := slices.Index(l.memoryTypes, resource)
			if kind < 0 {
				kind, l.memoryTypes = len(l.memoryTypes), append(l.memoryTypes, resource)
				l.allocatable = append(l.allocatable, make([]int64, len(l.ids)))
			}
			l.allocatable[kind][position] = min(max(allocatable, 0), maxAmount)
		}
	}
	if len(l.memoryTypes) == 0 {
		return damagedBooks
	}
	return ""
}

// addDevices sorts devices into classes, and returns how many of each are free. Without hints
// their NUMA nodes never matter, and all of a resource are one class.
func (l *layout) addDevices(books *kubelet.Allocations, hinted bool) (free []int64) {
	if len(books.Devices) == 0 {
		return nil
	}
	owners := books.DeviceOwners()
	for _, device := range slices.SortedFunc(slices.Values(books.Devices), func(a, b kubelet.Device) int { return cmp.Compare(a.Resource, b.Resource) }) {
		if l.deviceKind(device.Resource) == nil {
			l.deviceKinds = append(l.deviceKinds, deviceKind{resource: device.Resource, first: len(free)})
		}
		kind := &l.deviceKinds[len(l.deviceKinds)-1]
		var nodes mask
		if hinted {
			nodes = l.maskOf(device.NUMA)
		}
		class := slices.Index(l.deviceClasses[kind.first:], nodes)
		if class < 0 {
			class = len(kind.counts)
			l.deviceClasses, free, kind.counts = append(l.deviceClasses, nodes), append(free, 0), append(kind.counts, 0)
		}
		kind.counts[class]++
		kind.nodes |= nodes
		if _, held := owners[device.Key()]; !held && !device.Unhealthy {
			free[kind.first+class]++
		}
	}
	return free
}

// deviceKind returns nil for a resource that no device plugin is known to serve.
func (l *layout) deviceKind(resource kubelet.Resource) *deviceKind {
	for i := range l.deviceKinds {
		if l.deviceKinds[i].resource == resource {
			return &l.deviceKinds[i]
		}
	}
	return nil
}
