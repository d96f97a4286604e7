package admission

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// threadSet is some of one core's CPUs. Bits are in the order of their ids.
type threadSet uint16

const maxThreads = 16

func (s threadSet) size() int64 { return int64(bits.OnesCount16(uint16(s))) }

// cpuPool is a set of CPUs, by core.
type cpuPool []threadSet

func (p cpuPool) isEmpty() bool {
	return !slices.ContainsFunc(p, func(threads threadSet) bool { return threads != 0 })
}

// countByNUMA returns how many of the pool's CPUs each NUMA node has, and the nodes that have any.
func (l *layout) countByNUMA(pool cpuPool) (counts []int64, nodes mask) {
	counts = make([]int64, len(l.ids))
	for i, threads := range pool {
		if threads != 0 {
			counts[l.cores[i].numa] += threads.size()
			nodes |= only(l.cores[i].numa)
		}
	}
	return counts, nodes
}

func (t *trial) cpuDemand(s *state, wanted int64) demand {
	free, _ := t.countByNUMA(s.cpus)
	reusable, mustCover := t.countByNUMA(s.reusableCPUs)
	d := demand{resource: kubelet.CPU, over: t.withCPUs, width: fewestHolding(t.numaCPUs, wanted), lists: 1}
	d.offers = func(set mask) bool { return set.covers(mustCover) && set.sum(free)+set.sum(reusable) >= wanted }
	d.possible = d.offers(d.over)
	if perSocket := t.withCPUs.width() / len(t.socketNodes); t.alignBySocket && perSocket > 0 {
		fewest := (d.width + perSocket - 1) / perSocket
		d.alsoPrefers = func(set mask) bool {
			sockets, _ := t.socketsOf(set)
			return sockets == fewest
		}
	}
	if s.blurred {
		t.giveUp(t.reorderDoubt())
	}
	return d
}

// socketsOf returns how many sockets the set touches, and all of their NUMA nodes.
func (l *layout) socketsOf(set mask) (count int, nodes mask) {
	for _, socket := range l.socketNodes {
		if socket&set != 0 {
			count, nodes = count+1, nodes|socket
		}
	}
	return count, nodes
}

// allocateCPUs takes what it can on the hint's nodes and the rest anywhere. It returns the nodes used.
func (t *trial) allocateCPUs(s *state, c container) (nodes mask) {
	if s.blurred {
		t.giveUp(t.reorderDoubt())
	}
	if t.fullCores && !t.checkFullCores(s, c) {
		return 0
	}
	aligned := s.hint.set
	if t.alignBySocket {
		_, aligned = t.socketsOf(aligned)
	}
	t.pool, t.part = append(t.pool[:0], s.cpus...), append(t.part[:0], s.cpus...)
	var near, far int64
	for i := range t.pool {
		if threads := s.cpus[i] | s.reusableCPUs[i]; aligned.has(t.cores[i].numa) {
			t.part[i], t.pool[i], near = threads, 0, near+threads.size()
		} else {
			t.part[i], t.pool[i], far = 0, threads, far+threads.size()
		}
	}
	if near+far < c.cpus {
		t.refuse(s, c.request, UnexpectedAdmissionError, 0, kubelet.CPU, "")
		return 0
	}
	t.take(s, t.part, min(near, c.cpus), s.hint.set.width())
	t.take(s, t.pool, c.cpus-min(near, c.cpus), 0)
	for i := range t.pool {
		taken := (s.cpus[i] | s.reusableCPUs[i]) &^ (t.pool[i] | t.part[i])
		if taken == 0 {
			continue
		}
		nodes |= only(t.cores[i].numa)
		s.cpus[i] &^= taken
		if s.reusableCPUs[i] &^= taken; c.init {
			s.reusableCPUs[i] |= taken
		}
	}
	return nodes
}

func (t *trial) checkFullCores(s *state, c container) bool {
	var available int64
	for i, threads := range s.cpus {
		if t.cores[i].reserved == 0 {
			available += threads.size()
		}
	}
	switch {
	case c.cpus%t.threadsPerCore != 0:
		t.refuse(s, c.request, SMTAlignmentError, 0, kubelet.CPU, fmt.Sprintf("full-pcpus-only gives out CPUs in multiples of %d", t.threadsPerCore))
	case c.cpus > available:
		t.refuse(s, c.request, SMTAlignmentError, 0, kubelet.CPU, "too few whole cores are free")
	}
	return s.shortage == nil
}

// take removes that many CPUs from the pool, which has enough.
func (t *trial) take(s *state, pool cpuPool, wanted int64, hintWidth int) {
	if wanted == 0 {
		return
	}
	if t.reorders != "" {
		t.checkReordering(s, pool, wanted)
	}
	if s.quirks&distributesOverHint == 0 {
		hintWidth = 0
	}
	if !t.distribute || !t.takeEvenly(pool, wanted, hintWidth) {
		t.packer.pack(t.layout, pool, wanted)
	}
}

// checkReordering limits the answer to what holds whichever CPUs of the pool are taken.
func (t *trial) checkReordering(s *state, pool cpuPool, wanted int64) {
	counts, nodes := t.countByNUMA(pool)
	if nodes.sum(counts) == wanted {
		return
	}
	if nodes.width() > 1 {
		t.giveUp(t.reorderDoubt())
	}
	for i, threads := range pool {
		s.blurred = s.blurred || t.fullCores && threads != 0 && t.cores[i].reserved != 0
	}
	s.blurred = s.blurred || !s.reusableCPUs.isEmpty()
}

func (t *trial) reorderDoubt() string {
	return "the outcome depends on which CPUs " + t.reorders + " picks, which is not modelled"
}
