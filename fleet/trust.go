package fleet

import (
	"slices"

	"github.com/numascout/numascout/admission"
	"github.com/numascout/numascout/topology/model"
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
func (n *Node) Trust() (word Trust, cause string) { return n.trust, n.predictor.Doubt() }

// Predictor returns the node as admission sees it.
func (n *Node) Predictor() *admission.Node { return n.predictor }

// prepare joins the node's objects. An idle agent writes nothing, so where agent pods are in view
// only a ready one vouches for the conditions.
func (n *Node) prepare(agentsSeen, podsMissing bool) {
	facts := admission.Facts{Topology: n.Topology(), Object: n.API(), TenantsUnknown: podsMissing}
	agentReady := false
	for i := range n.Pods {
		if pod := &n.Pods[i]; pod.Active() {
			facts.Tenants = append(facts.Tenants, admission.Tenant{Pod: pod.Ref.PodName, Footprint: pod.Footprint, Fixed: pod.belongsToItsNode()})
			agentReady = agentReady || pod.Agent && pod.Ready
		}
	}
	n.trust = TrustOK
	switch topology := facts.Topology; {
	case n.CNR == nil:
		n.trust, facts.Doubt = TrustNone, "it has no CustomNodeResource"
	case n.CNR.Problem != "":
		n.trust, facts.Doubt = TrustForeign, "its CustomNodeResource cannot be used: "+n.CNR.Problem
	case agentsSeen && !agentReady:
		n.trust, facts.Doubt = TrustStale, "it has no ready numascout pod"
	case slices.Contains(topology.Taints, model.TaintStale),
		topology.Condition(model.AgentReady).Status == model.False,
		topology.Condition(model.AllocationsCurrent).Status == model.False:
		n.trust = TrustStale
	case slices.Contains(topology.Taints, model.TaintDrift):
		n.trust = TrustDrift
	}
	n.predictor = admission.NewNode(facts)
	if n.predictor.Doubt() != "" && (n.trust == TrustOK || n.trust == TrustDrift) {
		n.trust = TrustPartial
	}
}
