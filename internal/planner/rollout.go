package planner

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
)

// Stall is a rolling update that cannot go on, since no old pod may end until a new one runs.
type Stall struct {
	// Updated is how many new pods would be running by then.
	Updated int `json:"updated"`
	// Certain is false if the stall depends on which old pods end first, on preemption, or on nodes whose answer is
	// not known.
	Certain bool `json:"certain"`
	// Cause says what holds the rollout up.
	Cause string `json:"cause"`
	// Unknown names one node whose answer is not known, and says why.
	Unknown string `json:"unknown,omitempty"`
	// MaxUnavailable is a setting that lets the rollout through, together with a maxSurge of 0. It is 0 if none does.
	MaxUnavailable int `json:"maxUnavailable"`
	// Remedy puts that into words.
	Remedy string `json:"remedy,omitempty"`
	// IsNext is set if the workload has no old pod now, so that the stall is that of its next rollout.
	IsNext bool `json:"-"`
}

func (s *Stall) remedyFor(w *workload.Workload) string {
	switch {
	case s.MaxUnavailable == 0:
		return ""
	case w.Ordinals != nil:
		return fmt.Sprintf("use the strategy OnDelete, and delete %s at a time", words.Count(s.MaxUnavailable, "pod"))
	default:
		return fmt.Sprintf("set maxUnavailable: %d and maxSurge: 0 to let it through", s.MaxUnavailable)
	}
}

// noNode is the node of a pod that is pending, or about to be rejected.
const noNode = -1

// oldPod is a pod that a rollout replaces.
type oldPod struct {
	*cluster.Pod
	node int
}

// oldPodsOf lists the pods that the workload replaces. Those that are not available come first.
func (p *problem) oldPodsOf(w *workload.Workload, before []*Node) (pods []oldPod) {
	if w.Owner == "" {
		return nil
	}
	var indexes map[string]int
	for _, pod := range p.gone {
		if !w.Replaces(pod) || pod.Terminating {
			continue
		}
		if indexes == nil {
			indexes = make(map[string]int, len(p.nodes))
			for i, node := range p.nodes {
				indexes[node.Name] = i
			}
		}
		node, found := indexes[pod.Node]
		if !found || before[node].outlook.IsDoomed(pod.Ref.PodName) {
			node = noNode
		}
		pods = append(pods, oldPod{pod, node})
	}
	slices.SortStableFunc(pods, func(a, b oldPod) int {
		return cmp.Or(cmp.Compare(min(a.node, 0), min(b.node, 0)), workload.CompareForRemoval(a.Pod, b.Pod))
	})
	return pods
}

// rollout is one workload's update, while the others stand as a complete layout has them.
type rollout struct {
	*layout
	w      *workload.Workload
	parent int
	// start is the nodes with the workload's old pods, and with the other workloads' new ones.
	start []*outlook
}

// stallOf returns nil if it finds no way for the workload's rollout to stall. isProved is false if there may be one all
// the same. before is the nodes as they are now.
func (l *layout) stallOf(parent int, before []*Node, old []oldPod) (stall *Stall, isProved bool) {
	r := &rollout{layout: l, w: &l.workloads[parent], parent: parent}
	l.firstUnknown = ""
	if pod := r.awaitedPod(old); pod != nil {
		return &Stall{Cause: fmt.Sprintf("its controller waits for %s to be ready, unless you delete that pod", pod.Ref.Name)}, true
	}
	if len(old) == 0 {
		return r.nextStall(), true
	}
	r.start = r.outlooksBefore(before, old)
	r.countNew(-1)
	defer r.countNew(1)
	strategy := r.w.Rolling()
	isProved = true
	switch {
	case r.w.OnePerNode:
		stall = r.playDaemonSet(old)
	case r.w.Strategy.ByGroups:
		return r.playGroups(old, strategy), true
	case r.w.Ordinals != nil:
		stall = r.playStatefulSet(old, strategy)
	default:
		stall, isProved = r.playDeployment(old, strategy)
	}
	if stall == nil {
		return nil, isProved
	}
	if victim := r.firstVictim(); victim != nil && stall.Certain && !stall.isByQuota() {
		stall.Certain = false
		stall.Cause += fmt.Sprintf(", unless the scheduler preempts a pod of a lower priority, such as %s", victim.Ref.PodName)
	}
	stall.Certain = stall.Certain && (stall.isByQuota() || !r.hasTerminatingPods(before))
	return stall, true
}

