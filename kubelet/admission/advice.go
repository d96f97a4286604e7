package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// Remedy is one change after which the predictor admits the pod. One kind of change is set.
type Remedy struct {
	// Container should ask for Requests instead.
	Container string          `json:"container,omitempty"`
	Requests  kubelet.Amounts `json:"requests,omitempty"`
	// Gone is pods that must all leave the node. None of them can be spared.
	Gone []kubelet.PodName `json:"gone,omitempty"`
	// Scope and Policy are other settings for the topology manager.
	Scope  kubelet.TopologyScope  `json:"scope,omitempty"`
	Policy kubelet.TopologyPolicy `json:"policy,omitempty"`
}

// Remedies returns the smallest change of each kind that gets a rejected pod past the kubelet.
func (n *Node) Remedies(p *Pod) (remedies []Remedy) {
	verdict := n.PredictBound(p)
	if verdict.Outcome != Reject || n.unknownReason != "" {
		return nil
	}
	if remedy, found := n.resize(p, verdict); found {
		remedies = append(remedies, remedy)
	}
	if gone := n.podsToMove(p); gone != nil {
		remedies = append(remedies, Remedy{Gone: gone})
	}
	scope := kubelet.ScopePod
	if n.rules.podScope {
		scope = kubelet.ScopeContainer
	}
	if n.withConfig(func(s *kubelet.Config) { s.Scope = scope }).admits(p) {
		remedies = append(remedies, Remedy{Scope: scope})
	}
	// A looser policy gives up alignment for every pod, so it is the last resort.
	for _, policy := range []kubelet.TopologyPolicy{kubelet.PolicyRestricted, kubelet.PolicyBestEffort} {
		if remedies == nil && n.rules.policy.RejectsUnaligned() && n.withConfig(func(s *kubelet.Config) { s.Policy = policy }).admits(p) {
			remedies = append(remedies, Remedy{Policy: policy})
		}
	}
	return remedies
}

// admits is PredictBound without the words.
func (n *Node) admits(p *Pod) bool {
	var sim Simulator
	return n.firstObjection(checksBeforeManagers(), p) == nil &&
		sim.Admit(n, p).Outcome == Admit &&
		n.firstObjection(checksAfterManagers(), p) == nil
}

// maxResizes bounds the requests that are tried for one rejection.
const maxResizes = 2000

// resize finds the change to one container's requests that gives up the least share of them.
func (n *Node) resize(p *Pod, verdict Verdict) (remedy Remedy, found bool) {
	type candidate struct {
		Remedy
		loss float64
	}
	var candidates []candidate
	for spec := range kubelet.ContainersOf(&p.manifest.Spec) {
		own := []candidate{{Remedy: Remedy{Container: spec.Name, Requests: kubelet.Amounts{}}}}
		for _, name := range slices.Sorted(maps.Keys(spec.Resources.Requests)) {
			resource, now := kubelet.Resource(name), kubelet.Value(spec.Resources.Requests[name])
			others := n.otherAmounts(p, verdict, spec, resource)
			for _, base := range own {
				for _, value := range others {
					if len(base.Requests) < 2 && len(own) < maxResizes {
						requests := maps.Clone(base.Requests)
						requests[resource] = value
						// A whole unit for each resource puts every single change before any pair.
						own = append(own, candidate{Remedy{Container: spec.Name, Requests: requests}, base.loss + 1 + lossOf(now, value)})
					}
				}
			}
		}
		candidates = append(candidates, own[1:]...)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.loss, b.loss) })
	for _, c := range candidates[:min(len(candidates), maxResizes)] {
		if n.admits(p.resized(c.Container, c.Requests)) {
			return c.Remedy, true
		}
	}
	return Remedy{}, false
}

func lossOf(now, then int64) float64 {
	return float64(max(now-then, then-now)) / float64(max(now, then))
}

