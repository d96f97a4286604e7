package admission

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// reusableBlock is memory of a plain init container's, which counts only on exactly its set.
type reusableBlock struct {
	set      mask
	resource kubelet.Resource
	bytes    int64
}

func (s *state) reusable(set mask, resource kubelet.Resource) *reusableBlock {
	for i := range s.reusableMemory {
		if block := &s.reusableMemory[i]; block.set == set && block.resource == resource {
			return block
		}
	}
	return nil
}

// breaksGroup reports whether a node of the set holds blocks that lie on another set.
func (s *state) breaksGroup(set mask) bool {
	for position := range (set & s.occupied).positions() {
		if s.groups[position] != set {
			return true
		}
	}
	return false
}

// memoryOn returns the set's share of a table that is indexed like state.memory.
func (l *layout) memoryOn(set mask, table [][]int64, resource kubelet.Resource) int64 {
	if kind := slices.Index(l.memoryTypes, resource); kind >= 0 {
		return set.sum(table[kind])
	}
	return 0
}

func (l *layout) holds(set mask, table [][]int64, wanted []amount) bool {
	return !slices.ContainsFunc(wanted, func(a amount) bool { return l.memoryOn(set, table, a.resource) < a.value })
}

func (t *trial) offersMemory(s *state, set mask, wanted []amount) bool {
	if s.breaksGroup(set) {
		return false
	}
	for _, a := range wanted {
		free := t.memoryOn(set, s.memory, a.resource)
		if block := s.reusable(set, a.resource); block != nil {
			free += block.bytes
		}
		if free < a.value {
			return false
		}
	}
	return t.holds(set, t.allocatable, wanted)
}

// memoryWidth returns the fewest nodes that could hold every type together on an empty machine.
func (t *trial) memoryWidth(wanted []amount) int {
	width := 1
	for _, a := range wanted {
		if kind := slices.Index(t.memoryTypes, a.resource); kind >= 0 {
			width = max(width, fewestHolding(t.allocatable[kind], a.value))
		}
	}
	if len(wanted) == 1 {
		return width
	}
	return max(width, t.narrowest(t.withMemory, 0, width, func(set mask) bool { return t.holds(set, t.allocatable, wanted) }).width())
}

// bestMemoryHint returns the narrowest hint that covers the given nodes, or none. A hint is
// either an existing group or made of empty nodes, which spares a search of all sets.
func (t *trial) bestMemoryHint(s *state, wanted []amount, cover mask) mask {
	var best mask
	if empty := t.withMemory &^ s.occupied; empty.covers(cover) {
		best = t.narrowest(empty, cover, t.memoryWidth(wanted), func(set mask) bool { return t.offersMemory(s, set, wanted) })
	}
	for position := range s.occupied.positions() {
		if group := s.groups[position]; group.covers(cover) && (best == 0 || group.narrower(best)) && t.offersMemory(s, group, wanted) {
			best = group
		}
	}
	return best
}

func (t *trial) memoryDemand(s *state, wanted []amount) demand {
	d := demand{resource: kubelet.Memory, over: t.withMemory, width: t.memoryWidth(wanted), lists: len(wanted)}
	d.offers = func(set mask) bool { return t.offersMemory(s, set, wanted) }
	empty := t.withMemory &^ s.occupied
	d.possible = empty != 0 && d.offers(empty)
	for position := range s.occupied.positions() {
		d.possible = d.possible || d.offers(s.groups[position])
	}
	return d
}

// allocateMemory returns the nodes of the container's blocks.
func (t *trial) allocateMemory(s *state, c container) mask {
	if c.fractionalBytes {
		t.refuse(s, c.request, UnexpectedAdmissionError, 0, kubelet.Memory, "the memory manager takes only a whole number of bytes")
		return 0
	}
	set := s.hint.set
	if set == 0 || !t.holds(set, s.memory, c.memory) {
		if set = t.bestMemoryHint(s, c.memory, s.hint.set); set == 0 {
			t.refuseMemory(s, c.request)
			return 0
		} else if width := t.memoryWidth(c.memory); s.hint.preferred && set.width() != width {
			t.refuse(s, c.request, UnexpectedAdmissionError, width, kubelet.Memory, "its memory would have to span more NUMA nodes than its size calls for")
			return 0
		}
	}
	if s.quirks&checksGroups != 0 && set.width() > 1 && s.breaksGroup(set) {
		t.refuse(s, c.request, UnexpectedAdmissionError, set.width(), kubelet.Memory, closedByGroups)
		return 0
	}
	for _, a := range c.memory {
		t.charge(s, set, a, c.init)
	}
	for position := range set.positions() {
		s.groups[position] = set
	}
	s.occupied |= set
	return set
}

// charge fills the lowest node first with what the container cannot reuse.
func (t *trial) charge(s *state, set mask, a amount, init bool) {
	left := a.value
	switch block := s.reusable(set, a.resource); {
	case block == nil && init:
		s.reusableMemory = append(s.reusableMemory, reusableBlock{set, a.resource, a.value})
	case block != nil && init:
		left, block.bytes = max(left-block.bytes, 0), max(block.bytes, a.value)
	case block != nil:
		left, block.bytes = max(left-block.bytes, 0), max(block.bytes-a.value, 0)
	}
	if kind := slices.Index(t.memoryTypes, a.resource); kind >= 0 {
		for position := range set.positions() {
			share := min(left, s.memory[kind][position])
			s.memory[kind][position] -= share
			left -= share
		}
	}
}
