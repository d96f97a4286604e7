package model

import "time"

// FindingKind names a kind of finding. The names are stable.
type FindingKind string

// Severity says how much a finding matters.
type Severity string

// The severities, worst first.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityNote    Severity = "note"
)

// Rank orders severities: the worst is lowest.
func (s Severity) Rank() int {
	switch s {
	case SeverityError:
		return 0
	case SeverityWarning:
		return 1
	default:
		return 2
	}
}

// Finding is one place where the kernel, the kubelet's books and the user's intent differ.
// Its text holds no live measurement, so that an idle node publishes nothing new.
type Finding struct {
	Kind     FindingKind `json:"kind"`
	Severity Severity    `json:"severity"`
	// Pod and Container are empty for a finding about the node.
	Pod       PodRef `json:"pod,omitzero"`
	Container string `json:"container,omitempty"`
	Expected  string `json:"expected"`
	Seen      string `json:"seen"`
	// Hurts is the other pods that suffer from it.
	Hurts  []PodName `json:"hurts,omitempty"`
	Since  time.Time `json:"since"`
	Remedy string    `json:"remedy"`
}
