package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/kubelet"
)

// Move is where a displaced pod's replacement would go.
type Move struct {
	Pod  kubelet.PodName `json:"pod"`
	From string          `json:"from"`
	// To is empty for a pod for which no room was found.
	To   string `json:"to,omitempty"`
	NUMA []int  `json:"numa,omitempty"`
}

// displacedPods is pods that need another node, with one workload for each set of equal pods.
type displacedPods struct {
	workloads []fleet.Workload
	pods      [][]*fleet.Pod
	// guessed is set if only the sums of some pods' requests are known.
	guessed bool
}

func groupDisplaced(pods []*fleet.Pod) (d displacedPods) {
	type kind struct {
		namespace, controller string
		template              *fleet.Template
		qos                   corev1.PodQOSClass
	}
	indexes := map[kind]int{}
	for _, pod := range pods {
		key := kind{pod.Ref.Namespace, pod.Controller(), pod.Template(), pod.QoS}
		index, seen := indexes[key]
		if !seen || key.template == nil {
			index = len(d.workloads)
			indexes[key] = index
			w, exact := pod.Replacement()
			d.guessed = d.guessed || !exact
			d.workloads = append(d.workloads, w)
			d.pods = append(d.pods, nil)
		}
		d.pods[index] = append(d.pods[index], pod)
		d.workloads[index].Replicas = len(d.pods[index])
	}
	return d
}

// each visits every pod with its assignment, or with nil. In the layout, its workloads start at the given index.
func (d displacedPods) each(l *layout, first int, visit func(*fleet.Pod, *assignment)) {
	waiting := slices.Clone(d.pods)
	for i, a := range l.assignments {
		if index := a.workload - first; index >= 0 {
			visit(waiting[index][0], &l.assignments[i])
			waiting[index] = waiting[index][1:]
		}
	}
	for _, pod := range slices.Concat(waiting...) {
		visit(pod, nil)
	}
}

// moves puts the pods without room first.
func (d displacedPods) moves(l *layout, first int) []Move {
	var stranded, moved []Move
	d.each(l, first, func(pod *fleet.Pod, a *assignment) {
		if a == nil {
			stranded = append(stranded, Move{Pod: pod.Ref.PodName, From: pod.Node})
		} else {
			moved = append(moved, Move{pod.Ref.PodName, pod.Node, l.nodes[a.node].Name, a.numa})
		}
	})
	return append(stranded, moved...)
}

// Resettle returns the fleet once as many of its displaced pods as possible have found other nodes.
func Resettle(f *fleet.Fleet) (*fleet.Fleet, []Move) {
	if len(f.Displaced) == 0 {
		return f, nil
	}
	displaced := groupDisplaced(f.Displaced)
	s := newProblem(f, displaced.workloads).solve()
	settled := *f
	settled.Displaced = nil
	settled.Nodes = slices.Clone(f.Nodes)
	displaced.each(s.layout, 0, func(pod *fleet.Pod, a *assignment) {
		if a != nil {
			replacement := *pod
			replacement.Ref = a.pod
			replacement.Ref.Namespace = pod.Ref.Namespace
			replacement.Node = s.nodes[a.node].Name
			settled.Nodes[a.node] = settled.Nodes[a.node].With(s.states[a.node], replacement)
		}
	})
	return &settled, displaced.moves(s.layout, 0)
}

// Stranded counts the moves that have nowhere to go.
func Stranded(moves []Move) (count int) {
	for _, move := range moves {
		if move.To == "" {
			count++
		}
	}
	return count
}

// Drain says whether nodes can be drained.
type Drain struct {
	Outcome PlanOutcome `json:"verdict"`
	Unmet   string      `json:"unmet,omitempty"`
	Nodes   []string    `json:"nodes"`
	Moves   []Move      `json:"moves"`
	Blocks  []Block     `json:"budgets,omitempty"`
	// Warnings lists pods, and not nodes, under each remark.
	Warnings []PodRemark `json:"warnings,omitempty"`
}

// Block is a disruption budget that would stop a drain.
type Block struct {
	Budget kubelet.PodName   `json:"budget"`
	Cause  string            `json:"cause"`
	Pods   []kubelet.PodName `json:"pods"`
}

// PodRemark is a warning, and the pods to which it applies.
type PodRemark struct {
	Remark string            `json:"remark"`
	Pods   []kubelet.PodName `json:"pods"`
}

