package placement

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file plays a node's changes in every order that can make a difference. Two things keep those few. A start or
// an end that the pods still to come could not notice is never played. And of several changes that the kubelet
// cannot tell apart, only the first is played next.

// stage is how far one change has come.
type stage byte

const (
	waiting stage = iota
	admitted
	started
	ended
)

// searchResult is why a search has ended.
type searchResult int

const (
	playedAll searchResult = iota
	metRefusal
	gaveUp
)

type orderSearch struct {
	work *work
	// floor is how many steps are left when the search must give up.
	floor   kubelet.Steps
	changes []change
	stages  []stage
	// ranks has, for each change, how many of the pods had been bound when it was seen to start and to leave, and
	// how many starts and ends had been seen when it was bound. Nothing else about those moments matters.
	ranks   []changeRanks
	visited map[string]bool

	// keep is nil for a search that stops at the first refusal. Otherwise it is given each node on which all of the
	// pods have been admitted, and an order that refuses one of them is passed over.
	keep func(*admission.Node)
	// aligned stays true while every admission of the watched shape is aligned.
	watched *Shape
	aligned bool
	homes   homes
}

type changeRanks struct{ start, leave, arrival int }

func newOrderSearch(w *work, changes []change) *orderSearch {
	s := &orderSearch{
		work:    w,
		floor:   max(w.left-SearchSteps, 0),
		changes: changes,
		stages:  make([]stage, len(changes)),
		ranks:   ranksOf(changes),
		visited: map[string]bool{},
		aligned: true,
	}
	for i := range changes {
		if changes[i].shape == nil {
			s.stages[i] = admitted
		}
	}
	return s
}

func ranksOf(changes []change) []changeRanks {
	var bindings, releases []Revision
	for i := range changes {
		if changes[i].shape != nil {
			bindings = append(bindings, changes[i].boundAt)
		}
		releases = append(releases, changes[i].startedAt, changes[i].leftAt)
	}
	slices.Sort(bindings)
	slices.Sort(releases)
	boundBy := func(at Revision) int { return sort.Search(len(bindings), func(i int) bool { return bindings[i] > at }) }
	ranks := make([]changeRanks, len(changes))
	for i := range changes {
		releasedBefore, _ := slices.BinarySearch(releases, changes[i].boundAt)
		ranks[i] = changeRanks{start: boundBy(changes[i].startedAt), leave: boundBy(changes[i].leftAt), arrival: releasedBefore}
	}
	return ranks
}

// move is one change's step to its next stage. Moves with equal keys are interchangeable.
type move struct {
	index int
	next  stage
	key   string
}

// explore takes a node that tracks the published pods among the changes.
func (s *orderSearch) explore(node *admission.Node) searchResult {
	if s.mustStillAdmit() == 0 {
		s.keep(node)
		return playedAll
	}
	moves, key := s.movesFrom(node)
	if s.visited[key] {
		return playedAll
	}
	s.visited[key] = true
	for _, move := range moves {
		if s.work.left <= s.floor {
			return gaveUp
		}
		if result := s.play(node, move); result != playedAll {
			return result
		}
	}
	return playedAll
}

func (s *orderSearch) mustStillAdmit() (count int) {
	for index := range s.changes {
		if s.stages[index] == waiting && s.changes[index].mustBeAdmitted() {
			count++
		}
	}
	return count
}

