package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/numascout/numascout/topology/model"
)

func pinning(status model.Status, reason, message string) model.Condition {
	return model.Condition{Type: model.PinningEnforced, Status: status, Reason: reason, Message: message}
}

func condition(s *scene, state State, now time.Time) model.Condition {
	broken := slices.ContainsFunc(state.Findings, func(f model.Finding) bool { return f.Kind == model.BrokenBooks })
	failed, hasErrors := failure(state.Findings)
	unseen := s.pinnedButUnseen() && (s.Single || now.Sub(state.Unseen) >= maxPeriods*reconcilePeriod(s.Node.Settings))
	switch {
	case broken || hasErrors && s.Cgroups != nil:
		return failed
	case !s.anyPinned():
		return pinning(model.True, "NothingPinned", "No container has exclusive CPUs or pinned memory, so nothing is pinned.")
	case s.Cgroups == nil:
		return pinning(model.Unknown, "CgroupsUnreadable", cmp.Or(s.CgroupProblem, "Mount the host's /sys/fs/cgroup under the host root."))
	case len(s.Pods) == 0:
		return pinning(model.Unknown, "PodsUnknown", "Without the pods' statuses, no cgroup can be matched to a container. Check the agent's access to the API server.")
	case unseen:
		return pinning(model.Unknown, "ContainersNotFound",
			"No pinned container has a cpuset under its pod's cgroup. Check that the runtime and the kubelet use one cgroup driver, and that the cpuset controller is enabled.")
	default:
		return pinning(model.True, "Enforced", "The cgroups agree with the kubelet's books.")
	}
}

// lastCondition is the condition while the books are in doubt.
func lastCondition(state State) model.Condition {
	if failed, hasErrors := failure(state.Findings); hasErrors && state.Condition.Status != model.Unknown {
		return failed
	} else if state.Condition.Status == model.True || state.Condition.Status == model.Unknown {
		return state.Condition
	}
	return pinning(model.Unknown, "AllocationsUnknown", "Pinning is checked once the kubelet's allocations are known.")
}

// failure describes the first error among sorted findings.
func failure(findings []model.Finding) (condition model.Condition, hasErrors bool) {
	errors := 0
	for errors < len(findings) && findings[errors].Severity == model.SeverityError {
		errors++
	}
	if errors == 0 {
		return model.Condition{}, false
	}
	first := findings[0]
	message := fmt.Sprintf("Pod %s: expected %s, seen %s.", first.Pod.PodName, first.Expected, first.Seen)
	if errors > 1 {
		message += fmt.Sprintf(" It is one of %d errors.", errors)
	}
	return pinning(model.False, string(first.Kind), message+" `kubectl numa findings` has the remedy."), true
}
