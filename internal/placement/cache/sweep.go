package cache

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// SweepInterval is how often Sweep should be called. Every timeout is that much inexact.
const SweepInterval = 500 * time.Millisecond

// Sweep does what time alone makes due, and forgets the pods and nodes that are gone. It returns the pods that should
// be tried again whatever any node does.
func (c *Cluster) Sweep() (due []*corev1.Pod) {
	now := c.now()
	c.refillSpareSteps()
	c.podsMutex.Lock()
	attempts := slices.Collect(maps.Values(c.waiting))
	c.podsMutex.Unlock()

	var askAgain nodeSet
	for _, attempt := range attempts {
		lastSweep := attempt.sweptAt
		attempt.sweptAt = now
		isFirstLook := lastSweep.IsZero()
		if isFirstLook {
			lastSweep = attempt.began.time
		}
		hasJustWaited := func(limit time.Duration) bool {
			return attempt.undecidedFor(lastSweep) < limit && attempt.undecidedFor(now) >= limit
		}
		switch {
		case c.storedPod(refOf(attempt.pod)) == nil:
			c.DeletePod(attempt.pod)
		case (attempt.steps.ranOut.Load() || attempt.deviceWaits.isOver(now)) && attempt.woken.CompareAndSwap(nil, new("")):
			due = append(due, attempt.pod)
		case !hasJustWaited(Patience) && !hasJustWaited(c.settings.UntrustedNodeTimeout):
		case isFirstLook || attempt.holdsPreemption.Load():
			// At the first look the attempt may still be running, and so may not know all of its nodes yet.
			due = append(due, attempt.pod)
		default:
			askAgain.addAll(&attempt.undecided)
		}
	}
	c.eachRecord(func(record *nodeRecord) { c.sweepNode(record, now, askAgain.has(record.slot)) })
	return append(due, podsWithOutdatedReasons(attempts)...)
}

func (c *Cluster) sweepNode(record *nodeRecord, now time.Time, askAgain bool) {
	if record.forgetEndedPods(now) {
		c.noteChange(record)
	}
	// No event tells the cluster when the scheduler's cache has an unconfirmed pod again.
	if askAgain || len(record.unconfirmed) > 0 {
		c.touch(record)
	}
	if record.woken != nil {
		// The pod may be far back in the scheduler's queue, or may never reach this plugin again.
		record.woken = nil
		c.changed(record.name)
	}
	if record.view != nil && !c.hasExpired(record.view, now) && record.report != nil {
		return
	}
	// A node's timeout runs from when its data went bad, and not from when some pod first asked for it.
	if node := c.store.Node(record.name); node != nil {
		c.viewOf(record, node, now)
	} else if record.report == nil && len(record.pods)+len(record.unconfirmed) == 0 {
		c.forget(record)
	}
}
