package ledger

import (
	"cmp"
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// This file is the last step of the join, for a pod that has neither CPUs nor devices and that the watch does not
// show. While the API server is away that can be every pod of the node, and many have equal memory.

// memoryKey is a container's name and its first memory block.
type memoryKey struct {
	container string
	resource  kubelet.Resource
	bytes     int64
	numa      string
}

func memoryKeyOf(container string, blocks []kubelet.MemoryBlock) memoryKey {
	return memoryKey{container, blocks[0].Resource, blocks[0].Bytes, blocks[0].NUMA.String()}
}

// memoryIndex finds the entries of the memory checkpoint that may have a listed pod's blocks.
type memoryIndex struct {
	byKey map[memoryKey][]string
	// podLevel has the UIDs with a pod-level block, whose containers' blocks the checkpoint does not show.
	podLevel []string
	groups   map[memoryKey]*memoryGroup
}

// memoryGroup has, in order, the UIDs that may have the blocks of one memoryKey.
type memoryGroup struct {
	all []string
	// untaken and untakenWithCgroup lose the UIDs that are taken as a search passes them.
	untaken, untakenWithCgroup []string
}

func (r *update) newMemoryIndex() *memoryIndex {
	index := &memoryIndex{byKey: map[memoryKey][]string{}, groups: map[memoryKey]*memoryGroup{}}
	file := r.memoryCheckpoint()
	if file == nil {
		return index
	}
	for _, uid := range r.otherRecordedUIDs {
		for container, blocks := range file.Entries[uid] {
			if container == "" {
				index.podLevel = append(index.podLevel, uid)
			}
			if len(blocks) > 0 {
				key := memoryKeyOf(container, blocks)
				index.byKey[key] = append(index.byKey[key], uid)
			}
		}
	}
	return index
}

// groupOf returns a group that has every UID with the listed pod's memory. It is empty for a pod without memory.
func (j joiner) groupOf(listed *kubelet.ListedPod) *memoryGroup {
	index := j.memoryIndex()
	var rarest *memoryKey
	for _, container := range listed.Containers {
		if len(container.Memory) == 0 {
			continue
		}
		key := memoryKeyOf(container.Name, container.Memory)
		// A pod-level block comes first, and is all that the checkpoint has of its pod.
		if rarest == nil || rarest.container != "" && len(index.byKey[key]) < len(index.byKey[*rarest]) {
			rarest = &key
		}
	}
	if rarest == nil {
		return &memoryGroup{}
	}
	if group := index.groups[*rarest]; group != nil {
		return group
	}
	all := index.byKey[*rarest]
	if rarest.container != "" {
		all = slices.Concat(all, index.podLevel)
		slices.Sort(all)
		all = slices.Compact(all)
	}
	group := &memoryGroup{
		all:               all,
		untaken:           slices.Clone(all),
		untakenWithCgroup: slices.DeleteFunc(slices.Clone(all), func(uid string) bool { return !j.PodCgroups.Has(uid) }),
	}
	index.groups[*rarest] = group
	return group
}

// matchAllByMemory matches the pods that have no UID yet. A pod that was matched by memory before keeps its
// entry. Of the others, those with more containers choose first, because fewer entries fit them.
func (j joiner) matchAllByMemory(matches []match) {
	var unmatched []*match
	for i := range matches {
		if m := &matches[i]; m.uid == "" {
			unmatched = append(unmatched, m)
		}
	}
	earlierUID := func(m *match) string {
		if earlier := j.earlierByMemory[m.Name]; earlier != nil {
			return earlier.KubeletUID
		}
		return ""
	}
	slices.SortStableFunc(unmatched, func(a, b *match) int {
		// Any UID sorts after the empty one.
		return cmp.Or(cmp.Compare(earlierUID(b), earlierUID(a)), cmp.Compare(len(b.Containers), len(a.Containers)))
	})
	for _, m := range unmatched {
		j.matchByMemory(m)
	}
}

// matchByMemory gives the pod the likeliest of the UIDs that have its memory.
func (j joiner) matchByMemory(m *match) {
	group := j.groupOf(m.ListedPod)
	candidates := j.firstCandidates(2, &group.untaken, m.ListedPod)
	if len(candidates) == 0 {
		return
	}
	m.uid = candidates[0]
	withCgroup := j.firstCandidates(1, &group.untakenWithCgroup, m.ListedPod)
	if len(withCgroup) > 0 {
		m.uid = withCgroup[0]
	}
	if earlier := j.earlierByMemory[m.Name]; earlier != nil && j.mayBeByMemory(earlier.KubeletUID, m.ListedPod) {
		hasLostCgroup := earlier.CgroupSeen && !j.PodCgroups.Has(earlier.KubeletUID)
		if !hasLostCgroup || len(withCgroup) == 0 {
			m.uid = earlier.KubeletUID
		}
	}
	m.byMemoryOnly = true
	// An entry that another pod has just taken could equally be this pod's.
	m.isGuess = len(candidates) > 1 || slices.ContainsFunc(group.all, func(uid string) bool {
		return j.guessed.Has(uid) && j.hasMemoryOf(uid, m.ListedPod)
	})
	j.taken.Insert(m.uid)
	if m.isGuess {
		j.guessed.Insert(m.uid)
	}
}

// hasCandidateByMemory reports whether any UID could be the listed pod's, going by its memory blocks.
func (j joiner) hasCandidateByMemory(listed *kubelet.ListedPod) bool {
	return len(j.firstCandidates(1, &j.groupOf(listed).untaken, listed)) > 0
}

// firstCandidates returns up to that many of the UIDs that the listed pod could have. It removes the taken UIDs
// that it passes, so that no later search has to pass them again.
func (j joiner) firstCandidates(limit int, uids *[]string, listed *kubelet.ListedPod) (candidates []string) {
	var untaken []string
	passed := 0
	for _, uid := range *uids {
		if len(candidates) == limit {
			break
		}
		passed++
		if !j.taken.Has(uid) {
			untaken = append(untaken, uid)
		}
		if j.mayBeByMemory(uid, listed) {
			candidates = append(candidates, uid)
		}
	}
	*uids = (*uids)[passed-len(untaken):]
	copy(*uids, untaken)
	return candidates
}

func (j joiner) mayBeByMemory(uid string, listed *kubelet.ListedPod) bool {
	return j.mayBe(uid, listed.Name) && j.hasMemoryOf(uid, listed) && !j.hasOtherIDs(uid, listed)
}

// hasOtherIDs reports whether the checkpoints give the UID's containers CPUs or devices that List does not show.
// The kubelet assigns memory last, so List has the rest of a container that has memory.
func (j joiner) hasOtherIDs(uid string, listed *kubelet.ListedPod) bool {
	recorded := j.recorded(uid)
	return slices.ContainsFunc(listed.Containers, func(container kubelet.ContainerAssignment) bool {
		entry := assignmentOf(recorded, container.Name)
		hasOtherCPUs := !entry.CPUs.IsEmpty() && !entry.CPUs.Equal(container.CPUs)
		hasOtherDevices := len(entry.Devices) > 0 && !maps.EqualFunc(entry.Devices, container.Devices, slices.Equal)
		return len(container.Memory) > 0 && (hasOtherCPUs || hasOtherDevices)
	})
}

// hasMemoryOf reports whether the checkpoint gives the UID the same blocks that List gives the pod.
func (j joiner) hasMemoryOf(uid string, listed *kubelet.ListedPod) bool {
	file := j.memoryCheckpoint()
	if file == nil || len(file.Entries[uid]) == 0 {
		return false
	}
	_, isPodLevel := file.Entries[uid][""]
	for _, container := range listed.Containers {
		partOfPodLevel := isPodLevel && container.Name != ""
		if !partOfPodLevel && !kubelet.EqualBlocks(container.Memory, file.Entries[uid][container.Name]) {
			return false
		}
	}
	return true
}
