package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// TrackedPod is a pod that the kubelet counts as active, as far as the evidence goes.
type TrackedPod struct {
	// Pod is what it is published as. Parts that no source tells are "unknown".
	Pod kubelet.PodRef `json:"pod"`
	// KubeletUID keys its checkpoint entries and its cgroup, if known.
	KubeletUID  string                        `json:"kubeletUID,omitempty"`
	Assignments []kubelet.ContainerAssignment `json:"holdings,omitempty"`
	// AdmissionPending is set while its admission is under way, from Arrived on.
	AdmissionPending bool      `json:"heldBack,omitempty"`
	Arrived          time.Time `json:"arrived,omitzero"`
	// MissingSince is when it left List. It then awaits evidence that it has ended.
	MissingSince time.Time `json:"missingSince,omitzero"`
	// UnrecordedSince is when List began to show holdings that the checkpoints lack.
	UnrecordedSince time.Time `json:"unrecordedSince,omitzero"`
	// CgroupSeen and Watched are set once the cgroups, and the pod watch, have shown it.
	CgroupSeen bool `json:"cgroupSeen,omitempty"`
	Watched    bool `json:"watched,omitempty"`
}

// Departure is what is remembered of a pod that holds nothing any more.
type Departure struct {
	Name kubelet.PodName `json:"name"`
	// Terminal is set if it was seen to end. Kubelets before 1.34 go on listing such pods.
	Terminal   bool `json:"terminal,omitempty"`
	CgroupSeen bool `json:"cgroupSeen,omitempty"`
}

func unknownName() kubelet.PodName {
	return kubelet.PodName{Namespace: kubelet.UnknownUID, Name: kubelet.UnknownUID}
}

// isStaticUID tells the hash that the kubelet gives a static pod from the API server's UUIDs.
func isStaticUID(uid string) bool { return uid != "" && !strings.Contains(uid, "-") }

// recordedUIDs returns, in order, every pod that a usable checkpoint names.
func (r *update) recordedUIDs() []string {
	uids := sets.New[string]()
	if file := r.cpuCheckpoint(); file != nil {
		uids.Insert(slices.Collect(maps.Keys(file.Entries))...)
	}
	if file := r.memoryCheckpoint(); file != nil {
		uids.Insert(slices.Collect(maps.Keys(file.Entries))...)
	}
	if file := r.next.Checkpoints.Devices; file != nil {
		uids.Insert(slices.Collect(maps.Keys(file.Entries))...)
	}
	return sets.List(uids)
}

// recorded returns what the checkpoints assign to a pod, ordered by container.
func (r *update) recorded(uid string) []kubelet.ContainerAssignment {
	var assignments []kubelet.ContainerAssignment
	of := func(container string) *kubelet.ContainerAssignment {
		i, found := findAssignment(assignments, container)
		if !found {
			assignments = slices.Insert(assignments, i, kubelet.ContainerAssignment{Name: container})
		}
		return &assignments[i]
	}
	if file := r.cpuCheckpoint(); file != nil {
		for container, cpus := range file.Entries[uid] {
			of(container).CPUs = cpus
		}
	}
	if file := r.memoryCheckpoint(); file != nil {
		for container, blocks := range file.Entries[uid] {
			of(container).Memory = blocks
		}
	}
	if file := r.next.Checkpoints.Devices; file != nil {
		for container, devices := range file.Entries[uid] {
			of(container).Devices = kubelet.DeviceIDs(devices)
		}
	}
	return assignments
}

func findAssignment(assignments []kubelet.ContainerAssignment, container string) (int, bool) {
	return slices.BinarySearchFunc(assignments, container, func(h kubelet.ContainerAssignment, name string) int { return cmp.Compare(h.Name, name) })
}

// assignmentOf returns the container's holding, which is empty if it has none.
func assignmentOf(assignments []kubelet.ContainerAssignment, container string) kubelet.ContainerAssignment {
	if i, found := findAssignment(assignments, container); found {
		return assignments[i]
	}
	return kubelet.ContainerAssignment{Name: container}
}

// combine adds to a pod's listed holdings what only the checkpoints show, and reports whether
// the checkpoints have all that List shows.
func (r *update) combine(listed, recorded []kubelet.ContainerAssignment, pod *kubelet.Pod) (assignments []kubelet.ContainerAssignment, agree bool) {
	agree = true
	// The containers of a pod with a memory block of its own are slices of that block.
	pooled := len(assignmentOf(listed, "").Memory)+len(assignmentOf(recorded, "").Memory) > 0
	// A pod's own CPUs include all its containers', so List leaves nothing out.
	checkCPUs := r.cpuCheckpoint() != nil && assignmentOf(listed, "").CPUs.IsEmpty()
	// That there is no device checkpoint at all matters only where an init container could hide in it.
	deviceFile := r.next.Checkpoints.Devices
	checkDevices := deviceFile != nil && deviceFile.Entries != nil ||
		pod != nil && slices.ContainsFunc(pod.Containers, func(c kubelet.Container) bool { return c.Init })
	for _, assignment := range listed {
		entry := assignmentOf(recorded, assignment.Name)
		if pooled && assignment.Name != "" {
			assignment.Memory, entry.Memory = nil, nil
		}
		if assignment.CPUs.IsEmpty() {
			assignment.CPUs = entry.CPUs
		} else if checkCPUs {
			agree = agree && assignment.CPUs.Equal(entry.CPUs)
		}
		if len(assignment.Memory) == 0 {
			assignment.Memory = entry.Memory
		} else if r.memoryCheckpoint() != nil {
			agree = agree && kubelet.EqualBlocks(assignment.Memory, entry.Memory)
		}
		if len(assignment.Devices) == 0 {
			assignment.Devices = entry.Devices
		} else if checkDevices {
			agree = agree && maps.EqualFunc(assignment.Devices, entry.Devices, slices.Equal)
		}
		assignments = append(assignments, assignment)
	}
	for _, entry := range recorded {
		if i, found := findAssignment(assignments, entry.Name); !found {
			entry.Init = entry.Name != "" && isPlainInit(pod, entry.Name, len(listed) > 0)
			assignments = slices.Insert(assignments, i, entry)
		}
	}
	return slices.DeleteFunc(assignments, kubelet.ContainerAssignment.IsEmpty), agree
}

// isPlainInit asks the spec, or else goes by List, which hides only plain init containers.
func isPlainInit(pod *kubelet.Pod, container string, hiddenByList bool) bool {
	if pod == nil {
		return hiddenByList
	}
	return slices.ContainsFunc(pod.Containers, func(c kubelet.Container) bool { return c.Name == container && c.Init })
}

// isTerminal reports whether the watch shows that the pod has ended. A static pod can start again
// under its old UID, while its mirror pod still tells of the last run.
func (r *update) isTerminal(pod *kubelet.Pod) bool {
	return pod != nil && pod.Ended() && (!isStaticUID(pod.KubeletUID) || !r.PodCgroups.Has(pod.KubeletUID))
}

// identify returns the name under which a pod is published: a static pod has its mirror's UID.
func (r *update) identify(name kubelet.PodName, uid string, before TrackedPod) kubelet.PodRef {
	switch pod := r.podByUID[uid]; {
	case pod != nil:
		return pod.Ref
	case before.Pod.PodName == name && before.Pod.UID != "" && before.Pod.UID != kubelet.UnknownUID:
		return before.Pod
	case uid == "" || isStaticUID(uid):
		return kubelet.PodRef{PodName: name, UID: kubelet.UnknownUID}
	default:
		return kubelet.PodRef{PodName: name, UID: uid}
	}
}
