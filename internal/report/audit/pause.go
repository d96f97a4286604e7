package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// pause returns the state after a reading whose allocations may be stale. The findings stay as they are,
// except for those that do not depend on the allocations.
func pause(state State, in Input, whyStopped []candidate, now time.Time) State {
	state.Paused = cmp.Or(state.Paused, now)
	state.KubeletAway = state.KubeletAway || len(in.Listed) == 0
	if state.Startup.Stopped {
		state.Findings = replaceKind(state.Findings, kubelet.RestartRisk, whyStopped, now)
	}
	if in.Pods != nil && !slices.Contains(in.Options.Silenced, kubelet.Refusals) {
		state.Findings = replaceKind(state.Findings, kubelet.Refusals, refusals(&snapshot{Input: in}), now)
	}
	return state
}

// replaceKind confirms the candidates at once, in place of the findings of their kind.
func replaceKind(
	findings []kubelet.Finding, kind kubelet.FindingKind, candidates []candidate, now time.Time,
) (replaced []kubelet.Finding) {
	since := map[string]time.Time{}
	for _, finding := range findings {
		if finding.Kind == kind {
			since[finding.Key()] = finding.Since
		} else {
			replaced = append(replaced, finding)
		}
	}
	for _, found := range candidates {
		found.Kind = kind
		found.Since = cmp.Or(since[found.Key()], now.UTC().Truncate(time.Second))
		replaced = append(replaced, found.Finding)
	}
	slices.SortFunc(replaced, compareFindings)
	return replaced
}
