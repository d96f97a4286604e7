package audit

import (
	"slices"
	"time"

	"github.com/numascout/numascout/internal/deadline"
	"github.com/numascout/numascout/kubelet"
)

// State is what one Run hands to the next. The zero value is a first run.
type State struct {
	Findings  []kubelet.Finding `json:"findings,omitempty"`
	Condition kubelet.Condition `json:"condition,omitzero"`
	// Waiting has the grace periods that are running, by finding and cause.
	Waiting map[string]Wait `json:"waiting,omitempty"`
	// Quoted has the figures in the text of each measured finding, and Fading since when a finding that lingers has not
	// been seen. Both are by the finding's key.
	Quoted map[string]Quote     `json:"quoted,omitempty"`
	Fading map[string]time.Time `json:"fading,omitempty"`
	// Assigned has the exclusive CPUs of each pod that has any.
	Assigned map[string]Assigned `json:"assigned,omitempty"`
	// Paused is the time of the first of the incomplete readings since the last complete one.
	Paused time.Time `json:"paused,omitzero"`
	// KubeletAway is set if the kubelet listed no pods in one of those readings.
	KubeletAway bool         `json:"kubeletAway,omitempty"`
	Startup     StartupState `json:"startup,omitzero"`
	// Coverage is what the last complete reading could check.
	Coverage CoverageState `json:"coverage,omitzero"`
}

// Assigned is a pod's exclusive CPUs, and when they were first seen.
type Assigned struct {
	CPUs  kubelet.IDSet `json:"cpus"`
	Since time.Time     `json:"since"`
}

// Wait is a grace period under way.
type Wait struct {
	First time.Time `json:"first"`
	Due   time.Time `json:"due"`
}

// Resume returns the State of an agent that starts on a node with published findings. The findings
// that are still true keep their time and need no new grace period.
func Resume(published []kubelet.Finding) State {
	return State{Findings: slices.SortedFunc(slices.Values(published), compareFindings)}
}

func (s State) recheck() (first time.Time) {
	for _, wait := range s.Waiting {
		first = deadline.Earliest(first, wait.Due)
	}
	return first
}
