package planner

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file has the order in which each controller replaces its pods.

// playDeployment plays the worst orders. If counting does not rule out a stall in the others, it searches them, in a
// rollout that is small enough. isProved is false if it has found no stall, and no proof that there is none.
func (r *rollout) playDeployment(old []oldPod, strategy workload.Rolling) (stall *Stall, isProved bool) {
	worstFirst, someGain := r.leastGainFirst(old)
	isBound := r.rules.Binds(r.partsOf[r.parent][0].index)
	floor := sync.OnceValue(func() rolloutFloor { return r.floorOf(old) })
	search := sync.OnceValue(func() *rolloutSearch { return r.newRolloutSearch(old) })
	play := func(strategy workload.Rolling) (*Stall, bool) {
		// A ReplicaSet chooses among its pods by their age and their neighbours, so the worst choice counts.
		roll := func(t *trial) *Stall { return t.roll(strategy, someGain || isBound) }
		stall := r.try(worstFirst, roll)
		if stall == nil && isBound {
			stall = r.try(old, roll)
		}
		if stall == nil && floor().rulesOutStall(r.w.Replicas, strategy) {
			return nil, true
		}
		if search() == nil {
			return stall, stall != nil
		}
		found, isDone := search().play(old, strategy)
		if !isDone {
			found = cmp.Or(stall, found)
		}
		return found, isDone || found != nil
	}
	stall, isProved = play(strategy)
	if r.earlierRolloutMayGoOn(old) && strategy.MaxUnavailable < r.w.Replicas && (stall != nil || !r.fitsBeside(old)) {
		const cause = "an earlier rollout is unfinished, and its pods may take the room of those that are not ready"
		return &Stall{Cause: cause, MaxUnavailable: r.w.Replicas}, true
	}
	if stall != nil {
		stall.MaxUnavailable = r.leastUnavailable(strategy.MaxUnavailable-min(strategy.MaxSurge, 1), func(unavailable int) bool {
			other, _ := play(workload.Rolling{MaxUnavailable: unavailable})
			return other == nil
		})
	}
	return stall, isProved
}

// earlierRolloutMayGoOn is for a Deployment with several old ReplicaSets. The controller ends the unready pods of the
// oldest first, so a later one may yet start the pods that it has had no room or no quota for.
func (r *rollout) earlierRolloutMayGoOn(old []oldPod) bool {
	return slices.ContainsFunc(old, func(unready oldPod) bool {
		isAnothersAndWaits := func(pod oldPod) bool { return pod.node == noNode && !slices.Equal(pod.Owners, unready.Owners) }
		return unready.node != noNode && !unready.Available() && (r.w.LacksPodsOfRollout || slices.ContainsFunc(old, isAnothersAndWaits))
	})
}

// fitsBeside reports whether all the new pods have room before any old one has ended.
func (r *rollout) fitsBeside(old []oldPod) bool {
	return r.try(old, func(t *trial) *Stall {
		for _, part := range r.partsOf[r.parent] {
			for range part.Replicas {
				if t.start(part, noRoomToSurge) != "" {
					return &Stall{}
				}
			}
		}
		return nil
	}) == nil
}

// leastGainFirst orders the available pods by how many new pods the end of each makes room for, and then so that each
// node loses one before any loses two. someGain is set if the end of some pod may make room.
func (r *rollout) leastGainFirst(old []oldPod) (ordered []oldPod, someGain bool) {
	part := r.partsOf[r.parent][0]
	ranks := map[*cluster.Pod][]int{}
	rooms, ended := map[int]int{}, map[int]int{}
	for i, pod := range old {
		if pod.node == noNode || !pod.Available() {
			ranks[pod.Pod] = []int{-1, i}
			someGain = someGain || pod.node != noNode
			continue
		}
		gain := 0
		if pod.node < r.open {
			before := r.start[pod.node]
			if ended[pod.node] == 0 {
				rooms[pod.node] = before.Room(&r.sim, part.candidate, admission.MaxReplicas).Replicas
			}
			after := before.Without([]kubelet.PodName{pod.Ref.PodName})
			gain = max(after.Room(&r.sim, part.candidate, admission.MaxReplicas).Replicas-rooms[pod.node], 0)
		}
		ranks[pod.Pod] = []int{gain, ended[pod.node]}
		ended[pod.node]++
		someGain = someGain || gain > 0
	}
	ordered = slices.SortedStableFunc(slices.Values(old), func(a, b oldPod) int { return slices.Compare(ranks[a.Pod], ranks[b.Pod]) })
	return ordered, someGain
}

