package ledger

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// match is a pod in List, which has no UIDs, and the kubelet UID found for it.
type match struct {
	*kubelet.ListedPod
	uid string
	// unchanged is the pod of the previous reading, if no source says anything new of it.
	unchanged *TrackedPod
	// byIDs is set if the checkpoints assign the pod's CPUs or devices to uid.
	byIDs bool
	// byMemoryOnly is set when uid is merely that of a checkpoint entry with equal memory. Such a match
	// keeps the memory from being counted twice, but does not identify the pod.
	byMemoryOnly bool
	// isGuess is set if several entries have that memory.
	isGuess bool
}

// joiner has the indexes for one join. All its UIDs are the kubelet's. The indexes leave out the unchanged pods,
// with which no other pod shares a name or a UID.
type joiner struct {
	*update
	// taken has the UIDs that are already matched, and guessed those of them that are a guess.
	taken, guessed sets.Set[string]
	// earlierName has the name of each UID that an earlier reading has named.
	earlierName map[string]kubelet.PodName
	// earlier has the identified pods of the previous reading, by name.
	earlier map[kubelet.PodName][]*TrackedPod
	// earlierByMemory has each pod of the previous reading that was matched by memory only.
	earlierByMemory map[kubelet.PodName]*TrackedPod
	// listings counts the pods in List that have each name.
	listings map[kubelet.PodName]int
	// byCPU and byDevice have the UIDs to which the checkpoints assign each id.
	byCPU    map[int][]string
	byDevice map[kubelet.DeviceKey][]string
	// memoryIndex is made on first use, because most joins need none.
	memoryIndex func() *memoryIndex
}

// join finds each listed pod's UID: by its CPU and device ids, else by its name, else by its memory.
// Pods that are matched by ids come first in the result, so that they keep an id that List shows twice.
func (r *update) join() []match {
	unchanged := r.findUnchanged()
	j := r.newJoiner(unchanged)
	matches := make([]match, 0, len(r.listed))
	var rest []match
	for i, before := range unchanged {
		m := match{ListedPod: &r.listed[i], unchanged: before}
		if before != nil {
			m.uid, m.byIDs = before.KubeletUID, before.listing.byIDs
		} else {
			m.uid = j.byIDs(m.ListedPod)
			m.byIDs = m.uid != ""
			j.taken.Insert(m.uid)
		}
		if m.byIDs {
			matches = append(matches, m)
		} else {
			rest = append(rest, m)
		}
	}
	for _, m := range rest {
		if m.unchanged == nil {
			m.uid = j.byName(m.ListedPod)
			j.taken.Insert(m.uid)
		}
		matches = append(matches, m)
	}
	j.matchAllByMemory(matches)
	return matches
}

func (r *update) newJoiner(unchanged []*TrackedPod) joiner {
	j := joiner{
		update:          r,
		taken:           sets.New(""),
		guessed:         sets.New[string](),
		earlierName:     map[string]kubelet.PodName{},
		earlier:         map[kubelet.PodName][]*TrackedPod{},
		listings:        map[kubelet.PodName]int{},
		earlierByMemory: map[kubelet.PodName]*TrackedPod{},
		byCPU:           map[int][]string{},
		byDevice:        map[kubelet.DeviceKey][]string{},
		memoryIndex:     sync.OnceValue(r.newMemoryIndex),
	}
	for uid, departure := range r.previous.Departed {
		j.earlierName[uid] = departure.Name
	}
	for tracked := range r.changedPods(r.previous.Pods) {
		if tracked.Pod.UID != kubelet.UnknownUID || kubelet.IsStaticPodUID(tracked.KubeletUID) {
			j.earlierName[tracked.KubeletUID] = tracked.Pod.PodName
			j.earlier[tracked.Pod.PodName] = append(j.earlier[tracked.Pod.PodName], tracked)
		} else {
			j.earlierByMemory[tracked.Pod.PodName] = tracked
		}
	}
	for i, before := range unchanged {
		if before == nil {
			j.listings[r.listed[i].Name]++
		}
	}
	for _, uid := range r.otherRecordedUIDs {
		j.indexIDs(uid)
	}
	return j
}

