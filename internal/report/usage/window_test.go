package usage

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

const mebi = 1 << 20

func at(second int) time.Time { return time.Unix(1_800_000_000+int64(second), 0) }

func pod(name, level string) kubelet.Pod {
	return kubelet.Pod{
		Ref:        kubelet.PodRef{PodName: kubelet.PodName{Namespace: "ns", Name: name}, UID: "api-" + name},
		KubeletUID: name,
		QoSLevel:   level,
	}
}

// sparseNode has CPUs 0-1 on NUMA node 0 and 2-3 on node 8. Pod db holds CPU 3.
func sparseNode() (kubelet.Node, []kubelet.Pod) {
	pods := []kubelet.Pod{pod("db", ""), pod("web", "nonsense"), pod("batch", "reclaimed_cores")}
	return kubelet.Node{
		Machine: kubelet.Machine{
			NUMA: []kubelet.NUMANode{{ID: 0, CPUs: kubelet.NewIDSet(0, 1)}, {ID: 8, CPUs: kubelet.NewIDSet(2, 3)}},
		},
		Allocations: &kubelet.Allocations{
			Pods: []kubelet.PodAssignment{{Pod: pods[0].Ref, Containers: []kubelet.ContainerAssignment{{CPUs: kubelet.NewIDSet(3)}}}},
		},
	}, pods
}

// steady is a node where db burns CPU 3, and web uses 0.4 CPUs, mostly on node 0.
func steady(second int) *hoststate.UsageSample {
	elapsed := time.Duration(second) * time.Second
	return &hoststate.UsageSample{
		Time: at(second),
		CPUs: map[int]hoststate.CPUTimes{
			0: {Tasks: elapsed / 5, Handlers: elapsed / 10}, 1: {}, 2: {Tasks: elapsed / 10}, 3: {Tasks: elapsed},
		},
		Memory: map[int]int64{0: 100 * mebi, 8: 300 * mebi},
		Containers: kubelet.Entries[hoststate.ContainerSample]{
			"db": {"a": {
				CPU: elapsed, HasCPU: true, Allowed: kubelet.NewIDSet(3),
				Memory: 210 * mebi, Anonymous: map[int]int64{8: 200 * mebi}, Hugepages: map[int]int64{0: 2 * mebi, 8: 4 * mebi},
			}},
			"web": {"b": {CPU: elapsed * 4 / 10, HasCPU: true, Allowed: kubelet.NewIDSet(0, 1, 2), Anonymous: map[int]int64{}}},
		},
	}
}

func feed(samples ...*hoststate.UsageSample) *hoststate.Usage {
	var window Window
	node, pods := sparseNode()
	for _, sample := range samples {
		window.Add(sample, pods, node)
	}
	return window.Usage()
}

func load(milliCPU, mebibytes int64) hoststate.Load {
	flat := func(value int64) *hoststate.Statistics {
		return &hoststate.Statistics{Mean: value, Max: value, P95: value}
	}
	return hoststate.Load{MilliCPU: flat(milliCPU), Memory: flat(mebibytes * mebi)}
}

func TestSteadyUse(t *testing.T) {
	use := func(total, first, second hoststate.Load) hoststate.Use {
		return hoststate.Use{Total: total, NUMA: map[int]hoststate.Load{0: first, 8: second}}
	}
	idle := use(load(0, 0), load(0, 0), load(0, 0))
	want := &hoststate.Usage{
		Node: use(load(1400, 400), load(300, 100), load(1100, 300)),
		Groups: []hoststate.GroupUse{
			{
				Level: "dedicated_cores",
				Use:   use(load(1000, 210), load(0, 0), load(1000, 200)),
				Pods:  []kubelet.PodName{{Namespace: "ns", Name: "db"}},
			},
			{
				Level: "shared_cores",
				Use:   use(load(400, 0), load(300, 0), load(100, 0)),
				Pods:  []kubelet.PodName{{Namespace: "ns", Name: "web"}},
			},
			{Level: "reclaimed_cores", Use: idle},
			{Level: "system_cores", Use: idle},
		},
		Resident:   kubelet.Entries[map[int]int64]{"db": {"a": {0: 2 * mebi, 8: 204 * mebi}}, "web": {"b": {}}},
		HeldMemory: map[string]map[int]int64{"db": {8: 200 * mebi}, "web": {}},
	}
	if diff := cmp.Diff(want, feed(steady(10), steady(20), steady(30))); diff != "" {
		t.Error(diff)
	}
}