// rolloutOrder is the name of what is unchecked in a rollout that is not proved to complete.
const rolloutOrder = "rollout-order"

// HasUnprovedRollout reports whether some rollout may stall in an order that was not played.
func (v *Verdict) HasUnprovedRollout() bool {
	return slices.ContainsFunc(v.Unchecked, func(unchecked kinds.Unchecked) bool { return unchecked.Name == rolloutOrder })
}

func (r *rollout) hasTerminatingPods(nodes []*Node) bool {
	isEnding := func(pod cluster.Pod) bool { return pod.Terminating && pod.Active() && !r.w.Replaces(&pod) }
	return slices.ContainsFunc(nodes[:r.open], func(node *Node) bool { return slices.ContainsFunc(node.Pods, isEnding) })
}

const (
	noRoomToSurge   = "a new pod has no room beside the old ones"
	noRoomToReplace = "a new pod has no room when an old one ends"
	noQuota         = "the ResourceQuota has no room for a new pod beside the old ones"
)

func noRoomFor(strategy workload.Rolling) string {
	if strategy.MaxSurge > 0 {
		return noRoomToSurge
	}
	return noRoomToReplace
}

func (s *Stall) isByQuota() bool { return s.Cause == noQuota }

// newStall is certain unless a node's answer was not known.
func (r *rollout) newStall(updated int, cause string) *Stall {
	if cause == noQuota {
		return &Stall{Updated: updated, Cause: cause, Certain: true}
	}
	return &Stall{Updated: updated, Cause: cause, Certain: r.firstUnknown == "", Unknown: r.firstUnknown}
}

// nextStall is for a workload that has no old pod. It asks whether its next rollout could start.
func (r *rollout) nextStall() *Stall {
	if r.w.Strategy.ByGroups || !r.w.OnePerNode && r.w.Rolling().MaxUnavailable > 0 {
		return nil
	}
	part := r.partsOf[r.parent][0]
	cause := ""
	if !r.quotaAllows(part, r.placed, nil) {
		cause = noQuota
	} else if !r.hasRoomToSurge(part) {
		cause = noRoomToSurge
	} else {
		return nil
	}
	stall := r.newStall(0, cause)
	stall.MaxUnavailable = 1
	stall.IsNext = true
	return stall
}

// hasRoomToSurge asks for one node with room. For a DaemonSet it asks that each of its nodes has room.
func (r *rollout) hasRoomToSurge(part *part) bool {
	for node := range r.open {
		// With matchLabelKeys the next revision ignores this one, so such rules are left out.
		if r.rules.Objection(part.index, node) != "" && !tellsRevisionsApart(r.w) || r.mostOn(part, node) == 0 {
			continue
		}
		next, _ := r.offer(r.outlooks[node], part, node)
		if next != nil && !r.w.OnePerNode {
			return true
		}
		if next == nil && r.w.OnePerNode && r.nodes[node].IsMeantFor(r.w) {
			return false
		}
	}
	return r.w.OnePerNode
}

func tellsRevisionsApart(w *workload.Workload) bool {
	_, antiAffinity := cluster.AffinityTerms(w.Spec())
	hasKeys := func(term corev1.PodAffinityTerm) bool { return len(term.MatchLabelKeys) > 0 }
	return slices.ContainsFunc(antiAffinity, hasKeys)
}

// quotaAllows reports whether one more of the part's pods may be created, with placed as the workload's own counts.
func (r *rollout) quotaAllows(part *part, placed []int, old []oldPod) bool {
	if len(r.quotas.ofPart[part.index]) == 0 {
		return true
	}
	placed = slices.Clone(placed)
	placed[part.index]++
	cause, _ := r.quotas.excess(r.podsOfParts(placed), clusterPodsOf(old))
	return cause == ""
}

// quotaAllowsOld is quotaAllows for one more pod of an old template.
func (r *rollout) quotaAllowsOld(pod *cluster.Pod, placed []int, old []oldPod) bool {
	return !slices.ContainsFunc(r.quotas.all, func(q *quota) bool {
		return q.Namespace == pod.Ref.Namespace && q.isExceededWith(pod, r.podsOfParts(placed), clusterPodsOf(old))
	})
}

