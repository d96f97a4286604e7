package admission

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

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
func (n *Node) checkSelection(p *Pod, by Component) (refusal Verdict, found bool) {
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

func (p *Pod) tolerates(taint corev1.Taint) bool {
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, p.api.Spec.Tolerations, &taint, true)
}
