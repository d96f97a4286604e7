package admission

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/numascout/numascout/kubelet"
)

// move is the arrival of one pod of a group, or the end of a pod's init containers.
type move struct {
	group  int
	starts bool
	// arrival is the index in the order of the move by which the pod came.
	arrival int
}

type order []move

// comebackSearch is one bounded search over the orders of a Comeback.
type comebackSearch struct {
	*Comeback
	sim  *Simulator
	left kubelet.Steps
	// leavesTrace is set if a refused pod can change what later ones find.
	leavesTrace bool

	path order
	// waiting counts each group's pods that have yet to come.
	waiting []int
	visited map[string]bool
}

// Search plays orders until all is known or the steps are spent, and returns how many it took. It always has enough
// for one order of usual pods. More steps never find less.
func (c *Comeback) Search(sim *Simulator, steps kubelet.Steps) (spent kubelet.Steps) {
	pods := c.podsOf(c.sizes())
	s := &comebackSearch{Comeback: c, sim: sim, leavesTrace: slices.ContainsFunc(pods, c.empty.MayLeaveTrace)}
	defer func(before kubelet.Steps) { sim.MaxSteps = before }(sim.MaxSteps)

	// A few orders find most refusals. The walk would come to those late, since it changes the end of an order first.
	forProbes := max(steps/4, c.StepsOfOneOrder())
	s.left = forProbes
	s.probe()
	spent = forProbes - s.left

	if forWalk := steps - forProbes; forWalk > 0 && !c.KnowsAll() {
		s.left, s.path, s.waiting, s.visited = forWalk, nil, c.sizes(), map[string]bool{}
		s.walk(c.empty, nil)
		c.isComplete = s.left > 0 && !slices.ContainsFunc(c.groups, (*podGroup).awaitsPlacing)
		spent += forWalk - s.left
	}
	return spent
}

// StepsOfOneOrder is the least that a Search may take.
func (c *Comeback) StepsOfOneOrder() kubelet.Steps {
	pods := 0
	for _, group := range c.groups {
		pods += len(group.members)
	}
	return kubelet.Steps(pods+len(c.groups)) * (2*PlaySteps + stepsPerPod*kubelet.Steps(pods))
}

// stepsPerPod is what each pod adds to the cost of a move, since counting and copying go through all of them.
const stepsPerPod = 16

// probe lets each open group come last, after the others from small to large and from large to small. It then shuffles.
func (s *comebackSearch) probe() {
	var ascending []int
	for index, group := range s.groups {
		if group.awaitsPlacing() {
			s.play([]int{index})
		}
		for range group.members {
			ascending = append(ascending, index)
		}
	}
	descending := slices.Clone(ascending)
	slices.Reverse(descending)
	for _, others := range [][]int{ascending, descending} {
		for index, group := range slices.Backward(s.groups) {
			if group.isOpen(false, false) && s.left > 0 {
				at := slices.Index(others, index)
				s.play(append(slices.Delete(slices.Clone(others), at, at+1), index))
			}
		}
	}
	// Among few groups the walk is sure to end, and quicker.
	const fewGroups = 6
	random := rand.New(rand.NewPCG(1, 1))
	for len(s.groups) > fewGroups && s.left > 0 && !s.KnowsAll() {
		random.Shuffle(len(ascending), func(i, j int) { ascending[i], ascending[j] = ascending[j], ascending[i] })
		s.play(ascending)
	}
}

// play lets one pod of each of the groups come in turn, all before any has started.
func (s *comebackSearch) play(groups []int) {
	s.path = s.path[:0]
	node := s.empty
	for _, group := range groups {
		if s.left <= 0 {
			return
		}
		var doubt string
		node, _, doubt = s.arrive(node, group)
		if node == nil {
			s.groups[group].doubt = cmp.Or(s.groups[group].doubt, doubt)
			return
		}
		s.path = append(s.path, move{group: group})
	}
}

// walk plays every order from here on. unstarted has the moves by which the pods came that still hold memory for
// their init containers.
func (s *comebackSearch) walk(node *Node, unstarted []int) {
	s.left -= PlaySteps
	key := s.keyOf(node, unstarted)
	if s.visited[key] {
		return
	}
	s.visited[key] = true
	proved := s.count(node, s.waiting)
	var open []*podGroup
	for index, group := range s.groups {
		if s.waiting[index] > 0 && group.isOpen(proved.admitsAll, proved.isNarrow(group.pod)) {
			open = append(open, group)
		}
	}
	goesOn := func() bool {
		return s.left > 0 && slices.ContainsFunc(open, func(group *podGroup) bool { return group.isOpen(proved.admitsAll, false) })
	}

	depth := len(s.path)
	for index := range s.groups {
		if s.waiting[index] == 0 || !goesOn() {
			continue
		}
		next, isAdmitted, doubt := s.arrive(node, index)
		if next == nil {
			for _, group := range open {
				group.doubt = cmp.Or(group.doubt, doubt)
			}
			continue
		}
		stillUnstarted := unstarted
		if isAdmitted && node.ChangesAtStart(s.groups[index].pod) {
			stillUnstarted = append(slices.Clip(unstarted), depth)
		}
		s.waiting[index]--
		s.path = append(s.path, move{group: index})
		s.walk(next, stillUnstarted)
		s.path = s.path[:depth]
		s.waiting[index]++
	}
	for i, arrival := range unstarted {
		if goesOn() {
			s.path = append(s.path, move{starts: true, arrival: arrival})
			s.walk(node.Start(podOfMove(arrival)), slices.Delete(slices.Clone(unstarted), i, i+1))
			s.path = s.path[:depth]
		}
	}
}

