package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/numascout/numascout/kubelet"
)

func pinning(status kubelet.Status, reason, message string) kubelet.Condition {
	return kubelet.Condition{Type: kubelet.PinningEnforced, Status: status, Reason: reason, Message: message}
}

// condition returns PinningEnforced after a complete reading.
func condition(s *snapshot, state State, now time.Time) kubelet.Condition {
	failed, hasErrors := failure(state.Findings)
	// Every other kind of error is seen in the cgroups, so it cannot be confirmed while they are unreadable.
	hasBrokenBooks := slices.ContainsFunc(state.Findings, func(finding kubelet.Finding) bool {
		return finding.Kind == kubelet.BrokenBooks
	})
	errorsConfirmed := hasBrokenBooks || hasErrors && s.Cgroups != nil
	waitedForCgroups := s.Single || now.Sub(state.Coverage.Unseen) >= maxPeriods*s.Node.Config.ReconcilePeriod()
	switch {
	case errorsConfirmed:
		return failed
	case !s.anyPinned():
		return pinning(kubelet.True, "NothingPinned",
			"No container has exclusive CPUs or pinned memory, so nothing is pinned.")
	case s.Cgroups == nil:
		return pinning(kubelet.Unknown, "CgroupsUnreadable",
			cmp.Or(s.CgroupProblem, "Mount the host's /sys/fs/cgroup under the host root."))
	case len(s.Pods) == 0:
		return pinning(kubelet.Unknown, "PodsUnknown", "Without the pods' statuses, no cgroup can be matched to a "+
			"container. Check the agent's access to the API server.")
	case waitedForCgroups && s.pinnedCgroupsMissing():
		return pinning(kubelet.Unknown, "ContainersNotFound",
			"No pinned container has a cpuset under its pod's cgroup. Check that the runtime and the kubelet "+
				"use one cgroup driver, and that the cpuset controller is enabled.")
	default:
		return pinning(kubelet.True, "Enforced", "The cgroups agree with the kubelet's assignments.")
	}
}

// lastCondition returns PinningEnforced while the audit is paused. It is the previous condition, unless
// the errors behind that have since been silenced.
func lastCondition(state State) kubelet.Condition {
	failed, hasErrors := failure(state.Findings)
	switch status := state.Condition.Status; {
	case hasErrors && status != kubelet.Unknown:
		return failed
	case status == kubelet.True || status == kubelet.Unknown:
		return state.Condition
	default:
		return pinning(kubelet.Unknown, "AllocationsUnknown",
			"Pinning is checked once the kubelet's allocations are known.")
	}
}

// failure describes the first error among sorted findings.
func failure(findings []kubelet.Finding) (condition kubelet.Condition, hasErrors bool) {
	errors := 0
	for errors < len(findings) && findings[errors].Severity == kubelet.SeverityError {
		errors++
	}
	if errors == 0 {
		return kubelet.Condition{}, false
	}
	first := findings[0]
	message := fmt.Sprintf("Pod %s: expected %s, seen %s.", first.Pod.PodName, first.Expected, first.Seen)
	if errors > 1 {
		message += fmt.Sprintf(" It is one of %d errors.", errors)
	}
	return pinning(kubelet.False, string(first.Kind), message+" `kubectl numa findings` has the remedy."), true
}
