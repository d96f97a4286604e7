package fleet

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// PodHoldings is all that the kubelet has assigned to one pod.
type PodHoldings struct {
	Pod        kubelet.PodName     `json:"pod"`
	Node       string              `json:"node,omitempty"`
	Phase      corev1.PodPhase     `json:"phase,omitempty"`
	QoS        corev1.PodQOSClass  `json:"qos,omitempty"`
	Containers []ContainerHoldings `json:"containers"`
	Findings   []kubelet.Finding   `json:"findings,omitempty"`
	// Doubt says why this may not be all, or not current.
	Doubt string `json:"doubt,omitempty"`
	// Warning says why it could not be checked that the data is current.
	Warning string `json:"warning,omitempty"`
}

// ContainerHoldings is what one container holds, and where.
type ContainerHoldings struct {
	kubelet.ContainerAssignment
	CPUNUMA    kubelet.IDSet `json:"cpuNuma,omitzero"`
	MemoryNUMA kubelet.IDSet `json:"memoryNuma,omitzero"`
	DeviceNUMA kubelet.IDSet `json:"deviceNuma,omitzero"`
	// Aligned is nil where that is not known. AlignmentReason says why, and why a container is not aligned.
	Aligned         *bool  `json:"aligned,omitempty"`
	AlignmentReason string `json:"alignmentReason,omitempty"`
}

// Holdings finds a pod among the pods or, if those are missing, in the nodes' books.
func (f *Fleet) Holdings(name kubelet.PodName) (h PodHoldings, found bool) {
	h = PodHoldings{Pod: name, Containers: []ContainerHoldings{}}
	for pod := range f.Pods {
		if pod.Ref.PodName == name {
			h.Node, h.Phase, h.QoS, found = pod.Node, pod.Phase, pod.QoS, true
		}
	}
	for _, node := range f.Nodes {
		if found && node.Name != h.Node {
			continue
		}
		if node.addHoldings(&h) || found {
			found = true
			h.Node = node.Name
			h.Warning = node.caveat
			if _, cause := node.Trust(); cause != "" {
				h.Doubt = cause
			}
		}
	}
	return h, found
}

func (n *Node) addHoldings(h *PodHoldings) (holds bool) {
	topology := n.Topology()
	if topology.Allocations == nil {
		return false
	}
	for _, holder := range topology.Allocations.Pods {
		if holder.Pod == kubelet.AllPods() && h.Node == n.Name {
			h.Doubt = fmt.Sprintf("%s has too many pods to publish each one's share", n.Name)
		}
		if holder.Pod.PodName != h.Pod {
			continue
		}
		holds = true
		locator := kubelet.NewLocator(topology)
		for _, holding := range holder.Containers {
			h.Containers = append(h.Containers, locate(locator, holder, holding))
		}
	}
	for _, finding := range topology.Findings {
		if finding.Pod.PodName == h.Pod {
			h.Findings = append(h.Findings, finding)
		}
	}
	return holds
}

func locate(locator *kubelet.Locator, pod kubelet.PodAssignment, container kubelet.ContainerAssignment) ContainerHoldings {
	placement := locator.Locate(pod, container)
	reason := locator.ExplainAlignment(placement)
	if container.Init && !locator.Memory.IsEmpty() && locator.Alignment(placement) == kubelet.MemoryNotPinned {
		reason = "its memory has been given back"
	}
	return ContainerHoldings{
		ContainerAssignment: container,
		CPUNUMA:             locator.Index.IDSet(placement.CPUs),
		MemoryNUMA:          locator.Index.IDSet(placement.Memory),
		DeviceNUMA:          locator.Index.IDSet(placement.DeviceNodes()),
		Aligned:             locator.Alignment(placement).Known(),
		AlignmentReason:     reason,
	}
}
