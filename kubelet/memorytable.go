package kubelet

import (
	"encoding/binary"
	"slices"
)

// MemoryTable is the memory manager's machine state, with the rules by which it changes
// (cm/memorymanager/policy_static.go). The ledger, the totals and the predictor all use it.
// A copy made by assignment shares its amounts with the original: use Clone or CopyFrom.
type MemoryTable struct {
	*memoryLayout
	// free has a row for each type of memory, and in it a column for each NUMA node.
	free  []int64
	nodes []memoryNode
	// occupied is the NUMA nodes that have any block.
	occupied NUMAMask
}

// memoryLayout is the part of a MemoryTable that never changes.
type memoryLayout struct {
	index       NUMAIndex
	managed     NUMAMask
	types       []Resource
	allocatable []int64
	source      []NodeMemory
}

type memoryNode struct {
	// group is the NUMA nodes of the latest block on this node, or this node alone.
	group  NUMAMask
	blocks int
}

// Block is one type of memory on a set of NUMA nodes: a MemoryBlock in terms of a NUMAIndex.
type Block struct {
	Amount
	NUMA NUMAMask
}

// NewMemoryTable leaves out the NUMA nodes that are not in the index.
func NewMemoryTable(index NUMAIndex, nodes []NodeMemory) MemoryTable {
	layout := &memoryLayout{index: index, source: nodes}
	for _, node := range nodes {
		for resource := range node.Allocatable {
			if !slices.Contains(layout.types, resource) {
				layout.types = append(layout.types, resource)
			}
		}
	}
	slices.Sort(layout.types)
	layout.allocatable = make([]int64, len(layout.types)*len(index))
	for _, node := range nodes {
		position, found := index.Position(node.NUMA)
		if !found {
			continue
		}
		layout.managed |= OnlyNode(position)
		for _, resource := range layout.types {
			layout.row(layout.allocatable, resource)[position] = ClampAmount(node.Allocatable[resource])
		}
	}
	return MemoryTable{memoryLayout: layout}.WithState(nodes)
}

// WithState returns a table of the same machine, with the given free amounts and groups.
func (t MemoryTable) WithState(nodes []NodeMemory) MemoryTable {
	t.free = make([]int64, len(t.allocatable))
	t.nodes = make([]memoryNode, len(t.index))
	t.occupied = 0
	for _, node := range nodes {
		position, found := t.index.Position(node.NUMA)
		if !found {
			continue
		}
		t.nodes[position].group = OnlyNode(position)
		if node.Blocks > 0 {
			t.nodes[position] = memoryNode{OnlyNode(position) | t.index.Mask(node.Group), node.Blocks}
			t.occupied |= OnlyNode(position)
		}
		for _, resource := range t.types {
			t.FreeByNode(resource)[position] = ClampAmount(node.Free[resource])
		}
	}
	return t
}

// State returns the table in the form that is published.
func (t *MemoryTable) State() []NodeMemory {
	nodes := slices.Clone(t.source)
	for i := range nodes {
		node := &nodes[i]
		position, found := t.index.Position(node.NUMA)
		if !found {
			continue
		}
		node.Group = t.index.IDSet(t.nodes[position].group)
		node.Blocks = t.nodes[position].blocks
		node.Free = make(Amounts, len(node.Allocatable))
		for resource := range node.Allocatable {
			node.Free[resource] = t.FreeByNode(resource)[position]
		}
	}
	return nodes
}

// Clone returns a table that can change without changing t.
func (t *MemoryTable) Clone() MemoryTable {
	var clone MemoryTable
	clone.CopyFrom(t)
	return clone
}

// CopyFrom makes t equal to the other table, and reuses t's buffers.
func (t *MemoryTable) CopyFrom(other *MemoryTable) {
	t.memoryLayout = other.memoryLayout
	t.free = append(t.free[:0], other.free...)
	t.nodes = append(t.nodes[:0], other.nodes...)
	t.occupied = other.occupied
}

// AppendKey appends bytes that are equal only for equal tables of one machine.
func (t *MemoryTable) AppendKey(key []byte) []byte {
	for _, free := range t.free {
		key = binary.AppendVarint(key, free)
	}
	for _, node := range t.nodes {
		key = binary.AppendUvarint(key, uint64(node.group))
		key = binary.AppendVarint(key, int64(node.blocks))
	}
	return key
}

// AppendLimitedKey is AppendKey with each free amount put through limit, and without the numbers of blocks.
func (t *MemoryTable) AppendLimitedKey(key []byte, limit func(Resource, int64) int64) []byte {
	for i, free := range t.free {
		key = binary.AppendVarint(key, limit(t.types[i/len(t.index)], free))
	}
	for _, node := range t.nodes {
		key = binary.AppendUvarint(key, uint64(node.group))
	}
	return binary.AppendUvarint(key, uint64(t.occupied))
}

// row returns nil for a type of memory that no NUMA node has.
func (l *memoryLayout) row(table []int64, resource Resource) []int64 {
	for i, known := range l.types {
		if known == resource {
			return table[i*len(l.index) : (i+1)*len(l.index)]
		}
	}
	return nil
}

func (l *memoryLayout) sum(table []int64, set NUMAMask, resource Resource) int64 {
	row := l.row(table, resource)
	if row == nil {
		return 0
	}
	return set.Sum(row)
}

