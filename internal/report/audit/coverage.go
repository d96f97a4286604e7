package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// maxCoveredContainers bounds the containers that the object lists. It is twice the usual limit of pods.
const maxCoveredContainers = 220

// CoverageState is what the audit could check, and what it waits to say about that.
type CoverageState struct {
	Published kubelet.Coverage `json:"published,omitzero"`
	// FirstSeen has the time since which each exception has held, by container and cpuset.
	FirstSeen map[string]time.Time `json:"firstSeen,omitempty"`
}

// cover says what this reading could check.
func cover(previous CoverageState, s *snapshot, now time.Time) CoverageState {
	next := CoverageState{FirstSeen: map[string]time.Time{}}
	next.Published.Checked = s.checkedKinds()
	if s.Cgroups == nil {
		return next
	}
	type containerName struct {
		pod  kubelet.PodRef
		name string
	}
	published := map[containerName]bool{}
	for _, entry := range previous.Published.Containers {
		published[containerName{entry.Pod, entry.Container}] = true
	}
	var entries []kubelet.ContainerCoverage
	pool := s.sharedPool()
	for _, c := range s.running {
		isException, mayPass := s.exception(c, pool)
		if !isException {
			continue
		}
		if mayPass && !s.Single && !published[containerName{c.pod.Ref, c.Name}] {
			key := c.ID + "|" + c.cgroup.CPUs.String()
			next.FirstSeen[key] = cmp.Or(previous.FirstSeen[key], now)
			if now.Sub(next.FirstSeen[key]) < maxPeriods*s.Node.Config.ReconcilePeriod() {
				continue
			}
		}
		entries = append(entries, kubelet.ContainerCoverage{Pod: c.pod.Ref, Container: c.Name, CPUs: c.cgroup.CPUs})
	}
	// Those that were not checked come first, so that they are the last to be left out.
	slices.SortFunc(entries, func(a, b kubelet.ContainerCoverage) int {
		return cmp.Or(cmp.Compare(a.CPUs.Size(), b.CPUs.Size()),
			kubelet.ComparePodRefs(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container))
	})
	next.Published.Containers = entries[:min(len(entries), maxCoveredContainers)]
	next.Published.ContainersOmitted = len(entries) - len(next.Published.Containers)
	return next
}

// exception reports whether the container belongs in Coverage, and whether that could be a passing state.
func (s *snapshot) exception(c container, pool kubelet.IDSet) (isException, mayPass bool) {
	switch {
	case c.pinned() && c.cgroup.CPUs.IsEmpty():
		// A container that has just ended is still running in its pod's status.
		return true, !s.inKataVM(c)
	case !c.assignment.CPUs.IsEmpty():
		return s.hasItsCPUs(c) && !c.cgroup.CPUs.Equal(c.assignment.CPUs), false
	default:
		return c.narrowedByOthers(pool), s.Node.Config.CPUManager != kubelet.ManagerOff
	}
}

// checkedKinds returns the kinds in the isolation checklist that are looked for.
func (s *snapshot) checkedKinds() (kinds []kubelet.FindingKind) {
	for _, check := range checks(s.Input) {
		lookedFor := check.possible && !slices.Contains(s.Options.Silenced, check.kind)
		// A kernel that isolates no CPU neither passes nor fails that check.
		hasNoMeaning := check.kind == kubelet.NotIsolated && len(s.kernelIsolation()) == 0
		if lookedFor && !hasNoMeaning && slices.Contains(kubelet.IsolationKinds(), check.kind) {
			kinds = append(kinds, check.kind)
		}
	}
	return kinds
}
