package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/topology/model"
)

// Tenant is a pod that the kubelet counts as active, as far as the evidence goes.
type Tenant struct {
	// Pod is what it is published as. Parts that no source tells are "unknown".
	Pod model.PodRef `json:"pod"`
	// KubeletUID keys its checkpoint entries and its cgroup, if known.
	KubeletUID string          `json:"kubeletUID,omitempty"`
	Holdings   []model.Holding `json:"holdings,omitempty"`
	// HeldBack is set while its admission is under way, from Arrived on.
	HeldBack bool      `json:"heldBack,omitempty"`
	Arrived  time.Time `json:"arrived,omitzero"`
	// MissingSince is when it left List. It then awaits evidence that it has ended.
	MissingSince time.Time `json:"missingSince,omitzero"`
	// UnrecordedSince is when List began to show holdings that the checkpoints lack.
	UnrecordedSince time.Time `json:"unrecordedSince,omitzero"`
	// CgroupSeen and Watched are set once the cgroups, and the pod watch, have shown it.
	CgroupSeen bool `json:"cgroupSeen,omitempty"`
	Watched    bool `json:"watched,omitempty"`
}

// Departure is what is remembered of a pod that holds nothing any more.
type Departure struct {
	Name model.PodName `json:"name"`
	// Terminal is set if it was seen to end. Kubelets before 1.34 go on listing such pods.
	Terminal   bool `json:"terminal,omitempty"`
	CgroupSeen bool `json:"cgroupSeen,omitempty"`
}

func unknownName() model.PodName {
	return model.PodName{Namespace: model.UnknownUID, Name: model.UnknownUID}
}

// isStaticUID tells the hash that the kubelet gives a static pod from the API server's UUIDs.
func isStaticUID(uid string) bool { return uid != "" && !strings.Contains(uid, "-") }

// recordedUIDs returns, in order, every pod that a usable checkpoint names.
func (r *reading) recordedUIDs() []string {
	uids := sets.New[string]()
	if file := r.cpuCheckpoint(); file != nil {
		uids.Insert(slices.Collect(maps.Keys(file.Entries))...)
	}
	if file := r.memoryCheckpoint(); file != nil {
		uids.Insert(slices.Collect(maps.Keys(file.Entries))...)
	}
	if file := r.next.Checkpoints.Devices; file != nil {
		uids.Insert(slices.Collect(maps.Keys(file.Entries))...)
	}
	return sets.List(uids)
}

// recorded returns what the checkpoints assign to a pod, ordered by container.
func (r *reading) recorded(uid string) []model.Holding {
	var holdings []model.Holding
	of := func(container string) *model.Holding {
		i, found := findHolding(holdings, container)
		if !found {
			holdings = slices.Insert(holdings, i, model.Holding{Name: container})
		}
		return &holdings[i]
	}
	if file := r.cpuCheckpoint(); file != nil {
		for container, cpus := range file.Entries[uid] {
			of(container).CPUs = cpus
		}
	}
	if file := r.memoryCheckpoint(); file != nil {
		for container, blocks := range file.Entries[uid] {
			of(container).Memory = blocks
		}
	}
	if file := r.next.Checkpoints.Devices; file != nil {
		for container, devices := range file.Entries[uid] {
			of(container).Devices = model.DeviceIDs(devices)
		}
	}
	return holdings
}

func findHolding(holdings []model.Holding, container string) (int, bool) {
	return slices.BinarySearchFunc(holdings, container, func(h model.Holding, name string) int { return cmp.Compare(h.Name, name) })
}

// holdingOf returns the container's holding, which is empty if it has none.
func holdingOf(holdings []model.Holding, container string) model.Holding {
	if i, found := findHolding(holdings, container); found {
		return holdings[i]
	}
	return model.Holding{Name: container}
}

// combine adds to a pod's listed holdings what only the checkpoints show, and reports whether
// the checkpoints have all that List shows.
func (r *reading) combine(listed, recorded []model.Holding, pod *model.Pod) (holdings []model.Holding, agree bool) {
	agree = true
	// The containers of a pod with a memory block of its own are slices of that block.
	pooled := len(holdingOf(listed, "").Memory)+len(holdingOf(recorded, "").Memory) > 0
	// A pod's own CPUs are in a part of the checkpoint that is not read, since List shows them all.
	checkCPUs := r.cpuCheckpoint() != nil && holdingOf(listed, "").CPUs.IsEmpty()
	// That there is no device checkpoint at all matters only where an init container could hide in it.
	deviceFile := r.next.Checkpoints.Devices
	checkDevices := deviceFile != nil && deviceFile.Entries != nil ||
		pod != nil && slices.ContainsFunc(pod.Containers, func(c model.Container) bool { return c.Init })
	for _, holding := range listed {
		entry := holdingOf(recorded, holding.Name)
		if pooled && holding.Name != "" {
			holding.Memory, entry.Memory = nil, nil
		}
		if holding.CPUs.IsEmpty() {
			holding.CPUs = entry.CPUs
		} else if checkCPUs {
			agree = agree && holding.CPUs.Equal(entry.CPUs)
		}
		if len(holding.Memory) == 0 {
			holding.Memory = entry.Memory
		} else if r.memoryCheckpoint() != nil {
			agree = agree && model.EqualBlocks(holding.Memory, entry.Memory)
		}
		if len(holding.Devices) == 0 {
			holding.Devices = entry.Devices
		} else if checkDevices {
			agree = agree && maps.EqualFunc(holding.Devices, entry.Devices, slices.Equal)
		}
		holdings = append(holdings, holding)
	}
	for _, entry := range recorded {
		if i, found := findHolding(holdings, entry.Name); !found {
			entry.Init = entry.Name != "" && isPlainInit(pod, entry.Name, len(listed) > 0)
			holdings = slices.Insert(holdings, i, entry)
		}
	}
	return slices.DeleteFunc(holdings, model.Holding.IsEmpty), agree
}

// isPlainInit asks the spec, or else goes by List, which hides only plain init containers.
func isPlainInit(pod *model.Pod, container string, hiddenByList bool) bool {
	if pod == nil {
		return hiddenByList
	}
	return slices.ContainsFunc(pod.Containers, func(c model.Container) bool { return c.Name == container && c.Init })
}

// isTerminal reports whether the watch shows that the pod has ended. A static pod can start again
// under its old UID, while its mirror pod still tells of the last run.
func (r *reading) isTerminal(pod *model.Pod) bool {
	return pod != nil && pod.Ended() && (!isStaticUID(pod.KubeletUID) || !r.PodCgroups.Has(pod.KubeletUID))
}

// identify returns the name under which a pod is published: a static pod has its mirror's UID.
func (r *reading) identify(name model.PodName, uid string, before Tenant) model.PodRef {
	switch pod := r.podByUID[uid]; {
	case pod != nil:
		return pod.Ref
	case before.Pod.PodName == name && before.Pod.UID != "" && before.Pod.UID != model.UnknownUID:
		return before.Pod
	case uid == "" || isStaticUID(uid):
		return model.PodRef{PodName: name, UID: model.UnknownUID}
	default:
		return model.PodRef{PodName: name, UID: uid}
	}
}
