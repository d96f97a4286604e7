package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/numascout/numascout/topology/model"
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
func (r *reading) condition() model.Condition {
	condition := func(status model.Status, reason, message string) model.Condition {
		return model.Condition{Type: model.AllocationsCurrent, Status: status, Reason: reason, Message: message}
	}
	trusted := r.previous.Settled && r.previous.Condition.Status != model.False
	var awaiting, unrecorded []string
	for _, tenant := range r.next.Tenants {
		if since := tenant.MissingSince; !since.IsZero() {
			if !trusted || !r.within(since, evidenceTime) {
				awaiting = append(awaiting, tenant.Pod.String())
			}
		} else if since := tenant.UnrecordedSince; !since.IsZero() && (!r.previous.Settled || r.previous.Condition.Reason == ReasonStaleCheckpoint || !r.within(since, settleTime)) {
			unrecorded = append(unrecorded, tenant.Pod.PodName.String())
		}
	}
	slices.Sort(awaiting)
	slices.Sort(unrecorded)
	switch {
	case r.blind && trusted && r.within(r.next.BlindSince, settleTime):
		return r.previous.Condition
	case r.Answers == nil:
		return condition(model.False, ReasonUnreachable, r.Problem)
	case r.blind:
		return condition(model.False, ReasonStarting, "the kubelet answers but has not loaded its state; if this lasts, read its log")
	case len(awaiting) > 0:
		return condition(model.False, ReasonAwaitingEvidence, fmt.Sprintf(
			"the kubelet does not list %s, and nothing shows an end, so what was held stays charged; check that the kubelet and numascout can reach the API server", model.FirstFew(awaiting, namedPods)))
	case !r.hasCheckpoints() || r.lostCheckpoint():
		return condition(model.Unknown, ReasonNoCheckpoint, fmt.Sprintf("init containers' holdings are not visible, %s: %s",
			upperBound, cmp.Or(r.Checkpoints.Problem, "a checkpoint is of another policy than the kubelet's; check --kubelet-root")))
	case len(unrecorded) > 0:
		return condition(model.Unknown, ReasonStaleCheckpoint, fmt.Sprintf("the kubelet's checkpoints lack %s, %s: %s",
			model.FirstFew(unrecorded, namedPods), upperBound, cmp.Or(r.Checkpoints.Problem, "check --kubelet-root, and the log of the mirror container")))
	default:
		return condition(model.True, ReasonCurrent, "")
	}
}

// lostCheckpoint reports whether a file that matters has gone, or has never been understood.
func (r *reading) lostCheckpoint() bool {
	managed := r.next.Managers.CPU == model.ManagerOn || r.next.Managers.Memory == model.ManagerOn
	return managed && r.Checkpoints.Absent || r.next.Checkpoints.Devices == nil && len(r.next.Offer.Devices) > 0
}
