package interference

import (
	"maps"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// interruptHold is how long an interrupt that has gone quiet still counts, unless it is aimed elsewhere.
// Disks and NICs fire in bursts, and an idle node must not write after each.
const interruptHold = time.Hour

// interruptTracker remembers the interrupts that fire on exclusive CPUs.
type interruptTracker struct {
	readings int
	// counts has the last counts by CPU of the interrupts that are aimed at exclusive CPUs.
	counts map[int][]uint32
	firing map[int]firing
	// sorted is firing as it was last returned.
	sorted []hoststate.Interrupt
}

type firing struct {
	hoststate.Interrupt
	last time.Time
}

func (t *interruptTracker) add(
	sample *hoststate.UsageSample, exclusive kubelet.IDSet, single bool,
) (interrupts []hoststate.Interrupt, measured bool) {
	if sample.Interrupts != nil {
		if t.readings == 0 {
			t.counts = map[int][]uint32{}
			t.firing = map[int]firing{}
		}
		t.readings++
		for _, reading := range sample.Interrupts {
			t.update(reading, exclusive, sample.Time, single)
		}
		t.sorted = nil
		for _, number := range slices.Sorted(maps.Keys(t.firing)) {
			t.sorted = append(t.sorted, t.firing[number].Interrupt)
		}
	}
	// The first reading of a starting agent may come before it knows the exclusive CPUs, and a rate takes two.
	const readingsForARate = 3
	return t.sorted, single || t.readings >= readingsForARate
}

func (t *interruptTracker) update(
	reading hoststate.InterruptSample, exclusive kubelet.IDSet, now time.Time, single bool,
) {
	target := reading.Aimed.Intersection(exclusive)
	known := t.firing[reading.Number]
	known.Number = reading.Number
	known.CPUs = known.CPUs.Intersection(target)
	if reading.PerCPU != nil {
		known.InterruptSource = reading.Source
		known.CPUs = known.CPUs.Union(firedOn(target, t.counts[reading.Number], reading.PerCPU, single))
		t.counts[reading.Number] = reading.PerCPU
	} else {
		delete(t.counts, reading.Number)
	}
	if reading.Fired >= hoststate.MinInterrupts {
		known.last = now
	}
	if known.CPUs.IsEmpty() || now.Sub(known.last) >= interruptHold {
		delete(t.firing, reading.Number)
	} else {
		t.firing[reading.Number] = known
	}
}

// firedOn returns those of the CPUs on which the count has risen enough.
func firedOn(cpus kubelet.IDSet, before, after []uint32, sinceBoot bool) kubelet.IDSet {
	if sinceBoot {
		before = make([]uint32, len(after))
	}
	var fired []int
	for cpu := range cpus.All() {
		if cpu < min(len(before), len(after)) && int64(after[cpu])-int64(before[cpu]) >= hoststate.MinInterrupts {
			fired = append(fired, cpu)
		}
	}
	return kubelet.NewIDSet(fired...)
}