// movesFrom returns the moves that differ, and a key that is equal for two points of the search with the same future.
func (s *orderSearch) movesFrom(node *admission.Node) ([]move, string) {
	var toCome []*admission.Pod
	for index := range s.changes {
		if s.stages[index] == waiting {
			toCome = append(toCome, s.changes[index].shape.pod)
		}
	}
	s.work.passOver(len(toCome))
	var ceiling *admission.Ceiling
	if !s.homes.matter || node.KeepsHomesBelowCeiling() {
		ceiling = node.CeilingOf(toCome)
	}
	moves, firstDue := s.releasesThatMatter(node, ceiling)
	for index := range s.changes {
		if s.stages[index] == waiting {
			firstDue = min(firstDue, s.changes[index].leftAt)
		}
	}
	if s.keep != nil {
		// The nodes that are kept are for pods of any size.
		ceiling = nil
	}
	stateKey := node.AppendKeyBelow(nil, ceiling)
	keys := make([]string, 0, len(moves)+len(toCome))
	for _, move := range moves {
		keys = append(keys, move.key)
	}
	var arrivals []move
	for index := range s.changes {
		change := &s.changes[index]
		if s.stages[index] != waiting {
			continue
		}
		key := s.arrivalKey(index)
		keys = append(keys, key)
		if change.boundAt > firstDue {
			continue
		}
		arrivals = append(arrivals, move{index, admitted, key})
		if change.leaves {
			moves = append(moves, move{index, ended, key + "never seen"})
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		stateKey = append(binary.AppendUvarint(stateKey, uint64(len(key))), key...)
	}
	return withoutRepeats(append(arrivals, moves...)), string(stateKey)
}

// releasesThatMatter also returns the first revision by which one of them is known to have happened.
func (s *orderSearch) releasesThatMatter(node *admission.Node, ceiling *admission.Ceiling) ([]move, Revision) {
	var possible []move
	var releases []admission.Release
	for index := range s.changes {
		change, now := &s.changes[index], s.stages[index]
		if now == admitted && change.starts {
			possible = append(possible, move{index: index, next: started})
			releases = append(releases, admission.Release{Pods: change.pods, InitOnly: true})
		}
		if (now == admitted || now == started) && change.leaves {
			possible = append(possible, move{index: index, next: ended})
			releases = append(releases, admission.Release{Pods: change.pods})
		}
	}
	// Looking at a release is far less work than playing it.
	s.work.left -= kubelet.Steps(len(releases)) * admission.PlaySteps / 16
	var moves []move
	firstDue := notYet
	for i, effect := range node.Effects(releases, ceiling) {
		if effect == "" {
			continue
		}
		move := possible[i]
		due, rank := s.changes[move.index].leftAt, s.ranks[move.index].leave
		if move.next == started {
			due, rank = s.changes[move.index].startedAt, s.ranks[move.index].start
		}
		move.key = string(binary.AppendUvarint([]byte{byte(move.next)}, uint64(rank))) + effect
		moves = append(moves, move)
		firstDue = min(firstDue, due)
	}
	return moves, firstDue
}

func (s *orderSearch) arrivalKey(index int) string {
	change, ranks := &s.changes[index], s.ranks[index]
	key := []byte{byte(waiting)}
	if change.leaves {
		key = append(key, byte(ended))
	}
	for _, number := range []uint64{change.shape.id, uint64(ranks.arrival), uint64(ranks.start), uint64(ranks.leave)} {
		key = binary.AppendUvarint(key, number)
	}
	return string(key)
}

func withoutRepeats(moves []move) []move {
	seen := make(map[string]bool, len(moves))
	return slices.DeleteFunc(moves, func(move move) bool {
		isRepeat := seen[move.key]
		seen[move.key] = true
		return isRepeat
	})
}

func (s *orderSearch) play(node *admission.Node, move move) searchResult {
	change := &s.changes[move.index]
	if move.next != admitted {
		node = s.work.release(node, admission.Release{Pods: change.pods, InitOnly: move.next == started})
		return s.advance(node, move)
	}
	result := s.work.admit(node, change.shape)
	switch {
	case change.leaves:
		return s.advance(result.ApplyAnyway(change.pods[0]), move)
	case ranOutOfSteps(result.Decision):
		return gaveUp
	case result.Outcome != admission.Admit && s.keep != nil:
		return playedAll
	case result.Outcome != admission.Admit:
		return metRefusal
	}
	if s.aligned && change.shape == s.watched {
		s.aligned = result.IsAligned()
	}
	s.homes.note(node, change.shape, result)
	if s.keep == nil && s.mustStillAdmit() == 1 {
		return playedAll
	}
	return s.advance(result.Apply(change.pods[0]), move)
}

func (s *orderSearch) advance(node *admission.Node, move move) searchResult {
	if node == nil {
		return gaveUp
	}
	before := s.stages[move.index]
	s.stages[move.index] = move.next
	result := s.explore(node)
	s.stages[move.index] = before
	return result
}

func ranOutOfSteps(decision admission.Decision) bool {
	return decision.Uncertainty == admission.TooManySteps || decision.Uncertainty == admission.TooManyChoices
}
