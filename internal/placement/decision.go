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
	// NoRoom means that the kubelet would refuse the pod. Evicting other pods can help.
	NoRoom
	// Deferred means that the answer depends on changes that are under way on the node.
	Deferred
	// Untrusted means that the node's data allows no answer.
	Untrusted
	// Uncertain means that the node's data is sound, and does not say what the kubelet will do with this pod.
	Uncertain
	// Unsuitable means that the kubelet would refuse the pod even if the node were empty.
	Unsuitable
	// LastResort means that the pod may be bound, although nothing says that the kubelet will admit it.
	LastResort
)

func (o Outcome) String() string {
	return [...]string{"fits", "no_room", "deferred", "untrusted", "uncertain", "unsuitable", "last_resort"}[o]
}

// Decision is the answer for one shape on one node. It is shared, and safe for concurrent use.
type Decision struct {
	Outcome Outcome
	// Aligned is set if the pod fits, and none of its containers can turn out misaligned.
	Aligned bool
	// Home is where the pod's DRA devices belong, if it fits.
	Home admission.Home
	// Drifted is set if the pod fits, and would be pinned on a node whose cgroups have drifted.
	Drifted bool
	// IsTooHard is set if the outcome is Uncertain because the prediction ran out of steps, and IsLeftToChance if the
	// kubelet's own random choices decide.
	IsTooHard, IsLeftToChance bool

	// cause is set for Deferred.
	cause string
	// isSureOfRoomLater is set for Deferred if the pod fits once the changes under way are complete.
	isSureOfRoomLater bool
	// words is made at its first use from node and shape, unless it is set from the start.
	words   string
	explain sync.Once
	node    *admission.Node
	shape   *Shape
}

// NewDecision takes the words that Reason is to return.
func NewDecision(outcome Outcome, reason string) *Decision {
	return &Decision{Outcome: outcome, words: reason}
}

// IsSimplyAligned reports whether the pod fits and is aligned, and there is nothing more to say.
func (d *Decision) IsSimplyAligned() bool {
	return d.Outcome == Fits && d.Aligned && !d.Drifted && d.Home.Equal(admission.Home{})
}

// Objection returns nil unless one of the kubelet's admit handlers, other than its resource managers, is sure to
// refuse the pod.
func Objection(node *admission.Node, pod *admission.Pod) *Decision {
	verdict := node.Objection(pod)
	if verdict == nil {
		return nil
	}
	return NewDecision(Unsuitable, describeRefusal(*verdict))
}

// Accepts reports whether the pod may be bound.
func (d *Decision) Accepts() bool { return d.Outcome == Fits || d.Outcome == LastResort }

// Reason says why the pod does not fit, in words that follow a number of nodes. It has nothing that is
// particular to one node, so that equal answers can be counted together.
func (d *Decision) Reason() string {
	d.explain.Do(func() {
		if d.node != nil {
			d.words = describeRefusal(new(admission.Simulator).Admit(d.node, d.shape.pod).Verdict())
		}
	})
	return d.words
}

// Adding returns a decision of the same outcome, whose reason goes on with the words.
func (d *Decision) Adding(words string) *Decision { return NewDecision(d.Outcome, d.Reason()+words) }

func describeRefusal(verdict admission.Verdict) string {
	if verdict.Outcome == admission.Reject {
		return "node(s) would refuse the pod with " + verdict.Reason + ": " + verdict.Explanation
	}
	return "node(s) may refuse the pod: " + verdict.Explanation
}

func fits(aligned bool, home admission.Home) *Decision {
	return &Decision{Outcome: Fits, Aligned: aligned, Home: home}
}

func deferred(cause string) *Decision {
	return &Decision{Outcome: Deferred, cause: cause, words: "node(s) " + cause}
}

func uncertain(result admission.Result) *Decision {
	return &Decision{
		Outcome:        Uncertain,
		IsTooHard:      ranOutOfSteps(result.Decision),
		IsLeftToChance: result.Uncertainty == admission.LeftToChance,
		words:          describeRefusal(result.Verdict()),
	}
}

// outcomeOf is for a pod that is admitted last, with nothing else under way.
func outcomeOf(result admission.Decision) Outcome {
	switch {
	case result.Outcome == admission.Admit:
		return Fits
	case result.Outcome == admission.Reject, result.Uncertainty == admission.KubeletWouldHang:
		return NoRoom
	default:
		return Uncertain
	}
}
