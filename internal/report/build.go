// Package report turns an Observation into everything that the agent publishes. It does no I/O and
// reads no clock, so a capture can replay every conclusion.
package report

import (
	"cmp"
	"slices"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/numascout/numascout/internal/deadline"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/internal/report/claims"
	"github.com/numascout/numascout/internal/report/ledger"
	"github.com/numascout/numascout/kubelet"
)

// staleAfter is how long AllocationsCurrent must be False before the allocations count as stale.
const staleAfter = 30 * time.Second

// State is what one Build leaves for the next. The zero value is a fresh start.
type State struct {
	Ledger ledger.State `json:"ledger"`
	// StaleSince is when AllocationsCurrent turned False.
	StaleSince time.Time `json:"staleSince,omitzero"`
	// UpperBound is set from when the allocations may lack an assignment until a reading is exact again.
	UpperBound bool           `json:"upperBound,omitempty"`
	Rejections RejectionState `json:"refusals"`
	Refusals   RefusalState   `json:"recentRefusals,omitzero"`
	Audit      AuditState     `json:"audit"`
	Usage      UsageState     `json:"usage,omitzero"`
	DRA        kubelet.DRA    `json:"dra,omitzero"`
	// Hugepages is from the last sample.
	Hugepages audit.HugepageUse `json:"hugepages,omitempty"`

	// resumed is set once the stored object has been taken into account.
	resumed bool
	objects objectCache
}

// Report is what Build concludes.
type Report struct {
	// Node is what the CustomNodeResource says, before it is encoded.
	Node kubelet.Node `json:"node"`
	// Initialized is set from the first complete reading on. Until then, published zones stay as they are.
	Initialized bool `json:"settled"`
	// Complete is set if this reading of the kubelet was complete.
	Complete bool `json:"whole"`
	// Findings has every finding, whereas Node has a bounded number.
	Findings []kubelet.Finding `json:"findings,omitempty"`
	// Counted is the pods whose allocations, if any, are in Node, and the pods that have ended.
	Counted []kubelet.Pod    `json:"-"`
	Usage   *hoststate.Usage `json:"-"`
	// Refusals counts the pods that the kubelet has refused since the agent started. Its keys are always
	// CountedReasons. It is never modified.
	Refusals map[string]int `json:"-"`

	// CNR and NRT are the desired objects. Each is nil while there is nothing to publish, and stays
	// the same pointer while its content stays the same.
	CNR *DesiredCNR                  `json:"-"`
	NRT *nrtapi.NodeResourceTopology `json:"-"`
	// DeleteCNR and DeleteNRT are set for an object that the operator has turned off.
	DeleteCNR bool `json:"-"`
	DeleteNRT bool `json:"-"`

	// Recheck is when the same observation would give another report, or zero.
	Recheck time.Time `json:"-"`
	// CgroupsDue is when a new reading of the cgroups could confirm a finding or a pod's end, or zero.
	CgroupsDue time.Time `json:"-"`
	// Audited is set if this Build ran the audit. Otherwise the findings are from an earlier observation.
	Audited bool `json:"-"`
}

// Build draws the conclusions from one observation. The next State takes over the usage window of
// previous, so a State that has measured usage must be passed to Build only once.
func Build(previous State, seen Observation, now time.Time) (State, Report) {
	if seen.Stored.Node != nil && !previous.resumed {
		previous = previous.resume(seen.Stored, now)
	}
	next := State{resumed: previous.resumed}
	next.Refusals = trackRefusals(previous.Refusals, seen.Pods, seen.PodsSynced, now)
	seen.Pods = existingPods(seen.Pods)

	var reading ledger.Result
	next.Ledger, reading = ledger.Update(previous.Ledger, ledgerInput(seen), now)
	report := Report{
		Initialized: next.Ledger.Initialized,
		Complete:    reading.Complete && seen.MirrorProblem == "",
		Counted:     countedPods(seen.Pods, next.Ledger),
		Refusals:    next.Refusals.counts,
		Recheck:     deadline.Earliest(reading.Recheck, next.Refusals.expiry()),
	}
	node := newNode(seen, next.Ledger)
	next.DRA = claims.Update(previous.DRA, claimsInput(seen, reading))
	node.DRA = next.DRA

	stale := false
	if next.Ledger.Condition.Status == kubelet.False {
		next.StaleSince = cmp.Or(previous.StaleSince, now)
		due := next.StaleSince.Add(staleAfter)
		stale = !now.Before(due)
		if !stale {
			report.Recheck = deadline.Earliest(report.Recheck, due)
		}
	}

	current := node.Condition(kubelet.AllocationsCurrent).Status
	exact := current == kubelet.True && report.Complete
	mayLackSomething := current == kubelet.Unknown || reading.UpperBound
	next.UpperBound = mayLackSomething || previous.UpperBound && !exact

	// Usage, the audit and rejections see every pod's allocations, before withinLimits sums them up.
	next.Usage = measureUsage(previous.Usage, node, seen, now)
	report.Usage = next.Usage.Latest
	next.Hugepages = previous.Hugepages
	if seen.Sample != nil && seen.Sample != previous.Usage.sample {
		next.Hugepages = audit.HugepageUseOf(seen.Sample)
	}

	next.Audit = previous.Audit
	report.Audited = seen.Kernel != nil && seen.Kernel != previous.Audit.kernel
	if report.Audited {
		next.Audit = runAudit(next, node, seen, reading, now)
	}
	report.Findings = next.Audit.Findings
	report.CgroupsDue = next.Audit.Recheck
	if next.Ledger.AwaitsCgroups {
		report.CgroupsDue = now
	}
	node.Findings = next.Audit.Findings
	node.Coverage = next.Audit.Coverage.Published
	node.Conditions = withReasonForOutage(node, next.Audit.WhyKubeletIsDown())
	node.Conditions = append(node.Conditions, next.Audit.condition())
	node.Taints = taints(stale, next.Audit.Condition, seen.Settings)

	next.Rejections = recordRejections(previous.Rejections, node, seen, now)
	node.Rejections = next.Rejections.Records

	report.Node = withinLimits(node)
	report.Node.Conditions = append(report.Node.Conditions, optionalConditions(seen)...)
	uncertain := stale || next.UpperBound || seen.Stopping
	next.objects = report.addObjects(previous.objects, seen, next.Usage.Published, uncertain)
	return next, report
}

