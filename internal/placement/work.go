package placement

import (
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// The bounds on work. A step takes about 7 ns, and one admission of a usual pod about admission.PlaySteps.
const (
	// SearchSteps bounds one search over orders. That is enough for about six pods in flight of different shapes, or
	// for a full node of one shape.
	SearchSteps = 512 * admission.PlaySteps
	// DecisionSteps bounds a decision that takes more than admission.QuickSteps.
	// It allows one admission at the predictor's own limit.
	DecisionSteps = kubelet.DefaultSteps + 2*SearchSteps
)

// work plays the kubelet, and counts the steps that this takes.
type work struct {
	simulator *admission.Simulator
	left      kubelet.Steps
}

// admit gives Unknown once the steps are spent. The result lasts until the next call.
func (w *work) admit(node *admission.Node, shape *Shape) admission.Result {
	w.simulator.MaxSteps = max(min(w.left, kubelet.DefaultSteps), 1)
	result := w.simulator.Admit(node, shape.pod)
	w.left -= result.Work()
	w.simulator.MaxSteps = 0
	return result
}

// apply returns nil if the node refuses a pod that must be admitted.
func (w *work) apply(node *admission.Node, pod *change) *admission.Node {
	if w.isSpent() {
		return nil
	}
	result := w.admit(node, pod.shape)
	if pod.leaves {
		return result.ApplyAnyway(pod.pods[0])
	}
	return result.Apply(pod.pods[0])
}

func (w *work) release(node *admission.Node, release admission.Release) *admission.Node {
	if len(release.Pods) == 0 {
		return node
	}
	w.left -= admission.PlaySteps
	if release.InitOnly {
		return node.Start(release.Pods...)
	}
	return node.Release(release.Pods...)
}

// passOver counts a look at that many pods. To make one for each of them would otherwise take quadratic time for few steps.
func (w *work) passOver(pods int) { w.left -= kubelet.Steps(pods) * admission.PlaySteps / 64 }

func (w *work) isSpent() bool { return w.left <= 0 }