// roll follows pkg/controller/deployment/rolling.go, and returns nil if the rollout completes. An old pod that is not
// ready counts like any other until it ends: the controller keeps it while a new pod is pending.
func (t *trial) roll(strategy workload.Rolling, someGain bool) *Stall {
	r := t.rollout
	replicas := r.w.Replicas
	parts := r.partsOf[r.parent]
	// The controller first scales the old ReplicaSet to the new count. Those pods may or may not find room.
	scaledUp := max(replicas-len(t.old), 0)
	mayHaveTakenRoom := scaledUp > 0
	choices := 0
	for len(t.assignments) < replicas {
		pods := len(t.assignments) + len(t.old) + scaledUp
		cause := noRoomFor(strategy)
		if pods < replicas+strategy.MaxSurge {
			next := parts[slices.IndexFunc(parts, func(part *part) bool { return t.placed[part.index] < part.Replicas })]
			if cause = t.start(next, cause); cause == "" {
				continue
			}
		}
		switch {
		case len(t.old)+scaledUp == 0 || pods <= replicas-strategy.MaxUnavailable:
			stall := r.newStall(len(t.assignments), cause)
			// If only one pod was chosen, and the end of none would have made room, the choice did not matter.
			choiceMatters := choices > 1 || choices == 1 && someGain || mayHaveTakenRoom && len(t.assignments) > 0
			stall.Certain = stall.Certain && (!choiceMatters || stall.isByQuota())
			return stall
		case scaledUp > 0:
			scaledUp--
		default:
			if len(t.old) > 1 && t.old[0].node != noNode {
				choices++
			}
			t.endNext()
		}
	}
	return nil
}

// awaitedPod returns a pod of a StatefulSet that is not ready, and that keeps its controller from going on.
func (r *rollout) awaitedPod(old []oldPod) *cluster.Pod {
	if r.w.Ordinals == nil || r.w.Replicas == 0 && !slices.ContainsFunc(r.gone, r.w.Replaces) {
		return nil
	}
	isOrdered := r.w.Ordinals.OrderedReady
	for _, pod := range r.shared.activePods()[r.w.Namespace] {
		if r.w.Kept.Has(pod.Ref.PodName) && !pod.Available() && (isOrdered || len(old) > 0) {
			return pod
		}
	}
	// Pods above the new count are ended from the top. One that is not ready is ended only if it is the lowest such.
	unready := slices.DeleteFunc(slices.Clone(r.gone), func(pod *cluster.Pod) bool {
		return !r.w.Replaces(pod) || pod.Terminating || pod.Available()
	})
	for _, pod := range unready {
		isWanted := r.w.IndexOf(pod.Ref.Name) < len(r.w.Kept)+r.w.Replicas
		// A pending pod of an unchanged set already is the one that has been found room for.
		if isOrdered && (isWanted && !r.w.Unchanged || !isWanted && len(unready) > 1) {
			return pod
		}
	}
	return nil
}

func (p oldPod) isAvailable() bool { return p.Available() }

// playStatefulSet follows pkg/controller/statefulset/stateful_set_control.go, which goes down from the highest ordinal.
func (r *rollout) playStatefulSet(old []oldPod, strategy workload.Rolling) *Stall {
	old = slices.SortedFunc(slices.Values(old), func(a, b oldPod) int {
		return cmp.Compare(r.w.IndexOf(b.Ref.Name), r.w.IndexOf(a.Ref.Name))
	})
	// With the feature gate MaxUnavailableStatefulSet, the controller ends the pods that are not ready first.
	unreadyFirst := slices.Concat(
		slices.DeleteFunc(slices.Clone(old), oldPod.isAvailable),
		slices.DeleteFunc(slices.Clone(old), func(pod oldPod) bool { return !pod.isAvailable() }))
	play := func(unavailable int) *Stall {
		roll := func(t *trial) *Stall { return t.rollInOrder(unavailable) }
		stall := r.try(old, roll)
		if slices.Equal(old, unreadyFirst) {
			return stall
		}
		other := r.try(unreadyFirst, roll)
		if stall = cmp.Or(stall, other); stall != nil {
			stall.Certain = false
		}
		return stall
	}
	stall := play(1)
	if stall == nil {
		return nil
	}
	// Only with the feature gate MaxUnavailableStatefulSet does the controller end several pods at a time.
	if strategy.MaxUnavailable > 1 && play(strategy.MaxUnavailable) == nil {
		if r.hasMaxUnavailableForStatefulSets() {
			return nil
		}
		stall.Certain = false
	}
	stall.MaxUnavailable = r.leastUnavailable(1, func(unavailable int) bool { return play(unavailable) == nil })
	return stall
}

