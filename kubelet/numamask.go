package kubelet

import (
	"iter"
	"math/bits"
	"slices"
)

// MaxMaskNodes is how many NUMA nodes fit in a NUMAMask, and in the kubelet's own bitmask.
const MaxMaskNodes = 64

// NUMAMask is a set of NUMA nodes. A bit is a position in a NUMAIndex, so masks compare as the
// kubelet's own do (cm/topologymanager/bitmask).
type NUMAMask uint64

// OnlyNode returns the mask of the one NUMA node at that position.
func OnlyNode(position int) NUMAMask { return 1 << position }

// Width returns the number of NUMA nodes in the set.
func (m NUMAMask) Width() int { return bits.OnesCount64(uint64(m)) }

// Has reports whether the set has the NUMA node at that position.
func (m NUMAMask) Has(position int) bool { return m&OnlyNode(position) != 0 }

// Covers reports whether the set has every NUMA node of the other.
func (m NUMAMask) Covers(other NUMAMask) bool { return m&other == other }

// Positions visits the set's NUMA nodes in ascending order.
func (m NUMAMask) Positions() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint64(m); rest != 0; rest &= rest - 1 {
			if !yield(bits.TrailingZeros64(rest)) {
				return
			}
		}
	}
}

// Sum adds up the set's share of amounts that are indexed by position.
func (m NUMAMask) Sum(amounts []int64) int64 {
	var total int64
	for position := range m.Positions() {
		total += amounts[position]
	}
	return total
}

// IsNarrowerThan orders sets by width, and then by value.
func (m NUMAMask) IsNarrowerThan(other NUMAMask) bool {
	if m.Width() != other.Width() {
		return m.Width() < other.Width()
	}
	return m < other
}

// EachSubset visits every subset of that width in ascending order, until visit returns false.
func (m NUMAMask) EachSubset(width int, visit func(NUMAMask) bool) {
	m.eachSubset(width, 0, nil, visit)
}

// eachSubset joins each subset with base. It skips those that lie within a set that viable rejects.
func (m NUMAMask) eachSubset(width int, base NUMAMask, viable, visit func(NUMAMask) bool) bool {
	if width == 0 {
		return visit(base)
	}
	for rest := m; rest != 0; rest &= rest - 1 {
		highest := rest & -rest
		below := m & (highest - 1)
		if below.Width() < width-1 {
			continue
		}
		if width > 1 && viable != nil && !viable(base|highest|below) {
			continue
		}
		if !below.eachSubset(width-1, base|highest, viable, visit) {
			return false
		}
	}
	return true
}

// Narrowest returns the first set, by width and then by value, that has the required nodes, takes
// its others from m, has at least minWidth nodes and is accepted. It returns 0 if there is none or
// if the steps run out. A set that is accepted must stay so when a node is added.
func (m NUMAMask) Narrowest(required NUMAMask, minWidth int, steps *Steps, accepts func(NUMAMask) bool) NUMAMask {
	if m|required == 0 || !accepts(m|required) {
		return 0
	}
	var found NUMAMask
	optional := m &^ required
	for extra := max(minWidth-required.Width(), 0); extra <= optional.Width(); extra++ {
		optional.eachSubset(extra, required, accepts, func(set NUMAMask) bool {
			if accepts(set) {
				found = set
			}
			return found == 0 && steps.Spend(1)
		})
		if found != 0 || steps.Exhausted() {
			break
		}
	}
	return found
}

// FewestHolding returns how many of the set's NUMA nodes it takes to hold the amount, and at
// least 1. If all of them together hold less, it returns their number.
func (m NUMAMask) FewestHolding(amounts []int64, amount int64) int {
	width := 0
	for rest := m; rest != 0 && amount > 0; width++ {
		largest := bits.TrailingZeros64(uint64(rest))
		for position := range rest.Positions() {
			if amounts[position] > amounts[largest] {
				largest = position
			}
		}
		amount -= amounts[largest]
		rest &^= OnlyNode(largest)
	}
	return max(width, 1)
}

// Steps is the work that a search over sets of NUMA nodes may still do. The number of sets grows
// exponentially, so every search has such a bound.
type Steps int

// DefaultSteps is some tens of milliseconds of work.
const DefaultSteps Steps = 1 << 22

// Spend counts work, and reports whether the search may go on.
func (s *Steps) Spend(steps int) bool {
	*s -= Steps(steps)
	return !s.Exhausted()
}

// Exhausted reports whether a search has run out of steps, so that its result means nothing.
func (s Steps) Exhausted() bool { return s < 0 }

// NUMAIndex is the ids of a machine's NUMA nodes in ascending order. It gives each its position.
type NUMAIndex []int

// All returns the set of all NUMA nodes.
func (x NUMAIndex) All() NUMAMask { return OnlyNode(len(x)) - 1 }

// Position returns the position of a NUMA node. It reports false for one that no mask can hold.
func (x NUMAIndex) Position(id int) (position int, found bool) {
	position, found = slices.BinarySearch(x, id)
	return position, found && position < MaxMaskNodes
}

// Mask leaves out the ids that the machine lacks.
func (x NUMAIndex) Mask(ids IDSet) NUMAMask {
	var set NUMAMask
	if ids.IsEmpty() {
		return set
	}
	for position, id := range x {
		if ids.Contains(id) {
			set |= OnlyNode(position)
		}
	}
	return set
}

// IDs never returns nil, so that JSON has a list.
func (x NUMAIndex) IDs(set NUMAMask) []int {
	ids := make([]int, 0, set.Width())
	for position := range set.Positions() {
		ids = append(ids, x[position])
	}
	return ids
}

// IDSet returns the set's ids.
func (x NUMAIndex) IDSet(set NUMAMask) IDSet { return NewIDSet(x.IDs(set)...) }