// otherAmounts returns the requests worth trying: those that just fit some NUMA node, or the Node.
func (n *Node) otherAmounts(p *Pod, verdict Verdict, spec *corev1.Container, resource kubelet.Resource) (amounts []int64) {
	now, unit := kubelet.Value(spec.Resources.Requests[corev1.ResourceName(resource)]), int64(1)
	whole, left := p.Footprint.Other[resource], n.unrequested(resource, Kubelet)
	switch {
	case resource == kubelet.CPU:
		whole, left, unit = divideUp(p.Footprint.MilliCPU, 1000), left/1000, n.cpuUnit()
	case resource == kubelet.Memory:
		whole, unit = p.Footprint.Memory, mebibyte
	case resource.IsHugepages():
		page, err := apiresource.ParseQuantity(strings.TrimPrefix(string(resource), corev1.ResourceHugePagesPrefix))
		if unit = kubelet.Value(page); err != nil || unit == 0 {
			return nil
		}
	}
	amounts = []int64{now, now - (whole - left)}
	if s := verdict.Shortage; s != nil {
		var free []int64
		for _, supply := range s.Free {
			free = append(free, supply.Amounts[resource])
		}
		slices.SortFunc(free, func(a, b int64) int { return cmp.Compare(b, a) })
		for i, amount := range free {
			// In pod scope the other containers need their part of it too.
			others := max(s.Needs[resource]-now, 0)
			amounts = append(amounts, amount, amount-others, total(free[:i+1])-others)
		}
		if !resource.IsMemory() {
			amounts = append(amounts, now-unit, unit)
		}
	}
	for i := range amounts {
		amounts[i] = amounts[i] / unit * unit
	}
	amounts = slices.DeleteFunc(amounts, func(amount int64) bool { return amount <= 0 || amount >= now })
	if resource == kubelet.CPU && now%unit != 0 {
		amounts = append(amounts, divideUp(now, unit)*unit)
	}
	slices.Sort(amounts)
	return slices.Compact(amounts)
}

// podsToMove returns one pod if that is enough, and else the shortest list found.
func (n *Node) podsToMove(p *Pod) []kubelet.PodName {
	pods := n.podsByBurden()
	for _, pod := range pods {
		if n.without([]kubelet.PodName{pod}).admits(p) {
			return []kubelet.PodName{pod}
		}
	}
	lists := [][]kubelet.PodName{pods}
	zones, _ := n.snapshot.Topology.ZoneTotals()
	for _, zone := range zones {
		here := sets.New[kubelet.PodName]()
		for _, held := range zone.Pods {
			here.Insert(held.Pod.PodName)
		}
		lists = append(lists, slices.DeleteFunc(slices.Clone(pods), func(pod kubelet.PodName) bool { return !here.Has(pod) }))
	}
	var best []kubelet.PodName
	for _, list := range lists {
		gone := n.fewestOf(list, p)
		if gone != nil && (best == nil || len(gone) < len(best)) {
			best = gone
		}
	}
	return best
}

// fewestOf returns some of the pods whose leaving gets p admitted and of which none can be spared, or nil.
func (n *Node) fewestOf(pods []kubelet.PodName, p *Pod) []kubelet.PodName {
	if len(pods) < 2 || !n.without(pods).admits(p) {
		return nil
	}
	// Sparing long runs of pods first keeps the number of trials near the length of the answer.
	for run := len(pods) / 2; run > 0; run /= 2 {
		for start := 0; start < len(pods); {
			fewer := slices.Delete(slices.Clone(pods), start, min(start+run, len(pods)))
			if n.without(fewer).admits(p) {
				pods = fewer
			} else {
				start += run
			}
		}
	}
	return pods
}

// podsByBurden returns the pods that could move: first those that waste CPUs on finished init
// containers, then the smallest.
func (n *Node) podsByBurden() []kubelet.PodName {
	type burden struct{ wasted, milliCPU, memory int64 }
	burdens := map[kubelet.PodName]burden{}
	for _, bound := range n.snapshot.Pods {
		burdens[bound.Pod] = burden{0, bound.MilliCPU, bound.Memory}
	}
	for _, holder := range n.snapshot.Topology.Allocations.Pods {
		if holder.Pod == kubelet.AllPods() {
			return nil
		}
		b := burdens[holder.Pod.PodName]
		b.wasted, b.milliCPU = int64(holder.InitOnlyCPUs().Size()), max(b.milliCPU, 1000*int64(holder.CPUs().Size()))
		burdens[holder.Pod.PodName] = b
	}
	for _, bound := range n.snapshot.Pods {
		if bound.Fixed {
			delete(burdens, bound.Pod)
		}
	}
	return slices.SortedFunc(maps.Keys(burdens), func(x, y kubelet.PodName) int {
		a, b := burdens[x], burdens[y]
		return cmp.Or(cmp.Compare(b.wasted, a.wasted), cmp.Compare(a.milliCPU, b.milliCPU), cmp.Compare(a.memory, b.memory), cmp.Compare(x.String(), y.String()))
	})
}
