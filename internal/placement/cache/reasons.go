package cache

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/placement"
)

// Only an attempt writes why a pod waits, and a pod is woken only if it may now be bound. A reason such as "it has no
// CustomNodeResource" would so stand for minutes after it has stopped being true. This file finds those pods.

// correctionsPerSweep bounds the attempts that are made only to correct a reason. It allows 3,000 in five minutes, in
// which the scheduler tries every waiting pod anyway.
const correctionsPerSweep = 5

// passingReasons is what an attempt was told by the nodes that have yet to give their last word. It is safe for
// concurrent use.
type passingReasons struct {
	nodes nodeSet

	mutex sync.Mutex
	// told has each reason once. Few differ, since a reason has nothing that is particular to one node.
	told []string
	// isOutdated is set once some node would give another reason, and isCorrected once the pod has been woken for that.
	isOutdated, isCorrected bool
}

// isPassing takes a decision that does not accept the pod.
func isPassing(decision *placement.Decision) bool {
	return decision.Outcome != placement.NoRoom && decision.Outcome != placement.Unsuitable
}

// add takes a decision by which the attempt was turned away.
func (r *passingReasons) add(slot uint32, decision *placement.Decision) {
	if !isPassing(decision) {
		return
	}
	r.nodes.add(slot)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if reason := decision.Reason(); !slices.Contains(r.told, reason) {
		r.told = append(r.told, reason)
	}
}

// compare takes a later decision of a node that has turned the attempt away, and still would.
func (r *passingReasons) compare(slot uint32, decision *placement.Decision) {
	// A full node is often Deferred for a moment, and is then full again.
	if !r.nodes.has(slot) && decision.Outcome != placement.Untrusted {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.isOutdated = r.isOutdated || !isPassing(decision) || !slices.Contains(r.told, decision.Reason())
}

// takeCorrection is true once at most.
func (r *passingReasons) takeCorrection() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	isDue := r.isOutdated && !r.isCorrected
	r.isCorrected = r.isOutdated
	return isDue
}

// podsWithOutdatedReasons returns those that were tried longest ago. It sorts the attempts.
func podsWithOutdatedReasons(attempts []*Attempt) (pods []*corev1.Pod) {
	slices.SortFunc(attempts, func(a, b *Attempt) int { return cmp.Compare(a.began.revision, b.began.revision) })
	for _, attempt := range attempts {
		if len(pods) < correctionsPerSweep && attempt.woken.Load() == nil && attempt.reasons.takeCorrection() {
			pods = append(pods, attempt.pod)
		}
	}
	return pods
}
