package reporter

import (
	"testing"
	"time"
)

// play returns how many writes the changes cost, and the longest that one waited.
func play(changes int, apart time.Duration) (writes int, longest time.Duration) {
	var pace pacer
	start := time.Unix(0, 0)
	at := func(change int) time.Time { return start.Add(time.Duration(change) * apart) }
	for next := 0; next < changes; writes++ {
		first, now := next, at(next)
		if pace.next.After(now) {
			now = pace.next
		}
		for next < changes && !at(next).After(now) {
			next++
		}
		longest = max(longest, now.Sub(at(first)))
		pace.wrote(now, next-first)
	}
	return writes, longest
}

func TestABurstIsMergedAndALoneChangeIsNot(t *testing.T) {
	if writes, longest := play(50, 20*time.Millisecond); writes > 8 || longest > maxGap {
		t.Errorf("a burst took %d writes, and a change waited %s", writes, longest)
	}
	if writes, longest := play(50, 100*time.Millisecond); writes != 50 || longest != 0 {
		t.Errorf("lone changes took %d writes, and one waited %s", writes, longest)
	}
}
