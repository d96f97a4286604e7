package cluster

import (
	"github.com/numascout/numascout/kubelet"
)

// LocatedAssignment is what one container holds, and where.
type LocatedAssignment struct {
	kubelet.ContainerAssignment
	// ClaimedCPUs and ClaimedDevices are what the container has through DRA.
	ClaimedCPUs    kubelet.IDSet            `json:"claimedCPUs,omitzero"`
	ClaimedDevices []kubelet.ClaimedDevices `json:"claimedDevices,omitempty"`
	CPUNUMA        kubelet.IDSet            `json:"cpuNuma,omitzero"`
	MemoryNUMA     kubelet.IDSet            `json:"memoryNuma,omitzero"`
	DeviceNUMA     kubelet.IDSet            `json:"deviceNuma,omitzero"`
	// Aligned is nil where that is not known. AlignmentReason says why, and why a container is not aligned.
	Aligned         *bool  `json:"aligned,omitempty"`
	AlignmentReason string `json:"alignmentReason,omitempty"`
}

// AssignmentsOf returns what the node's object says that the pod's containers hold.
func (n *Node) AssignmentsOf(pod kubelet.PodName) (containers []LocatedAssignment) {
	topology := n.Topology()
	if topology.Allocations == nil {
		return nil
	}
	for _, assignment := range topology.AssignmentsOf(pod) {
		locator := kubelet.NewLocator(topology)
		for _, container := range assignment.Containers {
			containers = append(containers, locate(locator, assignment, container))
		}
	}
	return containers
}

func locate(
	locator *kubelet.Locator,
	pod kubelet.PodAssignment,
	container kubelet.ContainerAssignment,
) LocatedAssignment {
	placement := locator.Locate(pod, container)
	reason := locator.ExplainAlignment(placement)
	if container.Init && !locator.Memory.IsEmpty() && locator.Alignment(placement) == kubelet.MemoryNotPinned {
		reason = "its memory has been given back"
	}
	claims, _ := locator.ClaimsOf(pod.Pod, container.Name)
	return LocatedAssignment{
		ContainerAssignment: container,
		ClaimedCPUs:         claims.CPUs,
		ClaimedDevices:      claims.Devices,
		CPUNUMA:             locator.Index.IDSet(placement.CPUs),
		MemoryNUMA:          locator.Index.IDSet(placement.Memory),
		DeviceNUMA:          locator.Index.IDSet(placement.DeviceNodes()),
		Aligned:             locator.Alignment(placement).Known(),
		AlignmentReason:     reason,
	}
}

// PodLocation is a pod's node, and the NUMA nodes on which it holds CPUs or memory.
type PodLocation struct {
	Pod  kubelet.PodName `json:"pod"`
	Node string          `json:"node"`
	NUMA kubelet.IDSet   `json:"numa,omitzero"`
}

// Place spells the node and the NUMA nodes.
func (l PodLocation) Place() string {
	if l.NUMA.IsEmpty() {
		return l.Node
	}
	return l.Node + " NUMA " + l.NUMA.String()
}
