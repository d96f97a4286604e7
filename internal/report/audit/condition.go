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

func condition(s *scene, state State, now time.Time) kubelet.Condition {
	broken := slices.ContainsFunc(state.Findings, func(f kubelet.Finding) bool { return f.Kind == kubelet.BrokenBooks })
	failed, hasErrors := failure(state.Findings)
	unseen := s.pinnedButUnseen() && (s.Single || now.Sub(state.Unseen) >= maxPeriods*reconcilePeriod(s.Node.Config))
	switch {
	case broken || hasErrors && s.Cgroups != nil:
		return failed
	case !s.anyPinned():
		return pinning(kubelet.True, "NothingPinned", "No container has exclusive CPUs or pinned memory, so nothing is pinned.")
	case s.Cgroups == nil:
		return pinning(kubelet.Unknown, "CgroupsUnreadable", cmp.Or(s.CgroupProblem, "Mount the host's /sys/fs/cgroup under the host root."))
	case len(s.Pods) == 0:
		return pinning(kubelet.Unknown, "PodsUnknown", "Without the pods' statuses, no cgroup can be matched to a container. Check the agent's access to the API server.")
	case unseen:
		return pinning(kubelet.Unknown, "ContainersNotFound",
			"No pinned container has a cpuset under its pod's cgroup. Check that the runtime and the kubelet use one cgroup driver, and that the cpuset controller is enabled.")
	default:
		return pinning(kubelet.True, "Enforced", "The cgroups agree with the kubelet's books.")
	}
}

// lastCondition is the condition while the books are in doubt.
func lastCondition(state State) kubelet.Condition {
	if failed, hasErrors := failure(state.Findings); hasErrors && state.Condition.Status != kubelet.Unknown {
		return failed
	} else if state.Condition.Status == kubelet.True || state.Condition.Status == kubelet.Unknown {
		return state.Condition
	}
	return pinning(kubelet.Unknown, "AllocationsUnknown", "Pinning is checked once the kubelet's allocations are known.")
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
