package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

func kubeletDown(seen *report.Observation) { seen.PodResources = nil }

// offers checks the CPUs that the NodeResourceTopology has available on NUMA node 1.
func (s *scenario) offers(cpus int64) *scenario {
	s.t.Helper()
	available := fixture.Available(s.report.NRT)
	expect(s.t, "available CPUs", cpus, available["1/cpu"])
	if cpus == 0 {
		for key, amount := range available {
			expect(s.t, "available "+key, 0, amount)
		}
	}
	return s
}

func TestTheNRTOutlastsARestartOfTheKubeletButNotAnOutage(t *testing.T) {
	s := newScenario(t)
	s.run("web-1", app(1, 4))
	attributes := s.read().offers(3).report.NRT.Attributes

	s.edit = kubeletDown
	s.read().after(2*time.Second).current(kubelet.False, "KubeletUnreachable").offers(3)
	s.after(29 * time.Second).offers(3)
	s.after(time.Second).offers(0)
	expect(t, "policy and fingerprint", attributes, s.report.NRT.Attributes)

	s.edit = nil
	s.read().offers(3)
}

func TestTheNRTOffersNothingOfAnUpperBound(t *testing.T) {
	for name, fault := range map[string]func(*report.Observation){
		"NoCheckpoint":    func(seen *report.Observation) { seen.Checkpoints = kubelet.Checkpoints{Absent: true} },
		"StaleCheckpoint": func(seen *report.Observation) { seen.MirrorProblem = "stalled" },
	} {
		s := newScenario(t)
		s.run("web-1", app(1, 4))
		s.read().offers(3).edit = fault
		s.read().current(kubelet.Unknown, name).offers(0)

		// An outage of the kubelet does not make the figures any more certain.
		s.edit = kubeletDown
		s.read().after(2*time.Second).current(kubelet.False, "KubeletUnreachable").offers(0)
		s.edit = nil
		s.read().exact().offers(3)
	}
}

func TestANewAgentWithoutAKubeletWithdrawsTheStoredNRT(t *testing.T) {
	s := newScenario(t)
	stored := s.read().offers(4).report.NRT
	s.state = report.State{}
	s.edit = func(seen *report.Observation) {
		kubeletDown(seen)
		seen.Stored.NRT = stored
	}
	s.read().offers(0)
	expect(t, "the stored object", 4, fixture.Available(stored)["1/cpu"])
}

func TestTheAgentNamesItselfOnlyOnZonesThatItHasRead(t *testing.T) {
	agent := kubelet.PodRef{PodName: kubelet.PodName{Namespace: "kube-system", Name: "numascout-x"}, UID: "1"}
	s := newScenario(t)
	s.run("web-1", app(1, 4))
	s.edit = func(seen *report.Observation) {
		emptyList(seen)
		seen.Agent = agent
	}
	expect(t, "while the kubelet starts", kubelet.PodRef{}, s.read().report.Node.Agent)
	s.edit = func(seen *report.Observation) { seen.Agent = agent }
	published, err := codec.FromCNR(s.read().report.CNR.Object())
	fixture.Must(t, err)
	expect(t, "after a complete reading", agent, published.Agent)
}

func TestUnchangedObjectsKeepTheirPointers(t *testing.T) {
	s := newScenario(t)
	s.run("web-1", app(1, 4))
	before := s.read().report
	s.create("pending-1", app(2, 8))
	after := s.read().report
	expect(t, "the same objects", true, before.CNR == after.CNR && before.NRT == after.NRT)
}

func TestOmittedDeviceZonesAreInTheReportsOwnCondition(t *testing.T) {
	s := newScenario(t)
	for i := range 3000 {
		s.kubelet.Devices = append(
			s.kubelet.Devices,
			kubelet.Device{Resource: "x/gpu", ID: fmt.Sprint(i), NUMA: ids(2)},
		)
	}
	s.edit = func(seen *report.Observation) {
		seen.Settings.DeviceZones = map[kubelet.Resource]cnr.ZoneType{"x/gpu": cnr.ZoneGPU}
	}
	for range 2 { // The second Build reuses the object.
		condition := s.read().report.Node.Condition(kubelet.DetailComplete)
		expect(t, "reason", "TooManyDeviceZones", condition.Reason)
		published, _ := s.report.CNR.Object().Status.GetCondition(string(kubelet.DetailComplete))
		expect(t, "the object's condition", codec.Condition(condition), published)
	}
}

func TestUsageKnowsDedicatedPodsOnANodeThatIsSummarized(t *testing.T) {
	s := newScenario(t)
	s.run("pinned-1", app(1, 4))
	for i := range 1100 {
		uid := fmt.Sprintf("%d%s-1", i, strings.Repeat("x", 240))
		s.kubelet.Pods = append(
			s.kubelet.Pods,
			s.create(uid, kubelet.ContainerAssignment{Name: "app", Memory: memory(1, i%4)}),
		)
	}
	s.edit = func(seen *report.Observation) {
		containers := kubelet.Entries[hoststate.ContainerSample]{"pinned-1": {"id": {}}}
		seen.Sample = &hoststate.UsageSample{Time: s.now, Containers: containers}
	}
	built := s.read().read().report
	expect(t, "reason", "TooLarge", built.Node.Condition(kubelet.DetailComplete).Reason)
	dedicated := slices.IndexFunc(
		built.Usage.Groups,
		func(g hoststate.GroupUse) bool { return g.Level == string(cnr.DedicatedCores) },
	)
	expect(
		t,
		"dedicated pods",
		[]kubelet.PodName{{Namespace: "ns", Name: "pinned"}},
		built.Usage.Groups[dedicated].Pods,
	)
}
