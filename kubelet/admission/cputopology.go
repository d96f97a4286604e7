package admission

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// cpuTopology is the CPU manager's view of the machine (cm/cpumanager/topology/topology.go).
type cpuTopology struct {
	// words is the length of every cpuSet.
	words int
	// nodes is indexed by position, and has an empty group for a NUMA node without CPUs. The other
	// two are in the order of their ids.
	nodes, sockets, uncoreCaches []cpuGroup
	// usesCacheIDs is set if uncoreCaches depends on the ids of the level-3 caches.
	usesCacheIDs bool
	// socketNodes has the NUMA nodes of each socket.
	socketNodes []kubelet.NUMAMask
	// allocatable is the CPUs that are not reserved, and unreservedCores those on a core without a
	// reserved CPU.
	allocatable, unreservedCores cpuSet

	// These are averages, rounded down. Where cores or sockets differ in size, a kubelet before 1.38
	// takes a unit with that many free CPUs for a free one, and so can give out a CPU twice.
	cpusPerCore, cpusPerSocket, cpusPerUncoreCache int
	totalCPUs, nodesWithCPUs                       int
	// These only spare work.
	smallestGroup, smallestCore, largestCore int
}

// cpuGroup is a NUMA node, a socket or an uncore cache.
type cpuGroup struct {
	cpus cpuSet
	size int
	// cores has the CPUs of each core in ascending order. Cores are ordered by their first CPU.
	cores [][]int
}

func (g *cpuGroup) addCore(cpus []int) {
	for _, cpu := range cpus {
		g.cpus.add(cpu)
	}
	g.size += len(cpus)
	g.cores = append(g.cores, cpus)
}

type core struct {
	cpus []int
	// socket is an index in cpuTopology.sockets, and node a position.
	socket, socketID, node int
}

// damagedAllocations is why nothing can be predicted of an object that contradicts itself.
const damagedAllocations = "the published allocations do not match the hardware"

func newCPUTopology(machine kubelet.Machine, allocatable kubelet.IDSet) (topology *cpuTopology, problem string) {
	cores, problem := coresOf(machine)
	if problem != "" {
		return nil, problem
	}
	t := &cpuTopology{smallestGroup: math.MaxInt, smallestCore: math.MaxInt}
	sockets := 0
	for _, core := range cores {
		t.words = max(t.words, slices.Max(core.cpus)/64+1)
		t.totalCPUs += len(core.cpus)
		t.smallestCore = min(t.smallestCore, len(core.cpus))
		t.largestCore = max(t.largestCore, len(core.cpus))
		sockets = max(sockets, core.socket+1)
	}
	t.nodes, t.sockets = t.newGroups(len(machine.NUMA)), t.newGroups(sockets)
	t.socketNodes = make([]kubelet.NUMAMask, sockets)
	t.allocatable, t.unreservedCores = t.setOf(allocatable), make(cpuSet, t.words)
	online := t.newGroups(1)[0]
	for _, core := range cores {
		online.addCore(core.cpus)
		t.nodes[core.node].addCore(core.cpus)
		t.sockets[core.socket].addCore(core.cpus)
		t.socketNodes[core.socket] |= kubelet.OnlyNode(core.node)
		if t.allocatable.countOf(core.cpus) == len(core.cpus) {
			for _, cpu := range core.cpus {
				t.unreservedCores.add(cpu)
			}
		}
	}
	if online.cpus.size() != t.totalCPUs || t.allocatable.countIn(online.cpus) != allocatable.Size() {
		return nil, damagedAllocations
	}
	for _, node := range t.nodes {
		if node.size > 0 {
			t.nodesWithCPUs++
		}
	}
	for _, group := range slices.Concat(t.nodes, t.sockets) {
		if group.size > 0 {
			t.smallestGroup = min(t.smallestGroup, group.size)
		}
	}
	t.cpusPerCore, t.cpusPerSocket = t.totalCPUs/len(cores), t.totalCPUs/sockets
	t.addUncoreCaches(machine.L3, cores)
	return t, ""
}

