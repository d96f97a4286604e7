package admission

import (
	"iter"
	"math/bits"
	"slices"
)

// mask is a set of NUMA nodes. A bit is a position in ascending id order, so that masks compare
// as the kubelet's own do.
type mask uint64

const maxNUMANodes = 64

func only(position int) mask { return 1 << position }

func (m mask) width() int { return bits.OnesCount64(uint64(m)) }

func (m mask) has(position int) bool { return m&only(position) != 0 }

func (m mask) covers(other mask) bool { return m&other == other }

func (m mask) positions() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint64(m); rest != 0 && yield(bits.TrailingZeros64(rest)); {
			rest &= rest - 1
		}
	}
}

// sum adds up the set's share of amounts that are indexed by position.
func (m mask) sum(amounts []int64) (total int64) {
	for position := range m.positions() {
		total += amounts[position]
	}
	return total
}

// narrower orders sets by width, then by value.
func (m mask) narrower(other mask) bool {
	return m.width() < other.width() || m.width() == other.width() && m < other
}

// eachSubset visits base joined with every subset of that width, in ascending order, while
// visit returns true.
func (m mask) eachSubset(width int, base mask, visit func(mask) bool) bool {
	if width == 0 {
		return visit(base)
	}
	for rest := m; rest != 0; rest &= rest - 1 {
		top := rest & -rest
		if below := m & (top - 1); below.width() >= width-1 && !below.eachSubset(width-1, base|top, visit) {
			return false
		}
	}
	return true
}

// fewestHolding returns how many nodes it takes to hold the amount, and at least 1. If all of
// them are too few, it returns their number.
func fewestHolding(amounts []int64, amount int64) int {
	if slices.Max(amounts) >= amount {
		return 1
	}
	sorted := slices.Sorted(slices.Values(amounts))
	width := 0
	for ; amount > 0 && width < len(sorted); width++ {
		amount -= sorted[len(sorted)-1-width]
	}
	return width
}
