// Package topology turns what the sources observed into the report that is published. It does no
// I/O and has no clock, so all that the agent concludes can be replayed.
package topology

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/topology/audit"
	"github.com/numascout/numascout/topology/ledger"
	"github.com/numascout/numascout/topology/model"
)

// staleAfter is how long AllocationsCurrent is False before the node is tainted.
const staleAfter = 30 * time.Second

// Observation is the latest reading of every source. A source that failed leaves a problem: one
// line with the cause and the remedy.
type Observation struct {
	NodeName string
	Machine  model.Machine

	Answers        *model.Answers
	AnswersProblem string
	Checkpoints    model.Checkpoints
	Config         model.KubeletConfig

	Pods       []model.Pod
	PodsSynced bool

	// PodCgroups has the kubelet UID of every pod with a cgroup. It is nil if kubepods is unreadable.
	PodCgroups sets.Set[string]
	// Kernel is set when it has just been read. Otherwise the last audit stands, which keeps the
	// audit out of the way of an admission.
	Kernel *Kernel

	// Untainted lists the taints that the operator has turned off.
	Untainted []model.TaintKey
}

// State is what one Build leaves for the next. The zero value is a fresh start.
type State struct {
	Ledger ledger.State `json:"ledger"`
	// StaleSince is when AllocationsCurrent turned False.
	StaleSince time.Time    `json:"staleSince,omitzero"`
	Refusals   RefusalState `json:"refusals"`
	Audit      AuditState   `json:"audit"`
}

// Report is what the objects should say.
type Report struct {
	Node model.Node `json:"node"`
	// Settled is set from the first whole reading on. Until then, published zones stay as they are.
	Settled bool `json:"settled"`
	// Whole is set if this reading of the kubelet was whole.
	Whole bool `json:"whole"`
	// Findings is all of them, where Node has a bounded number.
	Findings []model.Finding `json:"findings,omitempty"`
	// Counted is the pods whose holdings, if any, are in the books.
	Counted []model.Pod `json:"-"`
	// Recheck is when the same observation would give another report, or zero.
	Recheck time.Time `json:"-"`
}

// Build draws the conclusions from one observation.
func Build(previous State, seen Observation, now time.Time) (State, Report) {
	var next State
	var books ledger.Result
	next.Ledger, books = ledger.Update(previous.Ledger, ledger.Input{
		Answers: seen.Answers, Problem: seen.AnswersProblem, Checkpoints: seen.Checkpoints, Configured: seen.Config.Settings,
		Pods: seen.Pods, PodsSynced: seen.PodsSynced, PodCgroups: seen.PodCgroups,
	}, now)

	report := Report{Settled: next.Ledger.Settled, Whole: books.Whole, Recheck: books.Recheck}
	node := model.Node{Name: seen.NodeName, Machine: seen.Machine, Settings: seen.Config.Settings, Books: books.Books}
	node.Settings.CPUManager, node.Settings.MemoryManager = next.Ledger.Managers.CPU, next.Ledger.Managers.Memory
	node.Conditions = []model.Condition{
		{Type: model.AgentReady, Status: model.True, Reason: "Running"},
		next.Ledger.Condition,
		policyKnown(seen.Config),
	}
	if next.Ledger.Condition.Status == model.False {
		next.StaleSince = cmp.Or(previous.StaleSince, now)
		if due := next.StaleSince.Add(staleAfter); now.Before(due) {
			report.Recheck = model.Earliest(report.Recheck, due)
		} else {
			node.Taints = append(node.Taints, model.TaintStale)
		}
	}
	next.Audit = runAudit(previous.Audit, node, seen, books.Whole, now)
	report.Findings, node.Findings = next.Audit.Findings, next.Audit.Findings
	node.Conditions = append(node.Conditions, next.Audit.condition())
	if next.Audit.Condition.Status == model.False {
		node.Taints = append(node.Taints, model.TaintDrift)
	}
	node.Taints = slices.DeleteFunc(node.Taints, func(key model.TaintKey) bool { return slices.Contains(seen.Untainted, key) })
	for _, pod := range seen.Pods {
		if next.Ledger.Counted.Has(pod.Ref.UID) {
			report.Counted = append(report.Counted, pod)
		}
	}
	next.Refusals = recordRefusals(previous.Refusals, node, seen, now)
	node.Refusals = next.Refusals.Records
	report.Node = withinLimits(node)
	return next, report
}

// Resume takes up where an earlier agent left off, so that a restart neither lifts a taint nor
// forgets a finding or a refusal.
func (s State) Resume(published model.Node, now time.Time) State {
	if slices.Contains(published.Taints, model.TaintStale) {
		s.StaleSince = now.Add(-staleAfter)
	}
	if len(s.Refusals.Records) == 0 {
		s.Refusals.Records = published.Refusals
	}
	if len(s.Audit.Findings) == 0 && len(published.Findings) > 0 {
		s.Audit = AuditState{State: audit.Resume(published.Findings)}
		s.Audit.Condition = published.Condition(model.PinningEnforced)
	}
	return s
}

func policyKnown(config model.KubeletConfig) model.Condition {
	condition := model.Condition{Type: model.PolicyKnown, Status: model.True, Reason: string(config.Source), Message: config.Problem}
	if config.Settings.Policy == model.PolicyUnknown {
		condition.Status, condition.Reason = model.False, "ConfigurationUnavailable"
	}
	return condition
}
