package agent

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/numascout/numascout/internal/deadline"
	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
)

const (
	// startTimeout bounds the wait for each source's first attempt.
	startTimeout = 3 * time.Second
	// policyTimeout bounds the longer wait for a policy that an earlier agent knew.
	policyTimeout = 15 * time.Second
	// burstRest follows each change of the objects. It merges the rest of a burst of events, and
	// leaves the CPU to the writes. The reporter would make no second write that soon.
	burstRest = 25 * time.Millisecond
)

// loop reads the sources, builds a report whenever one of them has changed, and publishes it.
type loop struct {
	sources []namedSource
	wake    notify.Signal
	// publish is called after every pass, once the first report exists.
	publish func(*view)
	// latest is what other goroutines may read.
	latest atomic.Pointer[view]

	current view
	// causes names the sources that have changed since the last Build.
	causes []string
}

// view is the loop's state after one pass. What it points to is never modified, so a copy is cheap.
type view struct {
	readings
	state report.State
	// built is the time of the last Build, and cause says what led to it.
	built time.Time
	cause string
	// rebuilt is set if that Build belongs to this pass.
	rebuilt bool
	// lastComplete is the time of the last pass whose reading of the kubelet was complete.
	lastComplete time.Time
}

func newLoop(sources []namedSource, wake notify.Signal, initial readings, publish func(*view)) *loop {
	initial.starting = true
	return &loop{
		sources: sources,
		wake:    wake,
		publish: publish,
		current: view{readings: initial},
		causes:  []string{"start"},
	}
}

// run loops until the context ends. It returns the view that says so, or nil if nothing was built.
func (l *loop) run(ctx context.Context) *view {
	started := time.Now()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return l.stop()
		case <-l.wake:
		case <-timer.C:
		}
		before := l.current.report
		l.readSources(ctx)
		if ctx.Err() != nil {
			continue // A cancelled call must not be published as an outage.
		}
		// Waiting for the sources keeps the first write from saying "unknown" of what is about to be known.
		if l.current.starting {
			startDeadline := started.Add(l.startWait())
			if time.Now().Before(startDeadline) {
				timer.Reset(time.Until(deadline.Earliest(l.current.nextPass, startDeadline)))
				continue
			}
			l.current.starting = false
			l.wake.Send() // A source may have been waiting for another.
		}
		l.buildAndPublish()

		after := &l.current.report
		if after.CNR != before.CNR || after.NRT != before.NRT {
			time.Sleep(burstRest)
		}
		timer.Stop()
		if next := deadline.Earliest(l.current.nextPass, after.Recheck); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
	}
}

func (l *loop) readSources(ctx context.Context) {
	r := &l.current.readings
	r.now = time.Now()
	r.nextPass = time.Time{}
	for _, each := range l.sources {
		changed := each.update(ctx, r)
		if changed && !slices.Contains(l.causes, each.name) {
			l.causes = append(l.causes, each.name)
		}
	}
	if r.isDue(r.report.Recheck) {
		l.causes = append(l.causes, "end of a grace period")
	}
}

// startWait says for how long from the start the first report is held back, given what has been read so far.
func (l *loop) startWait() time.Duration {
	// A report made before the kubelet's policy is read would replace the CustomNodeResource's policy with Unknown.
	// Waiting misleads no reader, because that object still names the previous agent's pod, which is gone.
	stored := l.current.Stored
	mayHavePolicy := stored.Pending || stored.Node != nil && stored.Node.Config.Policy != kubelet.PolicyUnknown
	switch {
	case mayHavePolicy && l.current.Kubelet.Config.Config.Policy == kubelet.PolicyUnknown:
		return policyTimeout
	case !l.sourcesTried():
		return startTimeout
	default:
		return 0
	}
}

func (l *loop) sourcesTried() bool {
	return !slices.ContainsFunc(l.sources, func(each namedSource) bool { return !each.tried() })
}

func (l *loop) buildAndPublish() {
	v := &l.current
	v.rebuilt = len(l.causes) > 0
	if v.rebuilt {
		v.built = time.Now()
		v.state, v.report = report.Build(v.state, v.Observe(), v.built)
		v.cause = strings.Join(l.causes, ", ")
		l.causes = nil
	}
	if v.report.Complete {
		v.lastComplete = v.kubeletCalls.answered
	}
	published := *v
	l.latest.Store(&published)
	l.publish(&published)
}

// stop builds the last report, from the last readings that were published.
func (l *loop) stop() *view {
	latest := l.latest.Load()
	if latest == nil {
		return nil
	}
	last := *latest
	last.Notes.Agent.Stopping = true
	last.now = time.Now()
	last.cause = "stop"
	last.state, last.report = report.Build(last.state, last.Observe(), last.now)
	return &last
}
