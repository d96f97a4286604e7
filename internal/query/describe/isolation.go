package describe

import (
	"slices"
	"time"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/kubelet"
)

// CheckResult is the outcome of one check of a pod's isolation.
type CheckResult string

// The outcomes of a check.
const (
	CheckPassed   CheckResult = "passed"
	CheckFailed   CheckResult = "failed"
	CheckNotKnown CheckResult = "not known"
)

// IsolationCheck says whether a pod's exclusive CPUs are free of one kind of finding.
type IsolationCheck struct {
	Kind   kubelet.FindingKind `json:"kind"`
	Result CheckResult         `json:"result"`
	// Severity is that of the worst finding behind a failed check. A note is no fault.
	Severity kubelet.Severity `json:"severity,omitempty"`
	// Reason says why the result is not known.
	Reason string `json:"reason,omitempty"`
}

// auditDelay is how long the agent may take to raise any of these findings about a container that has
// just started. The slowest is Interrupts, which takes three readings that are 30 s apart.
const auditDelay = 2 * time.Minute

// checklist judges one pod by what its node's object says.
type checklist struct {
	node kubelet.Node
	pod  *cluster.Pod
	cpus kubelet.IDSet
	// findings is the pod's, worst first.
	findings []kubelet.Finding
	// cannotPass says why no check can pass, if that is so.
	cannotPass string
}

// isolationOf returns nothing for a pod that has no exclusive CPUs.
func isolationOf(n *cluster.Node, row *pods.Pod, pod *cluster.Pod, now time.Time) (checks []IsolationCheck) {
	list := checklist{node: n.Topology(), pod: pod, cpus: row.Held.AssignedCPUs(), findings: row.Held.Findings}
	if list.cpus.IsEmpty() {
		return nil
	}
	isRecent := func(start time.Time) bool { return !now.IsZero() && now.Sub(start) < auditDelay }
	switch {
	case row.Doubt != "":
		list.cannotPass = "the node's data is not current"
	case len(list.node.Coverage.Checked) == 0:
		list.cannotPass = "the node's agent does not say what it checks"
	case pod.Pinned == nil:
		list.cannotPass = "the pod is not known to be running"
	case isRecent(pod.Pinned.Since) || isRecent(pod.Started) || isRecent(n.CNR.AgentSince):
		list.cannotPass = "the first measurements take two minutes"
	}
	for _, kind := range kubelet.IsolationKinds() {
		// Most kernels isolate no CPU, and then there is nothing to compare.
		if kind != kubelet.NotIsolated || slices.Contains(list.node.Coverage.Checked, kind) {
			checks = append(checks, list.check(kind))
		}
	}
	return checks
}

func (l checklist) check(kind kubelet.FindingKind) IsolationCheck {
	if worst := l.worstFinding(kind); worst != nil {
		return IsolationCheck{Kind: kind, Result: CheckFailed, Severity: worst.Severity}
	}
	if reason := l.whyNotKnown(kind); reason != "" {
		return IsolationCheck{Kind: kind, Result: CheckNotKnown, Reason: reason}
	}
	return IsolationCheck{Kind: kind, Result: CheckPassed}
}

func (l checklist) fails(kind kubelet.FindingKind) bool { return l.worstFinding(kind) != nil }

// worstFinding returns nil if no finding of the kind disturbs the pod's CPUs.
func (l checklist) worstFinding(kind kubelet.FindingKind) *kubelet.Finding {
	first := slices.IndexFunc(l.findings, func(finding kubelet.Finding) bool {
		switch {
		case finding.Kind != kind:
			return false
		case kind == kubelet.Intrusion:
			// This finding is about the intruder.
			return slices.Contains(finding.Hurts, l.pod.Ref.PodName)
		default:
			return l.pod.Is(finding.Pod) || !finding.CPUs.Intersection(l.cpus).IsEmpty()
		}
	})
	if first < 0 {
		return nil
	}
	return &l.findings[first]
}

func (l checklist) whyNotKnown(kind kubelet.FindingKind) string {
	coverage := l.node.Coverage
	hasException := func(withCpuset bool) bool {
		return slices.ContainsFunc(coverage.Containers, func(entry kubelet.ContainerCoverage) bool {
			return l.pod.Is(entry.Pod) && entry.CPUs.IsEmpty() != withCpuset
		})
	}
	needsCgroup := kind == kubelet.CPUDrift || kind == kubelet.HostLoad || kind == kubelet.Throttled
	switch {
	case len(coverage.Checked) > 0 && !slices.Contains(coverage.Checked, kind):
		return "the agent cannot read it here, or it is silenced"
	case needsCgroup && hasException(false):
		return "the container has no cgroup of its own"
	case l.cannotPass != "":
		return l.cannotPass
	case kind == kubelet.HostLoad && (hasException(true) || l.fails(kubelet.CPUDrift)):
		return "the pod runs on other CPUs too"
	case kind == kubelet.Intrusion && l.fails(kubelet.BrokenBooks):
		return "the kubelet's records are inconsistent"
	case l.mayBeOmitted(kind) || needsCgroup && coverage.ContainersOmitted > 0:
		return "the node has more to report than its object holds"
	default:
		return ""
	}
}

// mayBeOmitted reports whether the object could have left out a finding of the kind, or the pod's name in one.
func (l checklist) mayBeOmitted(kind kubelet.FindingKind) bool {
	findings := l.node.Findings
	namesOnlySome := func(finding kubelet.Finding) bool { return finding.Kind == kind && finding.HurtsOmitted > 0 }
	if kind == kubelet.Intrusion && slices.ContainsFunc(findings, namesOnlySome) {
		return true
	}
	if l.node.FindingsOmitted == 0 || len(findings) == 0 {
		return false
	}
	mildest := kubelet.SeverityNote
	switch kind {
	case kubelet.CPUDrift, kubelet.Intrusion:
		mildest = kubelet.SeverityError
	case kubelet.Throttled, kubelet.NotIsolated:
		mildest = kubelet.SeverityWarning
	}
	// The worst findings are kept, so none that was left out is worse than the last.
	return findings[len(findings)-1].Severity.Rank() <= mildest.Rank()
}
