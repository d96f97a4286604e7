package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

const (
	// evidenceTime is how long a pod may be missing from the List of a kubelet that may have restarted, before
	// the condition says so.
	evidenceTime = 3 * time.Second
	// statusTime is how long the API server may take to hear of the end of a pod that was dropped from List.
	statusTime = time.Minute
)

// The reasons of the condition AllocationsCurrent.
const (
	ReasonCurrent          = "KubeletRead"
	ReasonUnreachable      = "KubeletUnreachable"
	ReasonStarting         = "KubeletStarting"
	ReasonAgentStarting    = "AgentStarting"
	ReasonUnconfirmed      = "AdmissionUnconfirmed"
	ReasonAwaitingEvidence = "AwaitingEvidence"
	ReasonNoCheckpoint     = "NoCheckpoint"
	ReasonStaleCheckpoint  = "StaleCheckpoint"
)

const (
	upperBound = "so less may be free than is published"
	// namedPods is the most pods that a message names.
	namedPods = 3
)

func allocationsCurrent(status kubelet.Status, reason, message string) kubelet.Condition {
	return kubelet.Condition{Type: kubelet.AllocationsCurrent, Status: status, Reason: reason, Message: message}
}

// condition returns AllocationsCurrent. A pod that has just left List does not turn it False: the pod is still
// charged, and every pod that ends leaves List before the API server hears of it.
func (r *update) condition() kubelet.Condition {
	toleratesLapse := r.previous.Initialized && r.previous.Condition.Status != kubelet.False
	awaiting := r.podsAwaitingEvidence(toleratesLapse)
	unrecorded := r.podsMissingFromCheckpoints()
	switch {
	case r.PodResources == nil:
		return allocationsCurrent(kubelet.False, ReasonUnreachable, r.Problem)
	case r.kubeletUnavailable:
		return allocationsCurrent(kubelet.False, ReasonStarting,
			"the kubelet answers but has not loaded its state; if this lasts, read its log")
	case len(awaiting) > 0:
		message := fmt.Sprintf("the kubelet does not list %s, whose resources count as allocated until the API server "+
			"or the cgroups show an end; check that the kubelet and numascout can reach the API server",
			words.FirstFew(awaiting, namedPods))
		return allocationsCurrent(kubelet.False, ReasonAwaitingEvidence, message)
	case r.MirrorProblem != "":
		return allocationsCurrent(kubelet.Unknown, ReasonStaleCheckpoint, "less may be free than is published: "+r.MirrorProblem)
	case !r.hasCheckpoints() || r.lostCheckpoint():
		problem := cmp.Or(r.Checkpoints.Problem,
			"a checkpoint is of another policy than the kubelet's; check --kubelet-root (the chart's kubeletRoot)")
		message := fmt.Sprintf("init containers' assignments are not visible, %s: %s", upperBound, problem)
		return allocationsCurrent(kubelet.Unknown, ReasonNoCheckpoint, message)
	case len(unrecorded) > 0:
		problem := cmp.Or(r.Checkpoints.Problem, "check --kubelet-root (the chart's kubeletRoot), and the log of the mirror container")
		message := fmt.Sprintf("the kubelet's checkpoints lack %s, %s: %s",
			words.FirstFew(unrecorded, namedPods), upperBound, problem)
		return allocationsCurrent(kubelet.Unknown, ReasonStaleCheckpoint, message)
	case len(r.unconfirmed) > 0:
		problem := cmp.Or(r.Checkpoints.Problem, "if this lasts, read the logs of the kubelet and its device plugins")
		message := fmt.Sprintf("the kubelet may have assigned more to %s than is visible yet, %s: %s",
			words.FirstFew(r.unconfirmed, namedPods), upperBound, problem)
		return allocationsCurrent(kubelet.Unknown, ReasonUnconfirmed, message)
	default:
		return allocationsCurrent(kubelet.True, ReasonCurrent, "")
	}
}

// podsAwaitingEvidence names the pods that left List and are not known to have ended.
func (r *update) podsAwaitingEvidence(toleratesLapse bool) (names []string) {
	for _, tracked := range r.next.Pods {
		if tracked.MissingSince.IsZero() {
			continue
		}
		isTolerated := tracked.Dropped && r.within(tracked.MissingSince, statusTime) ||
			toleratesLapse && r.within(tracked.MissingSince, evidenceTime)
		if !isTolerated {
			names = append(names, tracked.Pod.String())
		}
	}
	slices.Sort(names)
	return names
}

// podsMissingFromCheckpoints names the listed pods whose assignments the checkpoints should have by now.
func (r *update) podsMissingFromCheckpoints() (names []string) {
	toleratesLag := r.previous.Initialized && r.previous.Condition.Reason != ReasonStaleCheckpoint
	for _, tracked := range r.next.Pods {
		if !tracked.MissingSince.IsZero() || tracked.UnrecordedSince.IsZero() {
			continue
		}
		if tracked.Unconfirmed && !tracked.AdmissionPending || !toleratesLag || !r.within(tracked.UnrecordedSince, settleTime) {
			names = append(names, tracked.Pod.PodName.String())
		}
	}
	slices.Sort(names)
	return names
}

// lostCheckpoint reports whether a checkpoint that is needed has gone, or has never been parsed.
func (r *update) lostCheckpoint() bool {
	anyManagerOn := r.next.Managers.CPU == kubelet.ManagerOn || r.next.Managers.Memory == kubelet.ManagerOn
	lostManagerFile := anyManagerOn && r.Checkpoints.Absent
	lacksDeviceFile := r.next.Checkpoints.Devices == nil && len(r.next.Allocatable.Devices) > 0
	return lostManagerFile || lacksDeviceFile
}
