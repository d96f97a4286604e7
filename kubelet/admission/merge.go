package admission

import (
	"math/bits"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// hint is the topology manager's choice of NUMA nodes. An empty set leaves it to each manager.
type hint struct {
	set       mask
	preferred bool
}

// demand stands for one resource's list of hints, which on a large machine is too long to write out.
type demand struct {
	resource kubelet.Resource
	// over is the nodes that its hints are made of, and offers whether a set of them is a hint.
	over   mask
	offers func(mask) bool
	// possible is false if no set is a hint.
	possible bool
	// width is that of a preferred hint. alsoPrefers, if set, accepts some wider ones.
	width       int
	alsoPrefers func(mask) bool
	// lists is how often the merge takes the list: once for each type of memory.
	lists int
}

func (d *demand) prefers(set mask) bool {
	return (set.width() == d.width || d.alsoPrefers != nil && d.alsoPrefers(set)) && d.offers(set)
}

// align sets the state's hint, or its shortage if the policy refuses the request.
func (t *trial) align(s *state, r request) {
	if t.policy == kubelet.PolicyNone {
		return
	}
	t.demands = t.demands[:0]
	if r.cpus > 0 {
		t.demands = append(t.demands, t.cpuDemand(s, r.cpus))
	}
	if len(r.memory) > 0 && !r.fractionalBytes {
		// With no hint at all, the memory manager is taken to have no preference.
		if d := t.memoryDemand(s, r.memory); d.possible {
			t.demands = append(t.demands, d)
		}
	}
	for _, wanted := range r.devices {
		if kind := t.deviceKind(wanted.resource); kind != nil && kind.nodes != 0 {
			t.demands = append(t.demands, t.deviceDemand(s, kind, wanted.value))
		}
	}
	s.hint = hint{t.all, true}
	if len(t.demands) > 0 {
		s.hint.set = t.bestPreferred(t.demands)
	}
	switch {
	case s.hint.set == 0 && t.enforces():
		t.refuseAlignment(s, r)
	case s.hint.set == 0:
		s.hint = hint{set: t.bestEffort(t.demands)}
	case s.hint.set == t.all && t.policy == kubelet.PolicySingleNUMANode:
		s.hint.set = 0
	}
}

// bestPreferred returns the best set that every demand prefers, or none.
func (t *trial) bestPreferred(demands []demand) (best mask) {
	over, narrowest, widest := t.all, 1, maxNUMANodes
	if t.policy == kubelet.PolicySingleNUMANode {
		widest = 1
	}
	for i := range demands {
		d := &demands[i]
		if !d.possible {
			return 0
		}
		over, narrowest = over&d.over, max(narrowest, d.width)
		if d.alsoPrefers == nil {
			widest = min(widest, d.width)
		}
	}
	for width := narrowest; width <= min(widest, over.width()) && best == 0; width++ {
		over.eachSubset(width, 0, func(set mask) bool {
			for i := range demands {
				if !demands[i].prefers(set) {
					return t.spend(1)
				}
			}
			if best == 0 || t.winsTie(set, best) {
				best = set
			}
			return t.preferNear && t.spend(width)
		})
	}
	return best
}

// bestEffort merges hints when no result is preferred. It is the one search that needs whole lists.
func (t *trial) bestEffort(demands []demand) mask {
	results, target := []mask{t.all}, 0
	for i := range demands {
		if d := &demands[i]; d.possible {
			hints := t.listHints(d)
			if len(hints) == 0 {
				return 0
			}
			target = max(target, hints[0].width())
			for range d.lists {
				results = t.intersect(results, hints, d.over)
			}
		}
	}
	if len(results) == 0 {
		return t.all
	}
	// The target width is best, then those below it from the nearest, then those above it.
	rank := func(set mask) int {
		if set.width() <= target {
			return target - set.width()
		}
		return set.width()
	}
	best := results[0]
	for _, set := range results[1:] {
		if rank(set) < rank(best) || rank(set) == rank(best) && t.winsTie(set, best) {
			best = set
		}
	}
	return best
}

// listHints returns a demand's hints, narrowest first, or none if there are too many to list.
func (t *trial) listHints(d *demand) (hints []mask) {
	if !t.spend(1 << min(bits.Len64(uint64(d.over)), 30)) {
		return nil
	}
	for width := 1; width <= d.over.width(); width++ {
		d.over.eachSubset(width, 0, func(set mask) bool {
			if d.offers(set) {
				hints = append(hints, set)
			}
			return true
		})
	}
	return hints
}

// intersect returns every distinct, non-empty meeting of a result with a hint.
func (t *trial) intersect(results, hints []mask, over mask) (met []mask) {
	if !t.spend(len(results) * len(hints)) {
		return nil
	}
	seen := make([]bool, over+1)
	seen[0] = true
	for _, result := range results {
		for _, hint := range hints {
			if set := result & hint; !seen[set] {
				seen[set], met = true, append(met, set)
			}
		}
	}
	return met
}

// winsTie compares sets of equal width.
func (t *trial) winsTie(set, best mask) bool {
	if t.preferNear {
		if t.distances == nil {
			t.giveUp("prefer-closest-numa-nodes is on, but the distances are not published")
		} else if a, b := t.distanceWithin(set), t.distanceWithin(best); a != b {
			return a < b
		}
	}
	return set < best
}

func (l *layout) distanceWithin(set mask) (sum int) {
	for from := range set.positions() {
		for to := range set.positions() {
			sum += l.distances[from][to]
		}
	}
	return sum
}

// narrowest returns the first set, by width and then by value, that is base and some of pool, is
// at least that wide, and is accepted. Whatever holds for a set must hold for wider ones.
func (t *trial) narrowest(pool, base mask, width int, accepts func(mask) bool) (found mask) {
	if pool|base == 0 || !accepts(pool|base) {
		return 0
	}
	pool &^= base
	for extra := max(width-base.width(), 0); extra <= pool.width() && found == 0; extra++ {
		pool.eachSubset(extra, base, func(set mask) bool {
			if accepts(set) {
				found = set
			}
			return found == 0 && t.spend(1)
		})
	}
	return found
}

func widthsDiffer(demands []demand) bool {
	return slices.ContainsFunc(demands, func(d demand) bool { return d.width != demands[0].width })
}
