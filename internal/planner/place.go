package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner/spread"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet/admission"
)

// Spread asks for replicas in a bounded number of groups. A Max of 0 is no bound.
type Spread struct {
	Key cluster.Key
	spread.Bounds
}

// Plan is where replicas would go, or why they cannot.
type Plan struct {
	Verdict
	Replicas int `json:"replicas"`
	// Room is how many the nodes could take with no regard to spread.
	Room int `json:"room"`
	// Short says by how many replicas or groups the constraint in Unmet is missed.
	Short  int           `json:"short,omitempty"`
	Keys   []cluster.Key `json:"keys,omitempty"`
	Nodes  []Placement   `json:"nodes"`
	Groups []KeyGroups   `json:"groups,omitempty"`
	// Displaced is where the pods of the nodes that were taken away would go.
	Displaced []Move `json:"displaced,omitempty"`
	Caveats
}

// Placement is the replicas of one node.
type Placement struct {
	Node string `json:"node"`
	// Groups has the node's group under each of the plan's keys.
	Groups   []string `json:"groups,omitempty"`
	Replicas int      `json:"replicas"`
	// NUMA has the nodes of each replica, in order of admission.
	NUMA [][]int `json:"numa"`
	// DeviceNUMA has those of each replica's DRA devices, if it has any.
	DeviceNUMA [][]int `json:"deviceNuma,omitempty"`
	// StrandedCPUs is the free CPUs that no further replica could use.
	StrandedCPUs int64 `json:"strandedCPUs"`
}

// KeyGroups is the replicas in each used group of one key.
type KeyGroups struct {
	Key      cluster.Key    `json:"key"`
	Replicas map[string]int `json:"replicas"`
}

// Place chooses nodes for the workload's replicas, and for the cluster's displaced pods. It fails only for a key that
// no node has.
func (c *Cluster) Place(w workload.Workload, spreads []Spread, g cluster.Grouping) (Plan, error) {
	plan := Plan{Replicas: w.Replicas, Nodes: []Placement{}}
	for _, s := range spreads {
		if err := g.CheckKey(c.ClusterNodes(), s.Key); err != nil {
			return Plan{}, err
		}
		plan.Keys = append(plan.Keys, s.Key)
	}
	settled, moves := c.Vacated(w).Resettle()
	plan.Displaced = moves
	p := settled.newProblem([]workload.Workload{w})
	counts, failure := plan.deal(p, spreads, g)
	if failure == nil && CountUnplaced(moves) == 0 && p.keepsTheRules(counts) {
		plan.Outcome = Placed
		p.checkAdmission(&plan.Verdict)
		placement := p.volumesOfCounts(func(node int) int { return counts[node] })
		p.noteUnchecked(&plan.Verdict, placement, c.Lacks(cluster.PartPods) || slices.ContainsFunc(plan.Nodes, func(at Placement) bool {
			return settled.Node(at.Node).Object == nil
		}))
	} else {
		plan.decideOtherwise(c, p, failure, spreads, g)
	}
	c.noteRemoteDevices(&plan.Verdict, p, func(strict *Cluster) Outcome {
		again, _ := strict.Place(w, spreads, g) // the spreads' keys have been checked
		return again.Outcome
	})
	if plan.Outcome != Placed {
		plan.Nodes, plan.Groups = []Placement{}, nil
	}
	return plan, nil
}

// decideOtherwise is for an even plan that lacks room, breaks a rule, or leaves out a displaced pod. Whether the pods
// fit at all is PlaceAll's to say.
func (p *Plan) decideOtherwise(c *Cluster, even *problem, failure *spread.Failure, spreads []Spread, g cluster.Grouping) {
	w := even.workloads[0]
	w.Replicas = p.Replicas
	// A DaemonSet that is given a count goes to that many nodes, and PlaceAll would put it on each.
	if w.OnePerNode {
		p.fail(cmp.Or(failure, &spread.Failure{Obstacle: spread.Undecided}), spreads)
		return
	}
	result := c.PlaceAll([]workload.Workload{w})
	isPlain := len(p.Displaced) == 0 && !even.rules.Binds(0) && len(even.parts) == 1 && even.parts[0].ties() == nil
	switch {
	case result.Outcome != Placed:
		p.Verdict = result.Verdict
		if failure != nil && failure.Obstacle == spread.Room && isPlain {
			p.Short = p.Replicas - failure.Have
		}
	case failure != nil && isPlain:
		p.fail(failure, spreads)
		if victim := even.firstVictim(); victim != nil {
			p.Outcome = NotKnown
		}
	default:
		p.adopt(result, c, spreads, g)
	}
}

