package fleet

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// PodAssignments is all that the kubelet has assigned to one pod.
type PodAssignments struct {
	Pod        kubelet.PodName     `json:"pod"`
	Node       string              `json:"node,omitempty"`
	Phase      corev1.PodPhase     `json:"phase,omitempty"`
	QoS        corev1.PodQOSClass  `json:"qos,omitempty"`
	Containers []LocatedAssignment `json:"containers"`
	Findings   []kubelet.Finding   `json:"findings,omitempty"`
	// Isolation has a check of each kind if the pod has exclusive CPUs.
	Isolation []IsolationCheck `json:"isolation,omitempty"`
	// Cpusets has the containers whose cpuset something other than the kubelet has set.
	Cpusets []kubelet.ContainerCoverage `json:"cpusets,omitempty"`
	// NotPinned says why the pod, or one of its containers, has no CPUs of its own.
	NotPinned string `json:"notPinned,omitempty"`
	// UnknownReason says why the containers may be incomplete or out of date.
	UnknownReason string `json:"doubt,omitempty"`
	// Warning says why it could not be checked that the data is current.
	Warning string `json:"warning,omitempty"`
}

// LocatedAssignment is what one container holds, and where.
type LocatedAssignment struct {
	kubelet.ContainerAssignment
	CPUNUMA    kubelet.IDSet `json:"cpuNuma,omitzero"`
	MemoryNUMA kubelet.IDSet `json:"memoryNuma,omitzero"`
	DeviceNUMA kubelet.IDSet `json:"deviceNuma,omitzero"`
	// Aligned is nil where that is not known. AlignmentReason says why, and why a container is not aligned.
	Aligned         *bool  `json:"aligned,omitempty"`
	AlignmentReason string `json:"alignmentReason,omitempty"`
}

// AssignmentsOf finds a pod among the pods or, if those are missing, in the nodes' allocations.
func (f *Fleet) AssignmentsOf(name kubelet.PodName) (h PodAssignments, found bool) {
	h = PodAssignments{Pod: name, Containers: []LocatedAssignment{}}
	var listed *Pod
	for pod := range f.Pods {
		if pod.Ref.PodName == name {
			listed = pod
			h.Node = pod.Node
			h.Phase = pod.Phase
			h.QoS = pod.QoS
			h.NotPinned = f.WhyNotPinned(pod)
			found = true
		}
	}
	for _, node := range f.Nodes {
		if found && node.Name != h.Node {
			continue
		}
		if node.addAssignments(&h) || found {
			found = true
			h.Node = node.Name
			h.Warning = node.caveat
			_, cause := node.Trust()
			h.UnknownReason = cmp.Or(cause, h.UnknownReason)
			h.Isolation = node.isolationOf(h, listed, f.ReadAt)
		}
	}
	return h, found
}

func (n *Node) addAssignments(h *PodAssignments) (holds bool) {
	topology := n.Topology()
	if topology.Allocations == nil {
		return false
	}
	for _, assignment := range topology.Allocations.Pods {
		if assignment.Pod == kubelet.AllPods() && h.Node == n.Name {
			h.UnknownReason = fmt.Sprintf("%s has too many pods to publish each one's share", n.Name)
		}
		if assignment.Pod.PodName != h.Pod {
			continue
		}
		holds = true
		locator := kubelet.NewLocator(topology)
		for _, container := range assignment.Containers {
			h.Containers = append(h.Containers, locate(locator, assignment, container))
		}
	}
	for _, entry := range topology.Coverage.Containers {
		if entry.Pod.PodName == h.Pod && !entry.CPUs.IsEmpty() {
			holds = true
			h.Cpusets = append(h.Cpusets, entry)
		}
	}
	cpus := h.exclusiveCPUs()
	for _, finding := range topology.Findings {
		isOnItsCPUs := holds && !finding.CPUs.Intersection(cpus).IsEmpty()
		if finding.Pod.PodName == h.Pod || slices.Contains(finding.Hurts, h.Pod) || isOnItsCPUs {
			h.Findings = append(h.Findings, finding)
		}
	}
	return holds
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
	return LocatedAssignment{
		ContainerAssignment: container,
		CPUNUMA:             locator.Index.IDSet(placement.CPUs),
		MemoryNUMA:          locator.Index.IDSet(placement.Memory),
		DeviceNUMA:          locator.Index.IDSet(placement.DeviceNodes()),
		Aligned:             locator.Alignment(placement).Known(),
		AlignmentReason:     reason,
	}
}
