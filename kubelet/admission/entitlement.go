package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// Entitlement is what a pod's spec gets it on a node that admits it. Plain init containers are left out, since they end.
type Entitlement struct {
	QoS corev1.PodQOSClass
	// AsksManagers is false if no resource manager looks at the pod, however the kubelet is configured.
	AsksManagers bool
	// Holds is set if the node's resource managers assign the pod CPUs, memory or devices.
	Holds bool
	// WantsCPUs is set if the pod, or one of its containers, is sized as for exclusive CPUs, whether or not it gets them.
	WantsCPUs bool
	// WhyNotPinned is what the Node's method of that name returns.
	WhyNotPinned string
}

// EntitlementOf goes by the node's published configuration, even if that may be out of date.
func (n *Node) EntitlementOf(p *Pod) Entitlement {
	view := p.viewOn(n)
	var asked PinnedPod
	for _, request := range view.request.AssignedAtAdmission(n.snapshot.Topology.Config) {
		if request.Init {
			continue
		}
		asked.CPUs = asked.CPUs || request.CPUs > 0
		asked.Memory = asked.Memory || len(request.Memory) > 0
		for _, device := range request.Devices {
			if device.Value > 0 {
				asked.Devices = append(asked.Devices, device.Resource)
			}
		}
	}
	topology := n.snapshot.Topology
	return Entitlement{
		QoS:          view.pod.Status.QOSClass,
		AsksManagers: view.asksManagers || p.mayAskManagers,
		Holds:        topology.Allocations != nil && mustHoldSomething(topology, &asked),
		WantsCPUs:    asked.CPUs || wantsCPUs(&view.pod.Spec),
		WhyNotPinned: n.WhyNotPinned(p),
	}
}

func wantsCPUs(spec *corev1.PodSpec) bool {
	isSizedForCPUs := func(resources *corev1.ResourceRequirements) bool {
		return whyNotGuaranteed(resources) == "" && kubelet.MilliValue(resources.Limits[corev1.ResourceCPU])%1000 == 0
	}
	return spec.Resources != nil && isSizedForCPUs(spec.Resources) ||
		slices.ContainsFunc(spec.Containers, func(container corev1.Container) bool { return isSizedForCPUs(&container.Resources) })
}
