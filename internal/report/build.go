// Package report turns what the sources observed into the report that is published. It does no
// I/O and has no clock, so all that the agent concludes can be replayed.
package report

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/internal/report/ledger"
	"github.com/numascout/numascout/kubelet"
)

// staleAfter is how long AllocationsCurrent is False before the node is tainted.
const staleAfter = 30 * time.Second

// Observation is the latest reading of every source. A source that failed leaves a problem: one
// line with the cause and the remedy.
type Observation struct {
	NodeName string
	// Agent is the pod that observes.
	Agent   kubelet.PodRef
	Machine kubelet.Machine

	PodResources        *kubelet.PodResources
	PodResourcesProblem string
	Checkpoints         kubelet.Checkpoints
	Config              kubelet.ObservedConfig

	Pods       []kubelet.Pod
	PodsSynced bool

	// PodCgroups has the kubelet UID of every pod with a cgroup. It is nil if kubepods is unreadable.
	PodCgroups sets.Set[string]
	// Kernel is set when it has just been read. Otherwise the last audit stands, which keeps the
	// audit out of the way of an admission.
	Kernel *Kernel

	// Untainted lists the taints that the operator has turned off.
	Untainted []kubelet.TaintKey
}

// State is what one Build leaves for the next. The zero value is a fresh start.
type State struct {
	Ledger ledger.State `json:"ledger"`
	// StaleSince is when AllocationsCurrent turned False.
	StaleSince time.Time      `json:"staleSince,omitzero"`
	Rejections RejectionState `json:"refusals"`
	Audit      AuditState     `json:"audit"`
}

// Report is what the objects should say.
type Report struct {
	Node kubelet.Node `json:"node"`
	// Initialized is set from the first whole reading on. Until then, published zones stay as they are.
	Initialized bool `json:"settled"`
	// Complete is set if this reading of the kubelet was whole.
	Complete bool `json:"whole"`
	// Findings is all of them, where Node has a bounded number.
	Findings []kubelet.Finding `json:"findings,omitempty"`
	// Counted is the pods whose allocations, if any, are in Node, and the pods that have ended.
	Counted []kubelet.Pod `json:"-"`
	// Recheck is when the same observation would give another report, or zero.
	Recheck time.Time `json:"-"`
}

// Build draws the conclusions from one observation.
func Build(previous State, seen Observation, now time.Time) (State, Report) {
	var next State
	var books ledger.Result
	next.Ledger, books = ledger.Update(previous.Ledger, ledger.Input{
		PodResources: seen.PodResources, Problem: seen.PodResourcesProblem, Checkpoints: seen.Checkpoints, Configured: seen.Config.Config,
		Pods: seen.Pods, PodsSynced: seen.PodsSynced, PodCgroups: seen.PodCgroups,
	}, now)

	report := Report{Initialized: next.Ledger.Initialized, Complete: books.Complete, Recheck: books.Recheck}
	node := kubelet.Node{Name: seen.NodeName, Machine: seen.Machine, Config: seen.Config.Config, Allocations: books.Allocations}
	node.Config.CPUManager, node.Config.MemoryManager = next.Ledger.Managers.CPU, next.Ledger.Managers.Memory
	if report.Initialized {
		node.Agent = seen.Agent
	}
	node.Conditions = []kubelet.Condition{
		{Type: kubelet.AgentReady, Status: kubelet.True, Reason: "Running"},
		next.Ledger.Condition,
		policyKnown(seen.Config),
	}
	if next.Ledger.Condition.Status == kubelet.False {
		next.StaleSince = cmp.Or(previous.StaleSince, now)
		if due := next.StaleSince.Add(staleAfter); now.Before(due) {
			report.Recheck = kubelet.Earliest(report.Recheck, due)
		} else {
			node.Taints = append(node.Taints, kubelet.TaintStale)
		}
	}
	next.Audit = runAudit(previous.Audit, node, seen, books.Complete, now)
	report.Findings, node.Findings = next.Audit.Findings, next.Audit.Findings
	node.Conditions = append(node.Conditions, next.Audit.condition())
	if next.Audit.Condition.Status == kubelet.False {
		node.Taints = append(node.Taints, kubelet.TaintDrift)
	}
	node.Taints = slices.DeleteFunc(node.Taints, func(key kubelet.TaintKey) bool { return slices.Contains(seen.Untainted, key) })
	for _, pod := range seen.Pods {
		if pod.Ended() || next.Ledger.Counted.Has(pod.Ref.UID) {
			report.Counted = append(report.Counted, pod)
		}
	}
	next.Rejections = recordRefusals(previous.Rejections, node, seen, now)
	node.Rejections = next.Rejections.Records
	report.Node = withinLimits(node)
	return next, report
}

// Resume takes up where an earlier agent left off, so that a restart neither lifts a taint nor
// forgets a finding or a refusal.
func (s State) Resume(published kubelet.Node, now time.Time) State {
	if slices.Contains(published.Taints, kubelet.TaintStale) {
		s.StaleSince = now.Add(-staleAfter)
	}
	if len(s.Rejections.Records) == 0 {
		s.Rejections.Records = published.Rejections
	}
	if len(s.Audit.Findings) == 0 && len(published.Findings) > 0 {
		s.Audit = AuditState{State: audit.Resume(published.Findings)}
		s.Audit.Condition = published.Condition(kubelet.PinningEnforced)
	}
	return s
}

func policyKnown(config kubelet.ObservedConfig) kubelet.Condition {
	condition := kubelet.Condition{Type: kubelet.PolicyKnown, Status: kubelet.True, Reason: string(config.Source), Message: config.Problem}
	if config.Config.Policy == kubelet.PolicyUnknown {
		condition.Status, condition.Reason = kubelet.False, "ConfigurationUnavailable"
	}
	return condition
}
