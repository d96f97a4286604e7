package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// unlistedPods returns the holders that List does not show and that no evidence releases. A
// starting kubelet lists nothing, or only some pods, so leaving List proves nothing.
func (r *update) unlistedPods() []TrackedPod {
	seen, claimed := sets.New[podKey](), newClaims()
	for _, tracked := range r.next.Pods {
		seen.Insert(keyOf(tracked.KubeletUID, tracked.Pod.PodName), keyOf("", tracked.Pod.PodName))
		if !tracked.AdmissionPending {
			claimed.add(tracked.Assignments)
		}
	}
	for uid := range r.next.Departed {
		seen.Insert(podKey{uid: uid})
	}

	var missing []TrackedPod
	for _, tracked := range r.previous.Pods {
		if key := keyOf(tracked.KubeletUID, tracked.Pod.PodName); !tracked.AdmissionPending && len(tracked.Assignments) > 0 && !seen.Has(key) {
			seen.Insert(key)
			missing = append(missing, tracked)
		}
	}
	// While the kubelet has been in sight throughout, an entry that List does not show is of a
	// pod that was refused, or that List will show next.
	continuouslyObserved := r.previous.Initialized && !r.kubeletUnavailable && r.previous.UnavailableSince.IsZero() && (len(r.listed) > 0 || len(missing) == 0)
	recorded := r.recordedUIDs()
	for _, uid := range recorded {
		if !seen.Has(podKey{uid: uid}) {
			if tracked, holds := r.seed(uid, continuouslyObserved); holds {
				missing = append(missing, tracked)
			}
		}
	}

	var awaiting []TrackedPod
	for _, tracked := range missing {
		if r.kubeletUnavailable || !claimed.overlap(tracked.Assignments) && !r.hasEnded(tracked) {
			tracked.Pod = r.identify(tracked.Pod.PodName, tracked.KubeletUID, tracked)
			tracked.MissingSince = r.since(tracked.MissingSince)
			tracked.CgroupSeen = tracked.CgroupSeen || r.PodCgroups.Has(tracked.KubeletUID)
			r.next.AwaitsCgroups = r.next.AwaitsCgroups || !r.kubeletUnavailable && (!r.PodsSynced || isStaticUID(tracked.KubeletUID))
			awaiting = append(awaiting, tracked)
		} else if _, found := slices.BinarySearch(recorded, tracked.KubeletUID); found {
			r.depart(tracked.KubeletUID, Departure{Name: tracked.Pod.PodName, CgroupSeen: tracked.CgroupSeen})
		}
	}
	return awaiting
}

// seed makes a tenant of a checkpoint entry that no earlier reading counted.
func (r *update) seed(uid string, continuouslyObserved bool) (tracked TrackedPod, holds bool) {
	pod := r.podByUID[uid]
	departure, departed := r.previous.Departed[uid]
	if !departed {
		departure.Name = unknownName()
	}
	tracked = TrackedPod{Pod: r.identify(departure.Name, uid, TrackedPod{}), KubeletUID: uid, CgroupSeen: departure.CgroupSeen}
	if running := pod != nil && pod.Phase == kubelet.PodRunning; !running && (departed || continuouslyObserved) {
		r.depart(uid, departure)
		return tracked, false
	}
	tracked.Assignments, _ = r.combine(nil, r.recorded(uid), pod)
	return tracked, true
}

func (r *update) depart(uid string, departure Departure) {
	if pod := r.podByUID[uid]; pod != nil {
		departure.Name, departure.Terminal = pod.Ref.PodName, pod.Ended()
	}
	r.next.Departed[uid] = departure
}

// hasEnded weighs the pod watch and, where that cannot say, the cgroups.
func (r *update) hasEnded(tracked TrackedPod) bool {
	pod := r.podByUID[tracked.KubeletUID]
	if tracked.KubeletUID == "" {
		pod = r.podByName[tracked.Pod.PodName]
	}
	static := isStaticUID(tracked.KubeletUID)
	switch {
	case r.isTerminal(pod):
		return true
	case r.PodsSynced && !static:
		return pod == nil
	case r.PodCgroups.Has(tracked.KubeletUID):
		return false
	case r.PodCgroups != nil && tracked.CgroupSeen:
		return true
	default:
		// A static pod that ended before the agent started has neither a mirror pod nor a cgroup.
		// Without cgroups, a kubelet that lists other pods has read its manifests.
		return static && r.PodsSynced && pod == nil && (r.PodCgroups != nil || len(r.listed) > 0)
	}
}
