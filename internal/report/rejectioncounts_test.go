package report_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/kubelet"
)

// audited makes each reading come with a new reading of the kernel, so that the audit runs.
func (s *scenario) audited() *scenario {
	s.edit = func(seen *report.Observation) { seen.Kernel = &report.Kernel{} }
	return s
}

func (s *scenario) refusePodOf(workload, uid, reason string) {
	s.create(uid, app(1, 4))
	s.refuse(uid)
	s.pod(uid).Workload = workload
	s.pod(uid).RejectionReason = reason
}

func (s *scenario) findings(kind kubelet.FindingKind) []kubelet.Finding {
	return slices.DeleteFunc(slices.Clone(s.report.Findings), func(f kubelet.Finding) bool { return f.Kind != kind })
}

func (s *scenario) refusedWorkloads(want ...string) {
	s.t.Helper()
	var got []string
	for _, finding := range s.findings(kubelet.Refusals) {
		got = append(got, finding.Subject)
	}
	expect(s.t, "refused workloads", want, got)
}

// restartAgent forgets all but the published object.
func (s *scenario) restartAgent() {
	stored := s.report.Node
	s.state = report.State{}
	s.edit = func(seen *report.Observation) {
		seen.Kernel = &report.Kernel{}
		seen.Stored.Node = &stored
	}
}

func TestEachRefusedPodIsCountedOnce(t *testing.T) {
	s := newScenario(t)
	s.refusePodOf("", "before-1", kubelet.TopologyAffinityError)
	first := s.read().report.Refusals

	s.refusePodOf("", "stays-1", kubelet.TopologyAffinityError)
	s.refusePodOf("", "gone-1", kubelet.SMTAlignmentError)
	s.pod("gone-1").Deleted = true
	s.refusePodOf("", "gpu-1", "OutOfnvidia.com/gpu")
	s.refusePodOf("", "odd-1", "NodeAffinity")
	s.refusePodOf("", "tuned-1", "SysctlForbidden")
	s.read().read().delete("gone-1")
	s.edit = func(seen *report.Observation) { seen.Pods, seen.PodsSynced = nil, false }
	s.read().edit = nil

	counts := maps.Clone(s.read().report.Refusals)
	expect(t, "reasons", len(report.CountedReasons()), len(counts))
	maps.DeleteFunc(counts, func(_ string, count int) bool { return count == 0 })
	expect(t, "counts", map[string]int{
		"TopologyAffinityError": 1, "SMTAlignmentError": 1, "SysctlForbidden": 1, "OutOfResource": 1, "Other": 1,
	}, counts)
	expect(t, "count in the first report", 0, first[kubelet.TopologyAffinityError])
}

func TestARefusalBeforeTheFirstListOfPodsIsCounted(t *testing.T) {
	s := newScenario(t)
	s.edit = func(seen *report.Observation) { seen.PodsSynced = false }
	s.read().after(time.Minute).refusePodOf("", "web-1", kubelet.TopologyAffinityError)
	s.edit = nil
	expect(t, "count", 1, s.read().report.Refusals[kubelet.TopologyAffinityError])
}

func TestAStormIsOneFindingThatClearsByItself(t *testing.T) {
	s := newScenario(t).audited().read()
	s.refusePodOf("deployment/big", "big-1", "OutOfcpu")
	s.read().refusedWorkloads()

	s.refusePodOf("deployment/storm", "storm-1", kubelet.TopologyAffinityError)
	s.read().refusedWorkloads("ns/deployment/storm")
	expect(t, "remedy", "Run `kubectl numa why deployment/storm -n ns` for the cause, and for what would fit.",
		s.findings(kubelet.Refusals)[0].Remedy)
	published := s.report.CNR
	for i := range 50 {
		s.refusePodOf("deployment/storm", fmt.Sprintf("storm%d-1", i), kubelet.TopologyAffinityError)
		expect(t, "the object stays the same", true, published == s.after(time.Second).report.CNR)
	}
	expect(t, "taints", 0, len(s.report.Node.Taints))

	expect(t, "recheck", s.now.Add(audit.RefusalWindow), s.report.Recheck)
	s.after(audit.RefusalWindow - time.Second).refusedWorkloads("ns/deployment/storm")
	s.after(time.Second).refusedWorkloads()
}

