package query

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet/admission"
)

// Answer is a verdict on a pod, and the nodes that share it.
type Answer struct {
	Outcome     admission.Outcome   `json:"verdict"`
	Reason      string              `json:"reason,omitempty"`
	RejectedBy  admission.Component `json:"refusedBy,omitempty"`
	Explanation string              `json:"explanation"`
	// Replicas is how many each of the nodes takes.
	Replicas       int      `json:"replicas"`
	AtLeast        bool     `json:"atLeast,omitempty"`
	AtLeastBecause string   `json:"atLeastBecause,omitempty"`
	NUMAOnly       bool     `json:"numaOnly,omitempty"`
	Nodes          []string `json:"nodes"`
}

// GroupAnswers groups equal verdicts. It puts the most replicas first, and Unknown last.
func GroupAnswers(rooms []planner.NodeRoom) (answers []Answer) {
	type key struct {
		reason, explanation string
		by                  admission.Component
		replicas            int
		atLeastBecause      string
		numaOnly            bool
	}
	index := map[key]int{}
	for _, room := range rooms {
		k := key{room.Reason, room.Explanation, room.RejectedBy, room.Replicas, room.AtLeastBecause, room.NUMAOnly}
		if _, seen := index[k]; !seen {
			index[k] = len(answers)
			answers = append(answers, Answer{
				Outcome:        room.Outcome,
				Reason:         room.Reason,
				RejectedBy:     room.RejectedBy,
				Explanation:    room.Explanation,
				Replicas:       room.Replicas,
				AtLeast:        room.AtLeast,
				AtLeastBecause: room.AtLeastBecause,
				NUMAOnly:       room.NUMAOnly,
			})
		}
		answers[index[k]].Nodes = append(answers[index[k]].Nodes, room.Node)
	}
	slices.SortStableFunc(answers, func(a, b Answer) int {
		return cmp.Or(
			cmp.Compare(a.Outcome, b.Outcome),
			cmp.Compare(b.Replicas, a.Replicas),
			cmp.Compare(len(b.Nodes), len(a.Nodes)),
		)
	})
	return answers
}

// Answers prints groups of nodes. counted adds their replicas, and waits is for a pod of our scheduler.
func (p *Page) Answers(answers []Answer, counted, waits bool) {
	previous := ""
	for _, a := range answers {
		verdict := string(a.Outcome)
		style := render.Yellow
		// Only the API server can turn a pod of our scheduler away. Wherever else it has no room, it stays Pending.
		isWait := a.Outcome == admission.Reject && waits && a.RejectedBy != ""
		switch {
		case a.Outcome == admission.Admit && counted && a.AtLeast:
			verdict = fmt.Sprintf("Admit %d or more", a.Replicas)
			style = render.Green
		case a.Outcome == admission.Admit && counted:
			verdict = fmt.Sprintf("Admit %d", a.Replicas)
			style = render.Green
		case a.Outcome == admission.Admit:
			style = render.Green
		case isWait:
			verdict = "Wait (" + a.Reason + ")"
		case a.Outcome == admission.Reject:
			verdict = "Reject " + a.Reason
			style = render.Red
		}
		if a.Outcome == admission.Admit && counted && len(a.Nodes) > 1 {
			verdict += " each"
		}
		if a.RejectedBy == admission.Scheduler && !isWait {
			verdict += " (the scheduler's check)"
		}
		if a.NUMAOnly && a.Outcome != admission.Unknown {
			verdict += " (NUMA-only)"
		}
		p.Indented(2, style, verdict+": "+p.Names(a.Nodes, ShortList))
		if !slices.Contains([]string{"", previous, admission.Aligned}, a.Explanation) {
			p.Indented(4, render.Plain, Sentence(a.Explanation))
		}
		if a.AtLeast && counted {
			p.Indented(4, render.Plain, "It is not known whether more fit: "+a.AtLeastBecause+".")
		}
		previous = a.Explanation
	}
}
