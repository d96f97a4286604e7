package kubelet

// ConditionType names a condition of the CustomNodeResource.
type ConditionType string

// The conditions that the agent owns.
const (
	AgentReady         ConditionType = "AgentReady"
	AllocationsCurrent ConditionType = "AllocationsCurrent"
	PolicyKnown        ConditionType = "PolicyKnown"
	PinningEnforced    ConditionType = "PinningEnforced"
	// DetailComplete is False when an object leaves something out to stay within a limit.
	DetailComplete ConditionType = "DetailComplete"
	// ConfigurationValid is present if the agent has a configuration file.
	ConfigurationValid ConditionType = "ConfigurationValid"
	// PluginsHealthy is present while the agent hosts reporter plugins.
	PluginsHealthy ConditionType = "PluginsHealthy"
)

// ConditionTypes returns every condition that the agent owns.
func ConditionTypes() []ConditionType {
	return []ConditionType{
		AgentReady,
		AllocationsCurrent,
		PolicyKnown,
		PinningEnforced,
		DetailComplete,
		ConfigurationValid,
		PluginsHealthy,
	}
}

// Status is whether a condition holds.
type Status string

// The values of a condition.
const (
	True    Status = "True"
	False   Status = "False"
	Unknown Status = "Unknown"
)

// Condition says how far to trust a report. Its message says what the operator can do.
type Condition struct {
	Type    ConditionType `json:"type"`
	Status  Status        `json:"status"`
	Reason  string        `json:"reason"`
	Message string        `json:"message,omitempty"`
}

// KeyPrefix starts every attribute, label, annotation and taint key of ours.
const KeyPrefix = "numascout.dev/"

// TaintKey names a taint that the agent puts on the CustomNodeResource.
type TaintKey string

// The agent's taints.
const (
	TaintStale TaintKey = KeyPrefix + "stale"
	TaintDrift TaintKey = KeyPrefix + "drift"
)
