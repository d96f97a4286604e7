// Package query has what the answers of several commands of kubectl numa share. Each command has a package below
// it, with its result and its text.
package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// ShortList is how many names are given before the rest are counted.
const ShortList = 3

// Page is a render.Page with the words that several commands use.
type Page struct{ render.Page }

// Names gives the first few, and counts the rest.
func (p *Page) Names(names []string, limit int) string {
	if p.Wide {
		limit = len(names)
	}
	return words.FirstFew(names, limit)
}

// Caveats lists the nodes that an answer could not count, or counted with a warning.
func (p *Page) Caveats(c planner.Caveats) {
	p.Listings("Not known", c.Unknown)
	p.Listings("Warning", c.Warnings)
}

// Listings prints a line for each remark.
func (p *Page) Listings(heading string, listings []planner.Listing) {
	for _, l := range listings {
		p.SayStyled(render.Yellow, "%s: %s: %s.", heading, p.Names(l.Nodes, ShortList), l.Remark)
	}
}

// Sentence gives a remark a capital and a full stop.
func Sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:] + "."
}

// Strings spells each value.
func Strings[T any](values []T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return texts
}

// Cores spells thousandths of a CPU: 2, 0.25.
func Cores(milli int64) string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.3f", float64(milli)/1000), "0"), ".")
}

// AlignedWord spells an alignment, which is nil where it is not known.
func AlignedWord(aligned *bool) (string, render.Style) {
	switch {
	case aligned == nil:
		return "not known", render.Plain
	case *aligned:
		return "yes", render.Green
	default:
		return "no", render.Red
	}
}

// ResizeState says what the kubelet does about a resize that is stuck for that reason.
func ResizeState(reason string) string {
	switch reason {
	case corev1.PodReasonInfeasible:
		return "has refused to resize"
	case corev1.PodReasonDeferred:
		return "waits for room to resize"
	default:
		return "has failed to resize"
	}
}

// IDList spells the ids of NUMA nodes.
func IDList(ids []int) string { return cmp.Or(kubelet.NewIDSet(ids...).String(), "-") }

// Size spells CPUs and memory: "4c 1Gi".
func Size(s admission.Size) string {
	if s.CPUs == 0 {
		return render.Bytes(s.Memory)
	}
	if s.Memory == 0 {
		return fmt.Sprintf("%dc", s.CPUs)
	}
	return fmt.Sprintf("%dc %s", s.CPUs, render.Bytes(s.Memory))
}

// GroupName stands in for the name of the nodes that have no group.
func GroupName(name string) string { return cmp.Or(name, "(none)") }

// AllOf spells a number of pods, of at least 1, that fit together.
func AllOf(pods int) string {
	if pods == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("all %d pods together", pods)
}

// Displaced sums up what becomes of the pods of the nodes that --without takes away.
func (p *Page) Displaced(moves []planner.Move) {
	unplaced := planner.CountUnplaced(moves)
	if unplaced < len(moves) {
		p.Say("That counts the room for %s of the lost nodes.", words.Count(len(moves)-unplaced, "pod"))
	}
	if unplaced > 0 {
		var names []string
		for _, move := range moves[:unplaced] {
			names = append(names, move.Pod.String())
		}
		p.SayStyled(render.Yellow, "No room was found for these pods of the lost nodes: %s.", p.Names(names, ShortList))
	}
}

// Unchecked lists what kept an answer from being sure, and how to accept it. The verdict's own line has named the first.
func (p *Page) Unchecked(verdict planner.Verdict) {
	var names []string
	for i, unchecked := range verdict.Unchecked {
		if !strings.HasSuffix(verdict.Unmet, unchecked.Remark) && (i < 2*ShortList || p.Wide) {
			p.SayStyled(render.Yellow, "Not checked: %s.", unchecked.Remark)
		}
		if !slices.Contains(names, unchecked.Name) && (len(names) < 2*ShortList || p.Wide) {
			names = append(names, unchecked.Name)
		}
	}
	if names != nil && verdict.Outcome == planner.NotKnown {
		p.Say("For an answer that leaves this out, add --accept %s", strings.Join(names, ","))
	}
}