func (l *memoryLayout) holds(table []int64, set NUMAMask, wanted []Amount) bool {
	for _, amount := range wanted {
		if l.sum(table, set, amount.Resource) < amount.Value {
			return false
		}
	}
	return true
}

// fewestHolding is a lower bound on how many of the set's nodes hold every type together.
func (l *memoryLayout) fewestHolding(table []int64, set NUMAMask, wanted []Amount) int {
	width := 1
	for _, amount := range wanted {
		if row := l.row(table, amount.Resource); row != nil {
			width = max(width, set.FewestHolding(row, amount.Value))
		}
	}
	return width
}

// IsEmpty reports whether the table has no memory at all.
func (t *MemoryTable) IsEmpty() bool { return t.memoryLayout == nil || len(t.types) == 0 }

// Nodes returns the NUMA nodes that the memory manager knows.
func (t *MemoryTable) Nodes() NUMAMask { return t.managed }

// Occupied returns the NUMA nodes that have any block.
func (t *MemoryTable) Occupied() NUMAMask { return t.occupied }

// Group returns the NUMA nodes to which a node's memory is tied.
func (t *MemoryTable) Group(position int) NUMAMask { return t.nodes[position].group }

// BlocksOn counts the blocks that touch a NUMA node.
func (t *MemoryTable) BlocksOn(position int) int { return t.nodes[position].blocks }

// FreeByNode returns the free bytes of one type by position, or nil if no NUMA node has that type.
func (t *MemoryTable) FreeByNode(resource Resource) []int64 { return t.row(t.free, resource) }

// Free returns the free bytes of one type on the set.
func (t *MemoryTable) Free(set NUMAMask, resource Resource) int64 {
	return t.sum(t.free, set, resource)
}

// Allocatable returns the bytes of one type that the set would have free on an empty machine.
func (t *MemoryTable) Allocatable(set NUMAMask, resource Resource) int64 {
	return t.sum(t.allocatable, set, resource)
}

// HasFree reports whether the set has every amount free.
func (t *MemoryTable) HasFree(set NUMAMask, wanted []Amount) bool {
	return t.holds(t.free, set, wanted)
}

// HasAllocatable reports whether the set would have every amount free on an empty machine.
func (t *MemoryTable) HasAllocatable(set NUMAMask, wanted []Amount) bool {
	return t.holds(t.allocatable, set, wanted)
}

// BreaksGroup reports whether a NUMA node of the set has blocks that lie on another set.
func (t *MemoryTable) BreaksGroup(set NUMAMask) bool {
	for position := range (set & t.occupied).Positions() {
		if t.nodes[position].group != set {
			return true
		}
	}
	return false
}

// PreferredWidth returns the fewest NUMA nodes that could hold the amounts on an empty machine.
func (t *MemoryTable) PreferredWidth(wanted []Amount, steps *Steps) int {
	width := t.fewestHolding(t.allocatable, t.managed, wanted)
	if len(wanted) == 1 {
		return width
	}
	narrowest := t.managed.Narrowest(0, width, steps, func(set NUMAMask) bool { return t.HasAllocatable(set, wanted) })
	return max(width, narrowest.Width())
}

// NarrowestUnoccupied returns the first set of NUMA nodes without blocks that has the required
// nodes and every amount free, or 0.
func (t *MemoryTable) NarrowestUnoccupied(required NUMAMask, wanted []Amount, steps *Steps) NUMAMask {
	unoccupied := t.managed &^ t.occupied
	if !unoccupied.Covers(required) {
		return 0
	}
	width := t.fewestHolding(t.free, unoccupied, wanted)
	return unoccupied.Narrowest(required, width, steps, func(set NUMAMask) bool { return t.HasFree(set, wanted) })
}

// Blocks converts published blocks.
func (t *MemoryTable) Blocks(published []MemoryBlock) []Block {
	blocks := make([]Block, len(published))
	for i, block := range published {
		blocks[i] = t.block(block)
	}
	return blocks
}

func (t *MemoryTable) block(published MemoryBlock) Block {
	return Block{Amount{published.Resource, published.Bytes}, t.index.Mask(published.NUMA)}
}

// Charge takes a block from its lowest NUMA node until that is full, and then from the next
// (updateMachineState).
func (t *MemoryTable) Charge(block Block) {
	free, left := t.FreeByNode(block.Resource), block.Value
	for position := range (block.NUMA & t.managed).Positions() {
		t.nodes[position].blocks++
		t.nodes[position].group = block.NUMA
		t.occupied |= OnlyNode(position)
		if free != nil {
			share := min(left, free[position])
			free[position] -= share
			left -= share
		}
	}
}

// Release gives a block back to its lowest NUMA node first, up to all that is in use there,
// whichever block was charged for it (releaseMemory). What does not fit is lost. If released is not
// nil, it is told each node's share.
func (t *MemoryTable) Release(block Block, released func(position int, bytes int64)) {
	free, allocatable := t.FreeByNode(block.Resource), t.row(t.allocatable, block.Resource)
	left := block.Value
	for position := range (block.NUMA & t.managed).Positions() {
		node := &t.nodes[position]
		node.blocks = max(node.blocks-1, 0)
		if node.blocks == 0 {
			node.group = OnlyNode(position)
			t.occupied &^= OnlyNode(position)
		}
		if free == nil {
			continue
		}
		share := min(left, allocatable[position]-free[position])
		if share <= 0 {
			continue
		}
		free[position] += share
		left -= share
		if released != nil {
			released(position, share)
		}
	}
}
