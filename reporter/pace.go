package reporter

import "time"

const (
	// The first change after a lull is written at once. While changes keep coming faster than one
	// every minGap, the gap between writes doubles up to maxGap.
	minGap, maxGap = 50 * time.Millisecond, 500 * time.Millisecond
	// Past freeRepairs in a row, another writer's changes are undone only every repairInterval.
	freeRepairs, repairInterval = 8, 10 * time.Second
)

// pacer merges a burst of changes into a few writes.
type pacer struct {
	last, next time.Time
}

// wrote notes a write that carried the given number of changes.
func (p *pacer) wrote(now time.Time, changes int) {
	gap := p.next.Sub(p.last)
	switch {
	case changes == 0: // the second write for one change
	case changes > 1 && now.Sub(p.last) < time.Duration(changes+1)*minGap:
		gap = min(2*gap, maxGap)
	default:
		gap = minGap
	}
	p.last, p.next = now, now.Add(max(gap, minGap))
}
