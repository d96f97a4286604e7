package reporter

import (
	"time"
)

// The first change after a quiet period is written at once. While changes keep coming faster than
// one per minGap, the gap between writes doubles, up to maxGap.
const (
	minGap = 50 * time.Millisecond
	maxGap = 500 * time.Millisecond
)

// pacer merges a burst of changes into a few writes.
type pacer struct {
	// last is the time of the last write, and next is the earliest time for another.
	last, next time.Time
}

// wrote records a write that carried the given number of changes.
func (p *pacer) wrote(now time.Time, changes int) {
	gap := p.next.Sub(p.last)
	switch {
	case changes == 0:
		// A repair, or the second write of one change, leaves the gap as it is.
	case changes > 1 && now.Sub(p.last) < time.Duration(changes+1)*minGap:
		gap = min(2*gap, maxGap)
	default:
		gap = minGap
	}
	p.last = now
	p.next = now.Add(max(gap, minGap))
}
