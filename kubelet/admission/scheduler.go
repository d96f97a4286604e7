package admission

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// LeftOut names the scheduler's checks that no prediction makes.
const LeftOut = "pod affinity, topology spread, volumes, DRA claims and preemption"

// askScheduler finds what keeps the pod off the node whatever the kubelet would say.
func (n *Node) askScheduler(p *Pod) (refusal Verdict, found bool) {
	object := n.facts.Object
	if refusal, found = n.checkSelection(p, Scheduler); found {
		return refusal, true
	}
	for _, wanted := range p.whole.devices {
		switch {
		case wanted.value == 0:
		case object != nil && n.lacks(wanted.resource):
			return refused(Scheduler, "NodeResourcesFit", "the Node has no "+string(wanted.resource)), true
		case object == nil && n.doubt == "" && n.layout.deviceKind(wanted.resource) == nil:
			return unknown(fmt.Sprintf("no %s device is published, and the Node is missing", wanted.resource)), true
		}
	}
	if object == nil {
		return Verdict{}, false
	}
	if object.Spec.Unschedulable && !p.tolerates(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return refused(Scheduler, "NodeUnschedulable", "the Node is cordoned"), true
	}
	for _, taint := range object.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !p.tolerates(taint) {
			return refused(Scheduler, "TaintToleration", "the pod does not tolerate the taint "+taint.ToString()), true
		}
	}
	return Verdict{}, false
}

// Schedulable reports whether the pod passes the node's selectors, host ports and taints.
func (n *Node) Schedulable(p *Pod) bool {
	_, refused := n.askScheduler(p)
	return !refused
}
