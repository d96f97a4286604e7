package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// podKey follows a tenant from one reading to the next: by UID, or by name if it has none.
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

// admit turns the listed pods into tenants, leaving out those that have ended and holding back
// those whose admission is under way.
func (r *update) admit(matches []match) []TrackedPod {
	earlier := make(map[podKey]TrackedPod, len(r.previous.Pods))
	for _, tracked := range r.previous.Pods {
		earlier[keyOf(tracked.KubeletUID, tracked.Pod.PodName)] = tracked
	}
	deviceResources := sets.New[kubelet.Resource]()
	for _, device := range r.next.Allocatable.Devices {
		deviceResources.Insert(device.Resource)
	}

	trackedPods := make([]TrackedPod, 0, len(matches))
	for _, m := range matches {
		pod := r.podByUID[m.uid]
		if r.isTerminal(pod) || pod == nil && r.previous.Departed[m.uid].Terminal && !isStaticUID(m.uid) {
			r.next.Departed[m.uid] = Departure{Name: m.Name, Terminal: true}
			continue
		}
		before, known := earlier[keyOf(m.uid, m.Name)]
		if !known {
			before, known = earlier[keyOf("", m.Name)]
		}
		tracked := TrackedPod{Pod: r.identify(m.Name, m.uid, before), KubeletUID: m.uid}
		tracked.CgroupSeen, tracked.Watched = before.CgroupSeen || r.PodCgroups.Has(m.uid), before.Watched || pod != nil
		if m.lookalike {
			tracked.Pod = kubelet.PodRef{PodName: m.Name, UID: kubelet.UnknownUID}
		}
		var agree bool
		if tracked.Assignments, agree = r.combine(m.Containers, r.recorded(m.uid), pod); !agree {
			tracked.UnrecordedSince = r.since(before.UnrecordedSince)
		}
		if r.previous.Initialized && (!known || before.AdmissionPending) && !r.isAdmitted(tracked, pod, deviceResources) {
			tracked.Arrived = r.since(before.Arrived)
			if tracked.AdmissionPending = r.within(tracked.Arrived, settleTime); !tracked.AdmissionPending {
				tracked.Arrived = time.Time{}
			}
		}
		trackedPods = append(trackedPods, tracked)
	}
	return trackedPods
}

// isAdmitted reports whether the pod holds all that its spec asks of the managers that are on.
func (r *update) isAdmitted(tracked TrackedPod, pod *kubelet.Pod, deviceResources sets.Set[kubelet.Resource]) bool {
	if pod == nil {
		// The kubelet can be quicker than the watch. Without a watch there is nothing to wait for.
		return !r.PodsSynced
	}
	request := pod.Request(r.Configured.Features())
	wanted := request.Containers
	if request.HasBudget && r.Configured.Scope == kubelet.ScopePod && r.Configured.Policy != kubelet.PolicyNone {
		// The containers get their devices only when they start.
		wanted = []kubelet.Request{{CPUs: request.Pod.CPUs, Memory: request.Pod.Memory}}
	}
	return !slices.ContainsFunc(wanted, func(container kubelet.Request) bool {
		return !r.holdsRequest(tracked, container, deviceResources)
	})
}

func (r *update) holdsRequest(tracked TrackedPod, request kubelet.Request, deviceResources sets.Set[kubelet.Resource]) bool {
	assignment := assignmentOf(tracked.Assignments, request.Name)
	// Only the checkpoints show what an init container holds.
	if !request.Init || r.hasCheckpoints() {
		if r.next.Managers.CPU == kubelet.ManagerOn && int64(assignment.CPUs.Size()) < request.CPUs {
			return false
		}
		for _, wanted := range request.Devices {
			if deviceResources.Has(wanted.Resource) && int64(len(assignment.Devices[wanted.Resource])) < wanted.Value {
				return false
			}
		}
	}
	if r.next.Managers.Memory != kubelet.ManagerOn || len(request.Memory) == 0 {
		return true
	}
	if request.Init {
		// An init container's block is given back later, so only a checkpoint that is up to date
		// shows that none is missing.
		return tracked.UnrecordedSince.IsZero()
	}
	return !slices.ContainsFunc(request.Memory, func(wanted kubelet.Amount) bool { return !hasBlock(assignment, wanted.Resource) })
}

func hasBlock(assignment kubelet.ContainerAssignment, resource kubelet.Resource) bool {
	return slices.ContainsFunc(assignment.Memory, func(block kubelet.MemoryBlock) bool { return block.Resource == resource })
}
