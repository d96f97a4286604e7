package topology_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/topology"
	"github.com/numascout/numascout/topology/model"
	"github.com/numascout/numascout/topology/zone"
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
	machine model.Machine
	kubelet fakekubelet.Books
	// files is what the checkpoints were written from, if not from kubelet.
	files   *fakekubelet.Books
	pods    []model.Pod
	cgroups sets.Set[string]
	// edit changes each observation.
	edit func(*topology.Observation)

	now    time.Time
	state  topology.State
	report topology.Report
}

func newScenario(t tester) *scenario {
	s := &scenario{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), cgroups: sets.New[string]()}
	s.machine.Sockets = []model.Socket{{ID: 0}}
	for id := range 4 {
		s.machine.NUMA = append(s.machine.NUMA, model.NUMANode{
			ID: id, CPUs: ids(4*id, 4*id+1, 4*id+2, 4*id+3), Sockets: []int{0}, Memory: model.Amounts{model.Memory: 1024 * mebibyte},
		})
		s.machine.Sockets[0].Cores = append(s.machine.Sockets[0].Cores, ids(4*id, 4*id+1), ids(4*id+2, 4*id+3))
	}
	s.kubelet = fakekubelet.NewBooks(s.machine)
	return s
}

func ids(list ...int) model.IDSet { return model.NewIDSet(list...) }

func memory(mebibytes int64, nodes ...int) []model.MemoryBlock {
	return []model.MemoryBlock{{Resource: model.Memory, Bytes: mebibytes * mebibyte, NUMA: ids(nodes...)}}
}

func app(numa int, cpus ...int) model.Holding {
	return model.Holding{Name: "app", CPUs: ids(cpus...), Memory: memory(100, numa)}
}

// create adds a pending pod to the API server. Its name is its UID up to the dash.
func (s *scenario) create(uid string, containers ...model.Holding) fakekubelet.Pod {
	name, _, _ := strings.Cut(uid, "-")
	pod := model.Pod{
		Ref:        model.PodRef{PodName: model.PodName{Namespace: "ns", Name: name}, UID: uid},
		KubeletUID: uid, Phase: model.PodPending, Guaranteed: true, Created: s.now,
	}
	for _, holding := range containers {
		container := model.Container{Name: holding.Name, Init: holding.Init, MilliCPU: max(1000*int64(holding.CPUs.Size()), 10), Requests: model.Amounts{}}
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
func (s *scenario) run(uid string, containers ...model.Holding) {
	s.kubelet.Admit(s.create(uid, containers...))
	s.pod(uid).Phase, s.pod(uid).Admitted = model.PodRunning, true
	s.cgroups.Insert(uid)
}

func (s *scenario) pod(uid string) *model.Pod {
	return &s.pods[slices.IndexFunc(s.pods, func(pod model.Pod) bool { return pod.KubeletUID == uid })]
}

func (s *scenario) delete(uid string) {
	s.pods = slices.DeleteFunc(slices.Clone(s.pods), func(pod model.Pod) bool { return pod.KubeletUID == uid })
}

func (s *scenario) observe() topology.Observation {
	files := &s.kubelet
	if s.files != nil {
		files = s.files
	}
	disk := fstest.MapFS{
		"k/cpu_manager_state": {Data: files.CPUCheckpoint()}, "k/memory_manager_state": {Data: files.MemoryCheckpoint()},
		"k/kubelet_internal_checkpoint": {Data: files.DeviceCheckpoint()},
	}
	seen := topology.Observation{
		NodeName: "node", Machine: s.machine, Answers: podresources.AnswersFromAPI(s.kubelet.List(), s.kubelet.Offer()),
		Checkpoints: podresources.NewCheckpointReader(podresources.Paths{Root: "k", DevicePlugins: "k"}, disk.Open).Read(),
		Config:      model.KubeletConfig{Source: model.FromConfigz, Settings: model.Settings{Policy: model.PolicyRestricted, Scope: model.ScopePod}},
		Pods:        slices.Clone(s.pods), PodsSynced: true, PodCgroups: s.cgroups.Clone(),
	}
	if s.edit != nil {
		s.edit(&seen)
	}
	return seen
}

// after lets time pass and takes a reading.
func (s *scenario) after(passed time.Duration) *scenario {
	s.now = s.now.Add(passed)
	s.state, s.report = topology.Build(s.state, s.observe(), s.now)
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
	data, _ := json.Marshal(zone.Zones(s.report.Node))
	return string(data)
}

// free checks the published free amount under a key such as "1/cpu".
func (s *scenario) free(key string, want int64) *scenario {
	s.t.Helper()
	expect(s.t, "free "+key, want, fixture.PublishedFree(zone.Zones(s.report.Node))[key])
	return s
}

// holders checks the consumers, each given as name/uid.
func (s *scenario) holders(want ...string) *scenario {
	s.t.Helper()
	var got []string
	for _, holder := range s.report.Node.Books.Holders {
		got = append(got, fmt.Sprint(holder.Pod.Name, "/", holder.Pod.UID))
	}
	expect(s.t, "holders", want, got)
	return s
}

func (s *scenario) current(status model.Status, reason string) *scenario {
	s.t.Helper()
	condition := s.report.Node.Condition(model.AllocationsCurrent)
	expect(s.t, "AllocationsCurrent", fmt.Sprint(status, " ", reason), fmt.Sprint(condition.Status, " ", condition.Reason))
	return s
}

func (s *scenario) exact() *scenario {
	s.t.Helper()
	expect(s.t, "whole", true, s.report.Whole)
	return s.current(model.True, "KubeletRead")
}

func emptyList(seen *topology.Observation) { seen.Answers.Pods = nil }
