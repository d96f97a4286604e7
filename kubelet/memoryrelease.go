package kubelet

import (
	"maps"
	"slices"
)

// Bounds on trying the orders in which the kubelet may release containers.
const (
	maxReleaseStates = 4096
	// maxMemoryOutcomes bounds the results that are published.
	maxMemoryOutcomes = 32
)

// ReleaseInAnyOrder returns every distinct table that releasing the containers' blocks can leave.
// The kubelet releases them in the random order of a map (cm/memorymanager/memory_manager.go,
// removeStaleState). If there are too many orders, it returns some of the tables and false.
func (t *MemoryTable) ReleaseInAnyOrder(containers [][]Block) (outcomes []MemoryTable, complete bool) {
	start := t.Clone()
	var orderMatters [][]Block
	var sets []NUMAMask
	for _, blocks := range containers {
		if len(blocks) > 0 && !slices.Contains(sets, blocks[0].NUMA) {
			sets = append(sets, blocks[0].NUMA)
		}
	}
	for _, blocks := range containers {
		if slices.ContainsFunc(sets, func(other NUMAMask) bool { return overlapsUnequally(blocks, other) }) {
			orderMatters = append(orderMatters, blocks)
		} else {
			start.releaseAll(blocks)
		}
	}
	if len(orderMatters) == 0 {
		return []MemoryTable{start}, true
	}

	search := releaseSearch{containers: orderMatters, visited: map[string]bool{}, outcomes: map[string]MemoryTable{}}
	search.explore(start, make([]byte, len(orderMatters)))
	for _, key := range slices.Sorted(maps.Keys(search.outcomes)) {
		outcomes = append(outcomes, search.outcomes[key])
	}
	return outcomes, len(search.visited) <= maxReleaseStates
}

func (t *MemoryTable) releaseAll(blocks []Block) {
	for _, block := range blocks {
		t.Release(block, nil)
	}
}

// overlapsUnequally reports whether it can matter if a container is released before or after one on the
// other set. It cannot if both are on the same NUMA nodes, or have none in common.
func overlapsUnequally(blocks []Block, other NUMAMask) bool {
	return len(blocks) > 0 && blocks[0].NUMA != other && blocks[0].NUMA&other != 0
}

type releaseSearch struct {
	containers [][]Block
	visited    map[string]bool
	outcomes   map[string]MemoryTable
}

// explore tries each container that is not yet released as the next. released has a 1 for each that is.
func (s *releaseSearch) explore(table MemoryTable, released []byte) {
	if !slices.Contains(released, 0) {
		s.outcomes[string(table.AppendKey(nil))] = table
		return
	}
	key := string(table.AppendKey(slices.Clone(released)))
	if s.visited[key] {
		return
	}
	s.visited[key] = true
	for i, blocks := range s.containers {
		if len(s.visited) > maxReleaseStates && len(s.outcomes) > 0 {
			return
		}
		if released[i] == 1 {
			continue
		}
		next := table.Clone()
		next.releaseAll(blocks)
		released[i] = 1
		s.explore(next, released)
		released[i] = 0
	}
}

// SetMemory records the tables that the memory manager may have. There must be at least one, and
// complete says whether they are all that it may have.
func (a *Allocations) SetMemory(possible []MemoryTable, complete bool) {
	a.Memory = possible[0].State()
	a.MemoryOutcomes = nil
	a.MemoryUndetermined = !complete || len(possible) > maxMemoryOutcomes
	if len(possible) == 1 {
		return
	}
	for _, table := range possible {
		outcome := table.State()
		for i, node := range outcome {
			for resource, free := range node.Free {
				a.Memory[i].Free[resource] = min(a.Memory[i].Free[resource], free)
			}
		}
		if !a.MemoryUndetermined {
			a.MemoryOutcomes = append(a.MemoryOutcomes, outcome)
		}
	}
}

// PossibleMemory returns each table that the memory manager may have.
func (a Allocations) PossibleMemory(index NUMAIndex) []MemoryTable {
	table := NewMemoryTable(index, a.Memory)
	if len(a.MemoryOutcomes) == 0 {
		return []MemoryTable{table}
	}
	possible := make([]MemoryTable, len(a.MemoryOutcomes))
	for i, outcome := range a.MemoryOutcomes {
		possible[i] = table.WithState(outcome)
	}
	return possible
}

// MemoryIndex returns the index of the NUMA nodes that the memory manager knows.
func MemoryIndex(nodes []NodeMemory) NUMAIndex {
	index := make(NUMAIndex, len(nodes))
	for i, node := range nodes {
		index[i] = node.NUMA
	}
	slices.Sort(index)
	return index
}
