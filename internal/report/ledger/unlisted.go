package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/deadline"
	"github.com/numascout/numascout/kubelet"
)

// unlistedPods returns the pods that have assignments, are not in List, and are not known to have
// ended. A starting kubelet lists no pods or only some, so a pod's absence from List proves nothing.
func (r *update) unlistedPods() []TrackedPod {
	for tracked := range r.changedPods(r.next.Pods) {
		if tracked.KubeletUID == "" {
			r.listsUnidentified = true
			r.listsUnconfirmedUnidentified = r.listsUnconfirmedUnidentified || tracked.Unconfirmed
		}
	}
	missing := r.missingPods()
	if len(missing) == 0 {
		return nil
	}
	charged := newCharges()
	for i := range r.next.Pods {
		charged.add(r.next.Pods[i].Assignments)
	}
	recordedForMissing := newCharges()
	for i := range missing {
		missing[i] = r.refreshed(missing[i])
		recordedForMissing.add(r.recorded(missing[i].KubeletUID))
	}
	var stillCharged []TrackedPod
	for _, tracked := range missing {
		uid := tracked.KubeletUID
		_, inCheckpoint := slices.BinarySearch(r.otherRecordedUIDs, uid)
		isReassigned := charged.overlap(tracked.Assignments) || recordedForMissing.overlap(r.noLongerRecorded(tracked))
		// Nothing is released while the kubelet is unavailable.
		if !r.kubeletUnavailable && (isReassigned || r.hasEnded(tracked, inCheckpoint)) {
			if inCheckpoint {
				r.depart(uid, departureOf(tracked))
			}
			continue
		}
		// Without a UID, nothing connects the pod with its entries in the checkpoints.
		if uid != "" {
			r.confirm(&tracked)
		}
		watchWillShowEnd := tracked.Watched && r.watchCanShowEnd(uid)
		if !r.kubeletUnavailable && !tracked.MissingSince.IsZero() && !watchWillShowEnd {
			r.next.AwaitsCgroups = true
		}
		stillCharged = append(stillCharged, tracked)
	}
	return stillCharged
}

// noLongerRecorded returns the CPUs and devices of a pod that the checkpoints have ceased to give it.
func (r *update) noLongerRecorded(tracked TrackedPod) (lost []kubelet.ContainerAssignment) {
	if !tracked.UnrecordedSince.IsZero() && !tracked.Dropped {
		return nil // The checkpoints may be older than the pod.
	}
	stillRecorded := newCharges()
	stillRecorded.add(r.recorded(tracked.KubeletUID))
	for _, assignment := range tracked.Assignments {
		lost = append(lost, stillRecorded.uncharged(assignment))
	}
	return lost
}

// refreshed adds what this reading shows of a pod that is not in List.
func (r *update) refreshed(tracked TrackedPod) TrackedPod {
	uid := tracked.KubeletUID
	pod := r.podByUID[uid]
	tracked.listing = nil
	if tracked.NameGuessed && !r.kubeletUnavailable {
		// The pod that has left List may be the other one.
		tracked.Pod = kubelet.PodRef{PodName: unknownName(), UID: uid}
		tracked.NameGuessed = false
		tracked.ListedBy = time.Time{}
	}
	if pod != nil {
		tracked.Pod = pod.Ref
	}
	tracked.CgroupSeen = tracked.CgroupSeen || r.PodCgroups.Has(uid)
	tracked.Watched = tracked.Watched || pod != nil
	isSameProcess := !tracked.ListedBy.IsZero() && tracked.ListedBy.Equal(r.Times.Connected)
	tracked.Dropped = tracked.Dropped || isSameProcess && !r.kubeletUnavailable
	if tracked.Unconfirmed {
		// An init container's assignment came from a checkpoint, which may be newer now.
		isInit := func(assignment kubelet.ContainerAssignment) bool { return assignment.Init }
		listed := slices.DeleteFunc(slices.Clone(tracked.Assignments), isInit)
		var allRecorded bool
		tracked.Assignments, allRecorded = r.combine(listed, r.recorded(uid), pod)
		if allRecorded {
			tracked.UnrecordedSince = time.Time{}
		}
	}
	tracked.MissingSince = r.since(tracked.MissingSince)
	if tracked.Pod.PodName == unknownName() && r.mayBeUnidentified(uid) {
		tracked.MissingSince = time.Time{}
	}
	return tracked
}

// mayBeUnidentified reports whether a checkpoint's entries may be those of a pod in List whose UID is not known.
// That takes a pod without a spec of which only init containers have assignments, so that List has no id to join by.
func (r *update) mayBeUnidentified(uid string) bool {
	if !r.listsUnidentified || r.podByUID[uid] != nil {
		return false
	}
	// Only a Guaranteed pod gets CPUs or memory, and the memory manager gives a block to each of its containers.
	isGuaranteed := slices.ContainsFunc(r.recorded(uid), func(c kubelet.ContainerAssignment) bool {
		return !c.CPUs.IsEmpty() || len(c.Memory) > 0
	})
	return !isGuaranteed || r.next.Managers.Memory != kubelet.ManagerOn
}