// hasMaxUnavailableForStatefulSets goes by the kubelets, none of which may be newer than the control plane.
func (r *rollout) hasMaxUnavailableForStatefulSets() bool {
	const onByDefault = 37
	return slices.ContainsFunc(r.nodes, func(node *Node) bool {
		minor, isKnown := node.Topology().Config.MinorVersion()
		return isKnown && minor >= onByDefault
	})
}

// rollInOrder ends the old pods in their order. Each comes back under its own name, and with its own volumes.
func (t *trial) rollInOrder(unavailable int) *Stall {
	r := t.rollout
	wanted := sets.New(slices.Collect(r.w.NewIndexes)...)
	missing := wanted.Clone()
	for _, pod := range t.old {
		missing.Delete(r.w.IndexOf(pod.Ref.Name))
	}
	waiting := sets.List(missing)
	for len(waiting)+len(t.old) > 0 {
		cause := ""
		waiting = slices.DeleteFunc(waiting, func(index int) bool {
			if cause != "" && r.w.Ordinals.OrderedReady {
				return false
			}
			fault := t.start(r.partWith(r.parent, index), noRoomToReplace)
			cause = cmp.Or(cause, fault)
			return fault == ""
		})
		if len(waiting) >= unavailable || len(waiting) > 0 && len(t.old) == 0 {
			return r.newStall(len(t.assignments), cause)
		}
		if len(t.old) > 0 {
			// A pod above the new count does not come back.
			if index := r.w.IndexOf(t.old[0].Ref.Name); wanted.Has(index) {
				waiting = slices.Insert(waiting, 0, index)
			}
			t.endNext()
		}
	}
	return nil
}

// playDaemonSet is for a DaemonSet with a maxSurge, whose new pod has to run beside the old one on each node.
func (r *rollout) playDaemonSet(old []oldPod) *Stall {
	part := r.partsOf[r.parent][0]
	blocked := 0
	for _, pod := range old {
		if pod.node == noNode || pod.node >= r.open || !pod.Available() || !r.nodes[pod.node].IsMeantFor(r.w) {
			continue
		}
		effect := r.rules.EffectOfPod(pod.Pod)
		effect.Add(pod.node, 1)
		next, _ := r.offer(r.start[pod.node], part, pod.node)
		if next == nil || r.rules.Objection(part.index, pod.node) != "" {
			blocked++
		}
		effect.Add(pod.node, -1)
	}
	stall := r.newStall(r.w.Replicas-blocked, noRoomToSurge)
	if !r.quotaAllows(part, make([]int, len(r.parts)), old) {
		stall = r.newStall(0, noQuota)
	} else if blocked == 0 {
		return nil
	}
	stall.MaxUnavailable = 1
	return stall
}

// playGroups is for a controller that replaces whole groups of pods, of several templates. That is not played. It is
// sure to complete only if a group may end first, and each new pod asks for what an old one does.
func (r *rollout) playGroups(old []oldPod, strategy workload.Rolling) *Stall {
	isAlike := func(pod oldPod) bool { return equality.Semantic.DeepEqual(pod.Requests, r.w.Pod.Footprint.Requests) }
	if strategy.MaxUnavailable > 0 && slices.ContainsFunc(old, isAlike) {
		return nil
	}
	if r.fitsBeside(old) {
		return nil
	}
	return &Stall{Cause: "its new pods have no room beside the old ones, and its groups are not played one by one"}
}
