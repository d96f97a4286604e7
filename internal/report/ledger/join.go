package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// match is a pod in List, which has no UIDs, and the kubelet UID found for it.
type match struct {
	kubelet.ListedPod
	uid string
	// lookalike is set when uid is merely that of a checkpoint entry with equal memory. That
	// keeps the memory from being counted twice, but identifies nobody.
	lookalike bool
}

type joiner struct {
	*update
	taken    sets.Set[string]
	nameOf   map[string]kubelet.PodName
	earlier  map[kubelet.PodName][]TrackedPod
	listings map[kubelet.PodName]int
	byCPU    map[int][]string
	byDevice map[kubelet.DeviceKey][]string
}

// join finds each listed pod's UID: by the ids it holds, else by its name. Pods joined by ids
// come first, so that they win an id that List shows twice.
func (r *update) join() []match {
	j := r.newJoiner()
	matches := make([]match, 0, len(r.listed))
	var rest []kubelet.ListedPod
	for _, listed := range r.listed {
		if uid := j.byIDs(listed); uid != "" {
			j.taken.Insert(uid)
			matches = append(matches, match{ListedPod: listed, uid: uid})
		} else {
			rest = append(rest, listed)
		}
	}
	for _, listed := range rest {
		uid := j.byName(listed)
		j.taken.Insert(uid)
		matches = append(matches, match{ListedPod: listed, uid: uid})
	}
	for i := range matches {
		if m := &matches[i]; m.uid == "" {
			m.uid = j.byMemory(m.ListedPod)
			m.lookalike = m.uid != ""
			j.taken.Insert(m.uid)
		}
	}
	return matches
}

func (r *update) newJoiner() joiner {
	j := joiner{
		update: r, taken: sets.New(""), nameOf: make(map[string]kubelet.PodName, len(r.Pods)),
		earlier: make(map[kubelet.PodName][]TrackedPod, len(r.listed)), listings: make(map[kubelet.PodName]int, len(r.listed)),
		byCPU: map[int][]string{}, byDevice: map[kubelet.DeviceKey][]string{},
	}
	for uid, departure := range r.previous.Departed {
		j.nameOf[uid] = departure.Name
	}
	for _, tracked := range r.previous.Pods {
		if tracked.Pod.UID != kubelet.UnknownUID || isStaticUID(tracked.KubeletUID) {
			j.nameOf[tracked.KubeletUID] = tracked.Pod.PodName
			j.earlier[tracked.Pod.PodName] = append(j.earlier[tracked.Pod.PodName], tracked)
		}
	}
	for uid, pod := range r.podByUID {
		j.nameOf[uid] = pod.Ref.PodName
	}
	for _, listed := range r.listed {
		j.listings[listed.Name]++
	}
	if file := r.cpuCheckpoint(); file != nil {
		for uid, containers := range file.Entries {
			for _, cpus := range containers {
				for _, cpu := range cpus.UnsortedList() {
					j.byCPU[cpu] = append(j.byCPU[cpu], uid)
				}
			}
		}
	}
	if file := r.next.Checkpoints.Devices; file != nil {
		for uid, containers := range file.Entries {
			for _, devices := range containers {
				for _, device := range devices {
					j.byDevice[device.Key()] = append(j.byDevice[device.Key()], uid)
				}
			}
		}
	}
	return j
}

// mayBe rules out a UID that is spoken for, known under another name, or that of an earlier pod
// of this name. A checkpoint can still give an ended pod the very ids that a new pod now holds.
func (j joiner) mayBe(uid string, name kubelet.PodName) bool {
	known, isKnown := j.nameOf[uid]
	if j.taken.Has(uid) || isKnown && known != name && known != unknownName() {
		return false
	}
	namesake := j.podByName[name]
	if namesake == nil || namesake.KubeletUID == uid || namesake.Ended() || j.listings[name] > 1 {
		return true
	}
	// A running pod is in List, so it is the one listed pod of its name, unless the kubelet is ahead
	// of the watch. It is far ahead of a static pod's mirror.
	departure, departed := j.previous.Departed[uid]
	earlier := !j.previous.Initialized || departed ||
		slices.ContainsFunc(j.earlier[name], func(t TrackedPod) bool { return t.KubeletUID == uid && t.Watched })
	superseded := departure.Terminal || earlier && namesake.Phase == kubelet.PodRunning && j.PodsSynced
	return !superseded || isStaticUID(uid)
}

func (j joiner) byIDs(listed kubelet.ListedPod) string {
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
			candidates = append(candidates, j.byDevice[kubelet.DeviceKey{Resource: resource, ID: ids[0]}]...)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(uid string) bool { return !j.mayBe(uid, listed.Name) })
	slices.Sort(candidates)
	if pod := j.podByName[listed.Name]; pod != nil && slices.Contains(candidates, pod.KubeletUID) {
		return pod.KubeletUID
	}
	if candidates = slices.Compact(candidates); len(candidates) == 1 {
		return candidates[0]
	}
	return ""
}

// byName chooses between the API server's pod of that name and those that had the name before.
func (j joiner) byName(listed kubelet.ListedPod) string {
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

// isReplaced reports whether the memory checkpoint shows a successor, of which the watch has not yet
// heard, to a pod that has ended or is static.
func (j joiner) isReplaced(uid string, listed kubelet.ListedPod) bool {
	if pod := j.podByUID[uid]; pod == nil || !pod.Ended() && !isStaticUID(uid) || j.hasMemoryOf(uid, listed) {
		return false
	}
	return j.byMemory(listed) != ""
}

func (j joiner) byMemory(listed kubelet.ListedPod) string {
	file := j.memoryCheckpoint()
	if file == nil || !slices.ContainsFunc(listed.Containers, func(h kubelet.ContainerAssignment) bool { return len(h.Memory) > 0 }) {
		return ""
	}
	lowest := ""
	for uid := range file.Entries {
		if (lowest == "" || uid < lowest) && j.mayBe(uid, listed.Name) && j.hasMemoryOf(uid, listed) {
			lowest = uid
		}
	}
	return lowest
}

func (j joiner) hasMemoryOf(uid string, listed kubelet.ListedPod) bool {
	file := j.memoryCheckpoint()
	return file != nil && len(file.Entries[uid]) > 0 && !slices.ContainsFunc(listed.Containers, func(h kubelet.ContainerAssignment) bool {
		_, hasBudget := file.Entries[uid][""]
		inBudget := hasBudget && h.Name != ""
		return !inBudget && !kubelet.EqualBlocks(h.Memory, file.Entries[uid][h.Name])
	})
}
