package affinity

import (
	"math"
	"slices"
)

// Ceiling is the most pods of a workload that a rule allows.
type Ceiling struct {
	Pods int
	// Rule is empty if the nodes' room is the limit.
	Rule string
}

// Binds reports whether any rule bears on the workload.
func (r *Rules) Binds(workload int) bool {
	w := r.workloads[workload]
	return len(w.repelledBy)+len(w.drawnTo)+len(w.spreads) > 0
}

// RepelsItself reports whether the node can hold at most one of the workload's pods.
func (r *Rules) RepelsItself(workload, node int) bool {
	w := r.workloads[workload]
	return slices.ContainsFunc(w.repelledBy, func(c *counter) bool {
		return c.domainOf[node] != noDomain && slices.Contains(w.effect, c)
	})
}

// Bars names the filter that keeps the workload off the node wherever the new pods go, or is empty.
func (r *Rules) Bars(workload, node int) string {
	w := r.workloads[workload]
	if slices.ContainsFunc(w.spreads, func(s spread) bool { return s.domainOf[node] == noDomain }) {
		return PodTopologySpread
	}
	othersAdd := func(c *counter) bool { return r.othersAddTo(c, w) }
	mayBeDrawn := w.isDrawn(node) || slices.ContainsFunc(w.drawnTo, othersAdd)
	if w.isRepelled(node) || !mayBeDrawn {
		return InterPodAffinity
	}
	return ""
}

func (r *Rules) othersAddTo(c *counter, w *workloadRules) bool {
	return slices.ContainsFunc(r.workloads, func(other *workloadRules) bool {
		return other != w && slices.Contains(other.effect, c)
	})
}

// Ceiling returns a number of the workload's pods that no plan exceeds, given each node's room for them. It
// must be called before any new pod is counted.
func (r *Rules) Ceiling(workload int, rooms []int) Ceiling {
	w := r.workloads[workload]
	lowest := Ceiling{Pods: sum(rooms)}
	consider := func(pods int, rule string) {
		if pods < lowest.Pods {
			lowest = Ceiling{pods, rule}
		}
	}
	rooms = slices.Clone(rooms)
	for node := range rooms {
		if r.Bars(workload, node) != "" {
			rooms[node] = 0
		}
	}
	consider(sum(rooms), "pod affinity or topology spread")
	for _, c := range w.repelledBy {
		if !slices.Contains(w.effect, c) {
			continue
		}
		byDomain, pods := c.roomByDomain(rooms)
		for _, room := range byDomain {
			pods += min(room, 1)
		}
		consider(pods, "pod anti-affinity")
	}
	for _, c := range w.drawnTo {
		// If only the workload's own pods can draw it, they all follow the first into one domain.
		if c.total == 0 && c.domains > 0 && !r.othersAddTo(c, w) {
			byDomain, _ := c.roomByDomain(rooms)
			consider(slices.Max(byDomain), "pod affinity")
		}
	}
	for _, s := range w.spreads {
		if slices.Contains(w.effect, s.counter) && !r.othersAddTo(s.counter, w) {
			consider(s.ceiling(rooms), "topology spread")
		}
	}
	return lowest
}

// ceiling lets each domain fill up to maxSkew above the domain that can hold the fewest.
func (s spread) ceiling(rooms []int) (pods int) {
	byDomain, _ := s.roomByDomain(rooms)
	floor := math.MaxInt
	for domain, room := range byDomain {
		floor = min(floor, s.pods[domain]+room)
	}
	if s.domains < s.minDomains {
		floor = 0
	}
	for domain, room := range byDomain {
		pods += min(room, max(floor+s.maxSkew-s.pods[domain], 0))
	}
	return pods
}

func (t *topology) roomByDomain(rooms []int) (byDomain []int, outside int) {
	byDomain = make([]int, t.domains)
	for node, room := range rooms {
		if t.domainOf[node] == noDomain {
			outside += room
		} else {
			byDomain[t.domainOf[node]] += room
		}
	}
	return byDomain, outside
}

func sum(numbers []int) (total int) {
	for _, number := range numbers {
		total += number
	}
	return total
}
