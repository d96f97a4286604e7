// Package audit compares what the kernel enforces with what the kubelet has assigned. It does no
// I/O and reads no clock. docs/findings.md describes each kind of finding.
package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// Input is one reading of a node.
type Input struct {
	// Node has Machine, Config, and Allocations that are not summarized.
	Node kubelet.Node
	Pods []kubelet.Pod
	// Listed is the pods in PodResources List. It is empty while the kubelet is down.
	Listed      []kubelet.ListedPod
	Localities  []kubelet.DeviceLocality
	Checkpoints kubelet.Checkpoints
	// Cgroups is nil if they can't be read, and CgroupProblem then says why.
	Cgroups       *hoststate.Cgroups
	CgroupProblem string
	// Usage is nil while nothing is measured.
	Usage *hoststate.Usage
	// Complete is false while the Allocations may be stale. No finding is then raised or cleared.
	Complete bool
	// Single is set if no other reading will follow. Findings are then reported without a grace period.
	Single  bool
	Options Options
}

// Options is what an operator may tune.
type Options struct {
	// RemoteMemoryPercent is the share of a container's memory that may lie off its NUMA nodes.
	// 0 means DefaultRemoteMemoryPercent.
	RemoteMemoryPercent int
	// Silenced kinds are not looked for.
	Silenced []kubelet.FindingKind
}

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

func checks(in Input) []check {
	seesContainers := in.Cgroups != nil && len(in.Pods) > 0
	return []check{
		{kubelet.CPUDrift, cpuDrift, seesContainers},
		{kubelet.MemoryDrift, memoryDrift, seesContainers},
		{kubelet.Intrusion, intrusions, seesContainers},
		{kubelet.BrokenBooks, doubleAssignments, true},
		{kubelet.RemoteMemory, remoteMemory, in.Usage != nil},
		{kubelet.Misaligned, misaligned, true},
		{kubelet.HugepagesOverbooked, hugepagesOverbooked, in.Usage != nil},
		{kubelet.RestartRisk, restartRisks, true},
		{kubelet.SharedCore, sharedCores, true},
		{kubelet.Stranded, stranded, true},
	}
}

// Kinds returns every kind of finding, worst first.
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
	if !in.Complete || in.Node.Allocations == nil {
		previous.Paused = cmp.Or(previous.Paused, now)
		previous.KubeletAway = previous.KubeletAway || len(in.Listed) == 0
		return previous, Result{Findings: previous.Findings, Condition: lastCondition(previous)}
	}
	s := newSnapshot(in, previous.Findings)
	var candidates []candidate
	var kept []kubelet.Finding
	for _, check := range checks(in) {
		switch {
		case slices.Contains(in.Options.Silenced, check.kind):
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
	slices.SortFunc(next.Findings, compareFindings)
	if s.pinnedCgroupsMissing() {
		next.Unseen = cmp.Or(previous.Unseen, now)
	}
	next.Condition = condition(s, next, now)
	return next, Result{Findings: next.Findings, Condition: next.Condition, Recheck: next.recheck()}
}

func compareFindings(a, b kubelet.Finding) int {
	return cmp.Or(cmp.Compare(a.Severity.Rank(), b.Severity.Rank()), cmp.Compare(a.Kind, b.Kind),
		kubelet.ComparePodRefs(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container), cmp.Compare(a.Subject, b.Subject))
}