// missingPods returns the pods that List does not show although the previous reading tracked them
// or a checkpoint names them.
func (r *update) missingPods() []TrackedPod {
	seen := sets.New[podKey]()
	for tracked := range r.changedPods(r.next.Pods) {
		seen.Insert(tracked.key(), keyOf("", tracked.Pod.PodName))
	}
	for uid := range r.next.Departed {
		seen.Insert(podKey{uid: uid})
	}

	var missing []TrackedPod
	for tracked := range r.changedPods(r.previous.Pods) {
		// A pod that was left out may have been refused. If it was admitted instead, the checkpoints name it.
		mayHaveAssignments := len(tracked.Assignments) > 0 || tracked.Unconfirmed && r.kubeletUnavailable
		if mayHaveAssignments && !tracked.AdmissionPending && !seen.Has(tracked.key()) {
			seen.Insert(tracked.key())
			missing = append(missing, *tracked)
		}
	}

	// Without the times of the connections, a List that has lost all its pods at once is the sign of a restart.
	listEmptied := r.Times.isOneInstant() && len(r.listed) == 0 && len(missing) > 0
	for _, uid := range r.otherRecordedUIDs {
		if seen.Has(podKey{uid: uid}) {
			continue
		}
		tracked, mayBeActive := r.fromCheckpoints(uid, r.observedWithoutGap() && !listEmptied)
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
		departure = Departure{Name: unknownName(), Presumed: r.now}
	}
	isPresumed := !departure.Presumed.IsZero()
	showsLife := pod != nil && pod.Phase == kubelet.PodRunning && !departure.Dropped
	gotCgroup := !departure.CgroupSeen && r.PodCgroups.Has(uid)
	isHidden := (isPresumed || gotCgroup) && departure.Name == unknownName() && r.mayBeUnidentified(uid)
	if !showsLife && !isHidden && (!isPresumed || observedWithoutGap) {
		if isPresumed && r.listRulesOut(departure.Presumed) {
			departure.Presumed = time.Time{}
		}
		r.depart(uid, departure)
		return TrackedPod{}, false
	}
	return TrackedPod{
		Pod:         r.identify(departure.Name, uid, TrackedPod{}),
		KubeletUID:  uid,
		Unconfirmed: true,
		Arrived:     r.now,
		CgroupSeen:  departure.CgroupSeen,
	}, true
}

// listRulesOut reports whether List would show a pod that a checkpoint named at that time, if it were active.
func (r *update) listRulesOut(named time.Time) bool {
	if r.Times.isOneInstant() {
		return true
	}
	if r.listsUnconfirmedUnidentified {
		return false
	}
	if !r.Times.Listed.After(named) {
		r.readAgainSoon()
		return false
	}
	return true
}

func departureOf(tracked TrackedPod) Departure {
	departure := Departure{Name: tracked.Pod.PodName, CgroupSeen: tracked.CgroupSeen, Dropped: tracked.Dropped}
	// A name that was matched by memory only must not keep the entry from its real pod.
	if tracked.Pod.UID == kubelet.UnknownUID && !kubelet.IsStaticPodUID(tracked.KubeletUID) {
		departure.Name = unknownName()
	}
	return departure
}

func (r *update) depart(uid string, departure Departure) {
	if pod := r.podByUID[uid]; pod != nil {
		departure.Name = pod.Ref.PodName
		departure.Terminal = pod.Ended()
	}
	r.next.Departed[uid] = departure
}

// watchCanShowEnd reports whether the pod's absence from the watch could prove that it has ended. A
// static pod can run without a mirror pod.
func (r *update) watchCanShowEnd(uid string) bool {
	return r.PodsSynced && !kubelet.IsStaticPodUID(uid)
}

// hasEnded goes by the pod watch and, where the watch cannot tell, by List and the cgroups.
func (r *update) hasEnded(tracked TrackedPod, inCheckpoint bool) bool {
	uid := tracked.KubeletUID
	pod := r.podByUID[uid]
	if uid == "" {
		pod = r.podByName[tracked.Pod.PodName]
	}
	hasCgroup := r.PodCgroups.Has(uid)
	// A watch that is current can still lag, so a pod that it has never shown may be one that it has yet to show.
	watchIsNew := r.Times.isOneInstant() || !r.previous.PodsSynced && !hasCgroup
	aSourceWouldShowIt := r.PodCgroups != nil || r.watchCanShowEnd(uid)
	switch {
	case r.isTerminal(pod):
		return true
	case r.watchCanShowEnd(uid) && pod != nil:
		// A dropped pod stays charged until its status says that it has ended. Readers take an object that lacks
		// a running pod for stale.
		return tracked.Dropped && tracked.Unconfirmed
	case tracked.Dropped, r.watchCanShowEnd(uid) && (tracked.Watched || watchIsNew):
		return true
	case tracked.Pod.PodName == unknownName() && !inCheckpoint:
		return true
	case hasCgroup:
		return false
	case r.PodCgroups != nil && tracked.CgroupSeen:
		return true
	case aSourceWouldShowIt && !r.within(deadline.Earliest(tracked.MissingSince, tracked.Arrived), longestAdmission):
		return true // It was rejected, or it ended before the agent started.
	}
	// A static pod that ended before the agent started has neither a mirror pod nor a cgroup. If the
	// cgroups are unreadable, it is enough that the kubelet lists other pods: it has then read its manifests.
	lacksMirrorPod := kubelet.IsStaticPodUID(uid) && r.PodsSynced && pod == nil
	return lacksMirrorPod && (r.PodCgroups != nil || len(r.listed) > 0)
}
