package admission

import (
	"cmp"
	"slices"
)

// packer takes CPUs as the static policy does by default: the largest whole units first, and at
// every level from where the fewest are left. It is kept only for its buffers.
type packer struct {
	*layout
	pool   cpuPool
	wanted int64
	// ranked is the cells that have any of the pool, best first.
	ranked               []cell
	numaFree, socketFree []int64
}

// level is sockets or NUMA nodes.
type level bool

const (
	bySocket level = true
	byNUMA   level = false
)

// survey ranks a pool and takes nothing.
func (p *packer) survey(l *layout, pool cpuPool, wanted int64) {
	if p.layout == nil {
		p.layout, p.numaFree, p.socketFree = l, make([]int64, len(l.numaCPUs)), make([]int64, len(l.socketCPUs))
	}
	p.pool, p.wanted = pool, wanted
	p.rank()
}

// pack removes that many CPUs from the pool.
func (p *packer) pack(l *layout, pool cpuPool, wanted int64) {
	p.survey(l, pool, wanted)
	p.takeWhole(p.outer())
	p.takeWhole(!p.outer())
	p.takeCores()
	p.takeThreads()
}

// outer is the level that contains the other.
func (p *packer) outer() level { return len(p.socketCPUs) < p.withCPUs.width() }

// unit returns the cell's socket or NUMA node, its CPUs in the pool, and all its CPUs.
func (p *packer) unit(c cell, at level) (id int, free, size int64) {
	if at == bySocket {
		return c.socket, p.socketFree[c.socket], p.socketCPUs[c.socket]
	}
	return c.numa, p.numaFree[c.numa], p.numaCPUs[c.numa]
}

func (p *packer) rank() {
	clear(p.numaFree)
	clear(p.socketFree)
	p.ranked = p.ranked[:0]
	if p.wanted == 0 {
		return
	}
	for _, c := range p.cells {
		var free int64
		for _, core := range c.cores {
			free += p.pool[core].size()
		}
		if free > 0 {
			p.numaFree[c.numa] += free
			p.socketFree[c.socket] += free
			p.ranked = append(p.ranked, c)
		}
	}
	compare := func(a, b cell, at level) int {
		idA, freeA, _ := p.unit(a, at)
		idB, freeB, _ := p.unit(b, at)
		return cmp.Or(cmp.Compare(freeA, freeB), cmp.Compare(idA, idB))
	}
	slices.SortFunc(p.ranked, func(a, b cell) int { return cmp.Or(compare(a, b, p.outer()), compare(a, b, !p.outer())) })
}

func (p *packer) takeWhole(at level) {
	before := p.wanted
	for _, c := range p.ranked {
		id, free, size := p.unit(c, at)
		if free != size || size > p.wanted {
			continue
		}
		for _, other := range p.ranked {
			if otherID, _, _ := p.unit(other, at); otherID == id {
				for _, core := range other.cores {
					p.remove(core, p.pool[core])
				}
			}
		}
	}
	if p.wanted != before {
		p.rank()
	}
}

func (p *packer) takeCores() {
	before := p.wanted
	p.eachCore(func(core int) {
		if threads := p.pool[core]; threads == p.cores[core].threads && threads.size() <= p.wanted {
			p.remove(core, threads)
		}
	})
	if p.wanted != before {
		p.rank()
	}
}

func (p *packer) takeThreads() {
	p.eachCore(func(core int) {
		for p.wanted > 0 && p.pool[core] != 0 {
			p.remove(core, p.pool[core]&-p.pool[core])
		}
	})
}

// eachCore visits the pool's cores in rank order, until nothing more is wanted.
func (p *packer) eachCore(visit func(core int)) {
	for _, c := range p.ranked {
		for size, fuller := int64(1), true; fuller; size++ {
			fuller = false
			for _, core := range c.cores {
				if p.wanted == 0 {
					return
				} else if left := p.pool[core].size(); left == size {
					visit(core)
				} else if left > size {
					fuller = true
				}
			}
		}
	}
}

func (p *packer) remove(core int, threads threadSet) {
	p.pool[core] &^= threads
	p.wanted -= threads.size()
}
