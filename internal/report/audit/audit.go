package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// Result is what the audit concludes.
type Result struct {
	// Findings is ordered worst first.
	Findings []kubelet.Finding
	// Condition is PinningEnforced.
	Condition kubelet.Condition
	// Recheck is when a fresh reading could confirm a finding. It is zero if no grace period is running.
	Recheck time.Time
}

// check looks for one kind of finding.
type check struct {
	kind kubelet.FindingKind
	look func(*snapshot) []candidate
	// possible is false where the input lacks what look needs.
	possible bool
}

func checks(in Input) []check { return slices.Concat(kernelChecks(in), kubeletChecks(in)) }

// Kinds returns every kind of finding.
func Kinds() (kinds []kubelet.FindingKind) {
	for _, check := range checks(Input{}) {
		kinds = append(kinds, check.kind)
	}
	return kinds
}

// Run audits one reading. It does not change previous.
func Run(previous State, in Input, now time.Time) (State, Result) {
	silenced := func(finding kubelet.Finding) bool { return slices.Contains(in.Options.Silenced, finding.Kind) }
	previous.Findings = slices.DeleteFunc(slices.Clone(previous.Findings), silenced)
	startup, whyStopped := followStartup(previous, in, now)
	previous.Startup = startup
	if !in.Complete || in.Node.Allocations == nil {
		next := pause(previous, in, whyStopped, now)
		return next, Result{Findings: next.Findings, Condition: lastCondition(next, in), Recheck: startup.recheck(in)}
	}
	s := newSnapshot(in, previous.Findings)
	var candidates []candidate
	var kept []kubelet.Finding
	for _, check := range checks(in) {
		switch {
		case slices.Contains(in.Options.Silenced, check.kind):
		case check.kind == kubelet.RestartRisk && startup.Stopped:
			candidates = append(candidates, whyStopped...)
		case check.possible:
			for _, found := range check.look(s) {
				found.Kind = check.kind
				candidates = append(candidates, found)
			}
		default:
			kept = append(kept, s.stillRelevant(check.kind, previous.Findings)...)
		}
	}
	next := confirm(previous, s, candidates, now)
	next.Findings = append(next.Findings, kept...)
	s.addFading(&next, previous, now)
	slices.SortFunc(next.Findings, compareFindings)
	next.Coverage = cover(previous.Coverage, s, now)
	next.Condition = condition(s, next)
	return next, Result{Findings: next.Findings, Condition: next.Condition, Recheck: next.recheck()}
}

func compareFindings(a, b kubelet.Finding) int {
	return cmp.Or(
		cmp.Compare(a.Severity.Rank(), b.Severity.Rank()),
		cmp.Compare(rankWithinSeverity(a), rankWithinSeverity(b)),
		cmp.Compare(a.Kind, b.Kind),
		kubelet.ComparePodRefs(a.Pod, b.Pod),
		cmp.Compare(a.Container, b.Container),
		cmp.Compare(a.Subject, b.Subject),
	)
}

// rankWithinSeverity puts first the findings from which `kubectl numa fit` warns of a drained NUMA node. The object has
// room for only the first findings, and an untuned node can have a note of HostLoad for each pinned container.
func rankWithinSeverity(finding kubelet.Finding) int {
	if finding.ShortfallBytes > 0 {
		return 0
	}
	return 1
}
