package audit

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// This file keeps the findings that rest on a measurement from following each sample, since each change is a write.

const (
	// steadyTime is the least time between two changes of a finding's figures, and how long a MemoryOverbooked warning
	// outlasts its cause.
	steadyTime = time.Minute
	// lesserNamesTime is how long a finding keeps its names while they include the likeliest one.
	lesserNamesTime = 5 * time.Minute
)

// Quote is the measurement that a published finding gives.
type Quote struct {
	Figures []int64 `json:"figures"`
	// Names is whom the measurement points to, the likeliest first.
	Names []string  `json:"names,omitempty"`
	Time  time.Time `json:"time"`
}

// measurement is the latest figures behind a candidate's text.
type measurement struct {
	Quote
	// tolerance is by how much a figure may differ from the published one.
	tolerance int64
}

// agreesWith reports whether the published text still describes the measurement well enough.
func (m measurement) agreesWith(published Quote, now time.Time) bool {
	age := now.Sub(published.Time).Abs()
	isNear := func(a, b int64) bool { return max(a-b, b-a) <= m.tolerance }
	switch {
	case age < steadyTime:
		return true
	case !slices.EqualFunc(m.Figures, published.Figures, isNear):
		return false
	case age < lesserNamesTime:
		return len(m.Names) == 0 || slices.Contains(published.Names, m.Names[0])
	default:
		return sets.New(m.Names...).Equal(sets.New(published.Names...))
	}
}

// steady returns a confirmed candidate with the figures to publish, which are the earlier ones for as long as they hold.
func (s *snapshot) steady(seen candidate, published Quote, now time.Time) (kubelet.Finding, Quote) {
	before := s.asBefore(seen.Kind, seen.Finding)
	if before != nil && before[0].Severity == seen.Severity && seen.measured.agreesWith(published, now) {
		seen.Seen, seen.Remedy, seen.ShortfallBytes = before[0].Seen, before[0].Remedy, before[0].ShortfallBytes
		return seen.Finding, published
	}
	fresh := seen.measured.Quote
	fresh.Time = now
	return seen.Finding, fresh
}

// addFading keeps the MemoryOverbooked warnings that this reading no longer shows. A neighbor that takes and frees memory
// in cycles would otherwise cause an Event for each.
func (s *snapshot) addFading(next *State, previous State, now time.Time) {
	for _, old := range s.stillRelevant(kubelet.MemoryOverbooked, previous.Findings) {
		key := old.Key()
		isShown := func(finding kubelet.Finding) bool { return finding.Kind == old.Kind && finding.Key() == key }
		if old.Severity == kubelet.SeverityNote || slices.ContainsFunc(next.Findings, isShown) {
			continue
		}
		if since := cmp.Or(previous.Fading[key], now); now.Sub(since).Abs() < steadyTime {
			next.Fading[key] = since
			next.Quoted[key] = previous.Quoted[key]
			next.Findings = append(next.Findings, old)
		}
	}
}
