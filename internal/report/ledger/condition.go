package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// evidenceTime is how long a holder may await evidence before the condition says so. Every pod
// that ends leaves List a moment before the API server hears of it.
const evidenceTime = 3 * time.Second

// The reasons of the condition AllocationsCurrent.
const (
	ReasonCurrent          = "KubeletRead"
	ReasonUnreachable      = "KubeletUnreachable"
	ReasonStarting         = "KubeletStarting"
	ReasonAwaitingEvidence = "AwaitingEvidence"
	ReasonNoCheckpoint     = "NoCheckpoint"
	ReasonStaleCheckpoint  = "StaleCheckpoint"
)

const (
	upperBound = "so the free amounts are an upper bound"
	namedPods  = 3
)

// condition returns AllocationsCurrent. A lapse of a moment does not turn it False: that would
// cost two writes and two Events for every pod that ends.
func (r *update) condition() kubelet.Condition {
	condition := func(status kubelet.Status, reason, message string) kubelet.Condition {
		return kubelet.Condition{Type: kubelet.AllocationsCurrent, Status: status, Reason: reason, Message: message}
	}
	trusted := r.previous.Initialized && r.previous.Condition.Status != kubelet.False
	var awaiting, unrecorded []string
	for _, tracked := range r.next.Pods {
		if since := tracked.MissingSince; !since.IsZero() {
			if !trusted || !r.within(since, evidenceTime) {
				awaiting = append(awaiting, tracked.Pod.String())
			}
		} else if since := tracked.UnrecordedSince; !since.IsZero() && (!r.previous.Initialized || r.previous.Condition.Reason == ReasonStaleCheckpoint || !r.within(since, settleTime)) {
			unrecorded = append(unrecorded, tracked.Pod.PodName.String())
		}
	}
	slices.Sort(awaiting)
	slices.Sort(unrecorded)
	switch {
	case r.kubeletUnavailable && trusted && r.within(r.next.UnavailableSince, settleTime):
		return r.previous.Condition
	case r.PodResources == nil:
		return condition(kubelet.False, ReasonUnreachable, r.Problem)
	case r.kubeletUnavailable:
		return condition(kubelet.False, ReasonStarting, "the kubelet answers but has not loaded its state; if this lasts, read its log")
	case len(awaiting) > 0:
		return condition(kubelet.False, ReasonAwaitingEvidence, fmt.Sprintf(
			"the kubelet does not list %s, and nothing shows an end, so what was held stays charged; check that the kubelet and numascout can reach the API server", kubelet.FirstFew(awaiting, namedPods)))
	case !r.hasCheckpoints() || r.lostCheckpoint():
		return condition(kubelet.Unknown, ReasonNoCheckpoint, fmt.Sprintf("init containers' holdings are not visible, %s: %s",
			upperBound, cmp.Or(r.Checkpoints.Problem, "a checkpoint is of another policy than the kubelet's; check --kubelet-root")))
	case len(unrecorded) > 0:
		return condition(kubelet.Unknown, ReasonStaleCheckpoint, fmt.Sprintf("the kubelet's checkpoints lack %s, %s: %s",
			kubelet.FirstFew(unrecorded, namedPods), upperBound, cmp.Or(r.Checkpoints.Problem, "check --kubelet-root, and the log of the mirror container")))
	default:
		return condition(kubelet.True, ReasonCurrent, "")
	}
}

// lostCheckpoint reports whether a file that matters has gone, or has never been understood.
func (r *update) lostCheckpoint() bool {
	managed := r.next.Managers.CPU == kubelet.ManagerOn || r.next.Managers.Memory == kubelet.ManagerOn
	return managed && r.Checkpoints.Absent || r.next.Checkpoints.Devices == nil && len(r.next.Allocatable.Devices) > 0
}
