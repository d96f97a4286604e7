package report_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // -rapid.seed still wins
		panic(err)
	}
	os.Exit(m.Run())
}

func subset[T comparable](t *rapid.T, label string, of []T) []T {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(of), 0, 3, rapid.ID).Draw(t, label)
}

// randomHolding takes no care to be possible: a kubelet's allocations can be broken.
func randomHolding(t *rapid.T, name string) kubelet.ContainerAssignment {
	holding := kubelet.ContainerAssignment{
		Name: name,
		Init: name == "init",
		CPUs: ids(subset(t, "cpus", []int{0, 2, 3, 4, 5, 6, 8, 12, 99})...),
	}
	if nodes := subset(t, "nodes", []int{0, 1, 2, 3}); len(nodes) > 0 {
		holding.Memory = memory(rapid.Int64Range(0, 1500).Draw(t, "size"), nodes...)
	}
	if held := subset(t, "devices", []string{"0", "1", "2"}); len(held) > 0 {
		holding.Devices = map[kubelet.Resource][]string{"x/gpu": slices.Sorted(slices.Values(held))}
	}
	return holding
}

func (s *scenario) randomStep(t *rapid.T, step int) {
	switch action := rapid.IntRange(0, 9).Draw(t, "action"); {
	case action < 4 || len(s.pods) == 0:
		uid := fmt.Sprintf("%s-%d", rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "name"), step)
		s.pods = slices.DeleteFunc(slices.Clone(s.pods), func(pod kubelet.Pod) bool { return pod.Ref.Name == uid[:1] })
		s.run(uid, randomHolding(t, "app"), randomHolding(t, "init"))
	case action < 8:
		uid := rapid.SampledFrom(s.pods).Draw(t, "pod").KubeletUID
		if action != 4 {
			s.kubelet.End(uid)
		}
		if action != 5 {
			s.delete(uid)
		}
	default:
		s.edit = rapid.SampledFrom([]func(*report.Observation){
			nil, emptyList,
			func(seen *report.Observation) { seen.PodResources = nil },
			func(seen *report.Observation) { seen.PodsSynced = false },
			func(seen *report.Observation) { seen.Checkpoints = kubelet.Checkpoints{} },
		}).Draw(t, "fault")
	}
}

func TestInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newScenario(t)
		s.kubelet.Devices = []kubelet.Device{
			{Resource: "x/gpu", ID: "0", NUMA: ids(0, 1)},
			{Resource: "x/gpu", ID: "1", NUMA: ids(1), Unhealthy: true},
			{Resource: "x/gpu", ID: "2"},
		}
		s.read()
		for step := range rapid.IntRange(1, 12).Draw(t, "steps") {
			s.randomStep(t, step)
			// The twin has only what a capture keeps of the state, and hears the answers in another order.
			twin := *s
			saved, _ := json.Marshal(s.state)
			twin.state = report.State{}
			expect(t, "reading the state back", nil, json.Unmarshal(saved, &twin.state))
			passed := rapid.SampledFrom([]time.Duration{time.Millisecond, 2 * time.Second}).Draw(t, "passed")
			expect(t, "zones", s.after(passed).zones(), twin.after(passed).zones())
			checkNothingIsHeldTwice(t, *s.report.Node.Allocations)
			checkNothingIsNegative(t, s.report.Node)
			checkRoundTrip(t, s.report.Node)
		}
	})
}

func checkNothingIsHeldTwice(t *rapid.T, allocations kubelet.Allocations) {
	owners := map[string]kubelet.PodRef{}
	for _, holder := range allocations.Pods {
		for _, holding := range holder.Containers {
			held := slices.Clone(holding.Devices["x/gpu"])
			for _, cpu := range holding.CPUs.List() {
				held = append(held, fmt.Sprint("CPU ", cpu))
			}
			for _, id := range held {
				if other, taken := owners[id]; taken && other != holder.Pod {
					t.Fatalf("%s is held by %s and %s", id, other, holder.Pod)
				}
				owners[id] = holder.Pod
			}
		}
	}
}

func checkNothingIsNegative(t *rapid.T, node kubelet.Node) {
	accounts, unplaced := node.ZoneTotals()
	for _, account := range append(accounts, unplaced) {
		for _, resource := range []kubelet.Resource{kubelet.CPU, kubelet.Memory, "x/gpu"} {
			if free := account.Free(resource); free < 0 {
				t.Fatalf("NUMA node %d has %d of %s free", account.NUMA, free, resource)
			}
		}
	}
}

func checkRoundTrip(t *rapid.T, node kubelet.Node) {
	stored, _ := json.Marshal(codec.ToCNR(node))
	var object cnr.CustomNodeResource
	expect(t, "decoding", nil, json.Unmarshal(stored, &object))
	back, err := codec.FromCNR(&object)
	expect(t, "reading back", nil, err)
	if diff := cmp.Diff(node, back, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("after the round trip (-before +after):\n%s", diff)
	}
}
