package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// unlistedPods returns the pods that have assignments, are not in List, and are not known to have
// ended. A starting kubelet lists no pods or only some, so a pod's absence from List proves nothing.
func (r *update) unlistedPods() []TrackedPod {
	claimed := newClaims()
	for _, tracked := range r.next.Pods {
		if !tracked.AdmissionPending {
			claimed.add(tracked.Assignments)
		}
	}
	recorded := r.recordedUIDs()
	var stillCharged []TrackedPod
	for _, tracked := range r.missingPods(recorded) {
		uid := tracked.KubeletUID
		// Nothing is released while the kubelet is unavailable.
		released := !r.kubeletUnavailable && (claimed.overlap(tracked.Assignments) || r.hasEnded(tracked))
		if released {
			if _, inCheckpoint := slices.BinarySearch(recorded, uid); inCheckpoint {
				r.depart(uid, Departure{Name: tracked.Pod.PodName, CgroupSeen: tracked.CgroupSeen})
			}
			continue
		}
		tracked.Pod = r.identify(tracked.Pod.PodName, uid, tracked)
		tracked.MissingSince = r.since(tracked.MissingSince)
		tracked.CgroupSeen = tracked.CgroupSeen || r.PodCgroups.Has(uid)
		if !r.kubeletUnavailable && !r.watchCanShowEnd(uid) {
			r.next.AwaitsCgroups = true
		}
		stillCharged = append(stillCharged, tracked)
	}
	return stillCharged
}

// missingPods returns the pods that List does not show although the previous reading charged them
// or a checkpoint names them.
func (r *update) missingPods(recordedUIDs []string) []TrackedPod {
	seen := sets.New[podKey]()
	for _, tracked := range r.next.Pods {
		seen.Insert(tracked.key(), keyOf("", tracked.Pod.PodName))
	}
	for uid := range r.next.Departed {
		seen.Insert(podKey{uid: uid})
	}

	var missing []TrackedPod
	for _, tracked := range r.previous.Pods {
		wasCharged := !tracked.AdmissionPending && len(tracked.Assignments) > 0
		if wasCharged && !seen.Has(tracked.key()) {
			seen.Insert(tracked.key())
			missing = append(missing, tracked)
		}
	}

	// A List that has lost all its pods at once may come from a kubelet that restarted between two readings.
	listEmptied := len(r.listed) == 0 && len(missing) > 0
	stayedAvailable := r.previous.Initialized && r.previous.UnavailableSince.IsZero() && !r.kubeletUnavailable
	for _, uid := range recordedUIDs {
		if seen.Has(podKey{uid: uid}) {
			continue
		}
		tracked, mayBeActive := r.fromCheckpoints(uid, stayedAvailable && !listEmptied)
		if mayBeActive {
			missing = append(missing, tracked)
		}
	}
	return missing
}

// fromCheckpoints tracks a pod that only the checkpoints name, or else records it as departed. If the
// kubelet has been observed without a gap, such a pod was either rejected or is about to appear in List.
func (r *update) fromCheckpoints(uid string, observedWithoutGap bool) (tracked TrackedPod, mayBeActive bool) {
	pod := r.podByUID[uid]
	departure, departed := r.previous.Departed[uid]
	if !departed {
		departure.Name = unknownName()
	}
	running := pod != nil && pod.Phase == kubelet.PodRunning
	if !running && (departed || observedWithoutGap) {
		r.depart(uid, departure)
		return TrackedPod{}, false
	}
	assignments, _ := r.combine(nil, r.recorded(uid), pod)
	return TrackedPod{
		Pod:         r.identify(departure.Name, uid, TrackedPod{}),
		KubeletUID:  uid,
		Assignments: assignments,
		CgroupSeen:  departure.CgroupSeen,
	}, true
}

func (r *update) depart(uid string, departure Departure) {
	if pod := r.podByUID[uid]; pod != nil {
		departure.Name = pod.Ref.PodName
		departure.Terminal = pod.Ended()
	}
	r.next.Departed[uid] = departure
}

// watchCanShowEnd reports whether the pod's absence from the watch would prove that it has ended. A
// static pod can run without a mirror pod.
func (r *update) watchCanShowEnd(uid string) bool {
	return r.PodsSynced && !kubelet.IsStaticPodUID(uid)
}

// hasEnded goes by the pod watch and, where the watch cannot tell, by the cgroups.
func (r *update) hasEnded(tracked TrackedPod) bool {
	pod := r.podByUID[tracked.KubeletUID]
	if tracked.KubeletUID == "" {
		pod = r.podByName[tracked.Pod.PodName]
	}
	cgroupsReadable := r.PodCgroups != nil
	switch {
	case r.isTerminal(pod):
		return true
	case r.watchCanShowEnd(tracked.KubeletUID):
		return pod == nil
	case r.PodCgroups.Has(tracked.KubeletUID):
		return false
	case cgroupsReadable && tracked.CgroupSeen:
		return true
	}
	// A static pod that ended before the agent started has neither a mirror pod nor a cgroup. If the
	// cgroups are unreadable, it is enough that the kubelet lists other pods: it has then read its manifests.
	lacksMirrorPod := kubelet.IsStaticPodUID(tracked.KubeletUID) && r.PodsSynced && pod == nil
	return lacksMirrorPod && (cgroupsReadable || len(r.listed) > 0)
}
