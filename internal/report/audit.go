package report

import (
	"time"

	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/kubelet"
)

// Kernel is one reading of what the kernel enforces, with all else that only the audit needs.
type Kernel struct {
	// Cgroups is nil if they can't be read, and Problem then says why.
	Cgroups    *kubelet.Cgroups
	Problem    string
	Usage      *kubelet.Usage
	Localities []kubelet.DeviceLocality
	Options    audit.Options
	// Single marks a reading that no other follows, which reports what it sees at once.
	Single bool
}

// AuditState is the last audit.
type AuditState struct {
	audit.State
	// Recheck is when a new Kernel reading could confirm a finding, or zero.
	Recheck time.Time `json:"recheck,omitzero"`
}

func (s AuditState) condition() kubelet.Condition {
	if s.Condition.Type == "" {
		return kubelet.Condition{Type: kubelet.PinningEnforced, Status: kubelet.Unknown, Reason: "NotAudited", Message: "the cgroups have not been read yet"}
	}
	return s.Condition
}

func runAudit(previous AuditState, node kubelet.Node, seen Observation, whole bool, now time.Time) AuditState {
	kernel := seen.Kernel
	if kernel == nil {
		return previous
	}
	in := audit.Input{
		Node: node, Pods: seen.Pods, Localities: kernel.Localities, Checkpoints: seen.Checkpoints,
		Cgroups: kernel.Cgroups, CgroupProblem: kernel.Problem, Usage: kernel.Usage,
		Complete: whole && (seen.PodsSynced || kernel.Single), Single: kernel.Single, Options: kernel.Options,
	}
	if seen.PodResources != nil {
		in.Listed = seen.PodResources.Pods
	}
	if kernel.Single {
		now = time.Time{} // one reading cannot tell since when a finding has held
	}
	state, result := audit.Run(previous.State, in, now)
	state.Findings, state.Condition = result.Findings, result.Condition
	return AuditState{state, result.Recheck}
}
