package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	snapshot := *n.snapshot
	snapshot.Pods = n.pods
	change(&snapshot.Topology.Config)
	return NewNode(snapshot)
}

// emptied returns the node with no pod at all.
func (n *Node) emptied() *Node {
	snapshot := *n.snapshot
	snapshot.Pods = nil
	snapshot.Topology.Allocations = new(snapshot.Topology.Allocations.Emptied())
	return NewNode(snapshot)
}

// Resized returns the pod with other requests and limits for one container.
func (p *Pod) Resized(name string, amounts kubelet.Amounts) *Pod {
	manifest := p.manifest.DeepCopy()
	for container := range kubelet.ContainersOf(&manifest.Spec) {
		if container.Name == name {
			kubelet.Resize(&container.Resources, amounts)
		}
	}
	return NewPod(manifest)
}

// Offer is Predict without the words. For Admit it also returns the node once it has admitted the pod.
func (sim *Simulator) Offer(n *Node, p *Pod, as kubelet.PodRef) (*Node, Outcome) {
	objection := n.askAllButManagers(p)
	if objection != nil && objection.Outcome == Reject {
		return nil, Reject
	}
	if n.snapshot.Object == nil && len(n.tracked) > 0 && !n.hardwareHasRoom(p) {
		return nil, Unknown
	}
	result := sim.Admit(n, p)
	if objection != nil && result.Outcome == Admit {
		return nil, Unknown
	}
	return result.Apply(as), result.Outcome
}

// askAllButManagers returns a rejection if any check has one, and else any doubt.
func (n *Node) askAllButManagers(p *Pod) *Verdict {
	// The scheduler's checks come first, since they are the cheapest and turn most full nodes away.
	objection := n.askScheduler(p)
	if objection == nil || objection.Outcome != Reject {
		objection = cmp.Or(n.firstObjection(append(checksBeforeManagers(), checksAfterManagers()...), p), objection)
	}
	return objection
}

// PassesAllButManagers reports whether nothing but the resource managers is sure to keep the pod off the node.
func (n *Node) PassesAllButManagers(p *Pod) bool {
	objection := n.askAllButManagers(p)
	return objection == nil || objection.Outcome != Reject
}

// WhyOfferIsUnknown puts into words an Unknown that Offer has returned.
func (sim *Simulator) WhyOfferIsUnknown(n *Node, p *Pod) string {
	if verdict := n.predict(sim, p); verdict.Outcome == Unknown {
		return verdict.Explanation
	}
	return "its Node is missing, so its pods' requests cannot be added up"
}

// hardwareHasRoom stands in for the Node's allocatable where the Node is missing.
func (n *Node) hardwareHasRoom(p *Pod) bool {
	copies := min(n.copiesBy(kubelet.CPU, p, Scheduler), n.copiesBy(kubelet.Memory, p, Scheduler))
	return copies > 0 && len(n.pods) < defaultMaxPods
}

// NUMAUsed returns the NUMA nodes to which the pod that was last admitted has, or may have, pinned CPUs or memory.
func (sim *Simulator) NUMAUsed() []int { return sim.numaIndex().IDs(sim.nodesUsed()) }

// IsSelectedBy reports whether the Node meets the pod's node name, selector and affinity.
func (n *Node) IsSelectedBy(p *Pod) bool {
	if p.isBound() && p.manifest.Spec.NodeName != n.snapshot.Topology.Name {
		return false
	}
	if n.snapshot.Object == nil {
		return true
	}
	// A malformed term matches nothing, so its error adds nothing.
	matches, _ := p.affinity.Match(n.snapshot.Object)
	return matches
}

// IsToleratedBy reports whether the pod tolerates the taints that keep new pods off the Node.
func (n *Node) IsToleratedBy(p *Pod) bool {
	return n.checkTaints(p, Scheduler, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute) == nil
}

// MayTake is false if the node turns the pod away whatever its other pods are.
func (n *Node) MayTake(p *Pod) bool {
	return n.IsSelectedBy(p) && (p.isBound() || n.IsToleratedBy(p) && n.checkCordon(p) == nil)
}

// Unrequested returns what the active pods leave of Allocatable, by the more generous of the two counts.
func (n *Node) Unrequested(resource kubelet.Resource) int64 {
	return max(n.unrequested(resource, Scheduler), n.unrequested(resource, Kubelet))
}

// Cordoned returns the node with the mark and the taint of a cordon.
func (n *Node) Cordoned() *Node {
	if n.snapshot.Object == nil {
		return n
	}
	object := *n.snapshot.Object
	object.Spec.Unschedulable = true
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	object.Spec.Taints = append(slices.Clip(object.Spec.Taints), cordon)
	next := *n
	next.snapshot = new(*n.snapshot)
	next.snapshot.Object = &object
	return &next
}

// WithPods returns the node with other active pods to add up against its allocatable. The managers stay as they are.
func (n *Node) WithPods(pods []BoundPod) *Node {
	next := *n
	next.setPods(pods)
	return &next
}

// WithUnknownManagers returns the node with a reason why nothing can be predicted of its resource managers.
func (n *Node) WithUnknownManagers(reason string) *Node {
	return &Node{snapshot: n.snapshot, rules: n.rules, pods: n.pods, used: n.used, unknownReason: reason}
}
