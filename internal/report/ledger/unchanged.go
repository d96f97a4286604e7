package ledger

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// This file lets a reading skip the pods of which no source says anything new. It only saves work: a State
// without any listing, such as one from a capture, gives the same results. TestShortcutsChangeNothing and
// TestCompoundFaults check that on every reading.

// listing is what List said of a pod that left nothing open, and whose UID follows from its own evidence alone.
type listing struct {
	containers []kubelet.ContainerAssignment
	// byIDs is set if the pod was matched by its CPUs or devices, and not by its name.
	byIDs bool
}

// listingOf returns nil for a pod that the next reading has to look at again, whatever it shows.
func (r *update) listingOf(m match, tracked TrackedPod) *listing {
	isOpen := tracked.Unconfirmed || !tracked.UnrecordedSince.IsZero() || !r.hasCheckpoints()
	// The ids that led to no UID in this reading may lead to another pod's entries in the next.
	hasUnmatchedIDs := !m.byIDs && slices.ContainsFunc(m.Containers, func(c kubelet.ContainerAssignment) bool {
		return !c.CPUs.IsEmpty() || len(c.Devices) > 0
	})
	if isOpen || hasUnmatchedIDs || m.byMemoryOnly || !r.isLiveInWatch(&tracked) {
		return nil
	}
	return &listing{containers: m.Containers, byIDs: m.byIDs}
}

// isLiveInWatch reports whether the watch has this very pod under its name, and the pod has not ended. It leaves
// out the pods whose UID another pod in List could be given.
func (r *update) isLiveInWatch(tracked *TrackedPod) bool {
	pod := r.podByName[tracked.Pod.PodName]
	if pod == nil || pod.Ref != tracked.Pod || pod.KubeletUID != tracked.KubeletUID || pod.Ended() {
		return false
	}
	return !kubelet.IsStaticPodUID(pod.KubeletUID) && pod.Ref.PodName != unknownName()
}

// findUnchanged sets r.unchanged and r.otherRecordedUIDs. For each of r.listed it returns the pod of the previous
// reading if that is unchanged, and otherwise nil.
func (r *update) findUnchanged() []*TrackedPod {
	found := make([]*TrackedPod, len(r.listed))
	r.unchanged = make(sets.Set[string], len(r.listed))
	if r.readsCheckpointsAsBefore() {
		earlier := r.earlierPodsWithUniqueNames()
		for i := range r.listed {
			listed := &r.listed[i]
			// List is ordered by name.
			hasNamesake := i > 0 && r.listed[i-1].Name == listed.Name || i+1 < len(r.listed) && r.listed[i+1].Name == listed.Name
			if before := earlier[listed.Name]; before != nil && !hasNamesake && r.isUnchanged(before, listed) {
				found[i] = before
				r.unchanged.Insert(before.KubeletUID)
			}
		}
	}
	r.otherRecordedUIDs = r.recordedUIDsWithout(r.unchanged)
	return found
}

// readsCheckpointsAsBefore reports whether the same checkpoints count as in the previous reading.
func (r *update) readsCheckpointsAsBefore() bool {
	hasEntries := func(file *kubelet.DeviceCheckpoint) bool { return file != nil && file.Entries != nil }
	return r.next.Managers == r.previous.Managers && r.hasCheckpoints() &&
		hasEntries(r.next.Checkpoints.Devices) == hasEntries(r.previous.Checkpoints.Devices)
}

// earlierPodsWithUniqueNames has nil for a name that several pods of the previous reading had.
func (r *update) earlierPodsWithUniqueNames() map[kubelet.PodName]*TrackedPod {
	byName := make(map[kubelet.PodName]*TrackedPod, len(r.previous.Pods))
	for i := range r.previous.Pods {
		tracked := &r.previous.Pods[i]
		names := len(byName)
		byName[tracked.Pod.PodName] = tracked
		if len(byName) == names {
			byName[tracked.Pod.PodName] = nil
		}
	}
	return byName
}

func (r *update) isUnchanged(before *TrackedPod, listed *kubelet.ListedPod) bool {
	return before.listing != nil && r.isLiveInWatch(before) &&
		kubelet.EqualAssignments(before.listing.containers, listed.Containers) && r.hasSameEntries(before.KubeletUID)
}

// hasSameEntries reports whether the checkpoints say of the pod what they did in the previous reading. The pod
// has a listing, so each checkpoint that counts now was there then.
func (r *update) hasSameEntries(uid string) bool {
	before := r.previous.Checkpoints
	if file := r.cpuCheckpoint(); file != nil && file != before.CPU {
		if !maps.EqualFunc(file.Entries[uid], before.CPU.Entries[uid], kubelet.IDSet.Equal) {
			return false
		}
	}
	if file := r.memoryCheckpoint(); file != nil && file != before.Memory {
		if !maps.EqualFunc(file.Entries[uid], before.Memory.Entries[uid], kubelet.EqualBlocks) {
			return false
		}
	}
	if file := r.next.Checkpoints.Devices; file != nil && file.Entries != nil && file != before.Devices {
		return maps.EqualFunc(file.Entries[uid], before.Devices.Entries[uid], func(a, b []kubelet.Device) bool {
			return slices.EqualFunc(a, b, func(x, y kubelet.Device) bool { return x.Key() == y.Key() })
		})
	}
	return true
}

// carryOver is track for an unchanged pod.
func (r *update) carryOver(before *TrackedPod) TrackedPod {
	tracked := *before
	tracked.ListedBy = r.Times.Connected
	tracked.CgroupSeen = before.CgroupSeen || r.PodCgroups.Has(before.KubeletUID)
	return tracked
}

// changedPods yields those of the pods that are not unchanged in this reading.
func (r *update) changedPods(pods []TrackedPod) iter.Seq[*TrackedPod] {
	return func(yield func(*TrackedPod) bool) {
		for i := range pods {
			if !r.unchanged.Has(pods[i].KubeletUID) && !yield(&pods[i]) {
				return
			}
		}
	}
}
