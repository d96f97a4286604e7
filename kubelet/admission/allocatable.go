package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// defaultMaxPods is the kubelet's, and bounds a count of replicas where the Node is missing.
const defaultMaxPods = 110

// Allocatable returns the Node's, with CPU in thousandths. Without the Node, it is the hardware's amount.
func (n *Node) Allocatable(resource kubelet.Resource) (amount int64) {
	switch object := n.facts.Object; {
	case object != nil && resource == kubelet.CPU:
		return MilliValue(object.Status.Allocatable[corev1.ResourceCPU])
	case object != nil:
		return Value(object.Status.Allocatable[corev1.ResourceName(resource)])
	}
	for _, numa := range n.facts.Topology.Machine.NUMA {
		if amount += numa.Memory[resource]; resource == kubelet.CPU {
			amount += 1000 * int64(numa.CPUs.Size())
		}
	}
	return amount
}

// unrequested returns what the active pods leave of Allocatable.
func (n *Node) unrequested(resource kubelet.Resource) int64 {
	used := n.used.Other[resource]
	switch resource {
	case kubelet.CPU:
		used = n.used.MilliCPU
	case kubelet.Memory:
		used = n.used.Memory
	}
	return max(n.Allocatable(resource)-used, 0)
}

// room returns how many copies of the pod the Node's allocatable has room for, and the resource
// that runs out first.
func (n *Node) room(p *Pod) (copies int, short kubelet.Resource) {
	object := n.facts.Object
	room, short := int64(defaultMaxPods), kubelet.Resource(corev1.ResourcePods)
	if object != nil {
		room = max(n.unrequested(short)-int64(len(n.facts.Pods)), 0)
	}
	limitBy := func(resource kubelet.Resource, wanted int64) {
		if wanted > 0 && n.unrequested(resource)/wanted < room {
			room, short = n.unrequested(resource)/wanted, resource
		}
	}
	limitBy(kubelet.CPU, p.Footprint.MilliCPU)
	limitBy(kubelet.Memory, p.Footprint.Memory)
	if object == nil {
		return int(max(room, 1)), short
	}
	const storage = kubelet.Resource(corev1.ResourceEphemeralStorage)
	limitBy(storage, p.Footprint.Other[storage])
	for _, resource := range slices.Sorted(maps.Keys(p.Footprint.Other)) {
		if !n.lacks(resource) {
			limitBy(resource, p.Footprint.Other[resource])
		}
	}
	return int(min(room, MaxReplicas)), short
}

// lacks reports an extended resource that the Node does not list: the kubelet ignores it.
func (n *Node) lacks(resource kubelet.Resource) bool {
	_, listed := n.facts.Object.Status.Allocatable[corev1.ResourceName(resource)]
	return IsExtended(resource) && !listed
}
