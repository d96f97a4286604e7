package placement

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// maxMoves bounds the admissions, starts and releases that are played for one decision. That is enough
// for about six pods in flight of different shapes, or for a full node of one shape.
const maxMoves = 500

// stage is how far one Change has come.
type stage = byte

const (
	waiting stage = iota
	admitted
	started
	ended
)

// orderSearch plays changes in every order. The last change is the pod that is being scheduled.
type orderSearch struct {
	// forRefusal makes it look for an order in which some pod is refused, and not for one in which none is.
	forRefusal bool
	// gaveUp is set once there have been too many moves, or one that cannot be played.
	gaveUp bool

	sim     *admission.Simulator
	changes []Change
	stages  []stage
	// twins has the index of the nearest earlier change that the kubelet cannot tell from this one, or -1.
	twins []int
	// changing is the pods that can start or leave, whose own assignments therefore matter.
	changing []kubelet.PodRef
	visited  map[string]bool
	key      []byte
	moves    int
	// aligned stays true while every admission of the last change's shape is aligned.
	aligned bool
}

func newOrderSearch(sim *admission.Simulator, changes []Change, forRefusal bool) *orderSearch {
	s := &orderSearch{
		forRefusal: forRefusal,
		sim:        sim,
		changes:    changes,
		stages:     make([]stage, len(changes)),
		twins:      make([]int, len(changes)),
		visited:    map[string]bool{},
		aligned:    forRefusal,
	}
	for index, change := range changes {
		if change.Shape == nil {
			s.stages[index] = admitted
		}
		if change.Starts || change.Leaves {
			s.changing = append(s.changing, change.Pods...)
		}
		twin := index - 1
		for twin >= 0 && !areTwins(&changes[twin], &change) {
			twin--
		}
		s.twins[index] = twin
	}
	return s
}

func areTwins(a, b *Change) bool {
	return a.mustBeAdmitted() && b.mustBeAdmitted() && a.Shape.key == b.Shape.key && slices.Equal(a.After, b.After)
}

// mustGiveUp reports whether the search would need too many moves, unless it met a refusal on its way. Only the
// pods that must be admitted are counted, and the last one only if the search expects it to be.
func (s *orderSearch) mustGiveUp() bool {
	count := len(s.changes)
	if !s.forRefusal {
		count--
	}
	// The search reaches every choice of how many of each set of twins have been admitted. It makes a move from each
	// choice for each set that is not used up, apart from the moves that admit the very last pod.
	choices, moves, sets := 1, 0, 0
	for index := range count {
		if !s.changes[index].mustBeAdmitted() || slices.Contains(s.twins[index:count], index) {
			continue
		}
		size := 1
		for twin := s.twins[index]; twin >= 0; twin = s.twins[twin] {
			size++
		}
		moves = moves*(size+1) + choices*size
		choices *= size + 1
		sets++
		if moves-sets > maxMoves {
			return true
		}
	}
	return false
}

// find reports whether the search is over, because some order from here on is the one sought or because
// it gave up.
func (s *orderSearch) find(node *admission.Node) bool {
	s.key = node.AppendKey(append(s.key[:0], s.stages...), s.changing)
	if s.visited[string(s.key)] {
		return false
	}
	s.visited[string(s.key)] = true
	for index := range s.changes {
		change, now := &s.changes[index], s.stages[index]
		if now == waiting && s.mayArrive(index) && s.admit(node, index) {
			return true
		}
		if now == admitted && change.Starts && s.advance(node.Start(change.Pods...), index, started) {
			return true
		}
		if now != ended && change.Leaves && s.mayArrive(index) && s.advance(node.Release(change.Pods...), index, ended) {
			return true
		}
	}
	return false
}

func (s *orderSearch) mayArrive(index int) bool {
	if twin := s.twins[index]; twin >= 0 && s.stages[twin] == waiting {
		return false
	}
	return !slices.ContainsFunc(s.changes[index].After, func(other int) bool { return s.stages[other] != ended })
}

func (s *orderSearch) admit(node *admission.Node, index int) bool {
	change := &s.changes[index]
	result := s.sim.Admit(node, change.Shape.pod)
	if change.Leaves {
		return s.advance(result.ApplyAnyway(change.Pods[0]), index, admitted)
	}
	if result.Outcome != admission.Admit {
		return s.forRefusal
	}
	if s.aligned && change.Shape.key == s.changes[len(s.changes)-1].Shape.key {
		s.aligned = result.IsAligned()
	}
	if s.isLastToAdmit(index) {
		return !s.forRefusal
	}
	return s.advance(result.Apply(change.Pods[0]), index, admitted)
}

func (s *orderSearch) isLastToAdmit(index int) bool {
	for other := range s.changes {
		if other != index && s.stages[other] == waiting && s.changes[other].mustBeAdmitted() {
			return false
		}
	}
	return true
}

// advance searches on from the node that results when one change reaches the next stage.
func (s *orderSearch) advance(node *admission.Node, index int, next stage) bool {
	s.moves++
	if s.moves > maxMoves || node == nil {
		s.gaveUp = true
		return true
	}
	before := s.stages[index]
	s.stages[index] = next
	found := s.find(node)
	s.stages[index] = before
	return found
}
