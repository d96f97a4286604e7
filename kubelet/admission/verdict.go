package admission

// Outcome is what becomes of a pod.
type Outcome string

// The outcomes.
const (
	Admit   Outcome = "Admit"
	Reject  Outcome = "Reject"
	Unknown Outcome = "Unknown"
)

// The kubelet's words for a refusal by its resource managers.
const (
	TopologyAffinityError    = "TopologyAffinityError"
	SMTAlignmentError        = "SMTAlignmentError"
	UnexpectedAdmissionError = "UnexpectedAdmissionError"
)

// Component is who refuses a pod.
type Component string

// The judges.
const (
	Kubelet   Component = "kubelet"
	Scheduler Component = "scheduler"
)

// Verdict is the prediction for one pod on one node.
type Verdict struct {
	Outcome Outcome `json:"verdict"`
	// Reason is the judge's own word for a refusal.
	Reason     string    `json:"reason"`
	RejectedBy Component `json:"refusedBy,omitempty"`
	// Explanation has no figure of the node's, so that equal answers can be grouped.
	Explanation string `json:"explanation"`
	// Containers is empty unless the pod is admitted. Init containers come first.
	Containers []Placement `json:"containers"`
	// NUMAOnly is set when the Node or its pods are missing, so that requests were not added up.
	NUMAOnly bool     `json:"numaOnly,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Shortage is set when a resource manager refuses the pod.
	Shortage *Shortage `json:"-"`
}

// Placement is the NUMA nodes of a container's exclusive CPUs and of its pinned memory.
type Placement struct {
	Name       string `json:"name"`
	CPUNUMA    []int  `json:"cpuNuma"`
	MemoryNUMA []int  `json:"memoryNuma"`
}

func unknown(cause string) Verdict {
	return Verdict{Outcome: Unknown, Explanation: cause, Containers: []Placement{}}
}

func refused(by Component, reason, explanation string) Verdict {
	return Verdict{Outcome: Reject, RejectedBy: by, Reason: reason, Explanation: explanation, Containers: []Placement{}}
}
