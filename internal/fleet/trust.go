package fleet

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Trust says in one word how far a node's data can be relied on.
type Trust string

// The degrees of trust. Only the first two allow a prediction.
const (
	TrustOK      Trust = "ok"
	TrustDrift   Trust = "drift"
	TrustPartial Trust = "partial"
	TrustStale   Trust = "stale"
	TrustForeign Trust = "foreign"
	TrustNone    Trust = "none"
)

// Trust returns the word, and the cause unless it is ok or drift.
func (n *Node) Trust() (word Trust, cause string) { return n.trust, n.predictor.UnknownReason() }

// Predictor returns the node as admission sees it.
func (n *Node) Predictor() *admission.Node { return n.predictor }

// prepare joins the node's objects. An idle agent writes nothing, so where agent pods are in view
// only a ready one vouches for the conditions.
func (n *Node) prepare(agentsSeen bool, snapshot admission.Snapshot) {
	snapshot.Topology, snapshot.Object = n.Topology(), n.API()
	if n.Object != nil && n.Object.Features == nil {
		snapshot.FeaturesUnknown, snapshot.DeviceClassesUnknown = true, true
	}
	agentReady := false
	for i := range n.Pods {
		if pod := &n.Pods[i]; pod.Active() {
			snapshot.Pods = append(snapshot.Pods, admission.BoundPod{Pod: pod.Ref.PodName, Footprint: pod.Footprint, Fixed: pod.belongsToItsNode()})
			agentReady = agentReady || pod.Agent && pod.Ready
		}
	}
	n.trust = TrustOK
	switch topology := snapshot.Topology; {
	case n.CNR == nil:
		n.trust, snapshot.UnknownReason = TrustNone, "it has no CustomNodeResource"
	case n.CNR.Problem != "":
		n.trust, snapshot.UnknownReason = TrustForeign, "its CustomNodeResource cannot be used: "+n.CNR.Problem
	case agentsSeen && !agentReady:
		n.trust, snapshot.UnknownReason = TrustStale, "it has no ready numascout pod"
	case slices.Contains(topology.Taints, kubelet.TaintStale),
		topology.Condition(kubelet.AgentReady).Status == kubelet.False,
		topology.Condition(kubelet.AllocationsCurrent).Status == kubelet.False:
		n.trust = TrustStale
	case slices.Contains(topology.Taints, kubelet.TaintDrift):
		n.trust = TrustDrift
	}
	n.predictor = admission.NewNode(snapshot)
	if n.predictor.UnknownReason() != "" && (n.trust == TrustOK || n.trust == TrustDrift) {
		n.trust = TrustPartial
	}
}