func coresOf(machine kubelet.Machine) (cores []core, problem string) {
	socketIndex := 0
	for _, socket := range machine.Sockets {
		for _, threads := range socket.Cores {
			cpus := threads.List()
			if len(cpus) == 0 {
				return nil, damagedAllocations
			}
			node := slices.IndexFunc(machine.NUMA, func(n kubelet.NUMANode) bool { return n.CPUs.Contains(cpus[0]) })
			if node < 0 {
				return nil, "a CPU is in no NUMA node"
			}
			cores = append(cores, core{cpus: cpus, socket: socketIndex, socketID: socket.ID, node: node})
		}
		if len(socket.Cores) > 0 {
			socketIndex++
		}
	}
	if len(cores) == 0 {
		return nil, damagedAllocations
	}
	slices.SortFunc(cores, func(a, b core) int { return cmp.Compare(a.cpus[0], b.cpus[0]) })
	return cores, ""
}

// addUncoreCaches groups the cores as getUncoreCacheID does. cadvisor calls a level-3 cache an uncore
// cache unless it is as large as the core's NUMA node, and a core without one goes by its socket's id.
func (t *cpuTopology) addUncoreCaches(caches []kubelet.L3Group, cores []core) {
	byID := map[int]*cpuGroup{}
	for _, core := range cores {
		id := core.socketID
		at := slices.IndexFunc(caches, func(cache kubelet.L3Group) bool { return cache.CPUs.Contains(core.cpus[0]) })
		if at >= 0 && caches[at].CPUs.Size() != len(t.nodes[core.node].cores)*len(core.cpus) {
			id = caches[at].ID
			t.usesCacheIDs = true
		}
		if byID[id] == nil {
			byID[id] = &t.newGroups(1)[0]
		}
		byID[id].addCore(core.cpus)
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		t.uncoreCaches = append(t.uncoreCaches, *byID[id])
	}
	t.cpusPerUncoreCache = t.totalCPUs / len(t.uncoreCaches)
}

func (t *cpuTopology) newGroups(count int) []cpuGroup {
	groups := make([]cpuGroup, count)
	for i := range groups {
		groups[i].cpus = make(cpuSet, t.words)
	}
	return groups
}

// setOf leaves out ids past the machine's last CPU.
func (t *cpuTopology) setOf(ids kubelet.IDSet) cpuSet {
	set := make(cpuSet, t.words)
	for cpu := range ids.All() {
		if cpu < 64*t.words {
			set.add(cpu)
		}
	}
	return set
}

// isEven reports whether all cores are of one size, and all sockets too. Only then is no CPU ever given out twice.
func (t *cpuTopology) isEven() bool {
	isUneven := func(socket cpuGroup) bool { return socket.size != t.cpusPerSocket }
	return t.cpusPerCore == t.largestCore && !slices.ContainsFunc(t.sockets, isUneven)
}

// hasNodeAcrossSockets reports whether some NUMA node has CPUs of several sockets.
func (t *cpuTopology) hasNodeAcrossSockets() bool {
	var seen kubelet.NUMAMask
	for _, nodes := range t.socketNodes {
		if seen&nodes != 0 {
			return true
		}
		seen |= nodes
	}
	return false
}

// nodesOf returns the NUMA nodes that have any of the CPUs.
func (t *cpuTopology) nodesOf(cpus cpuSet) kubelet.NUMAMask {
	var nodes kubelet.NUMAMask
	for position := range t.nodes {
		if cpus.countIn(t.nodes[position].cpus) > 0 {
			nodes |= kubelet.OnlyNode(position)
		}
	}
	return nodes
}

// countByNode appends how many of the CPUs each NUMA node has.
func (t *cpuTopology) countByNode(counts []int64, cpus cpuSet) []int64 {
	for position := range t.nodes {
		counts = append(counts, int64(cpus.countIn(t.nodes[position].cpus)))
	}
	return counts
}

// socketsTouched counts the sockets that have a NUMA node of the set.
func (t *cpuTopology) socketsTouched(set kubelet.NUMAMask) int {
	count := 0
	for _, nodes := range t.socketNodes {
		if nodes&set != 0 {
			count++
		}
	}
	return count
}
