package admission

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// Remedy is one change after which the predictor admits the pod. One kind of change is set.
type Remedy struct {
	// Container should ask for Requests instead. IsLarger is set if each of those is more than it asks for now.
	Container string          `json:"container,omitempty"`
	Requests  kubelet.Amounts `json:"requests,omitempty"`
	IsLarger  bool            `json:"larger,omitempty"`
	// Gone is pods that must all leave the node. None of them can be spared.
	Gone []kubelet.PodName `json:"gone,omitempty"`
	// Scope and Policy are other settings for the topology manager.
	Scope  kubelet.TopologyScope  `json:"scope,omitempty"`
	Policy kubelet.TopologyPolicy `json:"policy,omitempty"`
}

// Remedies returns the smallest change of each kind that gets a rejected pod past the kubelet. One that gives up devices
// comes last. gone is nil, or one of WaysToMakeRoom. Of the changes to a container's requests, only those are tried for
// which isAllowed is true.
func (n *Node) Remedies(p *Pod, gone []kubelet.PodName, isAllowed func(Remedy) bool) []Remedy {
	verdict := n.PredictBound(p)
	if verdict.Outcome != Reject || n.unknownReason != "" {
		return nil
	}
	remedies, withFewerDevices := n.resize(p, verdict, isAllowed)
	if gone != nil {
		remedies = append(remedies, Remedy{Gone: gone})
	}
	// Other settings are tried on the published state, which lacks the pods that were applied since.
	// They are no advice where the present ones are not known.
	if len(n.tracked) > 0 || n.variants != nil {
		return append(remedies, withFewerDevices...)
	}
	scope := kubelet.ScopePod
	if n.rules.podScope {
		scope = kubelet.ScopeContainer
	}
	if n.withConfig(func(s *kubelet.Config) { s.Scope = scope }).admits(p) {
		remedies = append(remedies, Remedy{Scope: scope})
	}
	// A looser policy gives up alignment for every pod, so it is the last way for the pod to keep its devices.
	for _, policy := range []kubelet.TopologyPolicy{kubelet.PolicyRestricted, kubelet.PolicyBestEffort} {
		loosen := func(s *kubelet.Config) { s.Policy = policy }
		if remedies == nil && n.rules.policy.RejectsUnaligned() && n.withConfig(loosen).admits(p) {
			remedies = append(remedies, Remedy{Policy: policy})
		}
	}
	return append(remedies, withFewerDevices...)
}

// NeverAdmits reports whether the node lacks the resources for the pod whatever other pods come or go.
func (n *Node) NeverAdmits(p *Pod) bool {
	containers := p.viewOn(n).request.Containers
	if n.unknownReason != "" || len(containers) == 0 || slices.ContainsFunc(p.Footprint.Other.Resources(), n.mayGetMoreOf) {
		return false
	}
	empty := n.emptied()
	verdict := empty.PredictBound(p)
	switch shortage := verdict.Shortage; {
	case shortage == nil:
		return verdict.Outcome == Reject && empty.checkAllocatable(p) != nil
	case shortage.IsOfRequest || shortage.fitsNoNUMANode():
		return true
	case shortage.Reason == TopologyAffinityError && (shortage.Container == "" || shortage.Container == containers[0].Name):
		// Other pods only take hints away.
		return true
	default:
		// Another pod could send a container to another NUMA node, and so leave room for the next container.
		return !empty.IsSteerable(p)
	}
}

// mayGetMoreOf reports whether devices of the resource may yet turn healthy, or their plugin come back.
func (n *Node) mayGetMoreOf(resource kubelet.Resource) bool {
	if !resource.IsExtended() {
		return false
	}
	object := n.snapshot.Object
	if object == nil {
		return true
	}
	healthy := n.Allocatable(resource)
	return healthy == 0 || healthy < kubelet.Value(object.Status.Capacity[corev1.ResourceName(resource)])
}

