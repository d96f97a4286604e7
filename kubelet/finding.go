package kubelet

import "time"

// FindingKind names a kind of finding. The names are stable.
type FindingKind string

// The kinds of finding. docs/reference/findings.md has each one's cause and remedy.
const (
	CPUDrift            FindingKind = "CPUDrift"
	MemoryDrift         FindingKind = "MemoryDrift"
	Intrusion           FindingKind = "Intrusion"
	BrokenBooks         FindingKind = "BrokenBooks"
	RemoteMemory        FindingKind = "RemoteMemory"
	Misaligned          FindingKind = "Misaligned"
	HugepagesOverbooked FindingKind = "HugepagesOverbooked"
	MemoryOverbooked    FindingKind = "MemoryOverbooked"
	RestartRisk         FindingKind = "RestartRisk"
	SharedCore          FindingKind = "SharedCore"
	Stranded            FindingKind = "Stranded"
	HostLoad            FindingKind = "HostLoad"
	Interrupts          FindingKind = "Interrupts"
	HostServices        FindingKind = "HostServices"
	NotIsolated         FindingKind = "NotIsolated"
	Throttled           FindingKind = "Throttled"
	SplitCache          FindingKind = "SplitCache"
	NotPinned           FindingKind = "NotPinned"
	UnhealthyDevice     FindingKind = "UnhealthyDevice"
	CPUManagerConflict  FindingKind = "CPUManagerConflict"
	Refusals            FindingKind = "Refusals"
)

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

// Finding is one place where the kernel, the kubelet's assignments and the user's intent differ.
// A measured figure in it is renewed only once it is far off, so that an idle node publishes nothing new.
type Finding struct {
	Kind     FindingKind `json:"kind"`
	Severity Severity    `json:"severity"`
	// Pod and Container are empty for a finding about the node.
	Pod       PodRef `json:"pod,omitzero"`
	Container string `json:"container,omitempty"`
	// Subject tells apart findings of one kind about the node, such as "NUMA 1 hugepages-2Mi".
	Subject string `json:"subject,omitempty"`
	// NUMA and Resource say the same for programs. They are set in a finding about some NUMA nodes, or about one resource.
	NUMA     IDSet    `json:"numa,omitzero"`
	Resource Resource `json:"resource,omitempty"`
	// ShortfallBytes is the MemoryBalance's Shortfall of those NUMA nodes, in a finding of the kind MemoryOverbooked.
	ShortfallBytes int64 `json:"shortfallBytes,omitempty"`

	Expected string `json:"expected"`
	Seen     string `json:"seen"`
	// CPUs is set in a finding about the node that holds for whichever container has one of these CPUs.
	CPUs IDSet `json:"cpus,omitzero"`
	// Hurts is the other pods that suffer from it, sorted. HurtsOmitted counts those left out.
	Hurts        []PodName `json:"hurts,omitempty"`
	HurtsOmitted int       `json:"hurtsOmitted,omitempty"`
	Since        time.Time `json:"since,omitzero"`
	Remedy       string    `json:"remedy"`
}

// Key is what stays the same for as long as a finding lasts.
func (f Finding) Key() string {
	return string(f.Kind) + "|" + f.Pod.String() + "|" + f.Container + "|" + f.Subject
}
