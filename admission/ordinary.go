package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/numascout/numascout/topology/model"
)

// LeftOut names the scheduler's checks that no prediction makes.
const LeftOut = "pod affinity, topology spread, volumes, DRA claims and preemption"

// defaultMaxPods is the kubelet's, and bounds a count of replicas where the Node is missing.
const defaultMaxPods = 110

// Allocatable returns the Node's, with CPU in thousandths. Without the Node, it is the hardware's amount.
func (n *Node) Allocatable(resource model.Resource) (amount int64) {
	switch object := n.facts.Object; {
	case object != nil && resource == model.CPU:
		return MilliValue(object.Status.Allocatable[corev1.ResourceCPU])
	case object != nil:
		return Value(object.Status.Allocatable[corev1.ResourceName(resource)])
	}
	for _, numa := range n.facts.Topology.Machine.NUMA {
		if amount += numa.Memory[resource]; resource == model.CPU {
			amount += 1000 * int64(numa.CPUs.Size())
		}
	}
	return amount
}

// unrequested returns what the active pods leave of Allocatable.
func (n *Node) unrequested(resource model.Resource) int64 {
	used := n.used.Other[resource]
	switch resource {
	case model.CPU:
		used = n.used.MilliCPU
	case model.Memory:
		used = n.used.Memory
	}
	return max(n.Allocatable(resource)-used, 0)
}

// room returns how many copies of the pod the Node's allocatable has room for, and the resource
// that runs out first.
func (n *Node) room(p *Pod) (copies int, short model.Resource) {
	object := n.facts.Object
	room, short := int64(defaultMaxPods), model.Resource(corev1.ResourcePods)
	if object != nil {
		room = max(n.unrequested(short)-int64(len(n.facts.Tenants)), 0)
	}
	limitBy := func(resource model.Resource, wanted int64) {
		if wanted > 0 && n.unrequested(resource)/wanted < room {
			room, short = n.unrequested(resource)/wanted, resource
		}
	}
	limitBy(model.CPU, p.Footprint.MilliCPU)
	limitBy(model.Memory, p.Footprint.Memory)
	if object == nil {
		return int(max(room, 1)), short
	}
	const storage = model.Resource(corev1.ResourceEphemeralStorage)
	limitBy(storage, p.Footprint.Other[storage])
	for _, resource := range slices.Sorted(maps.Keys(p.Footprint.Other)) {
		if !n.lacks(resource) {
			limitBy(resource, p.Footprint.Other[resource])
		}
	}
	return int(min(room, MaxReplicas)), short
}

// lacks reports an extended resource that the Node does not list: the kubelet ignores it.
func (n *Node) lacks(resource model.Resource) bool {
	_, listed := n.facts.Object.Status.Allocatable[corev1.ResourceName(resource)]
	return IsExtended(resource) && !listed
}

func conditionOf(object *corev1.Node, kind corev1.NodeConditionType) corev1.ConditionStatus {
	for _, condition := range object.Status.Conditions {
		if condition.Type == kind {
			return condition.Status
		}
	}
	return ""
}

func (n *Node) checkPressure(p *Pod) (refusal Verdict, found bool) {
	if n.facts.Object == nil || p.isCritical() {
		return Verdict{}, false
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeMemoryPressure} {
		if conditionOf(n.facts.Object, kind) != corev1.ConditionTrue {
			continue
		}
		if kind != corev1.NodeMemoryPressure || p.bestEffort && !p.tolerates(corev1.Taint{Key: corev1.TaintNodeMemoryPressure, Effect: corev1.TaintEffectNoSchedule}) {
			return refused(Kubelet, "Evicted", "the Node has "+string(kind)), true
		}
	}
	return Verdict{}, false
}

// unsafeSysctl returns a sysctl of the pod's that a kubelet refuses unless it is told otherwise.
func unsafeSysctl(api *corev1.Pod) string {
	if api.Spec.SecurityContext == nil {
		return ""
	}
	for _, sysctl := range api.Spec.SecurityContext.Sysctls {
		switch strings.TrimPrefix(strings.ReplaceAll(sysctl.Name, "/", "."), "net.ipv4.") {
		case "kernel.shm_rmid_forced", "ip_local_port_range", "tcp_syncookies", "ping_group_range", "ip_unprivileged_port_start",
			"ip_local_reserved_ports", "tcp_keepalive_time", "tcp_fin_timeout", "tcp_keepalive_intvl", "tcp_keepalive_probes":
		default:
			return sysctl.Name
		}
	}
	return ""
}

// checkSelection has the checks that the kubelet and the scheduler both make after resources.
func (n *Node) checkSelection(p *Pod, by Judge) (refusal Verdict, found bool) {
	if object := n.facts.Object; object != nil {
		if matches, _ := p.affinity.Match(object); !matches { // a malformed term matches nothing
			return refused(by, "NodeAffinity", "the Node does not match the pod's node selector or affinity"), true
		}
	}
	if name := p.api.Spec.NodeName; name != "" && name != n.facts.Topology.Name {
		return refused(by, "NodeName", "the pod's spec.nodeName binds it to "+name), true
	}
	for _, port := range p.Footprint.Ports {
		if n.used.uses(port) {
			return refused(by, "NodePorts", fmt.Sprintf("host port %d/%s is in use", port.Port, port.Protocol)), true
		}
	}
	return Verdict{}, false
}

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

func (p *Pod) tolerates(taint corev1.Taint) bool {
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, p.api.Spec.Tolerations, &taint, true)
}

// Schedulable reports whether the pod passes the node's selectors, host ports and taints.
func (n *Node) Schedulable(p *Pod) bool {
	_, refused := n.askScheduler(p)
	return !refused
}
