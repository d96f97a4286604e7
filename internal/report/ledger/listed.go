package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// listedPods returns the pods in List, without those that have ended. It marks the pods whose
// admission is still under way. It also returns what List says of each.
func (r *update) listedPods(matches []match) ([]TrackedPod, map[kubelet.PodRef]kubelet.ListedPod) {
	earlier := make(map[podKey]TrackedPod, len(r.previous.Pods))
	for _, tracked := range r.previous.Pods {
		earlier[tracked.key()] = tracked
	}
	deviceResources := sets.New[kubelet.Resource]()
	for _, device := range r.next.Allocatable.Devices {
		deviceResources.Insert(device.Resource)
	}

	trackedPods := make([]TrackedPod, 0, len(matches))
	listed := make(map[kubelet.PodRef]kubelet.ListedPod, len(matches))
	for _, m := range matches {
		pod := r.podByUID[m.uid]
		// A static pod is the exception because it can start again under the same UID.
		endedAndDeleted := pod == nil && r.previous.Departed[m.uid].Terminal && !kubelet.IsStaticPodUID(m.uid)
		if r.isTerminal(pod) || endedAndDeleted {
			r.next.Departed[m.uid] = Departure{Name: m.Name, Terminal: true}
			continue
		}
		before, known := earlier[keyOf(m.uid, m.Name)]
		if !known {
			before, known = earlier[keyOf("", m.Name)]
		}
		tracked := r.track(m, before)
		mayBeInAdmission := r.previous.Initialized && (!known || before.AdmissionPending)
		if mayBeInAdmission && !r.isAdmitted(tracked, pod, deviceResources) {
			arrived := r.since(before.Arrived)
			if r.within(arrived, settleTime) {
				tracked.AdmissionPending = true
				tracked.Arrived = arrived
			}
		}
		trackedPods = append(trackedPods, tracked)
		listed[tracked.Pod] = m.ListedPod
	}
	return trackedPods, listed
}

// track combines a listed pod with its checkpoint entries and with what earlier readings showed of it.
func (r *update) track(m match, before TrackedPod) TrackedPod {
	pod := r.podByUID[m.uid]
	assignments, allRecorded := r.combine(m.Containers, r.recorded(m.uid), pod)
	tracked := TrackedPod{
		Pod:         r.identify(m.Name, m.uid, before),
		KubeletUID:  m.uid,
		Assignments: assignments,
		CgroupSeen:  before.CgroupSeen || r.PodCgroups.Has(m.uid),
		Watched:     before.Watched || pod != nil,
	}
	if m.byMemoryOnly {
		tracked.Pod = kubelet.PodRef{PodName: m.Name, UID: kubelet.UnknownUID}
	}
	if !allRecorded {
		tracked.UnrecordedSince = r.since(before.UnrecordedSince)
	}
	return tracked
}

// isAdmitted reports whether the pod has been assigned all that its spec asks of the managers that are on.
func (r *update) isAdmitted(tracked TrackedPod, pod *kubelet.Pod, deviceResources sets.Set[kubelet.Resource]) bool {
	if pod == nil {
		// The kubelet can be quicker than the watch. Without a watch there is no spec to wait for.
		return !r.PodsSynced
	}
	for _, request := range pod.Request(r.Configured.Features()).AssignedAtAdmission(r.Configured) {
		if !r.hasCPUsAndDevices(tracked, request, deviceResources) || !r.hasMemory(tracked, request) {
			return false
		}
	}
	return true
}

func (r *update) hasCPUsAndDevices(
	tracked TrackedPod, request kubelet.Request, deviceResources sets.Set[kubelet.Resource],
) bool {
	if request.Init && !r.hasCheckpoints() {
		// Only the checkpoints show an init container's assignment, so there is nothing to wait for.
		return true
	}
	assignment := assignmentOf(tracked.Assignments, request.Name)
	if r.next.Managers.CPU == kubelet.ManagerOn && int64(assignment.CPUs.Size()) < request.CPUs {
		return false
	}
	return !slices.ContainsFunc(request.Devices, func(wanted kubelet.Amount) bool {
		return deviceResources.Has(wanted.Resource) && int64(len(assignment.Devices[wanted.Resource])) < wanted.Value
	})
}

func (r *update) hasMemory(tracked TrackedPod, request kubelet.Request) bool {
	if r.next.Managers.Memory != kubelet.ManagerOn || len(request.Memory) == 0 {
		return true
	}
	if request.Init {
		// The kubelet releases an init container's block later, so its absence proves nothing. If the
		// checkpoint has all that List shows, it is recent enough to have the block too.
		return tracked.UnrecordedSince.IsZero()
	}
	assignment := assignmentOf(tracked.Assignments, request.Name)
	return !slices.ContainsFunc(request.Memory, func(wanted kubelet.Amount) bool {
		return !hasBlock(assignment, wanted.Resource)
	})
}

func hasBlock(assignment kubelet.ContainerAssignment, resource kubelet.Resource) bool {
	return slices.ContainsFunc(assignment.Memory, func(block kubelet.MemoryBlock) bool {
		return block.Resource == resource
	})
}
