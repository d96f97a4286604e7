package report

import (
	"time"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report/interference"
	"github.com/numascout/numascout/internal/report/usage"
	"github.com/numascout/numascout/kubelet"
)

// UsageState is the measured use of CPU and memory.
type UsageState struct {
	// Latest is the use as of the last sample.
	Latest *hoststate.Usage `json:"latest,omitempty"`
	// Published is nodeMetricStatus. It follows Latest only when the change is worth a write.
	Published *cnr.NodeMetricStatus `json:"published,omitempty"`

	window       usage.Window
	interference interference.Tracker
	sample       *hoststate.UsageSample
}

func measureUsage(state UsageState, node kubelet.Node, seen Observation, now time.Time) UsageState {
	sampled := seen.Sample != nil && seen.Sample != state.sample
	if sampled {
		state.window.Add(seen.Sample, seen.Pods, node)
		state.sample = seen.Sample
		state.Latest = new(*state.window.Usage())
		single := seen.Kernel != nil && seen.Kernel.Single
		state.Latest.Interference = state.interference.Add(seen.Sample, seen.Pods, node, single)
	}

	settings := seen.Settings.NodeMetrics
	switch {
	case seen.Settings.Undecided:
		// The stored figures are kept until it is known whether this node publishes them.
	case !settings.Enabled:
		state.Published = nil
	case sampled || state.Published == nil:
		gate := usage.Gate{ThresholdPercent: settings.ThresholdPercent, MinInterval: settings.MinInterval}
		fresh := usage.Status(state.Latest, now)
		if gate.ShouldWrite(state.Published, fresh) {
			state.Published = fresh
		}
	}
	return state
}
