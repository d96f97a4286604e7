package kubelet

// Node is all that a CustomNodeResource of ours says about a node.
type Node struct {
	Name string `json:"name"`
	// Agent is the pod that wrote the object. It is zero for an agent that runs outside a pod, and in
	// the objects of releases that did not name it.
	Agent   PodRef  `json:"agent,omitzero"`
	Machine Machine `json:"machine"`
	Config  Config  `json:"settings"`
	// Setup is empty if the agent can read neither the kubelet's files nor its /configz, or is of a release before v0.3.0.
	Setup  EncodedSetup `json:"setup,omitempty"`
	Kernel Kernel       `json:"kernel,omitzero"`
	// Allocations is nil while nothing is known of the kubelet's accounts.
	Allocations *Allocations `json:"books,omitempty"`
	// TotalsOnly keeps Allocations out of the object, which then has only the amounts drawn from them.
	TotalsOnly bool        `json:"totalsOnly,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	Taints     []TaintKey  `json:"taints,omitempty"`
	// Findings is ordered worst first. FindingsOmitted counts those left out to bound the object.
	Findings        []Finding `json:"findings,omitempty"`
	FindingsOmitted int       `json:"findingsOmitted,omitempty"`
	// Coverage says what the audit could check, so that a reader knows what no finding means.
	Coverage Coverage `json:"coverage,omitzero"`
	// DRA is what containers have through their claims.
	DRA DRA `json:"dra,omitzero"`
	// Rejections is ordered oldest first.
	Rejections []Rejection `json:"refusals,omitempty"`
}

// Condition returns the condition of that type. One that is absent is Unknown, with no reason.
func (n Node) Condition(kind ConditionType) Condition {
	for _, condition := range n.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return Condition{Type: kind, Status: Unknown}
}

// IgnoresTopologyPolicy reports whether every topology policy treats every pod alike on the node, because no
// resource manager has a hint to give: the CPU and memory managers are off, and no device names a NUMA node.
func (n Node) IgnoresTopologyPolicy() bool {
	if n.Config.CPUManager != ManagerOff || n.Config.MemoryManager != ManagerOff || n.Allocations == nil {
		return false
	}
	for stock := range n.Allocations.DeviceStock() {
		if !stock.NUMA.IsEmpty() {
			return false
		}
	}
	return true
}

// OmitsFaults reports whether the findings that were left out may include errors or warnings. The worst are kept, so none
// that was left out is worse than the last.
func (n Node) OmitsFaults() bool {
	return n.FindingsOmitted > 0 && (len(n.Findings) == 0 || n.Findings[len(n.Findings)-1].Severity != SeverityNote)
}

// HasUnnamedVictims reports whether the finding is an error or a warning that hurts more pods than it names.
func (f Finding) HasUnnamedVictims() bool { return f.HurtsOmitted > 0 && f.Severity != SeverityNote }
