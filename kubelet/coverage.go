package kubelet

// Coverage is what the audit could check on a node.
type Coverage struct {
	// Checked has the kinds of finding that the audit looks for.
	Checked []FindingKind `json:"checked,omitempty"`
}
