package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/plan/affinity"
	"github.com/numascout/numascout/internal/fleet/plan/spread"
)

// Spread asks for replicas in a bounded number of groups. A Max of 0 is no bound.
type Spread struct {
	Key fleet.Key
	spread.Bounds
}

// PlanOutcome says whether replicas can be placed.
type PlanOutcome string

// The outcomes. A plan is Impossible only with a proof, and only if every node's verdict is known.
const (
	Placed       PlanOutcome = "Placed"
	Impossible   PlanOutcome = "Impossible"
	PlanNotKnown PlanOutcome = "Unknown"
)

// Plan is where replicas would go, or why they cannot.
type Plan struct {
	Outcome  PlanOutcome `json:"verdict"`
	Replicas int         `json:"replicas"`
	// Room is how many the nodes could take with no regard to spread.
	Room int `json:"room"`
	// Unmet names the constraint that cannot be met, and Short by how many replicas or groups.
	Unmet  string      `json:"unmet,omitempty"`
	Short  int         `json:"short,omitempty"`
	Keys   []fleet.Key `json:"keys,omitempty"`
	Nodes  []Placement `json:"nodes"`
	Groups []KeyGroups `json:"groups,omitempty"`
	// Displaced is where the pods of the nodes that were taken away would go.
	Displaced []Move `json:"displaced,omitempty"`
	fleet.Caveats
}

// Placement is the replicas of one node.
type Placement struct {
	Node string `json:"node"`
	// Groups has the node's group under each of the plan's keys.
	Groups   []string `json:"groups,omitempty"`
	Replicas int      `json:"replicas"`
	// NUMA has the nodes of each replica, in order of admission.
	NUMA [][]int `json:"numa"`
	// StrandedCPUs is the free CPUs that no further replica could use.
	StrandedCPUs int64 `json:"strandedCPUs"`
}

// KeyGroups is the replicas in each used group of one key.
type KeyGroups struct {
	Key      fleet.Key      `json:"key"`
	Replicas map[string]int `json:"replicas"`
}

// Place chooses nodes for the replicas, and for the fleet's displaced pods. It fails only for a key that no
// node has.
func Place(f *fleet.Fleet, w fleet.Workload, replicas int, spreads []Spread, g fleet.Grouping) (Plan, error) {
	w.Replicas = replicas
	vacated := Vacated(f, w)
	settled, moves := Resettle(vacated)
	plan, err := deal(settled, w, replicas, spreads, g)
	plan.Displaced = moves
	isValid := plan.Outcome == Placed && Stranded(moves) == 0 && keepsTheRules(settled, w, plan.Nodes)
	if err != nil || isValid || plan.Outcome != Placed && len(moves) == 0 && !w.HasPlacementRules() {
		return plan, err
	}
	// The even plan breaks a rule, or another choice for the displaced pods may leave more room.
	joint := Together(vacated, []fleet.Workload{w})
	if joint.Outcome == Placed && !w.OnePerNode {
		plan.adopt(joint, f, spreads, g)
		return plan, nil
	}
	if plan.Outcome == Placed || joint.Outcome == Impossible && len(moves) == 0 {
		plan.Unmet = cmp.Or(joint.Unmet, "a pod affinity or a topology spread constraint is in the way")
		plan.Short = 0
	}
	plan.reject(PlanNotKnown)
	if joint.Outcome == Impossible && !w.OnePerNode {
		plan.Outcome = Impossible
	}
	return plan, nil
}

func (p *Plan) reject(outcome PlanOutcome) {
	p.Outcome = outcome
	p.Nodes = []Placement{}
	p.Groups = nil
}

// adopt takes a plan that was found with no regard to the spreads, if it happens to meet them.
func (p *Plan) adopt(joint Joint, f *fleet.Fleet, spreads []Spread, g fleet.Grouping) {
	earlier := *p
	p.Outcome = Placed
	p.Unmet = ""
	p.Short = 0
	p.Room = max(p.Room, p.Replicas)
	p.Nodes = joint.Workloads[0].Nodes
	p.Displaced = joint.Displaced
	p.Groups = nil
	p.group(f, g)
	for i, s := range spreads {
		groups := p.Groups[i].Replicas
		if len(groups) < s.Min || s.Max > 0 && len(groups) > s.Max || groups[""] > 0 {
			*p = earlier
			p.reject(PlanNotKnown)
			p.Unmet = cmp.Or(p.Unmet, "no plan was found that meets both --spread and the pods' own rules")
			return
		}
	}
}

// keepsTheRules reports whether some order of the placements passes affinity and spread at every step.
func keepsTheRules(f *fleet.Fleet, w fleet.Workload, placements []Placement) bool {
	rules := affinity.New(f, []fleet.Workload{w})
	var waiting []int
	for _, at := range placements {
		node, _ := slices.BinarySearchFunc(f.Nodes, at.Node, func(n *fleet.Node, name string) int {
			return cmp.Compare(n.Name, name)
		})
		waiting = append(waiting, slices.Repeat([]int{node}, at.Replicas)...)
	}
	for len(waiting) > 0 {
		var later []int
		for _, node := range waiting {
			if rules.Objection(0, node) == "" {
				rules.Effect(0).Add(node, 1)
			} else {
				later = append(later, node)
			}
		}
		if len(later) == len(waiting) {
			return false
		}
		waiting = later
	}
	return rules.NoPlan == ""
}

