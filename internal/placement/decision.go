package placement

import (
	"sync"

	"github.com/numascout/numascout/kubelet/admission"
)

// Outcome says whether a pod may be bound to a node.
type Outcome uint8

// The outcomes.
const (
	// Fits means that the kubelet admits the pod, and every pod in flight, in any order.
	Fits Outcome = iota
	// NoRoom means that the kubelet would, or may well, refuse the pod. Evicting other pods can help.
	NoRoom
	// Deferred means that the answer depends on the order of changes that are under way on the node.
	Deferred
	// Untrusted means that the node's data allows no answer, or that its cgroups have drifted.
	Untrusted
)

// Outcomes returns every outcome.
func Outcomes() []Outcome { return []Outcome{Fits, NoRoom, Deferred, Untrusted} }

func (o Outcome) String() string { return [...]string{"fits", "no_room", "deferred", "untrusted"}[o] }

// Decision is the answer for one shape on one node. It is shared, and safe for concurrent use.
type Decision struct {
	Outcome Outcome
	// Aligned is set if the pod fits, and none of its containers can turn out misaligned.
	Aligned bool

	// words is made at its first use from node and shape, unless it is set from the start.
	words   string
	explain sync.Once
	node    *admission.Node
	shape   *Shape
}

// Reason says why the pod does not fit, in words that follow a number of nodes. It has nothing that is
// particular to one node, so that equal answers can be counted together.
func (d *Decision) Reason() string {
	d.explain.Do(func() {
		if d.node == nil {
			return
		}
		verdict := new(admission.Simulator).Admit(d.node, d.shape.pod).Verdict()
		switch {
		case verdict.Outcome == admission.Reject:
			d.words = "node(s) would refuse the pod with " + verdict.Reason + ": " + verdict.Explanation
		case d.Outcome == NoRoom:
			d.words = "node(s) may refuse the pod: " + verdict.Explanation
		default:
			d.words = untrustedPrefix + verdict.Explanation
		}
	})
	return d.words
}

const untrustedPrefix = "node(s) cannot be checked for NUMA fit: "

func untrusted(cause string) *Decision {
	return &Decision{Outcome: Untrusted, words: untrustedPrefix + cause}
}

func deferred(cause string) *Decision {
	return &Decision{Outcome: Deferred, words: "node(s) " + cause}
}

// outcomeOf is for a pod that is admitted last, with nothing else under way.
func outcomeOf(result admission.Decision) Outcome {
	switch {
	case result.Outcome == admission.Admit:
		return Fits
	case result.Outcome == admission.Reject,
		// These are known dangers, so the setting that allows untrusted nodes must not allow them.
		result.Uncertainty == admission.LeftToChance,
		result.Uncertainty == admission.KubeletWouldHang:
		return NoRoom
	default:
		return Untrusted
	}
}
