package report

import (
	"cmp"

	"github.com/numascout/numascout/kubelet"
)

func agentReady(stopping bool) kubelet.Condition {
	if stopping {
		return kubelet.Condition{
			Type:   kubelet.AgentReady,
			Status: kubelet.False,
			Reason: "Stopped",
			Message: "the agent was stopped, so this object no longer follows the kubelet; " +
				"if no new agent starts within a minute, describe its DaemonSet",
		}
	}
	return kubelet.Condition{Type: kubelet.AgentReady, Status: kubelet.True, Reason: "Running"}
}

// withReasonForOutage returns the node's conditions, with the reason, if there is one, as the message
// of a False AllocationsCurrent.
func withReasonForOutage(node kubelet.Node, reason string) []kubelet.Condition {
	condition := node.Condition(kubelet.AllocationsCurrent)
	if reason == "" || condition.Status != kubelet.False {
		return node.Conditions
	}
	condition.Message = reason
	return withCondition(node.Conditions, condition)
}

// policyKnown is True if every policy, scope and option that bears on admission on the node is known.
func policyKnown(node kubelet.Node, config kubelet.ObservedConfig) kubelet.Condition {
	condition := kubelet.Condition{
		Type:    kubelet.PolicyKnown,
		Status:  kubelet.True,
		Reason:  string(config.Source),
		Message: config.Problem,
	}
	switch {
	case node.Config.UnknownSettings() == nil:
	case node.IgnoresTopologyPolicy():
		condition.Reason = "NotNeeded"
		condition.Message = "the topology policy is not known, and makes no difference: " +
			"the CPU and memory managers are off, and no device names a NUMA node"
	default:
		condition.Status = kubelet.False
		condition.Reason = "ConfigurationUnavailable"
	}
	return condition
}

// optionalConditions returns the conditions that exist only while their feature is in use.
func optionalConditions(seen Observation) []kubelet.Condition {
	var conditions []kubelet.Condition
	if seen.Settings.File != nil {
		conditions = append(conditions, configurationValid(*seen.Settings.File))
	}
	if seen.Plugins.Condition.Type != "" {
		conditions = append(conditions, seen.Plugins.Condition)
	}
	return conditions
}

func configurationValid(file SettingsFile) kubelet.Condition {
	if file == (SettingsFile{}) {
		return kubelet.Condition{Type: kubelet.ConfigurationValid, Status: kubelet.True, Reason: "Loaded"}
	}
	reason := "BadFile"
	if file.Invalid == "" {
		reason = "OverridesTie"
	}
	return kubelet.Condition{
		Type:    kubelet.ConfigurationValid,
		Status:  kubelet.False,
		Reason:  reason,
		Message: "the last good settings stay in force: " + cmp.Or(file.Invalid, file.Tie),
	}
}
