package planner_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/test/synthetic"
)

const toyCPUsPerNUMA = 6

// toyRollout is a Deployment's update in plain numbers, which mayStall plays with no code of the product's.
type toyRollout struct {
	// start has an entry for each node. Node i is in zone i%2.
	start                        []toyNode
	oldCPUs, newCPUs             int
	replicas, surge, unavailable int
	// The rules hold for both revisions. With byRevision, a spread counts only the pods of one.
	apart, byZone, byNode, byRevision bool
}

// toyNode counts free CPUs and old pods by NUMA node.
type toyNode struct {
	free, old [2]int
	updated   int
}

func (n toyNode) oldPods() int { return n.old[0] + n.old[1] }

func randomRollout(random *rand.Rand) toyRollout {
	p := toyRollout{oldCPUs: 1 + random.IntN(3), newCPUs: 1 + random.IntN(3), unavailable: random.IntN(3)}
	p.surge = max(random.IntN(2), 1-p.unavailable)
	p.apart, p.byZone, p.byNode = random.IntN(6) == 0, random.IntN(4) == 0, random.IntN(4) == 0
	for range 2 + random.IntN(2) {
		var node toyNode
		for numa := range 2 {
			node.old[numa] = random.IntN(3)
			if p.apart {
				node.old[numa] = min(node.old[numa], numa)
			}
			node.free[numa] = random.IntN(min(toyCPUsPerNUMA-node.old[numa]*p.oldCPUs, 4) + 1)
		}
		p.start = append(p.start, node)
		p.replicas += node.oldPods()
	}
	if p.replicas == 0 {
		return randomRollout(random)
	}
	// The planner gives the pods that the old ReplicaSet adds the new pods' spread.
	added, removed := random.IntN(4)/3, random.IntN(4)/3
	change := added - removed
	p.byRevision = change <= 0 && random.IntN(3) == 0
	p.replicas = max(p.replicas+change, 1)
	return p
}

func (p toyRollout) allows(nodes []toyNode, node int) bool {
	var zones [2]int
	counts := make([]int, len(nodes))
	for i, n := range nodes {
		counts[i] = n.updated
		if !p.byRevision {
			counts[i] += n.oldPods()
		}
		zones[i%2] += counts[i]
	}
	return (!p.apart || nodes[node].updated+nodes[node].oldPods() == 0) &&
		(!p.byZone || zones[node%2] <= zones[1-node%2]) && (!p.byNode || counts[node] == slices.Min(counts))
}

// mayStall tries every order. pending counts the pods that the old ReplicaSet has added, and that have no node yet.
func (p toyRollout) mayStall(nodes []toyNode, pending int, seen map[string]bool) bool {
	key := fmt.Sprint(nodes, pending)
	old, updated := pending, 0
	for _, n := range nodes {
		old, updated = old+n.oldPods(), updated+n.updated
	}
	if seen[key] || updated == p.replicas {
		return false
	}
	seen[key] = true
	canMove, stalls := false, false
	move := func(node, pending int, change func(*toyNode)) {
		next := slices.Clone(nodes)
		change(&next[node])
		canMove, stalls = true, stalls || p.mayStall(next, pending, seen)
	}
	mayEnd := old+updated > p.replicas-p.unavailable
	if mayEnd && pending > 0 {
		move(0, pending-1, func(*toyNode) {})
	}
	for node, n := range nodes {
		for numa := range 2 {
			if mayEnd && pending == 0 && n.old[numa] > 0 {
				move(node, 0, func(n *toyNode) { n.old[numa]--; n.free[numa] += p.oldCPUs })
			}
		}
		if !p.allows(nodes, node) {
			continue
		}
		// The kubelet takes the first NUMA node that has room.
		numaFor := func(cpus int) int { return slices.IndexFunc(n.free[:], func(free int) bool { return free >= cpus }) }
		if numa := numaFor(p.oldCPUs); numa >= 0 && pending > 0 {
			move(node, pending-1, func(n *toyNode) { n.old[numa]++; n.free[numa] -= p.oldCPUs })
		}
		if numa := numaFor(p.newCPUs); numa >= 0 && old+updated < p.replicas+p.surge {
			move(node, pending, func(n *toyNode) { n.updated++; n.free[numa] -= p.newCPUs })
		}
	}
	return stalls || !canMove
}

func (p toyRollout) template(cpus int, revision string) corev1.PodTemplateSpec {
	spec := synthetic.Pod(synthetic.App("app", fmt.Sprintf("cpu=%d memory=1Mi", cpus))).Spec
	if p.apart {
		terms := []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: selecting(0)}}
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
	spreadBy := func(key string) {
		constraint := corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting(0),
		}
		if p.byRevision {
			constraint.MatchLabelKeys = []string{"revision"}
		}
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, constraint)
	}
	if p.byZone {
		spreadBy(corev1.LabelTopologyZone)
	}
	if p.byNode {
		spreadBy(corev1.LabelHostname)
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "0", "revision": revision}}, Spec: spec}
}

