package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/topology/model"
)

// AsRefused returns the node as it was just before a refusal. The ordinary checks are left out:
// the other pods' requests of that time are not kept.
func (n *Node) AsRefused(refusal model.Refusal) *Node {
	topology := n.facts.Topology
	topology.Settings, topology.Books, topology.Taints, topology.Conditions = refusal.Settings, &refusal.Books, nil, nil
	for _, kind := range neededConditions() {
		topology.Conditions = append(topology.Conditions, model.Condition{Type: kind, Status: model.True})
	}
	return NewNode(Facts{Topology: topology})
}

// without returns the node once the pods are gone.
func (n *Node) without(pods []model.PodName) *Node {
	facts := n.facts
	facts.Tenants = slices.DeleteFunc(slices.Clone(facts.Tenants), func(t Tenant) bool { return slices.Contains(pods, t.Pod) })
	books := *facts.Topology.Books
	for _, holder := range facts.Topology.Books.Holders {
		if slices.Contains(pods, holder.Pod.PodName) {
			books = books.Without(holder.Pod)
		}
	}
	facts.Topology.Books = &books
	return NewNode(facts)
}

func (n *Node) withSettings(change func(*model.Settings)) *Node {
	facts := n.facts
	change(&facts.Topology.Settings)
	return NewNode(facts)
}

// resized returns the pod with other requests and limits for one container.
func (p *Pod) resized(container string, amounts model.Amounts) *Pod {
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
