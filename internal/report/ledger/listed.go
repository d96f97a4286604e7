package ledger

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// listedPods returns the pods in List, without those that have ended. It also returns what List says of each.
func (r *update) listedPods(matches []match) ([]TrackedPod, map[kubelet.PodRef]kubelet.ListedPod) {
	earlier := map[podKey]*TrackedPod{}
	for tracked := range r.changedPods(r.previous.Pods) {
		earlier[tracked.key()] = tracked
	}
	matches = slices.DeleteFunc(matches, r.departIfTerminal)
	overtaken := sync.OnceValue(func() sets.Set[kubelet.PodName] { return r.overtakenPods(matches) })

	// There is room for a few pods that List does not show.
	trackedPods := make([]TrackedPod, len(matches), len(matches)+4)
	listed := make(map[kubelet.PodRef]kubelet.ListedPod, len(matches))
	for i, m := range matches {
		if m.unchanged != nil {
			trackedPods[i] = r.carryOver(m.unchanged)
		} else {
			trackedPods[i] = r.trackAndConfirm(m, earlier[keyOf(m.uid, m.Name)], overtaken)
		}
		listed[trackedPods[i].Pod] = *m.ListedPod
	}
	return trackedPods, listed
}

// trackAndConfirm takes nil for a pod that the previous reading did not have.
func (r *update) trackAndConfirm(m match, earlier *TrackedPod, overtaken func() sets.Set[kubelet.PodName]) TrackedPod {
	before := TrackedPod{Unconfirmed: true, Arrived: r.now}
	switch {
	case earlier == nil:
	case earlier.Dropped:
		// A pod that was dropped from List does not come back, so this is another that looks the same.
		before.Pod = earlier.Pod
	default:
		before = *earlier
	}
	// A guess has changed, and what was shown of the other pod's admission does not hold for this one.
	if before.NameGuessed && before.Pod.PodName != m.Name {
		before.AdmissionOver = time.Time{}
	}
	tracked := r.track(m, before)
	lacksEvidence := tracked.Unconfirmed && tracked.AdmissionOver.IsZero() && r.podByUID[m.uid] == nil
	if lacksEvidence && (r.hasWhatIsAssignedLast(m.ListedPod) || overtaken().Has(m.Name)) {
		tracked.AdmissionOver = r.now
	}
	r.confirm(&tracked)
	tracked.listing = r.listingOf(m, tracked)
	return tracked
}

// departIfTerminal recognizes the finished pods that a kubelet before 1.34 goes on listing.
func (r *update) departIfTerminal(m match) bool {
	if m.unchanged != nil {
		return false
	}
	pod := r.podByUID[m.uid]
	// A static pod is the exception because it can start again under the same UID.
	endedAndDeleted := pod == nil && r.previous.Departed[m.uid].Terminal && !kubelet.IsStaticPodUID(m.uid)
	if !r.isTerminal(pod) && !endedAndDeleted {
		return false
	}
	r.next.Departed[m.uid] = Departure{Name: m.Name, Terminal: true}
	return true
}

// track combines a listed pod with its checkpoint entries and with what earlier readings showed of it.
func (r *update) track(m match, before TrackedPod) TrackedPod {
	pod := r.podByUID[m.uid]
	assignments, allRecorded := r.combine(m.Containers, r.recorded(m.uid), pod)
	tracked := TrackedPod{
		Pod:           r.identify(m.Name, m.uid, before),
		KubeletUID:    m.uid,
		Assignments:   assignments,
		Unconfirmed:   before.Unconfirmed,
		Arrived:       before.Arrived,
		AdmissionOver: before.AdmissionOver,
		ListedBy:      r.Times.Connected,
		CgroupSeen:    before.CgroupSeen || r.PodCgroups.Has(m.uid),
		Watched:       before.Watched || pod != nil,
	}
	if m.byMemoryOnly {
		tracked.Pod = kubelet.PodRef{PodName: m.Name, UID: kubelet.UnknownUID}
		tracked.NameGuessed = m.isGuess || before.NameGuessed
	}
	if !allRecorded {
		tracked.UnrecordedSince = r.since(before.UnrecordedSince)
	}
	return tracked
}
