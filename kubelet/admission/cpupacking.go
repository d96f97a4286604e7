package admission

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// accumulator picks CPUs as takeByTopologyNUMAPacked in cm/cpumanager/cpu_assignment.go does: the
// largest free units first, and at every level from where the fewest CPUs are left.
//
// Like the kubelet, it decides which units are free before it takes any of them, and counts all of
// a unit's CPUs even if some are not free. Both matter on machines of uneven shape.
type accumulator struct {
	*cpuTopology
	rules    *rules
	features kubelet.Features

	free, taken cpuSet
	needed      int

	// These are buffers, kept between uses.
	before, partial                   cpuSet
	outer, ranked, caches, freeCaches []rankedGroup
}

// rankedGroup is a group with its number of free CPUs.
type rankedGroup struct {
	*cpuGroup
	index, free int
}

type level bool

const (
	socketLevel level = true
	nodeLevel   level = false
)

func (a *accumulator) start(pool cpuSet, needed int) {
	a.free.copyFrom(pool)
	a.taken.reset(a.words)
	a.needed = needed
}

func (a *accumulator) satisfied() bool { return a.needed < 1 }

func (a *accumulator) take(cpus cpuSet) {
	a.taken.addAll(cpus)
	a.free.removeAll(cpus)
	a.needed -= cpus.size()
}

func (a *accumulator) takeCPU(cpu int) {
	a.taken.add(cpu)
	a.free.remove(cpu)
	a.needed--
}

// pack leaves that many CPUs of the pool in taken, and reports whether it could.
func (a *accumulator) pack(pool cpuSet, needed int) bool {
	a.start(pool, needed)
	if needed > pool.size() {
		return false
	}
	a.takeFreeGroups(a.outerLevel())
	a.takeFreeGroups(!a.outerLevel())
	if a.rules.alignByUncoreCache && !a.satisfied() {
		a.takeFromUncoreCaches()
	}
	if a.rules.distributeAcrossCores {
		a.takeInOrderOfID()
	} else {
		a.takeFreeCores()
		a.takeRemainingThreads()
	}
	return a.satisfied()
}

// outerLevel is the level that the kubelet takes to contain the other.
func (a *accumulator) outerLevel() level {
	if len(a.sockets) < a.nodesWithCPUs {
		return socketLevel
	}
	return nodeLevel
}

func (a *accumulator) groupsAt(at level) []cpuGroup {
	if at == socketLevel {
		return a.sockets
	}
	return a.nodes
}

// appendRanked appends the groups that have a free CPU among the given ones, fewest free CPUs first.
func (a *accumulator) appendRanked(list []rankedGroup, groups []cpuGroup, within cpuSet) []rankedGroup {
	first := len(list)
	for i := range groups {
		group := &groups[i]
		for word := range a.free {
			if a.free[word]&group.cpus[word]&within[word] != 0 {
				list = append(list, rankedGroup{group, i, a.free.countIn(group.cpus)})
				break
			}
		}
	}
	slices.SortStableFunc(list[first:], func(x, y rankedGroup) int { return cmp.Compare(x.free, y.free) })
	return list
}

// rank lists a level's groups in the order of taking. A group in several outer groups is listed in each.
// The list lasts until the next call.
func (a *accumulator) rank(at level) []rankedGroup {
	a.outer = a.appendRanked(a.outer[:0], a.groupsAt(a.outerLevel()), a.free)
	if at == a.outerLevel() {
		return a.outer
	}
	a.ranked = a.ranked[:0]
	for _, outer := range a.outer {
		a.ranked = a.appendRanked(a.ranked, a.groupsAt(at), outer.cpus)
	}
	return a.ranked
}

func (a *accumulator) takeFreeGroups(at level) {
	if a.needed < a.smallestGroup {
		return
	}
	for _, group := range a.rank(at) {
		sizeWhenFree := group.size
		if at == socketLevel {
			sizeWhenFree = a.cpusPerSocket
		}
		if group.free == sizeWhenFree && a.needed >= group.size {
			a.take(group.cpus)
		}
	}
}

func (a *accumulator) takeFreeCores() {
	if a.needed < a.cpusPerCore {
		return
	}
	a.before.copyFrom(a.free)
	for _, group := range a.rank(!a.outerLevel()) {
		for _, core := range group.cores {
			if a.needed < a.cpusPerCore {
				return
			}
			if a.before.countOf(core) == a.cpusPerCore && a.needed >= len(core) {
				for _, cpu := range core {
					a.takeCPU(cpu)
				}
			}
		}
	}
}

// takeRemainingThreads goes through each group's cores, those with the fewest free CPUs first.
func (a *accumulator) takeRemainingThreads() {
	if a.satisfied() {
		return
	}
	a.before.copyFrom(a.free)
	for _, group := range a.rank(!a.outerLevel()) {
		for free := 1; free <= a.largestCore; free++ {
			for _, core := range group.cores {
				if a.before.countOf(core) != free {
					continue
				}
				for _, cpu := range core {
					if a.before.has(cpu) {
						a.takeCPU(cpu)
					}
					if a.satisfied() {
						return
					}
				}
			}
		}
	}
}

// takeInOrderOfID is distribute-cpus-across-cores, which relies on siblings having distant ids.
func (a *accumulator) takeInOrderOfID() {
	a.before.copyFrom(a.free)
	for _, socket := range a.rank(socketLevel) {
		if a.satisfied() {
			return
		}
		a.before.each(socket.cpus, func(cpu int) bool {
			a.takeCPU(cpu)
			return !a.satisfied()
		})
	}
}

func (a *accumulator) appendRankedCaches(list []rankedGroup) []rankedGroup {
	for _, node := range a.rank(nodeLevel) {
		list = a.appendRanked(list, a.uncoreCaches, node.cpus)
	}
	return list
}

// takeFromUncoreCaches is prefer-align-cpus-by-uncorecache: free caches first, and then the rest
// from one cache if any has exactly that much on its first cores.
func (a *accumulator) takeFromUncoreCaches() {
	a.caches = a.appendRankedCaches(a.caches[:0])
	for _, cache := range a.caches {
		if a.needed >= a.cpusPerUncoreCache {
			a.takeFreeUncoreCaches()
		}
		if !a.satisfied() {
			a.takePartOfUncoreCache(cache.cpuGroup)
		}
		if a.satisfied() {
			return
		}
	}
}

func (a *accumulator) takeFreeUncoreCaches() {
	a.freeCaches = a.appendRankedCaches(a.freeCaches[:0])
	for _, cache := range a.freeCaches {
		if cache.free == cache.size && a.needed >= cache.size {
			a.take(cache.cpus)
		}
	}
}

func (a *accumulator) takePartOfUncoreCache(cache *cpuGroup) {
	splitsCore := a.features.Has(kubelet.SplitsCoreInUncoreCache)
	cores := a.needed / a.cpusPerCore
	if splitsCore {
		cores = divideUp(a.needed, a.cpusPerCore)
	}
	a.partial.reset(a.words)
	highest := 0
	for _, core := range cache.cores {
		if cores == 0 {
			break
		}
		if a.free.countOf(core) == 0 {
			continue
		}
		cores--
		for _, cpu := range core {
			if a.free.has(cpu) {
				a.partial.add(cpu)
				highest = max(highest, cpu)
			}
		}
	}
	if splitsCore && a.needed%2 != 0 && a.cpusPerCore > 1 && a.partial.size() > a.needed {
		a.partial.remove(highest)
	}
	if a.partial.size() == a.needed {
		a.take(a.partial)
	}
}

func divideUp[T int | int64](a, b T) T { return (a + b - 1) / b }