// CanDrain cordons the nodes, and looks for room for their pods on the others.
func CanDrain(f *fleet.Fleet, removals []Removal, g fleet.Grouping) (Drain, error) {
	isDrained, err := matchRemovals(f, removals, g)
	if err != nil {
		return Drain{}, err
	}
	var drain Drain
	var pods []*fleet.Pod
	cordoned := *f
	cordoned.Nodes = slices.Clone(f.Nodes)
	for i, node := range f.Nodes {
		if isDrained(node) {
			drain.Nodes = append(drain.Nodes, node.Name)
			pods = append(pods, node.Movable()...)
			cordoned.Nodes[i] = node.Without(func(pod *fleet.Pod) bool { return !pod.BelongsToItsNode() }).Cordoned()
		}
	}
	displaced := groupDisplaced(pods)
	remaining := cordoned.Select(func(node *fleet.Node) bool { return !isDrained(node) })
	s := newProblem(remaining, displaced.workloads).solve()
	joint := Joint{Outcome: s.outcome, Unmet: s.unmet}
	drain.Moves = append([]Move{}, displaced.moves(s.layout, 0)...)
	drain.Blocks = blocksOf(f, pods, drain.Moves)
	drain.Warnings = displaced.remarks()
	if len(drain.Blocks) > 0 {
		joint.Outcome = Impossible
		joint.Unmet = cmp.Or(joint.Unmet, "a disruption budget would block an eviction")
	}
	switch {
	case f.Lacks(fleet.PartPods) || f.Lacks(fleet.PartNodes):
		joint = Joint{Outcome: PlanNotKnown, Unmet: "the cluster's pods or Nodes could not be read"}
	case displaced.guessed:
		joint = Joint{Outcome: PlanNotKnown, Unmet: "a snapshot of version 1 has only the sums of the pods' requests"}
	case f.Lacks(fleet.PartBudgets) && len(pods) > 0:
		joint.Withhold(PlanNotKnown, "there is room, but the disruption budgets could not be read")
	}
	drain.Outcome = joint.Outcome
	drain.Unmet = joint.Unmet
	return drain, nil
}

// blocksOf takes a budget to recover as each replacement starts. A pod that is not replaced uses it up for good.
func blocksOf(f *fleet.Fleet, pods []*fleet.Pod, moves []Move) (blocks []Block) {
	hasRoom := map[kubelet.PodName]bool{}
	for _, move := range moves {
		hasRoom[move.Pod] = move.To != ""
	}
	covered := map[*fleet.Budget][]kubelet.PodName{}
	lost := map[*fleet.Budget]int{}
	overlaps := map[*fleet.Budget]bool{}
	for _, pod := range pods {
		budgets := f.BudgetsOf(pod)
		for _, budget := range budgets {
			covered[budget] = append(covered[budget], pod.Ref.PodName)
			overlaps[budget] = overlaps[budget] || len(budgets) > 1
			if !hasRoom[pod.Ref.PodName] || pod.Controller() == "" {
				lost[budget]++
			}
		}
	}
	for i := range f.Budgets {
		budget := &f.Budgets[i]
		block := Block{Budget: budget.PodName, Pods: covered[budget]}
		switch {
		case block.Pods == nil:
			continue
		case overlaps[budget]:
			block.Cause = "a pod has another budget too, and such a pod cannot be evicted"
		case budget.Allowed <= 0:
			block.Cause = "it allows no disruption"
		case lost[budget] > budget.Allowed:
			block.Cause = fmt.Sprintf("it allows %d, and %d would not be replaced", budget.Allowed, lost[budget])
		default:
			continue
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func (d displacedPods) remarks() (remarks []PodRemark) {
	byRemark := map[string][]kubelet.PodName{}
	for i, w := range d.workloads {
		texts := w.Unchecked()
		if d.pods[i][0].Controller() == "" {
			texts = append(texts, "without a controller, a pod is not created again")
		}
		for _, text := range texts {
			for _, pod := range d.pods[i] {
				byRemark[text] = append(byRemark[text], pod.Ref.PodName)
			}
		}
	}
	for _, text := range slices.Sorted(maps.Keys(byRemark)) {
		remarks = append(remarks, PodRemark{text, byRemark[text]})
	}
	return remarks
}
