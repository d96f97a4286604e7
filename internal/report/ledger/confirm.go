package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// This file decides whether a reading shows all that a pod's admission gave it. Such a pod is *confirmed*. List
// hides init containers and the checkpoints can lag, so a pod that looks finished need not be. There are two
// proofs: the pod has all that its spec asks for, or its admission was over before the sources were read.

// longestAdmission stands in for evidence where a pod has neither a spec nor a cgroup. The allocations do not
// count as current during that wait.
const longestAdmission = 10 * time.Second

// confirm looks for a proof for a pod that is not confirmed yet.
func (r *update) confirm(tracked *TrackedPod) {
	pod := r.podByUID[tracked.KubeletUID]
	// While the kubelet does not list its pods, an earlier pod may be missing from every source.
	if !tracked.Unconfirmed || r.kubeletUnavailable {
		return
	}
	isProven := r.Single || pod == nil && len(tracked.Assignments) == 0 && r.assignsNothing()
	if !isProven && pod != nil {
		isProven = r.hasAllThatListShows(*tracked, pod) && r.hasAllThatListHides(*tracked, pod)
	}
	if !isProven {
		if tracked.AdmissionOver.IsZero() {
			tracked.AdmissionOver = r.admissionOver(*tracked, pod)
		}
		isProven = !tracked.AdmissionOver.IsZero() && r.checkpointsAreSince(tracked.AdmissionOver)
	}
	if isProven {
		tracked.Unconfirmed = false
		tracked.Arrived = time.Time{}
		tracked.AdmissionOver = time.Time{}
	}
}

// assignsNothing reports whether the kubelet has no manager on and no device, so that no admission can hide anything.
func (r *update) assignsNothing() bool {
	managers := r.next.Managers
	return managers.CPU != kubelet.ManagerOn && managers.Memory != kubelet.ManagerOn && r.deviceResources.Len() == 0
}

// checkpointsAreSince reports whether the checkpoints that are in use have all that was written before the time.
func (r *update) checkpointsAreSince(at time.Time) bool {
	return r.hasCheckpoints() && !r.usesEarlierCopy() && r.wasReadSince(at)
}

// admissionOver returns a time by which the pod's admission had ended, or zero if nothing shows that.
func (r *update) admissionOver(tracked TrackedPod, pod *kubelet.Pod) time.Time {
	// The kubelet makes a pod's cgroup, and reports on its containers, only once it has admitted the pod.
	if tracked.CgroupSeen && !tracked.NameGuessed || pod != nil && (pod.Admitted || pod.Phase == kubelet.PodRunning) {
		return r.now
	}
	if pod != nil {
		return time.Time{}
	}
	if limit := tracked.Arrived.Add(longestAdmission); !r.now.Before(limit) {
		return limit
	}
	return time.Time{}
}

// overtakenPods returns the pods of the previous reading if List has a new pod since. Their admissions are then
// over, because the kubelet admits one pod at a time and lists each from the start of its admission
// (HandlePodAdditions in kubelet.go).
func (r *update) overtakenPods(matches []match) sets.Set[kubelet.PodName] {
	earlier := make(sets.Set[kubelet.PodName], len(r.previous.Pods))
	for _, tracked := range r.previous.Pods {
		earlier.Insert(tracked.Pod.PodName)
	}
	if !slices.ContainsFunc(matches, func(m match) bool { return !earlier.Has(m.Name) }) {
		return nil
	}
	return earlier
}

// hasWhatIsAssignedLast shows without a spec that a pod's admission is over. The kubelet takes the app containers
// last, and gives each its devices, then its CPUs, and then its memory (cm/topologymanager/scope_container.go).
func (r *update) hasWhatIsAssignedLast(listed *kubelet.ListedPod) bool {
	lacksLastStep := func(container kubelet.ContainerAssignment) bool {
		if r.next.Managers.Memory == kubelet.ManagerOn {
			return len(container.Memory) == 0
		}
		return container.CPUs.IsEmpty()
	}
	return len(listed.Containers) > 0 && !slices.ContainsFunc(listed.Containers, lacksLastStep)
}

func (r *update) requestsOf(pod *kubelet.Pod) []kubelet.Request {
	return pod.Request(r.Configured.Features()).AssignedAtAdmission(r.Configured)
}

// hasAllThatListShows reports whether the containers that List shows have all that they ask of the managers.
func (r *update) hasAllThatListShows(tracked TrackedPod, pod *kubelet.Pod) bool {
	return !slices.ContainsFunc(r.requestsOf(pod), func(request kubelet.Request) bool {
		// Not every extended resource is a device plugin's.
		request.Devices = slices.DeleteFunc(slices.Clone(request.Devices), func(wanted kubelet.Amount) bool {
			return !r.deviceResources.Has(wanted.Resource)
		})
		return !request.Init && !r.isMet(request, assignmentOf(tracked.Assignments, request.Name))
	})
}

