package agent

import (
	"strings"
	"sync/atomic"
)

// cause is a set of reasons to wake.
type cause uint32

const (
	causeStart cause = 1 << iota
	causeFiles
	causePoll
	causeDeadline
	causePods
	causeNode
	causeSlices
	causeHardware
	causeConfig
	causeCgroups
	causeUsage
	causePlugins
	causeSettings
	causeObjects
)

func (c cause) has(anyOf cause) bool { return c&anyOf != 0 }

func (c cause) String() string {
	var names []string
	for i, name := range []string{
		"start", "kubelet event", "poll", "end of a grace period", "pods", "Node", "ResourceSlices", "hardware",
		"kubelet configuration", "cgroups", "usage", "plugins", "settings", "objects",
	} {
		if c.has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// wakeups merges the signals of other goroutines, none of which ever waits for the loop.
type wakeups struct {
	pending atomic.Uint32
	ready   chan struct{}
}

func newWakeups() *wakeups { return &wakeups{ready: make(chan struct{}, 1)} }

// on returns a function that wakes the loop with the cause.
func (w *wakeups) on(c cause) func() {
	return func() {
		w.pending.Or(uint32(c))
		select {
		case w.ready <- struct{}{}:
		default:
		}
	}
}

func (w *wakeups) take() cause { return cause(w.pending.Swap(0)) }