func TestTheRemedyNamesNoPodThatIsGone(t *testing.T) {
	s := newScenario(t).audited()
	s.run("stays-1", app(1, 2))
	s.read().refusePodOf("pod/gone", "gone-1", kubelet.TopologyAffinityError)
	remedyHas := func(text string) bool { return strings.Contains(s.read().findings(kubelet.Refusals)[0].Remedy, text) }
	expect(t, "why, while the pod exists", true, remedyHas("kubectl numa why pod/gone"))
	s.delete("gone-1")
	expect(t, "why, once it is gone", false, remedyHas("kubectl numa why"))
	expect(t, "fit, once it is gone", true, remedyHas("kubectl numa fit -f FILE"))
}

func TestEachReasonThatRecursHasAFindingWithItsOwnRemedy(t *testing.T) {
	for reason, remedy := range map[string]string{
		"SysctlForbidden":                      "allowedUnsafeSysctls",
		"AppArmor":                             "AppArmor enabled",
		"SupplementalGroupsPolicyNotSupported": "container runtime",
		"PodOSNotSupported":                    "kubernetes.io/os",
		"PodOSSelectorNodeLabelDoesNotMatch":   "kubernetes.io/os",
		"PodLevelResourcesNotSupported":        "PodLevelResources",
		"InitContainerRestartPolicyForbidden":  "SidecarContainers",
		"PodFeatureUnsupported":                "declaredFeatures",
		"VolumeAttachmentLimitExceeded":        "CSINode",
		"OutOfmemory":                          "kubectl numa why",
	} {
		t.Run(reason, func(t *testing.T) {
			s := newScenario(t).audited().read()
			s.refusePodOf("deployment/web", "web-1", reason)
			s.pod("web-1").ManagerRanOut = reason == kubelet.OutOfMemory
			s.read().refusedWorkloads("ns/deployment/web")
			before := s.findings(kubelet.Refusals)
			if !strings.Contains(before[0].Remedy, remedy) {
				t.Errorf("the remedy %q lacks %q", before[0].Remedy, remedy)
			}

			s.delete("web-1")
			s.restartAgent()
			expect(t, "findings after a restart of the agent", before, s.read().findings(kubelet.Refusals))
		})
	}
}

func TestAChangeOfTheNodeThatTheSchedulerHadNotSeenIsNoFinding(t *testing.T) {
	s := newScenario(t).audited().read()
	for i, reason := range []string{"NodeAffinity", "NodeShutdown", "Evicted", "TaintToleration", "OutOfpods"} {
		s.refusePodOf("deployment/web", fmt.Sprintf("web%d-1", i), reason)
	}
	s.read().refusedWorkloads()
}

func TestPodsWithoutAnOwnerShareAFinding(t *testing.T) {
	s := newScenario(t).audited().read()
	for i := range 50 {
		s.refusePodOf("", fmt.Sprintf("p%d-1", i), kubelet.TopologyAffinityError)
		s.read()
	}
	s.refusedWorkloads("ns/pod/p0", "ns/pod/p1", "ns/pod/p2", "ns/pod/p3", "ns/pod/p4", "other workloads")
}

func TestRefusalsOutlastARestartOfTheAgent(t *testing.T) {
	s := newScenario(t).audited().read()
	s.refusePodOf("deployment/kept", "kept-1", kubelet.TopologyAffinityError)
	s.refusePodOf("daemonset/deleted", "deleted-1", kubelet.SMTAlignmentError)
	s.read().delete("deleted-1")
	before := s.after(time.Minute).findings(kubelet.Refusals)

	s.restartAgent()
	expect(t, "findings", before, s.read().findings(kubelet.Refusals))
	expect(t, "count", 0, s.report.Refusals[kubelet.TopologyAffinityError])
	s.after(audit.RefusalWindow - time.Minute).refusedWorkloads("ns/daemonset/deleted")
	s.after(time.Minute).refusedWorkloads()
}
