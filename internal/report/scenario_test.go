package report_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
)

const mebibyte = 1 << 20

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// scenario is a node with four NUMA nodes of 4 CPUs and 1Gi, read with no clock and no I/O.
type scenario struct {
	t       tester
	machine kubelet.Machine
	kubelet fakekubelet.State
	// files is what the checkpoints were written from, if not from kubelet.
	files   *fakekubelet.State
	pods    []kubelet.Pod
	cgroups sets.Set[string]
	// edit changes each observation.
	edit func(*report.Observation)

	now    time.Time
	state  report.State
	report report.Report
}

func newScenario(t tester) *scenario {
	s := &scenario{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), cgroups: sets.New[string]()}
	s.machine.Sockets = []kubelet.Socket{{ID: 0}}
	for id := range 4 {
		s.machine.NUMA = append(s.machine.NUMA, kubelet.NUMANode{
			ID:      id,
			CPUs:    ids(4*id, 4*id+1, 4*id+2, 4*id+3),
			Sockets: []int{0},
			Memory:  kubelet.Amounts{kubelet.Memory: 1024 * mebibyte},
		})
		s.machine.Sockets[0].Cores = append(s.machine.Sockets[0].Cores, ids(4*id, 4*id+1), ids(4*id+2, 4*id+3))
	}
	s.kubelet = fakekubelet.NewState(s.machine)
	return s
}

func ids(list ...int) kubelet.IDSet { return kubelet.NewIDSet(list...) }

func memory(mebibytes int64, nodes ...int) []kubelet.MemoryBlock {
	return []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: mebibytes * mebibyte, NUMA: ids(nodes...)}}
}

func app(numa int, cpus ...int) kubelet.ContainerAssignment {
	return kubelet.ContainerAssignment{Name: "app", CPUs: ids(cpus...), Memory: memory(100, numa)}
}

// create adds a pending pod to the API server. Its name is its UID up to the dash.
func (s *scenario) create(uid string, containers ...kubelet.ContainerAssignment) fakekubelet.Pod {
	name, _, _ := strings.Cut(uid, "-")
	pod := kubelet.Pod{
		Ref:        kubelet.PodRef{PodName: kubelet.PodName{Namespace: "ns", Name: name}, UID: uid},
		KubeletUID: uid, Phase: kubelet.PodPending, Guaranteed: true, Created: s.now,
	}
	for _, holding := range containers {
		container := kubelet.Container{
			Name: holding.Name,
			Init: holding.Init,
			Resources: kubelet.Resources{
				MilliCPU: max(1000*int64(holding.CPUs.Size()), 10),
				Requests: kubelet.Amounts{},
			},
		}
		for _, block := range holding.Memory {
			container.Requests[block.Resource] = block.Bytes
		}
		for resource, held := range holding.Devices {
			container.Requests[resource] = int64(len(held))
		}
		pod.Containers = append(pod.Containers, container)
	}
	s.pods = append(s.pods, pod)
	return fakekubelet.Pod{Namespace: "ns", Name: name, UID: uid, Containers: containers}
}

// run creates a pod, admits it and starts it.
func (s *scenario) run(uid string, containers ...kubelet.ContainerAssignment) {
	s.kubelet.Admit(s.create(uid, containers...))
	s.pod(uid).Phase, s.pod(uid).Admitted = kubelet.PodRunning, true
	s.cgroups.Insert(uid)
}

func (s *scenario) pod(uid string) *kubelet.Pod {
	return &s.pods[slices.IndexFunc(s.pods, func(pod kubelet.Pod) bool { return pod.KubeletUID == uid })]
}

func (s *scenario) delete(uid string) {
	s.pods = slices.DeleteFunc(slices.Clone(s.pods), func(pod kubelet.Pod) bool { return pod.KubeletUID == uid })
}

func (s *scenario) observe() report.Observation {
	files := &s.kubelet
	if s.files != nil {
		files = s.files
	}
	disk := fstest.MapFS{
		"k/cpu_manager_state": {
			Data: files.CPUCheckpoint(),
		},
		"k/memory_manager_state":        {Data: files.MemoryCheckpoint()},
		"k/kubelet_internal_checkpoint": {Data: files.DeviceCheckpoint()},
	}
	seen := report.Observation{
		NodeName:     "node",
		Machine:      s.machine,
		PodResources: podresources.FromAPI(s.kubelet.List(), s.kubelet.Offer()),
		Checkpoints: podresources.NewCheckpointReader(podresources.Paths{Root: "k", DevicePlugins: "k"}, disk.Open).
			Read(),
		Config: kubelet.ObservedConfig{
			Source: kubelet.FromConfigz,
			Config: kubelet.Config{Policy: kubelet.PolicyRestricted, Scope: kubelet.ScopePod},
		},
		Pods:       slices.Clone(s.pods),
		PodsSynced: true,
		PodCgroups: s.cgroups.Clone(),
	}
	if s.edit != nil {
		s.edit(&seen)
	}
	return seen
}

// after lets time pass and takes a reading.
func (s *scenario) after(passed time.Duration) *scenario {
	s.now = s.now.Add(passed)
	s.state, s.report = report.Build(s.state, s.observe(), s.now)
	return s
}

func (s *scenario) read() *scenario { return s.after(10 * time.Millisecond) }

func expect[T any](t tester, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *scenario) zones() string {
	data, _ := json.Marshal(codec.Zones(s.report.Node))
	return string(data)
}

// free checks the published free amount under a key such as "1/cpu".
func (s *scenario) free(key string, want int64) *scenario {
	s.t.Helper()
	expect(s.t, "free "+key, want, fixture.PublishedFree(codec.Zones(s.report.Node))[key])
	return s
}

// holders checks the consumers, each given as name/uid.
func (s *scenario) holders(want ...string) *scenario {
	s.t.Helper()
	var got []string
	for _, holder := range s.report.Node.Allocations.Pods {
		got = append(got, fmt.Sprint(holder.Pod.Name, "/", holder.Pod.UID))
	}
	expect(s.t, "holders", want, got)
	return s
}

func (s *scenario) current(status kubelet.Status, reason string) *scenario {
	s.t.Helper()
	condition := s.report.Node.Condition(kubelet.AllocationsCurrent)
	expect(
		s.t,
		"AllocationsCurrent",
		fmt.Sprint(status, " ", reason),
		fmt.Sprint(condition.Status, " ", condition.Reason),
	)
	return s
}

func (s *scenario) exact() *scenario {
	s.t.Helper()
	expect(s.t, "whole", true, s.report.Complete)
	return s.current(kubelet.True, "KubeletRead")
}

func emptyList(seen *report.Observation) { seen.PodResources.Pods = nil }
