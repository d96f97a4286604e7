package report_test

import (
	"slices"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
)

const oldHash, newHash = "0a9b1f70ba15b7a7054e708896a1a99e", "1a9b1f70ba15b7a7054e708896a1a99e"

// admitUnwatched has the kubelet admit a pod of which the watch has not heard.
func (s *scenario) admitUnwatched(name, uid string, containers ...kubelet.ContainerAssignment) {
	s.kubelet.Admit(fakekubelet.Pod{Namespace: "ns", Name: name, UID: uid, Containers: containers})
}

func TestAKubeletAheadOfTheWatch(t *testing.T) {
	for name, c := range map[string]struct{ old, next, name, want string }{
		"an edited static pod": {oldHash, newHash, oldHash, oldHash + "/unknown"},
		"a re-created pod":     {"db-1", "db-2", "db", "db/db-2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.run(c.old, app(1, 4))
			s.read().kubelet.End(c.old)
			s.admitUnwatched(
				c.name,
				c.next,
				app(1, 4),
				kubelet.ContainerAssignment{Name: "init", Init: true, CPUs: ids(4, 5, 6, 7)},
			)
			s.read().after(time.Second).read().exact().holders(c.want).free("1/cpu", 0)
		})
	}
}

func TestAStaticPodThatRunsAgainUnderATerminalMirror(t *testing.T) {
	s := newScenario(t)
	s.run(oldHash, app(1, 4, 5))
	s.pod(oldHash).Phase = kubelet.PodFailed
	s.read().exact().free("1/cpu", 2)
}

func TestASuccessorIsNotTakenForItsTerminalNamesake(t *testing.T) {
	ended := func(holding kubelet.ContainerAssignment) *scenario {
		s := newScenario(t)
		s.run("db-1", holding)
		s.read().kubelet.End("db-1")
		s.pod("db-1").Phase = kubelet.PodFailed
		return s.read().holders()
	}
	s := ended(app(1, 4, 5))
	s.files = new(s.kubelet) // the checkpoints are stale
	s.delete("db-1")
	s.kubelet.Admit(s.create("db-2", app(1, 4, 5)))
	s.read().holders("db/db-2").free("1/cpu", 2)

	s = ended(app(1)) // the watch is
	s.admitUnwatched("db", "db-2", app(2))
	s.read().after(time.Second).holders("db/unknown").free("2/memory", 924*mebibyte)
}

func TestWithNothingToGoByAnEmptyListDoesNotSettle(t *testing.T) {
	s := newScenario(t)
	s.edit = func(seen *report.Observation) {
		seen.Checkpoints, seen.PodsSynced = kubelet.Checkpoints{Absent: true}, false
	}
	expect(t, "settled", false, s.read().current(kubelet.False, "KubeletStarting").report.Initialized)
}

func TestAStaleDeviceCheckpointIsNoticed(t *testing.T) {
	s := newScenario(t)
	s.kubelet.Devices = []kubelet.Device{{Resource: "x/gpu", ID: "0", NUMA: ids(1)}}
	s.files = new(s.read().kubelet)
	s.run("a-1", kubelet.ContainerAssignment{Name: "app", Devices: map[kubelet.Resource][]string{"x/gpu": {"0"}}})
	s.read().after(time.Second).current(kubelet.Unknown, "StaleCheckpoint")
}

func TestHoldingBackAPodThatSpansNodesFreesNothing(t *testing.T) {
	s := newScenario(t)
	s.run("first-1", kubelet.ContainerAssignment{Name: "app", Memory: memory(1200, 0, 1)})
	before := s.read().zones()
	wide := kubelet.ContainerAssignment{Name: "app", Memory: memory(300, 0, 1)}
	half := s.create("second-1", wide, kubelet.ContainerAssignment{Name: "later", Memory: memory(1, 2)})
	half.Containers = []kubelet.ContainerAssignment{wide}
	s.kubelet.Admit(half)
	expect(t, "zones", before, s.read().read().zones())
}

func TestPodsStayCountedWhileTheKubeletIsAway(t *testing.T) {
	s := newScenario(t)
	s.run("holds-1", kubelet.ContainerAssignment{Name: "app"})
	s.read().edit = func(seen *report.Observation) { seen.PodResources = nil }
	expect(t, "counted", 1, len(s.read().report.Counted))
}

func TestAResumedAgentKeepsBothTaints(t *testing.T) {
	s := newScenario(t)
	taints := []kubelet.TaintKey{kubelet.TaintStale, kubelet.TaintDrift}
	stored := report.Stored{Node: &kubelet.Node{
		Taints: slices.Clone(
			taints,
		),
		Findings:   []kubelet.Finding{{Kind: kubelet.CPUDrift, Severity: kubelet.SeverityError}},
		Conditions: []kubelet.Condition{{Type: kubelet.PinningEnforced, Status: kubelet.False}},
	}}
	s.edit = func(seen *report.Observation) {
		seen.PodResources = nil
		seen.Stored = stored
	}
	expect(t, "taints", taints, s.read().report.Node.Taints)
}