// podsOfParts takes the workload's own counts from placed, and the others' from the layout.
func (r *rollout) podsOfParts(placed []int) func(part int) int {
	return func(part int) int {
		if r.parts[part].parent == r.parent {
			return placed[part]
		}
		return r.placed[part]
	}
}

func clusterPodsOf(old []oldPod) []*cluster.Pod {
	pods := make([]*cluster.Pod, len(old))
	for i, pod := range old {
		pods[i] = pod.Pod
	}
	return pods
}

// countNew adds the layout's pods of this workload to the rules, or with -1 takes them out.
func (r *rollout) countNew(sign int) {
	for _, a := range r.assignments {
		if r.parts[a.part].parent == r.parent {
			r.rules.Effect(a.part).Add(a.node, sign)
		}
	}
}

func (r *rollout) countOld(old []oldPod, sign int) {
	for _, pod := range old {
		if pod.node != noNode {
			r.rules.EffectOfPod(pod.Pod).Add(pod.node, sign)
		}
	}
}

func (r *rollout) outlooksBefore(before []*Node, old []oldPod) []*outlook {
	isAnothers := func(pod *cluster.Pod) bool {
		if r.w.Replaces(pod) {
			// Such a pod is on its way out already.
			return pod.Terminating || slices.Contains(old, oldPod{pod, noNode})
		}
		return slices.ContainsFunc(r.workloads, func(other workload.Workload) bool { return other.Replaces(pod) })
	}
	outlooks := slices.Clone(r.outlooks)
	rebuilt := map[int]bool{}
	for _, a := range r.assignments {
		if r.parts[a.part].parent == r.parent {
			rebuilt[a.node] = true
		}
	}
	for _, pod := range old {
		if pod.node != noNode {
			rebuilt[pod.node] = true
		}
	}
	for node := range rebuilt {
		withOwnPods, _ := before[node].without(isAnothers)
		outlooks[node] = withOwnPods.outlook
	}
	for _, a := range r.assignments {
		if r.parts[a.part].parent != r.parent && rebuilt[a.node] {
			// A pod that needs the room of an old one waits for it, and holds nothing until then.
			next, _ := r.offer(outlooks[a.node], r.parts[a.part], a.node)
			outlooks[a.node] = cmp.Or(next, outlooks[a.node])
		}
	}
	return outlooks
}

// trial is one way in which a rollout may go.
type trial struct {
	*layout
	rollout *rollout
	// old has the pods that have yet to end.
	old []oldPod
}

// try plays a trial, and leaves the rules' counts as it found them.
func (r *rollout) try(old []oldPod, play func(*trial) *Stall) *Stall {
	t := &trial{layout: r.newLayout(), rollout: r, old: old}
	copy(t.outlooks, r.start)
	r.firstUnknown = ""
	r.countOld(old, 1)
	stall := play(t)
	r.countOld(t.old, -1)
	t.count(-1)
	return stall
}

// start creates a new pod, and takes it to become ready. If it cannot run, start says why.
func (t *trial) start(part *part, noRoom string) (cause string) {
	switch {
	case !t.rollout.quotaAllows(part, t.placed, t.old):
		return noQuota
	case !t.placeOne(part):
		return noRoom
	}
	t.outlooks[t.cursor] = t.outlooks[t.cursor].Started()
	return ""
}

// endNext ends the first of the old pods.
func (t *trial) endNext() {
	pod := t.old[0]
	t.rollout.countOld(t.old[:1], -1)
	t.old = t.old[1:]
	if pod.node != noNode {
		t.outlooks[pod.node] = t.outlooks[pod.node].Without([]kubelet.PodName{pod.Ref.PodName})
		t.reopen(pod.node)
	}
}

// leastUnavailable returns the lowest of some settings above the present one under which the rollout completes.
func (r *rollout) leastUnavailable(present int, completes func(unavailable int) bool) int {
	for unavailable := max(present, 0) + 1; unavailable < r.w.Replicas; unavailable *= 2 {
		if completes(unavailable) {
			return unavailable
		}
	}
	return max(r.w.Replicas, 1)
}
