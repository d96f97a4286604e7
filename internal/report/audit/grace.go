package audit

import (
	"cmp"
	"maps"
	"time"

	"github.com/numascout/numascout/kubelet"
)

const (
	defaultReconcilePeriod = 10 * time.Second
	// margin is added to the reconcile period. Cgroups are read every 4 s, so a finding is out
	// within 5 s of outlasting the period.
	margin = time.Second
	// passMargin replaces it where the kubelet has shared containers to narrow. Its timer starts
	// when a pass ends, and a pass calls the runtime once for each container.
	passMargin = 4 * time.Second
	// maxPeriods bounds the wait for a kubelet that keeps making progress.
	maxPeriods = 4
	// outage is the least pause that may have been a restart of the kubelet.
	outage = 2 * time.Second
)

// suspicion is a finding as one reading sees it.
type suspicion struct {
	kubelet.Finding
	// causes are timed apart, so that a chain of brief ones never passes for a lasting one. The
	// finding is confirmed when any has lasted. With none, it is certain at once.
	causes []string
	// shared marks causes that are pods whose CPUs the kubelet's next pass should clear.
	shared bool
}

// lasting returns a suspicion with one cause: what else must stay the same for it to have lasted.
func lasting(finding kubelet.Finding, cause string) suspicion {
	return suspicion{Finding: finding, causes: []string{cause}}
}

func reconcilePeriod(settings kubelet.Config) time.Duration {
	return cmp.Or(time.Duration(max(settings.ReconcileSeconds, 0))*time.Second, defaultReconcilePeriod)
}

// confirm turns the suspicions that have lasted into findings.
func confirm(previous State, s *scene, suspicions []suspicion, now time.Time) State {
	next := State{Exclusive: s.exclusive, Reassigned: previous.Reassigned, Waiting: map[string]Wait{}}
	if !s.exclusive.Equal(previous.Exclusive) {
		next.Reassigned = now
	}
	next.Shared, next.Moved = trackShared(previous, s, now)
	timer := newTimer(previous, suspicions, reconcilePeriod(s.Node.Config), now)
	timer.moved = next.Moved
	for _, pod := range s.Pods {
		if pod.Phase == kubelet.PodPending {
			timer.starting[pod.Ref.String()] = true
		}
	}
	narrowing := now.Sub(next.Reassigned) < timer.period
	for _, suspect := range suspicions {
		since, confirmed := s.since[suspect.Key()]
		if !confirmed && (s.Single || len(suspect.causes) == 0) {
			since, confirmed = now, true
		}
		waits := map[string]Wait{}
		for i := 0; i < len(suspect.causes) && !confirmed; i++ {
			key := suspect.waitKey(suspect.causes[i])
			if suspect.shared && narrowing {
				waits[key] = timer.wait(key, suspect.causes[i])
			} else {
				waits[key] = timer.wait(key, "")
			}
			since, confirmed = waits[key].First, !now.Before(waits[key].Due)
		}
		if confirmed {
			suspect.Since = since.UTC().Truncate(time.Second)
			next.Findings = append(next.Findings, suspect.Finding)
		} else {
			maps.Copy(next.Waiting, waits)
		}
	}
	return next
}

func trackShared(previous State, s *scene, now time.Time) (shared map[string]kubelet.IDSet, moved time.Time) {
	shared, moved = map[string]kubelet.IDSet{}, previous.Moved
	for _, c := range s.running {
		if c.holding.CPUs.IsEmpty() && !c.cgroup.CPUs.IsEmpty() {
			key := c.pod.KubeletUID + "/" + c.ID
			shared[key] = c.cgroup.CPUs
			if before, seen := previous.Shared[key]; seen && !before.Equal(c.cgroup.CPUs) {
				moved = now
			}
		}
	}
	return shared, moved
}

func (s suspicion) waitKey(cause string) string { return s.Key() + "|" + cause }

// timer carries grace periods from one reading to the next.
type timer struct {
	previous   map[string]Wait
	period     time.Duration
	now, moved time.Time
	restarted  bool
	// relieved has the pods whose CPUs a shared container has left since the last reading.
	relieved map[string]bool
	// starting has the pods that do not run yet.
	starting map[string]bool
}

func newTimer(previous State, suspicions []suspicion, period time.Duration, now time.Time) timer {
	t := timer{previous: previous.Waiting, period: period, now: now, relieved: map[string]bool{}, starting: map[string]bool{}}
	t.restarted = !previous.Paused.IsZero() && now.Sub(previous.Paused) >= outage
	current := map[string]bool{}
	for _, suspect := range suspicions {
		for _, cause := range suspect.causes {
			if suspect.shared {
				current[suspect.waitKey(cause)] = true
			}
		}
	}
	for key, wait := range previous.Waiting {
		if wait.Victim != "" && !current[key] {
			t.relieved[wait.Victim] = true
		}
	}
	return t
}

// wait starts or continues a grace period. With a victim, a new one allows for a slow pass.
func (t timer) wait(key, victim string) Wait {
	wait, known := t.previous[key]
	if !known || t.restarted {
		wait = Wait{First: t.now, Due: t.now.Add(t.period + margin), Victim: cmp.Or(wait.Victim, victim)}
		if wait.Victim != "" {
			wait.Due, wait.MidPass = t.now.Add(t.period+passMargin), t.now.Sub(t.moved) <= passMargin
		}
		return wait
	}
	passing := len(t.relieved) > 0 || t.moved.Equal(t.now)
	// A runtime that is busy starting the victim slows the pass, and nobody is hurt yet.
	if wait.Victim == "" || !passing && !t.starting[wait.Victim] {
		return wait
	}
	// If a pass under way began before the victim came, the victim's turn is in the next.
	waited := t.now.Sub(wait.First)
	patience := waited + passMargin
	if passing && (!t.relieved[wait.Victim] || wait.MidPass && waited < t.period) {
		patience += t.period
	}
	wait.Due = wait.First.Add(max(min(patience, maxPeriods*t.period), wait.Due.Sub(wait.First)))
	return wait
}