// hasAllThatListHides reports whether the checkpoints have the assignments of the pod's init containers, and
// say how memory that spans NUMA nodes is split.
func (r *update) hasAllThatListHides(tracked TrackedPod, pod *kubelet.Pod) bool {
	isRecorded := r.hasCheckpoints() && tracked.UnrecordedSince.IsZero()
	if spansNodes(tracked) && !isRecorded {
		return false
	}
	requests := r.requestsOf(pod)
	hasAppBlock := slices.ContainsFunc(requests, func(request kubelet.Request) bool {
		return request.App && len(request.Memory) > 0
	})
	return !slices.ContainsFunc(requests, func(request kubelet.Request) bool {
		if !request.Init {
			return false
		}
		if r.next.Managers.Memory == kubelet.ManagerOn && len(request.Memory) > 0 && !isRecorded {
			return true
		}
		// The kubelet releases an init container's block once the next container starts. It saved that block
		// before those of the app containers, so a checkpoint that has theirs is recent enough.
		if hasAppBlock {
			request.Memory = nil
		}
		return !r.isMet(request, assignmentOf(tracked.Assignments, request.Name))
	})
}

// isMet reports whether the assignment has all that the request asks of the managers that are on.
func (r *update) isMet(request kubelet.Request, assignment kubelet.ContainerAssignment) bool {
	lacksCPUs := r.next.Managers.CPU == kubelet.ManagerOn && int64(assignment.CPUs.Size()) < request.CPUs
	lacksDevices := slices.ContainsFunc(request.Devices, func(wanted kubelet.Amount) bool {
		return int64(len(assignment.Devices[wanted.Resource])) < wanted.Value
	})
	lacksBlock := func(wanted kubelet.Amount) bool {
		return !slices.ContainsFunc(assignment.Memory, func(block kubelet.MemoryBlock) bool {
			return block.Resource == wanted.Resource
		})
	}
	lacksMemory := r.next.Managers.Memory == kubelet.ManagerOn && slices.ContainsFunc(request.Memory, lacksBlock)
	return !lacksCPUs && !lacksDevices && !lacksMemory
}

func spansNodes(tracked TrackedPod) bool {
	return slices.ContainsFunc(tracked.Assignments, func(c kubelet.ContainerAssignment) bool {
		return c.MemoryNUMA().Size() > 1
	})
}

// leaveOutAdmissionUnderWay marks the pod that the kubelet is still admitting. No pod was admitted after it, so
// the allocations without it are a state that the kubelet really had, and a burst of pods delays none of them.
func (r *update) leaveOutAdmissionUnderWay() {
	for i := range r.next.Pods {
		tracked := &r.next.Pods[i]
		if !tracked.Unconfirmed {
			continue
		}
		pod := r.podByUID[tracked.KubeletUID]
		if pod == nil || !tracked.MissingSince.IsZero() || !tracked.AdmissionOver.IsZero() {
			continue
		}
		// That state cannot be worked out if a pod has ended since, because the kubelet may have placed this
		// pod beside it. Nor does releasing a block that spans NUMA nodes restore the earlier totals.
		canBeUndone := tracked.Arrived.After(r.next.LastRelease) && !spansNodes(*tracked)
		tracked.AdmissionPending = r.previous.Initialized && canBeUndone &&
			!r.hasAllThatListShows(*tracked, pod) && r.within(tracked.Arrived, settleTime)
	}
}

// unconfirmedPods names the pods because of which the allocations may lack something that the kubelet has assigned.
func (r *update) unconfirmedPods() (names []string) {
	for _, tracked := range r.next.Pods {
		if !tracked.Unconfirmed || tracked.AdmissionPending {
			continue
		}
		lacksSpec := r.podByUID[tracked.KubeletUID] == nil
		awaitsEnd := lacksSpec && tracked.AdmissionOver.IsZero()
		// Such a pod had nothing when it was last read, and no later pod has come. It is not published.
		if awaitsEnd && len(tracked.Assignments) == 0 && r.checkpointsAreSince(tracked.Arrived) {
			continue
		}
		if awaitsEnd && r.within(tracked.Arrived, longestAdmission) {
			r.next.AwaitsCgroups = true
			r.readAgainSoon()
		}
		names = append(names, tracked.Pod.PodName.String())
	}
	slices.Sort(names)
	return names
}
