package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// AsRejected returns the node as it was just before a refusal. The ordinary checks are left out:
// the other pods' requests of that time are not kept.
func (n *Node) AsRejected(refusal kubelet.Rejection) *Node {
	topology := n.facts.Topology
	topology.Config, topology.Allocations, topology.Taints, topology.Conditions = refusal.Config, &refusal.Allocations, nil, nil
	for _, kind := range neededConditions() {
		topology.Conditions = append(topology.Conditions, kubelet.Condition{Type: kind, Status: kubelet.True})
	}
	return NewNode(Snapshot{Topology: topology})
}

// without returns the node once the pods are gone.
func (n *Node) without(pods []kubelet.PodName) *Node {
	facts := n.facts
	facts.Pods = slices.DeleteFunc(slices.Clone(facts.Pods), func(t BoundPod) bool { return slices.Contains(pods, t.Pod) })
	books := *facts.Topology.Allocations
	for _, holder := range facts.Topology.Allocations.Pods {
		if slices.Contains(pods, holder.Pod.PodName) {
			books = books.Without(holder.Pod)
		}
	}
	facts.Topology.Allocations = &books
	return NewNode(facts)
}

func (n *Node) withSettings(change func(*kubelet.Config)) *Node {
	facts := n.facts
	change(&facts.Topology.Config)
	return NewNode(facts)
}

// resized returns the pod with other requests and limits for one container.
func (p *Pod) resized(container string, amounts kubelet.Amounts) *Pod {
	api := p.api.DeepCopy()
	for _, spec := range containersOf(api) {
		if spec.Name != container {
			continue
		}
		for resource, value := range amounts {
			name := corev1.ResourceName(resource)
			if spec.Resources.Limits[name].Equal(spec.Resources.Requests[name]) {
				spec.Resources.Limits[name] = resource.Quantity(value)
			}
			spec.Resources.Requests[name] = resource.Quantity(value)
		}
	}
	return NewPod(api)
}
