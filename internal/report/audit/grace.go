package audit

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

const (
	// margin is added to the reconcile period. Cgroups are read every 4 s, so a finding is published
	// within 5 s of outlasting the period.
	margin = time.Second
	// passMargin replaces margin while the kubelet has shared containers to narrow. The kubelet's timer
	// starts when a pass of its reconcile loop ends, and a pass calls the runtime once for each container.
	passMargin = 4 * time.Second
	// maxPeriods is the number of reconcile periods beyond which no wait is extended.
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
}

// withCause returns a candidate whose grace period starts again if the cause changes.
func withCause(finding kubelet.Finding, cause string) candidate {
	return candidate{Finding: finding, causes: []string{cause}}
}

func (c candidate) waitKey(cause string) string { return c.Key() + "|" + cause }

// confirm returns the next state, whose findings are the candidates that have lasted.
func confirm(previous State, s *snapshot, candidates []candidate, now time.Time) State {
	next := State{Assigned: trackAssigned(previous, s, now), Waiting: map[string]Wait{}, Startup: previous.Startup}
	next.Shared, next.Moved = trackShared(previous, s, now)
	timer := newTimer(previous, next, s, candidates, now)
	for _, seen := range candidates {
		since, confirmed := s.since[seen.Key()]
		if !confirmed {
			since, confirmed = timer.advance(seen, next.Waiting)
		}
		if confirmed {
			seen.Since = since.UTC().Truncate(time.Second)
			next.Findings = append(next.Findings, seen.Finding)
		}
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

// trackShared returns the cpuset of each container in the shared pool, and when one last changed.
func trackShared(previous State, s *snapshot, now time.Time) (shared map[string]kubelet.IDSet, moved time.Time) {
	shared = map[string]kubelet.IDSet{}
	moved = previous.Moved
	for _, c := range s.running {
		if !c.assignment.CPUs.IsEmpty() || c.cgroup.CPUs.IsEmpty() {
			continue
		}
		key := c.pod.KubeletUID + "/" + c.ID
		shared[key] = c.cgroup.CPUs
		if before, seen := previous.Shared[key]; seen && !before.Equal(c.cgroup.CPUs) {
			moved = now
		}
	}
	return shared, moved
}

// timer carries grace periods from one reading to the next. A victim is a pod whose exclusive CPUs a
// shared container may still use.
type timer struct {
	previous map[string]Wait
	period   time.Duration
	now      time.Time
	// single is Input.Single, and restart is set if every grace period starts again.
	single, restart bool
	assigned        map[string]Assigned
	// moved is when a shared container's cpuset last changed.
	moved time.Time
	// relieved has the victims whose CPUs a shared container has left since the last reading.
	relieved sets.Set[string]
	// pending has the pods that do not run yet.
	pending sets.Set[string]
}

func newTimer(previous, next State, s *snapshot, candidates []candidate, now time.Time) timer {
	period := s.Node.Config.ReconcilePeriod()
	t := timer{
		previous: previous.Waiting,
		period:   period,
		now:      now,
		single:   s.Single,
		restart:  pauseRestartsWaits(previous, period, now),
		assigned: next.Assigned,
		moved:    next.Moved,
		relieved: relievedVictims(previous.Waiting, candidates),
		pending:  sets.New[string](),
	}
	for _, pod := range s.Pods {
		if pod.Phase == kubelet.PodPending {
			t.pending.Insert(pod.Ref.String())
		}
	}
	return t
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

func relievedVictims(waiting map[string]Wait, candidates []candidate) sets.Set[string] {
	stillSeen := sets.New[string]()
	for _, seen := range candidates {
		if !seen.shared {
			continue
		}
		for _, cause := range seen.causes {
			stillSeen.Insert(seen.waitKey(cause))
		}
	}
	relieved := sets.New[string]()
	for key, wait := range waiting {
		if wait.Victim != "" && !stillSeen.Has(key) {
			relieved.Insert(wait.Victim)
		}
	}
	return relieved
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
		if running && !t.restart {
			wait = t.extend(wait)
		} else if wait.Victim != "" || seen.shared && t.isNewlyAssigned(cause) {
			wait = t.startForVictim(cause)
		} else {
			wait = Wait{First: t.now, Due: t.now.Add(max(t.period+margin, seen.patience))}
		}
		if !t.now.Before(wait.Due) {
			return wait.First, true
		}
		waits[key] = wait
	}
	maps.Copy(waiting, waits)
	return time.Time{}, false
}

// isNewlyAssigned reports whether the kubelet may not yet have moved other containers off the pod's CPUs.
func (t timer) isNewlyAssigned(pod string) bool { return t.now.Sub(t.assigned[pod].Since) < t.period }

// startForVictim starts a grace period that allows for a slow pass of the kubelet's reconcile loop.
func (t timer) startForVictim(victim string) Wait {
	return Wait{
		First:   t.now,
		Due:     t.now.Add(t.period + passMargin),
		Victim:  victim,
		MidPass: t.now.Sub(t.moved) <= passMargin,
	}
}

// extend lengthens a victim's grace period while the kubelet is making progress, or while the victim is
// pending. A runtime that is busy starting the victim slows the pass, and the victim is not hurt yet.
func (t timer) extend(wait Wait) Wait {
	passUnderWay := t.relieved.Len() > 0 || t.moved.Equal(t.now)
	reasonToWait := passUnderWay || t.pending.Has(wait.Victim)
	if wait.Victim == "" || !reasonToWait {
		return wait
	}
	waited := t.now.Sub(wait.First)
	allowed := waited + passMargin
	// A pass that began before the victim was admitted may already have visited this container, which
	// is then narrowed only by the next pass.
	stillThatPass := wait.MidPass && waited < t.period
	passMayPredateVictim := !t.relieved.Has(wait.Victim) || stillThatPass
	if passUnderWay && passMayPredateVictim {
		allowed += t.period
	}
	due := wait.First.Add(min(allowed, maxPeriods*t.period))
	if due.After(wait.Due) {
		wait.Due = due
	}
	return wait
}