// admits is PredictBound without the words.
func (n *Node) admits(p *Pod) bool {
	var sim Simulator
	return n.firstObjection(checksBeforeManagers(), p) == nil &&
		sim.Admit(n, p).Outcome == Admit &&
		n.firstObjection(checksAfterManagers(), p) == nil
}

// WaysToMakeRoom yields sets of pods whose leaving gets a rejected pod admitted, and of which none can be
// spared: first single pods, and then longer lists, the shortest first.
func (n *Node) WaysToMakeRoom(p *Pod, mayMove func(kubelet.PodName) bool) iter.Seq[[]kubelet.PodName] {
	return func(yield func([]kubelet.PodName) bool) {
		if n.unknownReason != "" || n.admits(p) {
			return
		}
		pods := slices.DeleteFunc(n.podsByBurden(), func(pod kubelet.PodName) bool { return !mayMove(pod) })
		for _, pod := range pods {
			gone := []kubelet.PodName{pod}
			if n.Without(gone).admits(p) && !yield(gone) {
				return
			}
		}
		for _, gone := range n.listsToMove(pods, p) {
			if !yield(gone) {
				return
			}
		}
	}
}

// listsToMove tries all of the pods, and those of each NUMA node.
func (n *Node) listsToMove(pods []kubelet.PodName, p *Pod) (found [][]kubelet.PodName) {
	lists := [][]kubelet.PodName{pods}
	zones, _ := n.snapshot.Topology.ZoneTotals()
	for _, zone := range zones {
		here := sets.New[kubelet.PodName]()
		for _, held := range zone.Pods {
			here.Insert(held.Pod.PodName)
		}
		isElsewhere := func(pod kubelet.PodName) bool { return !here.Has(pod) }
		lists = append(lists, slices.DeleteFunc(slices.Clone(pods), isElsewhere))
	}
	for _, list := range lists {
		if gone := n.fewestOf(list, p); len(gone) > 1 {
			found = append(found, gone)
		}
	}
	slices.SortStableFunc(found, func(a, b []kubelet.PodName) int { return cmp.Compare(len(a), len(b)) })
	return found
}

// fewestOf returns some of the pods whose leaving gets p admitted and of which none can be spared, or nil.
func (n *Node) fewestOf(pods []kubelet.PodName, p *Pod) []kubelet.PodName {
	if len(pods) < 2 || !n.Without(pods).admits(p) {
		return nil
	}
	// Sparing long runs of pods first keeps the number of trials near the length of the answer.
	for run := len(pods) / 2; run > 0; run /= 2 {
		for start := 0; start < len(pods); {
			fewer := slices.Delete(slices.Clone(pods), start, min(start+run, len(pods)))
			if n.Without(fewer).admits(p) {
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
	for _, bound := range n.pods {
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
	for _, bound := range n.pods {
		if bound.Fixed {
			delete(burdens, bound.Pod)
		}
	}
	return slices.SortedFunc(maps.Keys(burdens), func(x, y kubelet.PodName) int {
		a, b := burdens[x], burdens[y]
		return cmp.Or(
			cmp.Compare(b.wasted, a.wasted),
			cmp.Compare(a.milliCPU, b.milliCPU),
			cmp.Compare(a.memory, b.memory),
			cmp.Compare(x.String(), y.String()),
		)
	})
}

// RejectedByManagers reports whether a resource manager rejects the pod. The reason does not say so, since from 1.38
// the managers share OutOfcpu and OutOfmemory with the check of the Node's allocatable.
func (v *Verdict) RejectedByManagers() bool { return v.Shortage != nil }

// WhyNotPinned says why the pod, or an app container of it, has no CPUs of its own on the node. It is empty if
// they all have.
func (n *Node) WhyNotPinned(p *Pod) string {
	view := p.viewOn(n)
	if cause := view.whyNothingIsPinned(); cause != "" {
		return cause
	}
	if n.snapshot.Topology.Config.CPUManager == kubelet.ManagerOff {
		return "the node's CPU manager is off"
	}
	for i, container := range view.request.Containers {
		if container.App && container.CPUs == 0 {
			return view.whyNoOwnCPUs(i)
		}
	}
	return ""
}
