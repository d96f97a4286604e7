package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
)

// This file proves by counting that a Deployment's rollout completes in every order, at any size. A rollout stalls only
// while no node takes a new pod, and so few pods run that no old one may end. That cannot be if the nodes hold more pods
// than that whenever they are all full.

// rolloutFloor is the fewest of a workload's pods that run whenever no node takes a new one. 0 proves nothing.
type rolloutFloor struct {
	// withOld is for the time in which some old pods are left, and counts them too. newOnly is for the time after.
	withOld, newOnly int
}

func (f rolloutFloor) rulesOutStall(replicas int, strategy workload.Rolling) bool {
	return f.withOld > replicas-strategy.MaxUnavailable && f.newOnly >= replicas
}

// floorCount counts the pods of one rollout, node by node.
type floorCount struct {
	*rollout
	part *part
	// added is set if the controller first scales up the old ReplicaSet, whose pods are larger than the new ones.
	added *candidate
}

// maxPodsCombined bounds the old pods of a node of which every combination is tried.
const maxPodsCombined = 4

func (r *rollout) floorOf(old []oldPod) rolloutFloor {
	if len(r.partsOf[r.parent]) > 1 {
		return rolloutFloor{}
	}
	f := &floorCount{rollout: r, part: r.partsOf[r.parent][0]}
	isScaledUp := len(old) < r.w.Replicas
	if isScaledUp && !f.allowForAdded(old[len(old)-1].Pod) {
		return rolloutFloor{}
	}
	countAsOwn, mayBeNeeded := true, false
	onNode := map[int][]*cluster.Pod{}
	for _, pod := range old {
		onNode[pod.node] = append(onNode[pod.node], pod.Pod)
		countAsOwn = r.rules.CountsAsOwn(f.part.index, pod.Pod) && countAsOwn
		mayBeNeeded = mayBeNeeded || r.rules.MayNeed(pod.Pod)
	}

	beside, mixed, vacated := make([]int, len(r.nodes)), make([]int, len(r.nodes)), make([]int, len(r.nodes))
	var sums rolloutFloor
	for node := range r.open {
		beside[node], mixed[node], vacated[node] = f.countOn(node, onNode[node])
		sums = rolloutFloor{sums.withOld + mixed[node], sums.newOnly + vacated[node]}
		// Without rules, the other nodes can only add to a count that is enough for any strategy.
		if !r.rules.Binds(f.part.index) && sums.rulesOutStall(r.w.Replicas, workload.Rolling{}) {
			break
		}
	}

	floor := rolloutFloor{newOnly: r.rules.Floor(f.part.index, vacated)}
	if countAsOwn {
		floor.withOld = r.rules.Floor(f.part.index, mixed)
	}
	if !mayBeNeeded && !isScaledUp {
		// The end of an old pod closes no node, so at least the new pods run that fit beside all the old ones, and one of those.
		r.countOld(old, 1)
		floor.withOld = max(floor.withOld, r.rules.Floor(f.part.index, beside)+1)
		r.countOld(old, -1)
	}
	return floor
}

// allowForAdded takes a pod like those that the old ReplicaSet adds. It reports false if their room cannot be counted.
func (f *floorCount) allowForAdded(pod *cluster.Pod) bool {
	switch {
	case pod.Template == nil:
		return false
	case isNoLarger(&pod.Template.Spec, f.part.Spec()):
		return true
	case isNoLarger(f.part.Spec(), &pod.Template.Spec) && len(f.quotas.ofPart[f.part.index]) == 0:
		f.added = f.candidateOf(new(workload.Like(pod)))
		return true
	default:
		return false
	}
}

// countOn returns the node's room beside all its old pods, the fewest old and new pods with which it can be full, and its
// room once the old ones have ended.
func (f *floorCount) countOn(node int, old []*cluster.Pod) (beside, mixed, vacated int) {
	start := f.start[node]
	beside = f.roomOn(node, start)
	if len(old) == 0 && f.added == nil {
		return beside, beside, beside
	}
	var names []kubelet.PodName
	// The end of each of these makes room for a new pod, in its place.
	replaceable := 0
	for _, pod := range old {
		names = append(names, pod.Ref.PodName)
		if pod.Template != nil && isNoLarger(f.part.Spec(), pod.HeldSpec()) {
			replaceable++
		}
	}
	vacated = start.Without(names).Room(&f.sim, f.part.candidate, f.limitOn(node)).Replicas
	switch {
	case replaceable == len(old):
		mixed = beside + replaceable
	case len(old) <= maxPodsCombined:
		mixed = f.fewestOf(node, start, names)
	default:
		mixed = beside + max(replaceable, 1)
	}
	return beside, min(mixed, vacated), vacated
}

// fewestOf lets each of the old pods stay or end.
func (f *floorCount) fewestOf(node int, state *outlook, old []kubelet.PodName) int {
	if len(old) == 0 {
		return f.roomOn(node, state)
	}
	return min(1+f.fewestOf(node, state, old[1:]), f.fewestOf(node, state.Without(old[:1]), old[1:]))
}

// roomOn counts the further pods that the node takes, whichever ReplicaSet they are of.
func (f *floorCount) roomOn(node int, state *outlook) int {
	room := state.Room(&f.sim, f.part.candidate, f.limitOn(node)).Replicas
	if f.added != nil && room > 0 {
		return min(room, state.Room(&f.sim, f.added, room).Replicas)
	}
	return room
}

// limitOn spares the counting of more pods than a proof can need.
func (f *floorCount) limitOn(node int) int { return min(f.mostOn(f.part, node), f.w.Replicas+1) }

// isNoLarger reports whether each container of one pod would fit into the place of its counterpart in another.
func isNoLarger(pod, other *corev1.PodSpec) bool {
	fits := func(a, b corev1.Container) bool {
		theirs := cluster.WithDefaults(b.Resources.Requests, b.Resources.Limits)
		for name, request := range cluster.WithDefaults(a.Resources.Requests, a.Resources.Limits) {
			if request.Cmp(theirs[name]) > 0 {
				return false
			}
		}
		return equality.Semantic.DeepEqual(a.RestartPolicy, b.RestartPolicy)
	}
	return slices.EqualFunc(pod.Containers, other.Containers, fits) &&
		slices.EqualFunc(pod.InitContainers, other.InitContainers, fits) &&
		equality.Semantic.DeepEqual(pod.ResourceClaims, other.ResourceClaims) &&
		equality.Semantic.DeepEqual(pod.Resources, other.Resources) &&
		equality.Semantic.DeepEqual(pod.Overhead, other.Overhead)
}
