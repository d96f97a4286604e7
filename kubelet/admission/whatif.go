package admission

import (
	"slices"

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

// Without returns the node once every pod of those names is gone, whether it is published or applied.
func (n *Node) Without(names []kubelet.PodName) *Node {
	wanted := sets.New(names...)
	var pods []kubelet.PodRef
	add := func(pod kubelet.PodRef) {
		if wanted.Has(pod.PodName) && !slices.Contains(pods, pod) {
			pods = append(pods, pod)
		}
	}
	if allocations := n.snapshot.Topology.Allocations; allocations != nil {
		for _, published := range allocations.Pods {
			add(published.Pod)
		}
	}
	for _, pod := range n.tracked {
		add(pod)
	}
	for _, pod := range pods {
		wanted.Delete(pod.PodName)
	}
	for name := range wanted {
		pods = append(pods, kubelet.PodRef{PodName: name})
	}
	return n.Release(pods...)
}

// RoomByTotals counts the copies of the pod that a scheduler which ignores NUMA would send to the node.
func (n *Node) RoomByTotals(p *Pod) int {
	if !n.Schedulable(p) {
		return 0
	}
	copies, _ := n.room(p, Scheduler)
	if len(p.Footprint.Ports) > 0 {
		return min(copies, 1)
	}
	return copies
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