func TestOneSampleHasMemoryAndNoCPU(t *testing.T) {
	if feed() != nil || feed(nil) != nil {
		t.Error("there is usage before any sample")
	}
	got := feed(steady(10))
	if got.Node.Total.MilliCPU != nil || got.Node.Total.Memory.Max != 400*mebi || got.Resident["db"]["a"][8] != 204*mebi {
		t.Errorf("got %+v", got)
	}
}

func TestOldSamplesLeaveTheWindow(t *testing.T) {
	var samples []*hoststate.UsageSample
	for i, mebibytes := range []int64{900, 10, 20, 30, 40, 50, 60} {
		samples = append(samples, &hoststate.UsageSample{Time: at(10 * i), Memory: map[int]int64{8: mebibytes * mebi}})
	}
	got := feed(samples...)
	if want := (hoststate.Statistics{Mean: 35 * mebi, Max: 60 * mebi, P95: 60 * mebi}); *got.Node.NUMA[8].Memory != want ||
		len(got.Node.NUMA) != 1 {
		t.Errorf("got %+v", got.Node.NUMA[8].Memory)
	}
	if got.Groups[0].Total != (hoststate.Load{}) {
		t.Error("without cgroups, a group counts as measured")
	}
}

func TestV1CountsByCPU(t *testing.T) {
	before, after := steady(10), steady(20)
	before.Containers["batch"] = map[string]hoststate.ContainerSample{"c": {HasCPU: true, PerCPU: make([]time.Duration, 4)}}
	after.Containers["batch"] = map[string]hoststate.ContainerSample{"c": {
		HasCPU: true, CPU: time.Second, PerCPU: []time.Duration{0, 0, time.Second, 0}, Allowed: kubelet.NewIDSet(0, 1, 2),
	}}
	if got := feed(before, after).Groups[2].NUMA; got[0].MilliCPU.Mean != 0 || got[8].MilliCPU.Mean != 100 {
		t.Errorf("got %+v and %+v", got[0].MilliCPU, got[8].MilliCPU)
	}
}

func TestNoSpike(t *testing.T) {
	for name, disturb := range map[string]func(*hoststate.UsageSample){
		"counters reset":       func(s *hoststate.UsageSample) { *s = *steady(1); s.Time = at(1010) },
		"a container vanishes": func(s *hoststate.UsageSample) { delete(s.Containers, "db") },
		"a file is unreadable": func(s *hoststate.UsageSample) { s.Containers["db"]["a"] = hoststate.ContainerSample{} },
		"all is unreadable":    func(s *hoststate.UsageSample) { s.Containers, s.CPUs = nil, nil },
		"the clock goes back":  func(s *hoststate.UsageSample) { s.Time = at(1000) },
	} {
		odd := steady(1010)
		disturb(odd)
		next := steady(1020)
		if name == "counters reset" {
			next = steady(11)
			next.Time = at(1020)
		}
		got := feed(steady(990), steady(1000), odd, next)
		if got.Groups[0].Total.MilliCPU.Max > 1000 || got.Node.Total.MilliCPU.Max > 1400 || got.Groups[0].NUMA[0].MilliCPU.Max != 0 {
			t.Errorf("%s: db peaks at %+v, the node at %+v", name, got.Groups[0].Total.MilliCPU, got.Node.Total.MilliCPU)
		}
	}
}

func TestSummarize(t *testing.T) {
	for count, want := range map[int]hoststate.Statistics{
		1: {Mean: 1, Max: 1, P95: 1}, 5: {Mean: 3, Max: 5, P95: 5}, 21: {Mean: 11, Max: 21, P95: 20}, 100: {Mean: 51, Max: 100, P95: 95},
	} {
		var values []float64
		for value := count; value > 0; value-- {
			values = append(values, float64(value))
		}
		if got := summarize(values); *got != want {
			t.Errorf("1 to %d: got %+v, want %+v", count, *got, want)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	for _, count := range []int{110, 1100} {
		b.Run(fmt.Sprint(count, "pods"), func(b *testing.B) {
			cpus, _ := kubelet.ParseIDSet("0-127")
			node := kubelet.Node{Machine: kubelet.Machine{NUMA: []kubelet.NUMANode{{CPUs: cpus}}}}
			var pods []kubelet.Pod
			before, after := steady(10), steady(20)
			for i := range count {
				pods = append(pods, pod(fmt.Sprint(i), ""))
				before.Containers[fmt.Sprint(i)] = map[string]hoststate.ContainerSample{"a": {HasCPU: true}}
				after.Containers[fmt.Sprint(i)] = map[string]hoststate.ContainerSample{"a": {HasCPU: true, CPU: time.Second, Allowed: cpus}}
			}
			for b.Loop() {
				window := Window{last: before}
				window.Add(after, pods, node)
			}
		})
	}
}
