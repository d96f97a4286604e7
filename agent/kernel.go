package agent

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/internal/report/usage"
	"github.com/numascout/numascout/kubelet"
)

// kernelState is what the loop keeps of the cgroups and the counters.
type kernelState struct {
	cgroups    *kubelet.Cgroups
	podCgroups sets.Set[string]
	window     usage.Window
	// unaudited is set when anything has changed since the last audit.
	unaudited bool
	// metrics is nodeMetricStatus as last published.
	metrics *cnr.NodeMetricStatus
}

// needsCgroups reports whether the next reading of the cgroups should not wait its turn: a finding
// is due, or a holder awaits evidence that only they may have.
func (a *Agent) needsCgroups(now time.Time) bool {
	due := a.state.Audit.Recheck
	return !due.IsZero() && !now.Before(due) || a.state.Ledger.AwaitsCgroups
}

// readKernel takes in new readings. It returns the audit's input if the cgroups have just been
// read and something may have come of it, and otherwise nil.
func (a *Agent) readKernel(causes cause, othersChanged bool, now time.Time) *report.Kernel {
	k := &a.kernel
	if causes.has(causeUsage) {
		before := k.window.Usage()
		k.window.Add(a.samples.get().value, a.pods.Snapshot().Items, a.report.Node)
		othersChanged = othersChanged || !audit.SeesNoChange(before, k.window.Usage())
	}
	k.unaudited = k.unaudited || othersChanged || causes.has(causeSlices)
	if !causes.has(causeCgroups|causeStart) || !a.cgroups.tried() {
		return nil
	}
	findings := a.settings.current.Settings.Findings
	kernel := &report.Kernel{
		Usage: k.window.Usage(), Localities: slices.Concat(a.slices.Snapshot().Items...),
		Options: audit.Options{RemoteMemoryPercent: findings.RemoteMemoryPercent, Silenced: findings.Silenced},
	}
	if read := a.cgroups.get(); read.err != nil {
		kernel.Problem = read.err.Error()
	} else {
		kernel.Cgroups = read.value.cgroups
	}
	due := a.state.Audit.Recheck
	if kernel.Cgroups == k.cgroups && !k.unaudited && (due.IsZero() || now.Before(due)) {
		return nil
	}
	k.cgroups, k.podCgroups, k.unaudited = kernel.Cgroups, nil, false
	if k.cgroups != nil {
		k.podCgroups = sets.KeySet(k.cgroups.Pods)
	}
	return kernel
}

// updateNodeMetrics reports whether nodeMetricStatus has moved enough to be worth a write.
func (a *Agent) updateNodeMetrics() bool {
	settings, published := a.settings.current.Settings.NodeMetrics, a.kernel.metrics
	if !settings.Enabled {
		a.kernel.metrics = nil
		return published != nil
	}
	gate := usage.Gate{ThresholdPercent: settings.ThresholdPercent, MinInterval: settings.MinInterval.Duration}
	if fresh := usage.Status(a.kernel.window.Usage(), time.Now().Truncate(time.Second)); gate.ShouldWrite(published, fresh) {
		a.kernel.metrics = fresh
	}
	return a.kernel.metrics != published
}
