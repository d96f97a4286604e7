package report_test

import (
	"testing"
	"time"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

func TestAnInitContainersCPUsStayCharged(t *testing.T) {
	s := newScenario(t)
	s.run("a-1", app(1, 5, 6), kubelet.ContainerAssignment{Name: "init", Init: true, CPUs: ids(4)})
	s.read().exact().free("1/cpu", 1)
	expect(t, "left by init", "4", s.report.Node.Allocations.Pods[0].InitOnlyCPUs().String())
}

func TestWithoutCheckpointsTheFiguresAreAnUpperBound(t *testing.T) {
	s := newScenario(t)
	s.run(
		"a-1",
		kubelet.ContainerAssignment{Name: "app", CPUs: ids(5), Memory: memory(1500, 0, 1)},
		kubelet.ContainerAssignment{Name: "init", Init: true, CPUs: ids(4)},
	)
	s.edit = func(seen *report.Observation) { seen.Checkpoints = kubelet.Checkpoints{Absent: true, Problem: "gone"} }
	s.read().
		current(kubelet.Unknown, "NoCheckpoint").
		holders("a/a-1").
		free("1/cpu", 3).
		free("0/memory", 0).
		free("1/memory", 548*mebibyte)
}

func TestAFinishedPodInListIsIgnored(t *testing.T) {
	s := newScenario(t)
	s.run("done-1", app(1, 4, 5))
	s.read()
	// Before 1.34 it stays in List, with CPUs that are now another pod's.
	s.pod("done-1").Phase = kubelet.PodSucceeded
	s.run("next-1", app(1, 4, 5))
	s.read().exact().holders("next/next-1").free("1/cpu", 2).free("1/memory", 924*mebibyte)
	s.delete("done-1")
	s.read().exact().holders("next/next-1")
}

func TestPodLevelResourcesAreChargedOnce(t *testing.T) {
	s := newScenario(t)
	whole := kubelet.ContainerAssignment{CPUs: ids(4, 5, 6), Memory: memory(300, 1)}
	s.run("a-1", whole)
	s.edit = func(seen *report.Observation) {
		seen.PodResources.Pods[0].Containers = []kubelet.ContainerAssignment{whole, app(1, 4)}
	}
	s.read().exact().free("1/cpu", 1).free("1/memory", 724*mebibyte)
}

func TestEndedPodsEntriesAreReleasedAtStart(t *testing.T) {
	s := newScenario(t)
	const static = "2a9b1f70ba15b7a7054e708896a1a99e"
	for i, uid := range []string{"deleted-1", "failed-1", static} {
		s.run(uid, app(1, 4+i))
	}
	s.pod("failed-1").Phase = kubelet.PodFailed
	for _, uid := range []string{"deleted-1", "failed-1", static} {
		s.kubelet.End(uid)
		s.cgroups.Delete(uid)
	}
	s.delete("deleted-1")
	s.delete(static)
	s.read().exact().holders().free("1/cpu", 4).free("1/memory", 1024*mebibyte)
}

func TestLostMemoryComesOffAllocatable(t *testing.T) {
	s := newScenario(t)
	s.edit = func(seen *report.Observation) { seen.Checkpoints.Memory.Nodes[2].Free[kubelet.Memory] -= 50 * mebibyte }
	s.read().exact().holders().free("2/memory", 974*mebibyte)
	accounts, _ := s.report.Node.ZoneTotals()
	expect(t, "lost", kubelet.Amounts{kubelet.Memory: 50 * mebibyte}, accounts[2].Lost)
}

func TestAnOrderOfReleaseThatMattersGivesEveryOutcome(t *testing.T) {
	s := newScenario(t)
	s.run("wide-1", kubelet.ContainerAssignment{Name: "app", Memory: memory(1200, 0, 1)})
	s.run("narrow-1", app(0))
	s.edit = func(seen *report.Observation) {
		// The narrow block took what a third pod had left free on node 0.
		nodes := seen.Checkpoints.Memory.Nodes
		nodes[0].Free[kubelet.Memory], nodes[1].Free[kubelet.Memory] = 0, 748*mebibyte
	}
	for _, uid := range []string{"wide-1", "narrow-1"} {
		s.kubelet.End(uid)
		s.delete(uid)
	}
	// Wide first: it takes all of node 0 back, and the narrow block's 100Mi is lost on node 1.
	s.read().exact().free("0/memory", 1024*mebibyte).free("1/memory", 924*mebibyte)
	expect(t, "outcomes", 2, len(s.report.Node.Allocations.MemoryOutcomes))
}

func TestManagersOff(t *testing.T) {
	s := newScenario(t)
	s.machine.NUMA[0].Memory["hugepages-2Mi"] = 64 * mebibyte
	s.edit = func(seen *report.Observation) {
		seen.PodResources = &kubelet.PodResources{}
		seen.Checkpoints.CPU.Manager, seen.Checkpoints.Memory.Manager = kubelet.ManagerOff, kubelet.ManagerOff
		seen.Config.Config.ReservedCPUs, seen.Config.Config.ReservedMemory = ids(
			0,
		), map[int]kubelet.Amounts{
			0: {kubelet.Memory: 200 * mebibyte},
		}
	}
	s.read().exact().free("0/cpu", 3).free("0/memory", 760*mebibyte).free("0/hugepages-2Mi", 64*mebibyte)
	expect(t, "tracks CPUs", false, s.report.Node.Tracks(kubelet.CPU))
}

func TestAStaticPodHasItsMirrorsUID(t *testing.T) {
	s := newScenario(t)
	const hash = "2a9b1f70ba15b7a7054e708896a1a99e"
	s.run(hash, app(1, 4))
	mirror := s.pods[0]
	mirror.Ref.UID = "mirror-1"
	s.delete(hash)
	s.read().holders(hash + "/unknown")
	s.pods = []kubelet.Pod{mirror}
	s.read().holders(hash + "/mirror-1")

	// Its mirror pod can be deleted while it runs, so only its cgroup's going releases it.
	s.delete(hash)
	s.kubelet.End(hash)
	s.after(time.Minute).holders(hash + "/mirror-1")
	s.cgroups.Delete(hash)
	s.read().exact().holders()
}

func TestDevices(t *testing.T) {
	s := newScenario(t)
	s.kubelet.Devices = []kubelet.Device{
		{Resource: "x/bridge", ID: "0", NUMA: ids(0, 1)}, {Resource: "x/dongle", ID: "0"},
		{Resource: "x/gpu", ID: "0", NUMA: ids(3)}, {Resource: "x/gpu", ID: "1", NUMA: ids(3)},
	}
	s.read().free("0/x/bridge", 1).free("1/x/bridge", 1).free("0/x/dongle", 0).free("3/x/gpu", 2)
	s.run(
		"a-1",
		kubelet.ContainerAssignment{
			Name:    "app",
			Devices: map[kubelet.Resource][]string{"x/bridge": {"0"}, "x/dongle": {"0"}, "x/gpu": {"0"}},
		},
	)
	s.read().exact().free("0/x/bridge", 0).free("1/x/bridge", 0).free("3/x/gpu", 1)
	_, unplaced := s.report.Node.ZoneTotals()
	expect(t, "held without topology", int64(1), unplaced.Allocated("x/dongle"))

	// Free is a difference of ids: the held one turning unhealthy leaves the other free.
	s.kubelet.Devices[2].Unhealthy = true
	s.read().free("3/x/gpu", 1)
	// After a restart none is offered, and the held ones keep their place.
	s.edit = func(seen *report.Observation) { seen.PodResources.Devices = nil }
	accounts, _ := s.read().exact().free("3/x/gpu", 0).report.Node.ZoneTotals()
	expect(t, "held", int64(1), accounts[3].Allocated("x/gpu"))
}

func TestAnUnknownPolicyIsNotNone(t *testing.T) {
	s := newScenario(t)
	s.edit = func(seen *report.Observation) { seen.Config = kubelet.ObservedConfig{Problem: "refused"} }
	node := s.read().report.Node
	expect(t, "policy", "Unknown", codec.ToCNR(node).Status.TopologyPolicy)
	expect(
		t,
		"condition",
		kubelet.Condition{
			Type:    kubelet.PolicyKnown,
			Status:  kubelet.False,
			Reason:  "ConfigurationUnavailable",
			Message: "refused",
		},
		node.Condition(kubelet.PolicyKnown),
	)
}

func TestAPodWhoseCPUsAreAllAnothersIsStillListed(t *testing.T) {
	s := newScenario(t)
	s.kubelet.Memory = nil
	s.run("first-1", kubelet.ContainerAssignment{Name: "app", CPUs: ids(4, 5)})
	s.read().run("second-1", kubelet.ContainerAssignment{Name: "app", CPUs: ids(5)})

	stored, err := codec.FromCNR(s.read().free("1/cpu", 2).report.CNR.Object())
	expect(t, "error", nil, err)
	expect(t, "pods in the object", 2, len(stored.Allocations.Pods))
}

func TestAPodThatWasPinnedOnlyForItsInitContainerIsStillListed(t *testing.T) {
	s := newScenario(t)
	s.edit = func(seen *report.Observation) {
		seen.Config.Config.Scope = kubelet.ScopeContainer
		seen.Config.Config.Version = "v1.37.2"
		seen.Config.Config.FeatureGates = map[string]bool{"PodLevelResourceManagers": true}
	}
	s.run("job-1", kubelet.ContainerAssignment{Name: "app"})
	setup := kubelet.Container{Name: "setup", Init: true, Guaranteed: true}
	setup.Requests = kubelet.Amounts{kubelet.Memory: mebibyte}
	pod := s.pod("job-1")
	pod.PodLevelResources = true
	pod.Containers = append([]kubelet.Container{setup}, pod.Containers...)

	stored, err := codec.FromCNR(s.read().free("0/memory", 1024*mebibyte).report.CNR.Object())
	expect(t, "error", nil, err)
	expect(t, "pods in the object", 1, len(stored.Allocations.Pods))
}
