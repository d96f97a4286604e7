package report

import (
	"slices"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/kubelet"
)

// Focus says which of the costly counters the next sample should read.
func (r *Report) Focus() hoststate.Focus {
	focus := hoststate.Focus{Exclusive: r.Node.ExclusiveCPUs()}
	if r.Usage == nil {
		return focus
	}
	focus.Firing = r.Usage.Interference.Interrupts
	// A finding shows that there is load even under a threshold that the operator has lowered.
	hasFinding := slices.ContainsFunc(r.Findings, func(finding kubelet.Finding) bool { return finding.Kind == kubelet.HostLoad })
	focus.Services = hasFinding || r.Usage.Interference.PeakMilliCPU() > 10*audit.DefaultHostLoadPercent
	return focus
}
