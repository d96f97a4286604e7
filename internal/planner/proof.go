package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner/volumes"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// maxProofParts bounds the parts whose room is counted on every node in search of a proof.
const maxProofParts = 16

// disprove looks for a short proof that there is no plan. It passes over the parts that are known to fit by
// themselves, of which placed has all the pods. isStill says that no pod of the cluster comes or goes meanwhile.
func (p *problem) disprove(placed []int, isStill bool) string {
	tried := 0
	for i, part := range p.parts {
		if placed[i] == part.Replicas || tried == maxProofParts {
			continue
		}
		tried++
		if part.Forbidden != "" {
			return part.Refusal()
		}
		rooms, byVolumes := p.mostOnEachNode(part, isStill && len(p.parts) == 1)
		if ties := part.ties(); ties != nil && part.Replicas > 1 && p.open > 0 && slices.Max(rooms) < part.Replicas {
			room := roomFor(slices.Max(rooms), &part.Workload)
			return fmt.Sprintf("sharing the ResourceClaim %s takes one node, which leaves %s", ties[0].Name, room)
		}
		ceiling := p.rules.Ceiling(i, rooms)
		switch room := roomFor(ceiling.Pods, &part.Workload); {
		case ceiling.Pods >= part.Replicas:
		case part.OnePerNode && part.Replicas == 1:
			return part.Title() + " has no room on the one node that it selects"
		case part.OnePerNode:
			return fmt.Sprintf("%s has room on %d of the %d nodes that it selects", part.Title(), ceiling.Pods, part.Replicas)
		case ceiling.Rule != "":
			return ceiling.Rule + " leaves " + room
		case byVolumes:
			return part.volumes.Tie + ", which leaves " + room
		default:
			return cmp.Or(p.disproveByDevices(), "the nodes have "+room+part.fixedClaim())
		}
	}
	if proof := cmp.Or(p.disproveByDevices(), p.disproveByApartness()); proof != "" || !isStill {
		return cmp.Or(proof, p.disproveByTotal(kubelet.CPU), p.disproveByTotal(kubelet.Memory))
	}
	return cmp.Or(p.disproveByPlaces(), p.disproveByTotal(kubelet.CPU), p.disproveByTotal(kubelet.Memory))
}

// mostOnEachNode returns a number of the part's pods that each node cannot exceed, and whether volumes lower any.
func (p *problem) mostOnEachNode(part *part, isAlone bool) (rooms []int, byVolumes bool) {
	rooms = eachNode(p, part, func(sim *admission.Simulator, node *Node) int {
		return node.outlook.Most(sim, part.candidate, part.Replicas, isAlone)
	})
	for node := range rooms {
		limit := p.mostOn(part, node)
		byVolumes = byVolumes || limit < rooms[node] && !part.OnePerNode
		rooms[node] = min(rooms[node], limit)
	}
	return append(rooms, make([]int, len(p.nodes)-p.open)...), byVolumes
}

// disproveByApartness is for a workload whose parts each fit, and that may have only one pod in each domain.
func (p *problem) disproveByApartness() string {
	for parent, parts := range p.partsOf {
		w := &p.workloads[parent]
		if len(parts) == 1 || p.selectedOwnLabels(w) != nil {
			continue
		}
		whole := *parts[0]
		whole.Replicas, whole.volumes = w.Replicas, volumes.Rule{}
		rooms, _ := p.mostOnEachNode(&whole, false)
		if most := p.rules.MostApart(whole.index, rooms); most < w.Replicas {
			return "the nodes have " + roomFor(most, w)
		}
	}
	return ""
}

// disproveByDevices names an extended resource or a size of hugepages of which the nodes have too little in all.
func (p *problem) disproveByDevices() string {
	resources := sets.New[kubelet.Resource]()
	for _, part := range p.parts {
		resources.Insert(part.candidate.Footprint.Other.Resources()...)
	}
	for _, resource := range sets.List(resources) {
		// DRA may serve the resource on a node that does not list it.
		_, isServed := p.shared.deviceClasses[resource]
		if resource.IsExtended() && (isServed || p.Lacks(cluster.PartDeviceClasses)) {
			continue
		}
		if proof := p.disproveByTotal(resource); proof != "" {
			return proof
		}
	}
	return ""
}

