package ledger

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// TrackedPod is a pod that the kubelet counts as active, as far as the evidence goes.
type TrackedPod struct {
	// Pod is the name under which the pod is published. A part that no source gives is "unknown".
	Pod kubelet.PodRef `json:"pod"`
	// KubeletUID is the key of the pod's checkpoint entries and cgroup. It is empty if it is not known.
	KubeletUID string `json:"kubeletUID,omitempty"`
	// NameGuessed is set if another pod with equal memory may be the one that has this name.
	NameGuessed bool                          `json:"nameGuessed,omitempty"`
	Assignments []kubelet.ContainerAssignment `json:"holdings,omitempty"`
	// Unconfirmed is set from Arrived on, until a reading proves that Assignments has all that the pod's
	// admission gave it. AdmissionOver is then a time by which that admission had ended, if one is known.
	Unconfirmed   bool      `json:"unconfirmed,omitempty"`
	Arrived       time.Time `json:"arrived,omitzero"`
	AdmissionOver time.Time `json:"admissionOver,omitzero"`
	// AdmissionPending is set while the kubelet is still admitting the pod, which is then not charged.
	AdmissionPending bool `json:"heldBack,omitempty"`
	// MissingSince is when the pod left List. The pod stays charged until a source shows that it ended.
	MissingSince time.Time `json:"missingSince,omitzero"`
	// ListedBy is the ReadTimes.Connected of the kubelet process that last listed the pod. Dropped is set if
	// that same process has ceased to list it, which no restart can explain.
	ListedBy time.Time `json:"listedBy,omitzero"`
	Dropped  bool      `json:"dropped,omitempty"`
	// UnrecordedSince is when List began to show assignments that the checkpoints lack.
	UnrecordedSince time.Time `json:"unrecordedSince,omitzero"`
	// CgroupSeen is set once the pod's cgroup has been seen, and Watched once the pod watch has shown the pod.
	CgroupSeen bool `json:"cgroupSeen,omitempty"`
	Watched    bool `json:"watched,omitempty"`

	// listing is set if the next reading can carry the pod over, unless a source says something new of it.
	listing *listing
}

// Departure is what is remembered of a pod that is no longer charged.
type Departure struct {
	Name kubelet.PodName `json:"name"`
	// Terminal is set if the pod was seen in a terminal phase. Kubelets before 1.34 go on listing such pods.
	Terminal   bool `json:"terminal,omitempty"`
	CgroupSeen bool `json:"cgroupSeen,omitempty"`
	Dropped    bool `json:"dropped,omitempty"`
	// Presumed is when a checkpoint first named the pod, for as long as it may still be about to appear in List.
	Presumed time.Time `json:"presumed,omitzero"`
}

func unknownName() kubelet.PodName {
	return kubelet.PodName{Namespace: kubelet.UnknownUID, Name: kubelet.UnknownUID}
}

// podKey follows a pod from one reading to the next: by its kubelet UID, or by name if that is unknown.
type podKey struct {
	uid  string
	name kubelet.PodName
}

func keyOf(uid string, name kubelet.PodName) podKey {
	if uid != "" {
		return podKey{uid: uid}
	}
	return podKey{name: name}
}

func (t TrackedPod) key() podKey { return keyOf(t.KubeletUID, t.Pod.PodName) }

// recordedUIDsWithout returns, in order, every other pod that a usable checkpoint names.
func (r *update) recordedUIDsWithout(excluded sets.Set[string]) (uids []string) {
	add := func(recorded iter.Seq[string]) {
		for uid := range recorded {
			if !excluded.Has(uid) {
				uids = append(uids, uid)
			}
		}
	}
	if file := r.cpuCheckpoint(); file != nil {
		add(maps.Keys(file.Entries))
	}
	if file := r.memoryCheckpoint(); file != nil {
		add(maps.Keys(file.Entries))
	}
	if file := r.next.Checkpoints.Devices; file != nil {
		add(maps.Keys(file.Entries))
	}
	slices.Sort(uids)
	return slices.Compact(uids)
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
	return slices.BinarySearchFunc(assignments, container, func(c kubelet.ContainerAssignment, name string) int {
		return cmp.Compare(c.Name, name)
	})
}

// assignmentOf returns the container's assignment, which is empty if it has none.
func assignmentOf(assignments []kubelet.ContainerAssignment, container string) kubelet.ContainerAssignment {
	if i, found := findAssignment(assignments, container); found {
		return assignments[i]
	}
	return kubelet.ContainerAssignment{Name: container}
}

// combine adds to a pod's listed assignments what only the checkpoints show. It also reports whether
// the checkpoints have all that List shows.
func (r *update) combine(
	listed, recorded []kubelet.ContainerAssignment, pod *kubelet.Pod,
) (assignments []kubelet.ContainerAssignment, agree bool) {
	agree = true
	// The containers of a pod with pod-level memory have parts of that block, which is charged once.
	hasPodLevelMemory := len(assignmentOf(listed, "").Memory)+len(assignmentOf(recorded, "").Memory) > 0
	// The pod-level CPUs include the CPUs of all the pod's containers, so List then hides none.
	checkCPUs := r.cpuCheckpoint() != nil && assignmentOf(listed, "").CPUs.IsEmpty()
	// A missing device checkpoint matters only if it could hide an init container's devices.
	deviceFile := r.next.Checkpoints.Devices
	hasDeviceFile := deviceFile != nil && deviceFile.Entries != nil
	hasInit := pod != nil && slices.ContainsFunc(pod.Containers, func(c kubelet.Container) bool { return c.Init })
	checkDevices := hasDeviceFile || hasInit
	for _, assignment := range listed {
		entry := assignmentOf(recorded, assignment.Name)
		if hasPodLevelMemory && assignment.Name != "" {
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

// isPlainInit reports whether a container is an init container and no sidecar. Without the pod's spec
// it goes by List, which hides no other kind of container.
func isPlainInit(pod *kubelet.Pod, container string, hiddenByList bool) bool {
	if pod == nil {
		return hiddenByList
	}
	return slices.ContainsFunc(pod.Containers, func(c kubelet.Container) bool { return c.Name == container && c.Init })
}

// isTerminal reports whether the watch shows that the pod has ended. A static pod can start again
// under its old UID, while its mirror pod still has the phase of the last run.
func (r *update) isTerminal(pod *kubelet.Pod) bool {
	if pod == nil || !pod.Ended() {
		return false
	}
	runsAgain := kubelet.IsStaticPodUID(pod.KubeletUID) && r.PodCgroups.Has(pod.KubeletUID)
	return !runsAgain
}

// identify returns the name under which a pod is published: a static pod has its mirror pod's UID.
func (r *update) identify(name kubelet.PodName, uid string, before TrackedPod) kubelet.PodRef {
	switch pod := r.podByUID[uid]; {
	case pod != nil:
		return pod.Ref
	case before.Pod.PodName == name && before.Pod.UID != "" && before.Pod.UID != kubelet.UnknownUID:
		return before.Pod
	case uid == "" || kubelet.IsStaticPodUID(uid):
		return kubelet.PodRef{PodName: name, UID: kubelet.UnknownUID}
	default:
		return kubelet.PodRef{PodName: name, UID: uid}
	}
}
