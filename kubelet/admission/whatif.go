package admission

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// AsRejected returns the node as it was just before a rejection. The Node and its pods are left out,
// since the other pods' requests of that time are not kept.
func (n *Node) AsRejected(rejection kubelet.Rejection) *Node {
	topology := n.snapshot.Topology
	topology.Config, topology.Allocations = rejection.Config, &rejection.Allocations
	topology.Taints, topology.Conditions = nil, nil
	for _, kind := range neededConditions() {
		topology.Conditions = append(topology.Conditions, kubelet.Condition{Type: kind, Status: kubelet.True})
	}
	return NewNode(Snapshot{Topology: topology})
}

// without returns the node once every pod of those names is gone.
func (n *Node) without(names []kubelet.PodName) *Node {
	unlisted := sets.New(names...)
	var pods []kubelet.PodRef
	for _, published := range n.snapshot.Topology.Allocations.Pods {
		if unlisted.Has(published.Pod.PodName) {
			pods = append(pods, published.Pod)
		}
	}
	for _, pod := range pods {
		unlisted.Delete(pod.PodName)
	}
	for name := range unlisted {
		pods = append(pods, kubelet.PodRef{PodName: name})
	}
	return n.Release(pods...)
}

func (n *Node) withConfig(change func(*kubelet.Config)) *Node {
	snapshot := n.snapshot
	change(&snapshot.Topology.Config)
	return NewNode(snapshot)
}

// resized returns the pod with other requests and limits for one container.
func (p *Pod) resized(name string, amounts kubelet.Amounts) *Pod {
	manifest := p.manifest.DeepCopy()
	for container := range kubelet.ContainersOf(&manifest.Spec) {
		if container.Name != name {
			continue
		}
		resources := &container.Resources
		for resource, quantity := range amounts.ResourceList() {
			if resources.Limits[resource].Equal(resources.Requests[resource]) {
				resources.Limits[resource] = quantity
			}
			resources.Requests[resource] = quantity
		}
	}
	return NewPod(manifest)
}
