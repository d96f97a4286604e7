package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// mirrorSettleTime replaces settleTime where a proof may need the mirror's next stamp, which comes once a second.
const mirrorSettleTime = 2 * settleTime

// holdsPrevious reports whether this reading repeats the previous allocations and their condition, both unchanged.
// Most readings that prove nothing are followed by a good one within milliseconds, and a condition that fell each
// time would cost two writes and close the node. The time limit only bounds how late the allocations can be. That
// they are whole does not depend on it: when it ends, the allocations and the condition change together.
func (r *update) holdsPrevious() bool {
	status := r.previous.Condition.Status
	var limit time.Duration
	switch {
	case r.MirrorProblem != "":
		return false
	case r.kubeletUnavailable:
		if !r.previous.Initialized || status == kubelet.False {
			return false
		}
		limit = settleTime
	case len(r.unconfirmed) == 0 && !r.awaitsFirstMemoryCheckpoint():
		return false
	case status == kubelet.Unknown, !r.hasCheckpoints() && !r.awaitsFirstMemoryCheckpoint():
		return false // The allocations are an upper bound in any case.
	case r.previous.Allocations != nil && r.next.Managers != r.previous.Managers:
		return false
	case r.Times.Mirrored.IsZero():
		limit = settleTime
	default:
		limit = mirrorSettleTime
	}
	since := r.since(r.previous.HeldSince)
	if !r.within(since, limit) {
		return false
	}
	r.next.HeldSince = since
	return true
}

// hold repeats the previous reading's conclusion.
func (r *update) hold() {
	r.next.Allocations = r.previous.Allocations
	r.next.Devices = r.previous.Devices
	r.next.Condition = r.previous.Condition
	if r.next.Condition.Type == "" {
		r.next.Condition = allocationsCurrent(kubelet.False, ReasonAgentStarting,
			"the agent has yet to confirm its first reading of the kubelet")
	}
}

// noteReleases records that the allocations have lost a pod. That matters only while another is unconfirmed.
func (r *update) noteReleases() {
	r.next.LastRelease = r.previous.LastRelease
	if !slices.ContainsFunc(r.next.Pods, func(tracked TrackedPod) bool { return tracked.Unconfirmed }) {
		return
	}
	stillTracked := sets.New[podKey]()
	for tracked := range r.changedPods(r.next.Pods) {
		stillTracked.Insert(tracked.key())
	}
	for tracked := range r.changedPods(r.previous.Pods) {
		if !tracked.Unconfirmed && len(tracked.Assignments) > 0 && !stillTracked.Has(tracked.key()) {
			r.next.LastRelease = r.now
		}
	}
}
