package planner

import (
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file has what is asked about the pods that are there already. Nothing in it is a prediction.

// EntitlementOf returns what the size that the pod holds gets it on its node. The pod must have a Template, and need not have a node.
func (c *Cluster) EntitlementOf(pod *cluster.Pod) admission.Entitlement {
	shape := c.shared.shapes.Of(pod.HeldAPI())
	if node := c.Node(pod.Node); node != nil {
		return node.likely().EntitlementOf(shape.Pod())
	}
	return admission.NewNode(admission.Snapshot{}).EntitlementOf(shape.Pod())
}

// DoubtAboutHolders says why the node's object does not show what each pod holds now. It is empty if it does, which it
// can even where nothing can be predicted, as under a policy option that is not modelled.
func (n *Node) DoubtAboutHolders() string {
	trust, cause := n.Trust()
	if trust != TrustPartial {
		return cause
	}
	topology := n.Topology()
	isCurrent := topology.Condition(kubelet.AgentReady).Status == kubelet.True &&
		topology.Condition(kubelet.AllocationsCurrent).Status == kubelet.True &&
		placement.NewReport(topology, n.CNR.Owner, "").Describes(n.Object)
	isSumOfAll := func(holder kubelet.PodAssignment) bool { return holder.Pod == kubelet.AllPods() }
	if !isCurrent || topology.Allocations == nil || slices.ContainsFunc(topology.Allocations.Pods, isSumOfAll) {
		return cause
	}
	return ""
}
