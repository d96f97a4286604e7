package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/topology/model"
)

// match is a pod in List, which has no UIDs, and the kubelet UID found for it.
type match struct {
	model.ListedPod
	uid string
	// lookalike is set when uid is merely that of a checkpoint entry with equal memory. That
	// keeps the memory from being counted twice, but identifies nobody.
	lookalike bool
}

type joiner struct {
	*reading
	taken    sets.Set[string]
	nameOf   map[string]model.PodName
	earlier  map[model.PodName][]Tenant
	listings map[model.PodName]int
	byCPU    map[int][]string
	byDevice map[model.DeviceKey][]string
}

// join finds each listed pod's UID: by the ids it holds, else by its name. Pods joined by ids
// come first, so that they win an id that List shows twice.
func (r *reading) join() []match {
	j := r.newJoiner()
	matches := make([]match, 0, len(r.listed))
	var rest []model.ListedPod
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

func (r *reading) newJoiner() joiner {
	j := joiner{
		reading: r, taken: sets.New(""), nameOf: make(map[string]model.PodName, len(r.Pods)),
		earlier: make(map[model.PodName][]Tenant, len(r.listed)), listings: make(map[model.PodName]int, len(r.listed)),
		byCPU: map[int][]string{}, byDevice: map[model.DeviceKey][]string{},
	}
	for uid, departure := range r.previous.Departed {
		j.nameOf[uid] = departure.Name
	}
	for _, tenant := range r.previous.Tenants {
		if tenant.Pod.UID != model.UnknownUID || isStaticUID(tenant.KubeletUID) {
			j.nameOf[tenant.KubeletUID] = tenant.Pod.PodName
			j.earlier[tenant.Pod.PodName] = append(j.earlier[tenant.Pod.PodName], tenant)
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
func (j joiner) mayBe(uid string, name model.PodName) bool {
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
	earlier := !j.previous.Settled || departed ||
		slices.ContainsFunc(j.earlier[name], func(t Tenant) bool { return t.KubeletUID == uid && t.Watched })
	superseded := departure.Terminal || earlier && namesake.Phase == model.PodRunning && j.PodsSynced
	return !superseded || isStaticUID(uid)
}

func (j joiner) byIDs(listed model.ListedPod) string {
	var candidates []string
	for _, holding := range listed.Containers {
		if !holding.CPUs.IsEmpty() {
			for _, uid := range j.byCPU[holding.CPUs.List()[0]] {
				if j.cpuCheckpoint().Entries[uid][holding.Name].Equal(holding.CPUs) {
					candidates = append(candidates, uid)
				}
			}
		}
		for resource, ids := range holding.Devices {
			candidates = append(candidates, j.byDevice[model.DeviceKey{Resource: resource, ID: ids[0]}]...)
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
func (j joiner) byName(listed model.ListedPod) string {
	var candidates []string
	if pod := j.podByName[listed.Name]; pod != nil {
		candidates = append(candidates, pod.KubeletUID)
	}
	for _, tenant := range j.earlier[listed.Name] {
		if !slices.Contains(candidates, tenant.KubeletUID) {
			candidates = append(candidates, tenant.KubeletUID)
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
func (j joiner) isReplaced(uid string, listed model.ListedPod) bool {
	if pod := j.podByUID[uid]; pod == nil || !pod.Ended() && !isStaticUID(uid) || j.hasMemoryOf(uid, listed) {
		return false
	}
	return j.byMemory(listed) != ""
}

func (j joiner) byMemory(listed model.ListedPod) string {
	file := j.memoryCheckpoint()
	if file == nil || !slices.ContainsFunc(listed.Containers, func(h model.Holding) bool { return len(h.Memory) > 0 }) {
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

func (j joiner) hasMemoryOf(uid string, listed model.ListedPod) bool {
	file := j.memoryCheckpoint()
	return file != nil && len(file.Entries[uid]) > 0 && !slices.ContainsFunc(listed.Containers, func(h model.Holding) bool {
		return !model.EqualBlocks(h.Memory, file.Entries[uid][h.Name])
	})
}
