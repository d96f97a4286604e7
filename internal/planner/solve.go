package planner

import (
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner/volumes"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// solution is the answer to a problem. Its layout is the fullest that was found, and is counted in the rules.
type solution struct {
	*layout
	Verdict
}

// solve finds a placement of all the pods, or else a proof that there is none.
func (p *problem) solve() solution {
	s := p.solveOnNodes()
	if s.Outcome == Impossible {
		if doubt := p.whatMayMakeRoom(); doubt != "" {
			s.Verdict = Verdict{Outcome: NotKnown, Unmet: s.Unmet + ", but " + doubt}
		}
	}
	if p.rules.MayBeTooStrict || p.rules.IncompleteReason != "" && s.Outcome == Placed {
		s.Verdict = Verdict{Outcome: NotKnown, Unmet: p.rules.IncompleteReason}
	}
	p.checkAdmission(&s.Verdict)
	s.count(1)
	p.noteUnchecked(&s.Verdict, s.volumesPlaced(), s.isNUMAOnly())
	return s
}

// checkAdmission lets the API server have the last word, since it refuses a pod before any scheduler sees it.
func (p *problem) checkAdmission(v *Verdict) {
	cause, isSure := p.quotas.excess(func(part int) int { return p.parts[part].Replicas }, nil)
	if isSure {
		*v = Verdict{Outcome: Impossible, Unmet: cause}
	} else if cause != "" {
		v.Note(kinds.Unchecked{Name: string(cluster.PartQuotas), Remark: cause + ", if its scopes cover them, which is not known"})
	}
	for _, part := range p.parts {
		if part.Forbidden != "" && part.Replicas > 0 {
			v.Outcome = Impossible
			v.Unmet = part.Refusal()
			return
		}
	}
}

func (p *problem) noteUnchecked(v *Verdict, placement []volumes.Placed, isNUMAOnly bool) {
	var unchecked []kinds.Unchecked
	for i := range p.workloads {
		unchecked = append(unchecked, p.workloads[i].Unchecked()...)
	}
	v.Note(slices.Concat(unchecked, p.unchecked, p.uncheckedOfVolumes(placement), p.uncheckedOfDevices())...)
	if p.Lacks(cluster.PartQuotas) {
		v.Note(kinds.Unchecked{Name: string(cluster.PartQuotas), Remark: "the ResourceQuotas could not be read"})
	}
	if isNUMAOnly {
		const remark = "a Node or its pods could not be read, so the other pods' requests were not added up"
		v.Note(kinds.Unchecked{Name: "numa-only", Remark: remark})
	}
}

// isNUMAOnly reports whether a pod was placed on a node whose requests could not be added up.
func (l *layout) isNUMAOnly() bool {
	return slices.ContainsFunc(l.assignments, func(a assignment) bool {
		return l.nodes[a.node].Object == nil || l.Lacks(cluster.PartPods)
	})
}

// solveOnNodes tries greedy plans, then short proofs that there is none, and then every plan.
func (p *problem) solveOnNodes() solution {
	placed := Verdict{Outcome: Placed}
	hardestFirst := p.hardestFirst()
	best := p.greedy(hardestFirst)
	if best.isComplete() {
		return solution{best, placed}
	}
	if proof := p.disprove(best.placed, true); proof != "" {
		return solution{best, Verdict{Outcome: Impossible, Unmet: proof}}
	}
	slices.Reverse(hardestFirst)
	if other := p.greedy(hardestFirst); other.isComplete() {
		return solution{other, placed}
	}
	found, exhausted := p.search()
	some := fmt.Sprintf("room was found for %d of %d pods", len(best.assignments), p.pods())
	if len(best.assignments) == 0 {
		some = "no room was found"
	}
	verdict := Verdict{Outcome: NotKnown, Unmet: some + ", but the search ended before every placement was tried"}
	switch {
	case found != nil:
		return solution{found, placed}
	case p.firstUnknown != "":
		verdict.Unmet = fmt.Sprintf("%s, and some nodes' answers are not known (%s)", some, p.firstUnknown)
	case exhausted:
		verdict = Verdict{Outcome: Impossible, Unmet: "every placement was tried, and none holds all the pods"}
	}
	return solution{best, verdict}
}

// greedy leaves the rules' counts as it found them.
func (p *problem) greedy(order []*part) *layout {
	l := p.newLayout()
	l.fill(order)
	l.count(-1)
	return l
}

// hardestFirst orders the parts: those that have no choice of node, those with devices or hugepages, those
// with rules, and then the largest.
func (p *problem) hardestFirst() []*part {
	ranks := make([][]int64, len(p.parts))
	rank := func(isHard bool) int64 {
		if isHard {
			return 1
		}
		return 0
	}
	for i, part := range p.parts {
		size := part.Pod.Footprint
		ranks[i] = []int64{
			rank(part.OnePerNode || part.Spec().NodeName != "" || part.volumes.IsBound),
			rank(len(size.Other) > 0 || part.candidate.wanted != nil),
			rank(p.rules.Binds(i) || len(part.Spec().NodeSelector) > 0),
			size.MilliCPU,
			size.Memory,
		}
	}
	return slices.SortedStableFunc(slices.Values(p.parts), func(a, b *part) int { return slices.Compare(ranks[b.index], ranks[a.index]) })
}