// podOfMove names a pod after its place in the order. No real pod has an empty namespace.
func podOfMove(index int) kubelet.PodRef {
	return kubelet.PodRef{PodName: kubelet.PodName{Name: strconv.Itoa(index)}}
}

// keyOf is equal for two points from which the same orders lead to the same fates.
func (s *comebackSearch) keyOf(node *Node, unstarted []int) string {
	var key []byte
	for _, count := range s.waiting {
		key = appendNumbers(key, int64(count))
	}
	if s.countsTotals {
		key = appendNumbers(key, int64(len(node.pods)), node.used.MilliCPU, node.used.Memory)
		for _, resource := range node.used.Other.Resources() {
			key = appendNumbers(append(key, resource...), node.used.Other[resource])
		}
	}
	// Under the other policies a container can span NUMA nodes, and what it takes of each depends on which CPUs are free.
	if len(unstarted) == 0 && node.rules.policy == kubelet.PolicySingleNUMANode {
		return string(node.AppendKeyBelow(append(key, 0), node.CeilingOf(s.podsOf(s.waiting))))
	}
	pods := make([]kubelet.PodRef, len(unstarted))
	for i, arrival := range unstarted {
		pods[i] = podOfMove(arrival)
	}
	return string(node.AppendKey(append(key, 1), pods))
}

// arrive offers a pod of the group at the end of the path, and notes what becomes of it. It returns no node if that
// cannot be played. The doubt is then empty only if the steps are spent.
func (s *comebackSearch) arrive(node *Node, index int) (next *Node, isAdmitted bool, doubt string) {
	group := s.groups[index]
	result, objection := s.offer(node, group.pod)
	pod := podOfMove(len(s.path))
	switch {
	case objection == nil:
		s.notePlacement(group)
		return result.Apply(pod), true, ""
	case objection.Outcome == Unknown:
		return nil, false, objection.Explanation
	}
	next = node
	if s.leavesTrace {
		next = result.ApplyAnyway(pod).Release(pod)
	}
	if group.refusal == nil {
		group.refusal, group.reason = new(slices.Clone(s.path)), objection.Reason
		if _, alone := s.offer(s.empty, group.pod); alone != nil && alone.Outcome == Reject {
			group.refusal, group.reason = &order{}, alone.Reason
		}
	}
	return next, false, ""
}

// offer returns no verdict for a pod that is admitted.
func (s *comebackSearch) offer(node *Node, p *Pod) (Result, *Verdict) {
	s.sim.MaxSteps = max(min(s.left, kubelet.DefaultSteps), QuickSteps)
	result := s.sim.Admit(node, p)
	s.left -= s.sim.work() + stepsPerPod*kubelet.Steps(len(node.pods))
	switch {
	case result.Uncertainty == TooManySteps && s.sim.MaxSteps < kubelet.DefaultSteps:
		s.left = min(s.left, 0)
		return result, new(unknown(""))
	case result.Outcome == Unknown:
		return result, new(result.Verdict())
	case result.Outcome == Reject:
		return result, &Verdict{Outcome: Reject, Reason: result.Reason}
	case s.countsTotals:
		return result, node.checkAllocatable(p)
	default:
		return result, nil
	}
}

// notePlacement is for the pod that the simulator has just admitted.
func (s *comebackSearch) notePlacement(group *podGroup) {
	if !group.canMisalign || group.misalignment != nil {
		return
	}
	group.isPlaced = true
	for i, container := range s.sim.request.Containers {
		possible := s.sim.possiblePlacementOf(i)
		switch {
		case !possible.misaligned:
		case (possible.aligned || possible.undecided) && s.pinningVaries(i):
			// That rests on which devices were picked, or on where failed ones are, so this order may not show it.
			group.isUndecided = true
		default:
			group.misalignment = new(slices.Clone(s.path))
		}
		group.isUndecided = group.isUndecided || possible.undecided && !container.Init && possible.union.CPUs != 0
	}
}

// pinningVaries reports whether the NUMA nodes of an admitted container's CPUs or memory differ between the possible states.
func (s *comebackSearch) pinningVaries(container int) bool {
	first := s.sim.states[0].placed[container]
	return slices.ContainsFunc(s.sim.states, func(other *state) bool {
		return other.placed[container].cpus != first.cpus || other.placed[container].memory != first.memory
	})
}