// deal spreads the replicas evenly over the room that each node has for them.
func deal(f *fleet.Fleet, w fleet.Workload, replicas int, spreads []Spread, g fleet.Grouping) (Plan, error) {
	plan := Plan{Replicas: replicas, Nodes: []Placement{}}
	var bounds []spread.Bounds
	for _, s := range spreads {
		if err := g.CheckKey(f, s.Key); err != nil {
			return Plan{}, err
		}
		plan.Keys = append(plan.Keys, s.Key)
		bounds = append(bounds, s.Bounds)
	}
	fits := f.Fit(w)
	ApplyRules(f, []fleet.Workload{w}, [][]fleet.NodeFit{fits})
	plan.Caveats = fleet.CaveatsOf(fits)
	slots := make([]spread.Slot, len(fits))
	for i, node := range f.Nodes {
		// Of two nodes that strand as many CPUs, the one with less room is cheaper, so that large gaps are kept.
		room := fits[i].Replicas
		slots[i] = spread.Slot{Room: room, Cost: node.StrandedBy(w, room)<<32 + int64(room)}
	}
	for _, key := range plan.Keys {
		groupOf := g.GroupOf(key)
		numbers := map[string]int{}
		for i, node := range f.Nodes {
			name := groupOf(node)
			if _, seen := numbers[name]; !seen {
				numbers[name] = len(numbers)
			}
			slots[i].Groups = append(slots[i].Groups, numbers[name])
			if name == "" && slots[i].Room > 0 {
				slots[i].Room = 0
				plan.Warnings.Add(fmt.Sprintf("no %s, so left out", key), node.Name)
			}
		}
	}
	for _, slot := range slots {
		plan.Room += slot.Room
	}
	counts, failure := spread.Deal(slots, bounds, replicas)
	if failure != nil {
		plan.fail(failure, spreads)
		return plan, nil
	}
	plan.Outcome = Placed
	for i, count := range counts {
		if count > 0 {
			plan.Nodes = append(plan.Nodes, placementOn(f.Nodes[i], w, &fits[i], count))
		}
	}
	plan.group(f, g)
	return plan, nil
}

func placementOn(n *fleet.Node, w fleet.Workload, fit *fleet.NodeFit, count int) Placement {
	p := Placement{Node: n.Name, Replicas: count, StrandedCPUs: n.StrandedBy(w, fit.Replicas)}
	for replica := range count {
		p.NUMA = append(p.NUMA, fit.NUMA(replica))
	}
	return p
}

func (p *Plan) group(f *fleet.Fleet, g fleet.Grouping) {
	for _, key := range p.Keys {
		groupOf := g.GroupOf(key)
		totals := map[string]int{}
		for i := range p.Nodes {
			at := &p.Nodes[i]
			name := groupOf(f.Node(at.Node))
			at.Groups = append(at.Groups, name)
			totals[name] = totals[name] + at.Replicas
		}
		p.Groups = append(p.Groups, KeyGroups{key, totals})
	}
	slices.SortStableFunc(p.Nodes, func(a, b Placement) int { return slices.Compare(a.Groups, b.Groups) })
}

func (p *Plan) fail(failure *spread.Failure, spreads []Spread) {
	p.Outcome = Impossible
	if p.Unknown != nil || failure.Obstacle == spread.Undecided {
		p.Outcome = PlanNotKnown
	}
	var s, other Spread
	if len(spreads) > 0 {
		s = spreads[failure.Key]
		other = spreads[failure.Other]
	}
	switch have := failure.Have; failure.Obstacle {
	case spread.Room:
		p.Short = p.Replicas - have
		p.Unmet = fmt.Sprintf("the nodes have room for %d of %d replicas", have, p.Replicas)
	case spread.TooFewGroups:
		p.Short = s.Min - have
		p.Unmet = fmt.Sprintf("the minimum for %s is %d, but there is room in only %d", s.Key, s.Min, have)
	case spread.TooFewReplicas:
		p.Short = s.Min - have
		p.Unmet = fmt.Sprintf("the minimum for %s is %d, which takes as many replicas", s.Key, s.Min)
	case spread.RoomWithinMax:
		p.Short = p.Replicas - have
		p.Unmet = fmt.Sprintf("the maximum for %s is %d, which leaves room for %d of %d replicas",
			s.Key, s.Max, have, p.Replicas)
	case spread.GroupsWithinMax:
		p.Short = s.Min - have
		p.Unmet = fmt.Sprintf("the minimum for %s is %d, but the maximum of %d for %s allows only %d",
			s.Key, s.Min, other.Max, other.Key, have)
	case spread.Combination:
		p.Unmet = "every choice of groups was tried, and none meets all the bounds together"
	case spread.Undecided:
		p.Unmet = fmt.Sprintf(
			"the search stopped after %d million steps, with neither a plan nor a proof that there is none",
			spread.MaxSteps/1_000_000)
	}
}