func (p *problem) disproveByTotal(resource kubelet.Resource) string {
	var wanted, left int64
	var asking []*candidate
	for _, part := range p.parts {
		if amount := part.candidate.Footprint.AmountOf(resource); amount > 0 && part.Replicas > 0 {
			wanted = kubelet.ClampAmount(wanted + saturatedProduct(part.Replicas, amount))
			asking = append(asking, part.candidate)
		}
	}
	for _, node := range p.nodes[:p.open] {
		if node.Object == nil {
			return ""
		}
		mayTake := func(c *candidate) bool { return node.likely().MayTake(cmp.Or(c.IfTolerated, c.Pod)) }
		if slices.ContainsFunc(asking, mayTake) {
			left += node.likely().Unrequested(resource)
		}
	}
	switch {
	case wanted <= left:
		return ""
	case resource == kubelet.CPU:
		return fmt.Sprintf("the pods request %g CPUs, and their nodes have %g left", float64(wanted)/1000, float64(left)/1000)
	case resource.IsExtended():
		return fmt.Sprintf("the pods request %d %s, and their nodes have %d left", wanted, resource, left)
	default:
		return fmt.Sprintf("the pods request %dMi of %s, and their nodes have %dMi left", wanted>>20, resource, left>>20)
	}
}

func saturatedProduct(count int, amount int64) int64 {
	if count > 0 && amount > math.MaxInt64/2/int64(count) {
		return math.MaxInt64 / 2
	}
	return int64(count) * amount
}

// disproveByPlaces adds up the most pods, of any mix of the workloads, that each node could take.
func (p *problem) disproveByPlaces() string {
	e := p.newExplorer()
	places := 0
	for node := range p.open {
		places += e.mostPods(e.rootOf(node))
		if e.isSpent() || p.firstUnknown != "" || places >= p.pods() {
			return ""
		}
	}
	return fmt.Sprintf("there are %d pods, and the nodes have places for at most %d", p.pods(), places)
}

// whatMayMakeRoom is for a problem that has no plan as the nodes stand. It names the pods whose leaving could change
// that, or is empty if a proof holds without them too. No new pod may be counted in the rules.
func (p *problem) whatMayMakeRoom() string {
	if w := p.mayAlreadyRun(); w != nil {
		return "pods with the labels of " + w.Name + " run already, and it is not known whether it replaces them"
	}
	victim := p.firstVictim()
	isLeaving := func(pod *cluster.Pod) bool { return pod.Terminating || p.mayPreempt(pod) }
	relaxed := p.without(isLeaving)
	if len(relaxed.gone) == len(p.gone) {
		return ""
	}
	// Affinity and spread can need a pod to stay, so a proof without that pod would be no proof.
	needsVictim := slices.ContainsFunc(relaxed.gone, func(pod *cluster.Pod) bool { return p.mayPreempt(pod) && p.rules.MayNeed(pod) })
	other := relaxed.newProblem(p.workloads)
	switch {
	case victim == nil && other.solveOnNodes().Outcome == Impossible:
		return ""
	case victim == nil:
		return "terminating pods have yet to give their room back"
	case !needsVictim && other.disprove(make([]int, len(other.parts)), false) != "":
		return ""
	}
	return fmt.Sprintf("its scheduler may preempt pods of a lower priority, such as %s", victim.Ref.PodName)
}

// mayAlreadyRun returns a workload of an operator whose pods cannot be told from others, if some may be its own.
func (p *problem) mayAlreadyRun() *workload.Workload {
	for i := range p.workloads {
		w := &p.workloads[i]
		if w.Owner != "" || w.IsComplete || w.Creator.Kind == "" || len(w.Labels()) == 0 {
			continue
		}
		selector := labels.ValidatedSetSelector(w.Labels())
		mayBeItsOwn := func(pod *cluster.Pod) bool {
			return pod.Template != nil && selector.Matches(labels.Set(pod.Template.Labels))
		}
		if slices.ContainsFunc(p.shared.activePods()[w.Namespace], mayBeItsOwn) {
			return w
		}
	}
	return nil
}

func (p *problem) mayPreempt(pod *cluster.Pod) bool {
	if p.preemptor == nil {
		return false
	}
	return pod.Node != "" && !pod.Terminating && p.preemptor.MayPreempt(pod.Priority())
}

// firstVictim returns a pod that may be preempted and that holds much, or nil.
func (p *problem) firstVictim() (victim *cluster.Pod) {
	for _, node := range p.nodes[:p.open] {
		for i := range node.Pods {
			pod := &node.Pods[i]
			if pod.Active() && p.mayPreempt(pod) && (victim == nil || pod.MilliCPU > victim.MilliCPU) {
				victim = pod
			}
		}
	}
	return victim
}

// roomFor spells a number of a workload's replicas that is too low: "room for 2 of 3 pods of deployment/web".
func roomFor(pods int, w *workload.Workload) string {
	switch {
	case w.Replicas == 1 && w.IsOnePod():
		return "no room for " + w.Title()
	case w.Replicas == 1:
		return "no room for a new pod of " + w.Name
	case pods == 0:
		return strings.TrimSuffix(fmt.Sprintf("no room for any of the %d pods of %s", w.Replicas, w.Name), " of ")
	default:
		return strings.TrimSuffix(fmt.Sprintf("room for %d of %d pods of %s", pods, w.Replicas, w.Name), " of ")
	}
}