func (p toyRollout) check() planner.Result {
	hardware := synthetic.Hardware{Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: toyCPUsPerNUMA, Threads: 1, MemoryPerNUMA: synthetic.Gi}
	old := p.template(p.oldCPUs, "old")
	var hosts []*synthetic.Host
	for i, node := range p.start {
		h := synthetic.New(fmt.Sprint("n", i), hardware).Label(corev1.LabelTopologyZone, fmt.Sprint(i%2))
		for numa := range 2 {
			next := numa * toyCPUsPerNUMA
			hold := func(cpus int) *corev1.Pod {
				h.Hold(fmt.Sprint("pod-", i, "-", next), synthetic.Span(next, cpus).String(), synthetic.Mi, fmt.Sprint(numa))
				next += cpus
				return h.Pods[len(h.Pods)-1]
			}
			for range node.old[numa] {
				pod := hold(p.oldCPUs)
				pod.Labels, pod.Spec.Affinity, pod.Spec.TopologySpreadConstraints = old.Labels, old.Spec.Affinity, old.Spec.TopologySpreadConstraints
				pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web", Controller: new(true)}}
			}
			if others := toyCPUsPerNUMA - node.free[numa] - node.old[numa]*p.oldCPUs; others > 0 {
				hold(others)
			}
		}
		hosts = append(hosts, h)
	}
	w := workload.New("deployment/web", p.template(p.newCPUs, "new"))
	w.Owner, w.Replicas = "replicaset/web", p.replicas
	w.Strategy = &kinds.Strategy{MaxSurge: intstr.FromInt(p.surge), MaxUnavailable: intstr.FromInt(p.unavailable)}
	result := synthetic.Cluster(hosts...).Check([]workload.Workload{w})
	result.Qualify(nil)
	return result
}

func TestNoRolloutFitsThatMayStall(t *testing.T) {
	random := rand.New(rand.NewPCG(26, 1))
	fits, stalls := 0, 0
	for range 500 {
		p := randomRollout(random)
		pending := p.replicas
		for _, node := range p.start {
			pending -= node.oldPods()
		}
		mayStall := p.mayStall(p.start, max(pending, 0), map[string]bool{})
		switch got := p.check(); {
		case got.Outcome == planner.Placed && mayStall:
			t.Fatalf("%+v may stall, and is said to fit", p)
		case got.Outcome == planner.Placed:
			fits++
		case got.Workloads[0].Stall != nil:
			stalls++
		}
	}
	if fits < 125 || stalls < 25 {
		t.Errorf("the rollouts are one-sided: %d fit, and %d stall", fits, stalls)
	}
}

func TestTheEndsOfTwoPodsMayMakeRoomForOnlyOne(t *testing.T) {
	p := toyRollout{oldCPUs: 2, newCPUs: 3, replicas: 3, surge: 1}
	p.start = []toyNode{{free: [2]int{1, 0}, old: [2]int{2, 0}}, {free: [2]int{4, 0}, old: [2]int{1, 0}}}
	if got := p.check(); got.Outcome != planner.NotKnown || got.Workloads[0].Stall == nil {
		t.Errorf("want a stall that depends on the order, got %+v", got)
	}
}

func TestARolloutTooLargeToSearchIsProvedOrNotKnown(t *testing.T) {
	var (
		full   = toyNode{old: [2]int{1, 0}}
		roomy  = toyNode{free: [2]int{4, 6}, old: [2]int{1, 0}}
		gapped = toyNode{free: [2]int{1, 0}, old: [2]int{1, 0}}
	)
	for name, c := range map[string]struct {
		rollout  toyRollout
		node     toyNode
		isProved bool
	}{
		"a full cluster":        {toyRollout{newCPUs: 2, replicas: 70, unavailable: 1}, full, true},
		"pods that grow":        {toyRollout{newCPUs: 3, replicas: 70, unavailable: 1}, gapped, true},
		"more pods":             {toyRollout{newCPUs: 2, replicas: 200, surge: 1}, roomy, true},
		"more and smaller pods": {toyRollout{newCPUs: 1, replicas: 200, surge: 1}, roomy, true},
		"one on each node":      {toyRollout{newCPUs: 2, replicas: 70, unavailable: 1, apart: true, byZone: true}, roomy, true},
		"a spread by zone":      {toyRollout{newCPUs: 2, replicas: 70, surge: 1, byZone: true}, roomy, true},
		"a spread by node":      {toyRollout{newCPUs: 2, replicas: 70, surge: 1, byNode: true}, roomy, true},
		"a spread by revision":  {toyRollout{newCPUs: 2, replicas: 70, surge: 1, byZone: true, byRevision: true}, roomy, true},
		"two spreads":           {toyRollout{newCPUs: 2, replicas: 70, unavailable: 1, byZone: true, byNode: true}, roomy, true},
		"two spreads, twice":    {toyRollout{newCPUs: 2, replicas: 140, surge: 1, byZone: true, byNode: true}, roomy, false},
	} {
		c.rollout.oldCPUs, c.rollout.start = 2, slices.Repeat([]toyNode{c.node}, 70)
		got := c.rollout.check()
		if got.Outcome == planner.Placed != c.isProved || got.HasUnprovedRollout() == c.isProved {
			t.Errorf("%s: got %s (%s)", name, got.Outcome, got.Unmet)
		}
	}
}
