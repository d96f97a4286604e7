package interference

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// An interrupt that has gone quiet still counts for twice as long as it has been firing, within these bounds.
// So one burst, as when a container starts, soon clears, and regular bursts do not each cause a write.
const (
	minInterruptHold = 2 * time.Minute
	maxInterruptHold = time.Hour
)

// interruptTracker remembers the interrupts that fire on exclusive CPUs.
type interruptTracker struct {
	readings int
	// counts has the last counts by CPU of the interrupts that are aimed at exclusive CPUs.
	counts map[int][]uint32
	firing map[int]firing
	// sorted is firing as it was last returned.
	sorted []hoststate.Interrupt
}

// firing is an interrupt that has fired on exclusive CPUs. It has no CPUs while it does not count.
type firing struct {
	hoststate.Interrupt
	first, last time.Time
}

func (f firing) hold() time.Duration {
	return min(max(2*f.last.Sub(f.first), minInterruptHold), maxInterruptHold)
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
		maps.DeleteFunc(t.firing, func(_ int, known firing) bool {
			return sample.Time.Sub(known.last) >= maxInterruptHold
		})
		t.sorted = make([]hoststate.Interrupt, 0, len(t.firing))
		for _, known := range t.firing {
			if !known.CPUs.IsEmpty() {
				t.sorted = append(t.sorted, known.Interrupt)
			}
		}
		slices.SortFunc(t.sorted, func(a, b hoststate.Interrupt) int { return a.Number - b.Number })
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
	} else if target.IsEmpty() {
		delete(t.counts, reading.Number)
	}
	if reading.Fired >= hoststate.MinInterrupts && !known.CPUs.IsEmpty() {
		known.first = cmp.Or(known.first, now)
		known.last = now
	}
	if now.Sub(known.last) >= known.hold() {
		known.CPUs = kubelet.IDSet{}
	}
	if !known.last.IsZero() {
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
