package admission

import (
	"math"
	"slices"
)

// distribution searches for the plan of distribute-cpus-across-numa. Its slices are indexed by
// the NUMA nodes that have any of the pool, in the packer's order.
type distribution struct {
	*trial
	wanted, unit int64
	free         []int64

	deviation float64
	// The best plan: each of sharers gives share, then extras gives a unit for each entry.
	share           int64
	sharers, extras []int
}

// takeEvenly removes CPUs from the pool in equal shares, and reports whether there was a plan.
func (t *trial) takeEvenly(pool cpuPool, wanted int64, hintWidth int) bool {
	d := distribution{trial: t, wanted: wanted, unit: 1, deviation: math.Inf(1)}
	if t.fullCores {
		d.unit = t.threadsPerCore
	}
	if wanted%d.unit != 0 {
		return false
	}
	t.packer.survey(t.layout, pool, wanted)
	var nodes, candidates []int
	for _, c := range t.packer.ranked {
		if !slices.Contains(nodes, c.numa) {
			nodes, candidates, d.free = append(nodes, c.numa), append(candidates, len(nodes)), append(d.free, t.packer.numaFree[c.numa])
		}
	}
	// The kubelet starts from the width that the request would have if all nodes were of average size.
	unitsPerNode := divideUp(divideUp(t.withCPUs.sum(t.numaCPUs), d.unit), int64(t.withCPUs.width()))
	narrowest, widest := int(divideUp(wanted/d.unit, unitsPerNode)), min(int(wanted/d.unit), len(nodes))
	if hintWidth <= widest {
		narrowest = max(narrowest, hintWidth)
	}
	if t.alignBySocket && t.minor > 34 && len(nodes) > 1 {
		t.giveUp("distribute-cpus-across-numa with align-by-socket is not modelled after 1.34")
	}
	for width := narrowest; width <= widest && d.sharers == nil; width++ {
		d.eachCombination(candidates, width, nil, d.trySharers)
	}
	for _, i := range d.sharers {
		t.takeFromNode(pool, nodes[i], d.share)
	}
	for _, i := range d.extras {
		t.takeFromNode(pool, nodes[i], d.unit)
	}
	return d.sharers != nil
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// eachCombination visits the ways to choose that many items, in lexical order.
func (d *distribution) eachCombination(items []int, count int, chosen []int, visit func([]int)) {
	if count == 0 {
		visit(chosen)
		return
	}
	for i := 0; i+count <= len(items) && d.spend(len(d.free)); i++ {
		d.eachCombination(items[i+1:], count-1, append(chosen, items[i]), visit)
	}
}

func (d *distribution) trySharers(sharers []int) {
	share := d.wanted / int64(len(sharers)) / d.unit * d.unit
	left := slices.Clone(d.free)
	var roomy []int
	for _, i := range sharers {
		if left[i] -= share; left[i] < 0 {
			return
		} else if left[i] >= d.unit {
			roomy = append(roomy, i)
		}
	}
	remainder := d.wanted - share*int64(len(sharers))
	if remainder == 0 {
		d.consider(left, share, sharers, nil)
		return
	}
	for count := len(roomy); count > 0; count-- {
		d.eachCombination(roomy, count, nil, func(givers []int) {
			after := slices.Clone(left)
			if extras, enough := d.deal(after, givers, remainder); enough {
				d.consider(after, share, sharers, extras)
			}
		})
	}
}

// deal takes the remainder from left a unit at a time, going round the givers.
func (d *distribution) deal(left []int64, givers []int, remainder int64) (extras []int, enough bool) {
	for remainder > 0 {
		before := remainder
		for _, i := range givers {
			if remainder > 0 && left[i] >= d.unit {
				left[i], remainder, extras = left[i]-d.unit, remainder-d.unit, append(extras, i)
			}
		}
		if remainder == before {
			return nil, false
		}
	}
	return extras, true
}

func (d *distribution) consider(left []int64, share int64, sharers, extras []int) {
	if deviation := roundedDeviation(left); deviation < d.deviation {
		d.deviation, d.share, d.sharers, d.extras = deviation, share, slices.Clone(sharers), extras
	}
}

// roundedDeviation rounds as the kubelet does, since that decides which plans tie.
func roundedDeviation(counts []int64) float64 {
	round := func(x float64) float64 { return math.Round(x*1000) / 1000 }
	var sum, squares float64
	for _, count := range counts {
		sum += float64(count)
	}
	mean := round(sum / float64(len(counts)))
	for _, count := range counts {
		squares += (float64(count) - mean) * (float64(count) - mean)
	}
	return round(math.Sqrt(squares / float64(len(counts))))
}

func (t *trial) takeFromNode(pool cpuPool, numa int, wanted int64) {
	local := make(cpuPool, len(pool))
	for i := range pool {
		if t.cores[i].numa == numa {
			local[i], pool[i] = pool[i], 0
		}
	}
	t.packer.pack(t.layout, local, wanted)
	for i, threads := range local {
		pool[i] |= threads
	}
}
