package audit

import (
	"maps"
	"time"

	"github.com/numascout/numascout/kubelet"
)

const (
	// margin is added to the reconcile period. Cgroups are read every 4 s, so a finding is published
	// within 5 s of outlasting the period.
	margin = time.Second
	// maxPeriods is how many reconcile periods the kubelet may take to update a cpuset. Its timer starts when a
	// pass ends, a pass calls the runtime once for each container, and a pass that has already visited a container
	// leaves it to the next. Nothing that the agent can read tells a slow pass from one that has failed.
	maxPeriods = 4
	// minRestart is the shortest absence of the kubelet that may have been a restart.
	minRestart = 2 * time.Second
)

// candidate is a finding that one reading shows. It is published once it has outlasted its grace period.
type candidate struct {
	kubelet.Finding
	// causes each have their own grace period, so that a series of brief causes never passes for a
	// lasting one. The finding is confirmed when any cause has lasted, or at once if there are no causes.
	causes []string
	// shared is set if the container is in the shared pool. The causes are then the pods whose CPUs it
	// may still use, and the kubelet's next pass should move it off them.
	shared bool
	// patience, if set, is the least that the grace period lasts.
	patience time.Duration
	// measured is set if the finding's text gives a measurement.
	measured *measurement
}

// withCause returns a candidate whose grace period starts again if the cause changes.
func withCause(finding kubelet.Finding, cause string) candidate {
	return candidate{Finding: finding, causes: []string{cause}}
}

func (c candidate) waitKey(cause string) string { return c.Key() + "|" + cause }

// confirm returns the next state, whose findings are the candidates that have lasted.
func confirm(previous State, s *snapshot, candidates []candidate, now time.Time) State {
	next := State{
		Assigned: trackAssigned(previous, s, now),
		Waiting:  map[string]Wait{},
		Quoted:   map[string]Quote{},
		Fading:   map[string]time.Time{},
		Startup:  previous.Startup,
	}
	period := s.Node.Config.ReconcilePeriod()
	timer := timer{
		previous: previous.Waiting,
		period:   period,
		now:      now,
		single:   s.Single,
		restart:  pauseRestartsWaits(previous, period, now),
		assigned: next.Assigned,
	}
	for _, seen := range candidates {
		since, confirmed := s.since[seen.Key()]
		if !confirmed {
			since, confirmed = timer.advance(seen, next.Waiting)
		}
		if !confirmed {
			continue
		}
		seen.Since = since.UTC().Truncate(time.Second)
		if seen.measured != nil {
			seen.Finding, next.Quoted[seen.Key()] = s.steady(seen, previous.Quoted[seen.Key()], now)
		}
		next.Findings = append(next.Findings, seen.Finding)
	}
	return next
}

// trackAssigned times each pod's CPUs separately, so that other pods' coming and going changes nothing.
func trackAssigned(previous State, s *snapshot, now time.Time) map[string]Assigned {
	assigned := map[string]Assigned{}
	for _, pod := range s.Node.Allocations.Pods {
		cpus := pod.CPUs()
		if cpus.IsEmpty() {
			continue
		}
		key := pod.Pod.String()
		assigned[key] = previous.Assigned[key]
		if !assigned[key].CPUs.Equal(cpus) {
			assigned[key] = Assigned{CPUs: cpus, Since: now}
		}
	}
	return assigned
}

// timer carries grace periods from one reading to the next.
type timer struct {
	previous map[string]Wait
	period   time.Duration
	now      time.Time
	// single is Input.Single, and restart is set if every grace period starts again.
	single, restart bool
	assigned        map[string]Assigned
}

// pauseRestartsWaits reports whether the pause that has just ended makes the running grace periods void.
// A restarted kubelet gets a new period to repair cpusets, and after a very long pause nothing shows that
// a difference has lasted. The length of a short pause says nothing by itself: a single reading that
// falls into a brief lapse pauses the audit until the next.
func pauseRestartsWaits(previous State, period time.Duration, now time.Time) bool {
	if previous.Paused.IsZero() {
		return false
	}
	pause := now.Sub(previous.Paused)
	mayHaveRestarted := previous.KubeletAway && pause >= minRestart
	return mayHaveRestarted || pause >= maxPeriods*period
}

// advance reports whether the candidate has lasted, and since when. If it has not, advance adds its
// grace periods to waiting.
func (t timer) advance(seen candidate, waiting map[string]Wait) (since time.Time, lasted bool) {
	if t.single || len(seen.causes) == 0 {
		return t.now, true
	}
	waits := map[string]Wait{}
	for _, cause := range seen.causes {
		key := seen.waitKey(cause)
		wait, running := t.previous[key]
		if !running || t.restart {
			wait = t.start(seen, cause)
		}
		if !t.now.Before(wait.Due) {
			return wait.First, true
		}
		waits[key] = wait
	}
	maps.Copy(waiting, waits)
	return time.Time{}, false
}

func (t timer) start(seen candidate, cause string) Wait {
	grace := max(t.period+margin, seen.patience)
	if seen.shared {
		narrowedBy := t.assigned[cause].Since.Add(maxPeriods * t.period)
		grace = max(grace, narrowedBy.Sub(t.now))
	}
	return Wait{First: t.now, Due: t.now.Add(grace)}
}
