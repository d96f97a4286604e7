package plan

import (
	"encoding/binary"
	"slices"

	"github.com/numascout/numascout/kubelet/admission"
)

// The search is bounded by steps. Looking at a node is one step, and playing an admission is offerSteps.
const (
	maxSteps   = 4_000_000
	offerSteps = 400
)

// nodeState is one node with some of the problem's pods on it. Orders of admission that end alike share one.
type nodeState struct {
	id, node int
	state    *admission.Node
	// placed counts the node's new pods by workload.
	placed []int
	// moves has the result of offering each workload, once that has been played.
	moves map[int]move
	// most caches mostPods, and is -1 before.
	most int
}

// move leads to the next state, which is nil if the node does not admit the pod.
type move struct {
	next *nodeState
	assignment
}

// explorer plays the states that nodes can reach.
type explorer struct {
	*problem
	states map[string]*nodeState
	steps  int
}

func (p *problem) newExplorer() *explorer {
	return &explorer{problem: p, states: map[string]*nodeState{}, steps: maxSteps}
}

func (e *explorer) rootOf(node int) *nodeState {
	return e.stateOf(node, e.nodes[node].Predictor(), make([]int, len(e.workloads)))
}

func (e *explorer) stateOf(node int, state *admission.Node, placed []int) *nodeState {
	e.steps -= len(placed)
	key := binary.AppendUvarint(nil, uint64(node))
	for _, count := range placed {
		key = binary.AppendUvarint(key, uint64(count))
	}
	name := string(state.AppendKey(key, nil))
	if e.states[name] == nil {
		e.states[name] = &nodeState{len(e.states), node, state, placed, map[int]move{}, -1}
	}
	return e.states[name]
}

func (e *explorer) move(from *nodeState, workload int) move {
	e.steps--
	m, played := from.moves[workload]
	w := &e.workloads[workload]
	if played || from.placed[workload] == w.Replicas || w.OnePerNode && from.placed[workload] == 1 {
		return m
	}
	e.steps -= offerSteps
	state, placed := e.offer(from.state, workload, from.node)
	if state != nil {
		counts := slices.Clone(from.placed)
		counts[workload]++
		m = move{e.stateOf(from.node, state, counts), placed}
	}
	from.moves[workload] = m
	return m
}

// mostPods returns how many more pods the node could take. It means nothing once the steps have run out.
func (e *explorer) mostPods(from *nodeState) int {
	if from.most >= 0 {
		return from.most
	}
	from.most = 0
	for workload := 0; workload < len(e.workloads) && e.steps >= 0; workload++ {
		if next := e.move(from, workload).next; next != nil {
			from.most = max(from.most, 1+e.mostPods(next))
		}
	}
	return from.most
}

// planSearch tries every order of every placement, and skips the states that it has seen.
type planSearch struct {
	*explorer
	current []*nodeState
	placed  []int
	path    []assignment
	visited map[string]bool
}

// search returns a complete layout, or else whether every possibility was tried.
func (p *problem) search() (found *layout, exhausted bool) {
	s := &planSearch{explorer: p.newExplorer(), placed: make([]int, len(p.workloads)), visited: map[string]bool{}}
	for node := 0; node < p.open && s.steps >= 0; node++ {
		s.current = append(s.current, s.rootOf(node))
	}
	if !s.extend() {
		return nil, s.steps >= 0
	}
	// States are shared between orders, so the plan is played again to give each pod its own name.
	found = p.newLayout()
	for _, a := range s.path {
		found.placeOn(a.workload, a.node)
	}
	found.count(-1)
	if !found.isComplete() {
		return nil, false
	}
	return found, false
}

// extend reports whether the path can be completed. It leaves the rules' counts as it found them.
func (s *planSearch) extend() bool {
	if len(s.path) == s.pods() {
		return true
	}
	if s.steps < 0 || !s.visit() {
		return false
	}
	for workload := range s.workloads {
		for node := 0; node < s.open && s.steps >= 0 && s.placed[workload] < s.workloads[workload].Replicas; node++ {
			s.steps--
			if s.rules.Objection(workload, node) == "" && s.try(workload, node) {
				return true
			}
		}
	}
	return false
}

// visit reports whether the current state is new.
func (s *planSearch) visit() bool {
	s.steps -= s.open + len(s.workloads)
	var key []byte
	for _, state := range s.current {
		key = binary.AppendUvarint(key, uint64(state.id))
	}
	seen := s.visited[string(key)]
	s.visited[string(key)] = true
	return !seen
}

func (s *planSearch) try(workload, node int) bool {
	before := s.current[node]
	m := s.move(before, workload)
	if m.next == nil {
		return false
	}
	s.current[node] = m.next
	s.placed[workload]++
	s.path = append(s.path, m.assignment)
	s.rules.Effect(workload).Add(node, 1)
	complete := s.extend()
	s.rules.Effect(workload).Add(node, -1)
	if !complete {
		s.current[node] = before
		s.placed[workload]--
		s.path = s.path[:len(s.path)-1]
	}
	return complete
}
