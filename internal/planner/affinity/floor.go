package affinity

import (
	"slices"

	"github.com/numascout/numascout/internal/cluster"
)

// Floor is the opposite of Ceiling. Whenever no node takes another of the workload's pods, at least that many are
// running, wherever they went and whichever have ended. rooms has the fewest with which each node is full. Floor is 0
// for rules of which it can prove nothing. It must be called before any new pod is counted.
func (r *Rules) Floor(workload int, rooms []int) int {
	w := r.workloads[workload]
	// Pods that only follow each other may all have followed the first into a small domain.
	if slices.ContainsFunc(w.affinityCounts, func(c *counter) bool { return c.total == 0 }) {
		return 0
	}
	rooms = slices.Clone(rooms)
	for node := range rooms {
		if w.isKeptOffByOthers(node) {
			rooms[node] = 0
		} else if r.RepelsItself(workload, node) {
			rooms[node] = min(rooms[node], 1)
		}
	}
	var apart []*topology
	for _, c := range w.antiAffinityCounts {
		if slices.Contains(w.effect, c) && !c.hasOneNodeInEachDomain() && !slices.Contains(apart, c.topology) {
			apart = append(apart, c.topology)
		}
	}
	var spreads, spreadsByNode []spread
	for _, s := range w.spreads {
		switch {
		case s.self == 0:
		case s.hasOneNodeInEachDomain():
			spreadsByNode = append(spreadsByNode, s)
		default:
			spreads = append(spreads, s)
		}
	}
	// One rule is worked out exactly. Of any other spread by node, it is only sure that it allows maxSkew pods on each.
	if len(apart)+len(spreads) == 0 && len(spreadsByNode) > 0 {
		spreads, spreadsByNode = spreadsByNode[:1], spreadsByNode[1:]
	}
	for _, s := range spreadsByNode {
		for node := range rooms {
			rooms[node] = min(rooms[node], max(s.maxSkew-s.at(node), 0))
		}
	}
	switch {
	case len(apart)+len(spreads) > 1:
		return 0
	case len(spreads) == 1:
		// The domain with the fewest pods has no objection, so it must be full, and each other is full or maxSkew above it.
		return spreads[0].ceiling(rooms)
	default:
		return r.MostApart(workload, rooms)
	}
}

// isKeptOffByOthers reports an objection that the workload's own pods cannot lift.
func (w *workloadRules) isKeptOffByOthers(node int) bool {
	return w.isRepelled(node) || !w.meetsAffinity(node) || slices.ContainsFunc(w.spreads, func(s spread) bool {
		return s.domainOf[node] == noDomain || s.self == 0 && s.at(node)-s.floor() > s.maxSkew
	})
}

// CountsAsOwn reports whether an existing pod counts toward just those of the workload's rules that its new pods do.
func (r *Rules) CountsAsOwn(workload int, pod *cluster.Pod) bool {
	effect := r.EffectOfPod(pod)
	w := r.workloads[workload]
	differs := func(c *counter) bool { return slices.Contains(effect, c) != slices.Contains(w.effect, c) }
	return !slices.ContainsFunc(w.antiAffinityCounts, differs) && !slices.ContainsFunc(w.affinityCounts, differs) &&
		!slices.ContainsFunc(w.spreads, func(s spread) bool { return differs(s.counter) })
}