func ledgerInput(seen Observation) ledger.Input {
	return ledger.Input{
		PodResources:  seen.PodResources,
		Problem:       seen.PodResourcesProblem,
		Checkpoints:   seen.Checkpoints,
		Times:         seen.ReadTimes,
		MirrorProblem: seen.MirrorProblem,
		Single:        seen.Kernel != nil && seen.Kernel.Single,
		Configured:    seen.Config.Config,
		Pods:          seen.Pods,
		PodsSynced:    seen.PodsSynced,
		PodCgroups:    seen.PodCgroups,
	}
}

func claimsInput(seen Observation, reading ledger.Result) claims.Input {
	input := claims.Input{Machine: seen.Machine, Pods: seen.Pods, Listed: reading.Listed, SliceDevices: seen.SliceDevices}
	if seen.Kernel != nil {
		input.Cgroups = seen.Kernel.Cgroups
	}
	return input
}

// newNode returns the hardware, the kubelet's configuration and the allocations, with their conditions.
func newNode(seen Observation, state ledger.State) kubelet.Node {
	node := kubelet.Node{
		Name:        seen.NodeName,
		Machine:     seen.Machine,
		Config:      seen.Config.Config,
		Setup:       seen.Setup,
		Allocations: state.Allocations,
		Conditions: []kubelet.Condition{
			agentReady(seen.Stopping),
			state.Condition,
		},
	}
	if kernel := seen.Kernel; kernel != nil && kernel.Host != nil {
		node.Kernel = kubelet.Kernel{CgroupV1: kernel.Host.CgroupV1, SwapIsOn: kernel.Host.SwapIsOn}
	}
	node.Config.CPUManager = state.Managers.CPU
	node.Config.MemoryManager = state.Managers.Memory
	node.Conditions = append(node.Conditions, policyKnown(node, seen.Config))
	// Readers trust the zones while the named pod lives, so it is named only once they are its own.
	if state.Initialized {
		node.Agent = seen.Agent
	}
	return node
}

func countedPods(pods []kubelet.Pod, state ledger.State) []kubelet.Pod {
	uncounted := func(pod kubelet.Pod) bool { return !pod.Ended() && !state.Counted.Has(pod.Ref.UID) }
	if !slices.ContainsFunc(pods, uncounted) {
		return pods
	}
	return slices.DeleteFunc(slices.Clone(pods), uncounted)
}

func taints(stale bool, pinningEnforced kubelet.Condition, settings Settings) []kubelet.TaintKey {
	var keys []kubelet.TaintKey
	if stale && !slices.Contains(settings.Untainted, kubelet.TaintStale) {
		keys = append(keys, kubelet.TaintStale)
	}
	if pinningEnforced.Status == kubelet.False && !slices.Contains(settings.Untainted, kubelet.TaintDrift) {
		keys = append(keys, kubelet.TaintDrift)
	}
	return keys
}

// resume continues from what an earlier agent published, so that a restart neither lifts a taint
// nor forgets a finding or a rejection.
func (s State) resume(stored Stored, now time.Time) State {
	published := stored.Node
	s.resumed = true
	s.Refusals.inherited = published.Findings
	s.Usage.Published = stored.NodeMetrics
	if slices.Contains(published.Taints, kubelet.TaintStale) {
		s.StaleSince = now.Add(-staleAfter)
	}
	if len(s.Rejections.Records) == 0 {
		s.Rejections.Records = published.Rejections
	}
	if len(s.Audit.Findings) == 0 && len(published.Findings) > 0 {
		s.Audit.State = audit.Resume(published.Findings)
		s.Audit.Recheck = time.Time{}
		s.Audit.Condition = published.Condition(kubelet.PinningEnforced)
	}
	if s.DRA.IsZero() {
		s.DRA = published.DRA
	}
	if len(s.Audit.Coverage.Published.Checked) == 0 {
		s.Audit.Coverage.Published = published.Coverage
	}
	return s
}
