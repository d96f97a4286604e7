package admission

import (
	"k8s.io/utils/lru"

	"github.com/numascout/numascout/kubelet"
)

// maxCPUTopologies bounds the kinds of machine that are remembered. A forgotten one is only slower.
const maxCPUTopologies = 256

// CPUCache lets nodes with the same CPUs and the same reserved ones share the CPU manager's view of them. That
// view is the largest part of a Node, and the slowest to make. A CPUCache is safe for concurrent use.
type CPUCache struct{ known *lru.Cache }

// NewCPUCache returns an empty cache.
func NewCPUCache() *CPUCache { return &CPUCache{known: lru.New(maxCPUTopologies)} }

// topologyOf is newCPUTopology. The cache may be nil.
func (c *CPUCache) topologyOf(machine kubelet.Machine, allocatable kubelet.IDSet) (*cpuTopology, string) {
	if c == nil {
		return newCPUTopology(machine, allocatable)
	}
	key := cpuTopologyKey(machine, allocatable)
	if known, found := c.known.Get(key); found {
		return known.(*cpuTopology), ""
	}
	topology, problem := newCPUTopology(machine, allocatable)
	if problem == "" {
		c.known.Add(key, topology)
	}
	return topology, problem
}

// cpuTopologyKey has all that newCPUTopology reads. Each list comes after its length.
func cpuTopologyKey(machine kubelet.Machine, allocatable kubelet.IDSet) string {
	const usualBytes = 1024
	key := appendIDs(make([]byte, 0, usualBytes), allocatable)
	key = appendNumbers(key, int64(len(machine.Sockets)), int64(len(machine.NUMA)), int64(len(machine.L3)))
	for _, socket := range machine.Sockets {
		key = appendNumbers(key, int64(socket.ID), int64(len(socket.Cores)))
		for _, threads := range socket.Cores {
			key = appendIDs(key, threads)
		}
	}
	for _, node := range machine.NUMA {
		key = appendIDs(key, node.CPUs)
	}
	for _, cache := range machine.L3 {
		key = appendIDs(appendNumbers(key, int64(cache.ID)), cache.CPUs)
	}
	return string(key)
}

func appendIDs(key []byte, ids kubelet.IDSet) []byte {
	key = appendNumbers(key, int64(ids.Size()))
	for id := range ids.All() {
		key = appendNumbers(key, int64(id))
	}
	return key
}
