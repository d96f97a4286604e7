package fleet

import (
	"fmt"
	"slices"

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
}

// ContainerHoldings is what one container holds, and where.
type ContainerHoldings struct {
	kubelet.ContainerAssignment
	CPUNUMA    kubelet.IDSet `json:"cpuNuma,omitzero"`
	MemoryNUMA kubelet.IDSet `json:"memoryNuma,omitzero"`
	DeviceNUMA kubelet.IDSet `json:"deviceNuma,omitzero"`
	// Aligned is set if CPUs and memory are on the same NUMA nodes, and each device is on one of them.
	Aligned bool `json:"aligned"`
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
			h.Node, found = node.Name, true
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
		for _, holding := range holder.Containers {
			h.Containers = append(h.Containers, locate(topology, holding))
		}
	}
	for _, finding := range topology.Findings {
		if finding.Pod.PodName == h.Pod {
			h.Findings = append(h.Findings, finding)
		}
	}
	return holds
}

func locate(topology kubelet.Node, holding kubelet.ContainerAssignment) ContainerHoldings {
	c := ContainerHoldings{ContainerAssignment: holding, CPUNUMA: topology.Machine.NUMAOf(holding.CPUs), MemoryNUMA: holding.MemoryNUMA()}
	home := c.CPUNUMA.Union(c.MemoryNUMA)
	c.Aligned = c.CPUNUMA.IsEmpty() || c.MemoryNUMA.IsEmpty() || c.CPUNUMA.Equal(c.MemoryNUMA)
	for _, device := range topology.Allocations.Devices {
		if slices.Contains(holding.Devices[device.Resource], device.ID) && !device.NUMA.IsEmpty() {
			c.DeviceNUMA = c.DeviceNUMA.Union(device.NUMA)
			c.Aligned = c.Aligned && (home.IsEmpty() || !home.Intersection(device.NUMA).IsEmpty())
		}
	}
	return c
}