// adopt takes a plan that was found with no regard to the spreads. It has to meet them all the same.
func (p *Plan) adopt(result Result, c *Cluster, spreads []Spread, g cluster.Grouping) {
	p.Verdict = result.Verdict
	p.Room = max(p.Room, p.Replicas)
	p.Nodes = result.Workloads[0].Nodes
	p.Displaced = result.Displaced
	p.Groups = nil
	p.group(c, g)
	for i, s := range spreads {
		groups := p.Groups[i].Replicas
		if len(groups) < s.Min || s.Max > 0 && len(groups) > s.Max || groups[""] > 0 {
			p.Downgrade(NotKnown, "no plan was found that meets both --spread and the pods' own rules")
		}
	}
}

// keepsTheRules reports whether that many pods on each node pass affinity and spread at every step of some order.
func (p *problem) keepsTheRules(counts []int) bool {
	pods := 0
	for _, count := range counts {
		pods += count
	}
	if p.parts[0].ties() != nil && pods > 0 && slices.Max(counts) < pods {
		return false
	}
	counts = append(slices.Clip(counts), make([]int, len(p.nodes)-p.open)...)
	return len(p.parts) == 1 && p.rules.IncompleteReason == "" && p.rules.Fill(0, counts) == pods
}

// deal spreads the replicas evenly over the room that each node has for them.
func (p *Plan) deal(problem *problem, spreads []Spread, g cluster.Grouping) (counts []int, failure *spread.Failure) {
	w := &problem.workloads[0]
	room := problem.room(0, admission.MaxReplicas)
	p.Caveats = CaveatsOf(room.Nodes)
	slots := make([]spread.Slot, len(room.Nodes))
	for i, node := range problem.Nodes {
		// Of two nodes that strand as many CPUs, the one with less room is cheaper, so that large gaps are kept.
		replicas := room.Nodes[i].Replicas
		slots[i] = spread.Slot{Room: replicas, Cost: node.StrandedBy(w, replicas)<<32 + int64(replicas)}
	}
	var bounds []spread.Bounds
	for _, s := range spreads {
		bounds = append(bounds, s.Bounds)
		groupOf := g.GroupOf(s.Key)
		numbers := map[string]int{}
		for i, node := range problem.Nodes {
			name := groupOf(node.Node)
			if _, seen := numbers[name]; !seen {
				numbers[name] = len(numbers)
			}
			slots[i].Groups = append(slots[i].Groups, numbers[name])
			if name == "" && slots[i].Room > 0 {
				slots[i].Room = 0
				p.Warnings.Add(fmt.Sprintf("it has no %s, so --spread leaves it out", s.Key), node.Name)
			}
		}
	}
	for _, slot := range slots {
		p.Room += slot.Room
	}
	p.Room = min(p.Room, room.Replicas())
	counts, failure = spread.Deal(slots, bounds, p.Replicas)
	if failure != nil {
		return nil, failure
	}
	for i, count := range counts {
		if count > 0 {
			p.Nodes = append(p.Nodes, placementOn(problem.Nodes[i], w, &room.Nodes[i], count))
		}
	}
	p.group(problem.Cluster, g)
	return counts, nil
}

func placementOn(n *Node, w *workload.Workload, room *NodeRoom, count int) Placement {
	p := Placement{Node: n.Name, Replicas: count, StrandedCPUs: n.StrandedBy(w, room.Replicas)}
	for replica := range count {
		p.NUMA = append(p.NUMA, room.NUMA(replica))
	}
	if room.deviceNUMA != nil {
		p.DeviceNUMA = room.deviceNUMA[:count]
	}
	return p
}

func (p *Plan) group(c *Cluster, g cluster.Grouping) {
	for _, key := range p.Keys {
		groupOf := g.GroupOf(key)
		totals := map[string]int{}
		for i := range p.Nodes {
			at := &p.Nodes[i]
			name := groupOf(c.Node(at.Node).Node)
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
		p.Outcome = NotKnown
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
		p.Unmet = fmt.Sprintf("--spread %s asks for at least %d groups, but there is room in only %d", s.Key, s.Min, have)
	case spread.TooFewReplicas:
		p.Short = s.Min - have
		p.Unmet = fmt.Sprintf("--spread %s asks for at least %d groups, but there are fewer replicas than that", s.Key, s.Min)
	case spread.RoomWithinMax:
		p.Short = p.Replicas - have
		p.Unmet = fmt.Sprintf("--spread %s allows at most %s, which leaves room for %d of %d replicas",
			s.Key, words.Count(s.Max, "group"), have, p.Replicas)
	case spread.GroupsWithinMax:
		p.Short = s.Min - have
		p.Unmet = fmt.Sprintf("--spread %s asks for at least %d groups, but the maximum of %d in --spread %s leaves only %d",
			s.Key, s.Min, other.Max, other.Key, have)
	case spread.Combination:
		p.Unmet = "every choice of groups was tried, and none meets all the bounds together"
	case spread.Undecided:
		p.Unmet = fmt.Sprintf(
			"the search stopped after %d million steps, with neither a plan nor a proof that there is none",
			spread.MaxSteps/1_000_000)
	}
}