func (j joiner) indexIDs(uid string) {
	if file := j.cpuCheckpoint(); file != nil {
		for _, cpus := range file.Entries[uid] {
			for cpu := range cpus.All() {
				j.byCPU[cpu] = append(j.byCPU[cpu], uid)
			}
		}
	}
	if file := j.next.Checkpoints.Devices; file != nil {
		for _, devices := range file.Entries[uid] {
			for _, device := range devices {
				j.byDevice[device.Key()] = append(j.byDevice[device.Key()], uid)
			}
		}
	}
}

// mayBe reports whether the listed pod of that name could have the UID. The check is needed because a
// checkpoint can still assign to an ended pod the very ids that a new pod now has.
func (j joiner) mayBe(uid string, name kubelet.PodName) bool {
	knownName, isNamed := j.earlierName[uid]
	if pod := j.podByUID[uid]; pod != nil {
		knownName, isNamed = pod.Ref.PodName, true
	}
	hasOtherName := isNamed && knownName != name && knownName != unknownName()
	return !j.taken.Has(uid) && !hasOtherName && !j.isPredecessor(uid, name)
}

// isPredecessor reports whether the UID belongs to an earlier pod of this name, which the API server's
// current pod has replaced.
func (j joiner) isPredecessor(uid string, name kubelet.PodName) bool {
	current := j.podByName[name]
	hasLiveSuccessor := current != nil && current.KubeletUID != uid && !current.Ended()
	// List may show the old and the new pod together. And a static pod's mirror pod can lag far behind
	// the kubelet, so the mirror pod may be the older of the two.
	if !hasLiveSuccessor || j.listings[name] > 1 || kubelet.IsStaticPodUID(uid) {
		return false
	}
	departure, departed := j.previous.Departed[uid]
	if departure.Terminal {
		return true
	}
	// A running pod is in List, so the current pod is the one listed pod of this name. That fails only if
	// the kubelet is ahead of the watch, and the UID is then one that the watch has never shown.
	watchedBefore := slices.ContainsFunc(j.earlier[name], func(tracked *TrackedPod) bool {
		return tracked.KubeletUID == uid && tracked.Watched
	})
	isOld := !j.previous.Initialized || departed || watchedBefore
	return isOld && j.PodsSynced && current.Phase == kubelet.PodRunning
}

// byIDs returns the UID to which the checkpoints assign the listed pod's CPUs or devices, or "".
func (j joiner) byIDs(listed *kubelet.ListedPod) string {
	var candidates []string
	for _, assignment := range listed.Containers {
		if !assignment.CPUs.IsEmpty() {
			for _, uid := range j.byCPU[assignment.CPUs.List()[0]] {
				if j.cpuCheckpoint().Entries[uid][assignment.Name].Equal(assignment.CPUs) {
					candidates = append(candidates, uid)
				}
			}
		}
		for resource, ids := range assignment.Devices {
			first := kubelet.DeviceKey{Resource: resource, ID: ids[0]}
			candidates = append(candidates, j.byDevice[first]...)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(uid string) bool { return !j.mayBe(uid, listed.Name) })
	slices.Sort(candidates)
	if pod := j.podByName[listed.Name]; pod != nil && slices.Contains(candidates, pod.KubeletUID) {
		return pod.KubeletUID
	}
	candidates = slices.Compact(candidates)
	if len(candidates) == 1 {
		return candidates[0]
	}
	return ""
}

// byName chooses between the API server's pod of that name and the pods that had the name before.
func (j joiner) byName(listed *kubelet.ListedPod) string {
	var candidates []string
	if pod := j.podByName[listed.Name]; pod != nil {
		candidates = append(candidates, pod.KubeletUID)
	}
	for _, tracked := range j.earlier[listed.Name] {
		if !slices.Contains(candidates, tracked.KubeletUID) {
			candidates = append(candidates, tracked.KubeletUID)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(uid string) bool { return !j.mayBe(uid, listed.Name) })
	if len(candidates) == 1 && !j.isReplaced(candidates[0], listed) {
		return candidates[0]
	}
	for _, uid := range candidates {
		if j.hasMemoryOf(uid, listed) {
			return uid
		}
	}
	return ""
}

// isReplaced reports whether the memory checkpoint shows that the pod has a successor which the watch
// has not delivered yet. Only a pod that has ended, or a static pod, can have one.
func (j joiner) isReplaced(uid string, listed *kubelet.ListedPod) bool {
	pod := j.podByUID[uid]
	replaceable := pod != nil && (pod.Ended() || kubelet.IsStaticPodUID(uid))
	return replaceable && !j.hasMemoryOf(uid, listed) && j.hasCandidateByMemory(listed)
}
