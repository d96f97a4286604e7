//go:build bench

package numafit

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"

	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// busyServer has 2 NUMA nodes of 64 CPUs, and ten pinned pods that leave 24 CPUs on each.
func busyServer(name string) *synthetic.Host {
	hardware := synthetic.Hardware{
		Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: 32, Threads: 2, MemoryPerNUMA: 256 * synthetic.Gi,
	}
	host := synthetic.New(name, hardware)
	for i := range 10 {
		numa, first := i%2, i%2*64+i/2*8
		host.Hold(fmt.Sprint(name, "-", i), fmt.Sprintf("%d-%d", first, first+7), synthetic.Gi, fmt.Sprint(numa))
	}
	return host
}

type idleFitHandle struct{ fwk.Handle }

func (idleFitHandle) SharedDRAManager() fwk.SharedDRAManager { return nil }

// BenchmarkFilter is to be read as ratios: "seen" to "NodeResourcesFit", and the new ones to "PredictBound".
func BenchmarkFilter(b *testing.B) {
	for name, amounts := range map[string]string{"fits": "cpu=4 memory=1Gi", "refused": "cpu=32 memory=1Gi"} {
		b.Run(name, func(b *testing.B) { benchmarkFilter(b, podAsking(amounts)) })
	}
}

func benchmarkFilter(b *testing.B, pod *corev1.Pod) {
	r, host, ctx := newRig(Args{}, time.Now), busyServer("node"), b.Context()
	node := r.addHost(b, host)
	state := r.begin(b, pod)
	run := func(name string, step func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}

	plugin, err := noderesources.NewFit(ctx, &config.NodeResourcesFitArgs{ScoringStrategy: &config.ScoringStrategy{
		Type: config.MostAllocated, Resources: []config.ResourceSpec{{Name: "cpu", Weight: 1}},
	}}, idleFitHandle{}, feature.Features{})
	fixture.Must(b, err)
	stock := plugin.(*noderesources.Fit)
	stock.PreFilter(ctx, state, pod, nil)
	run("NodeResourcesFit", func() { stock.Filter(ctx, state, pod, node) })
	run("seen", func() { r.Filter(ctx, state, pod, node) })

	predictor := admission.NewNode(admission.Snapshot{Topology: host.Topology, Object: host.Node})
	prepared := admission.NewPod(pod)
	run("PredictBound", func() { predictor.PredictBound(prepared) })
	// There are more shapes than a node remembers, so each is new when its turn comes.
	var states []fwk.CycleState
	for i := range 1000 {
		other := pod.DeepCopy()
		other.Spec.Containers[0].Name = fmt.Sprint("app-", i)
		states = append(states, r.begin(b, other))
	}
	next := 0
	run("new-shape", func() {
		next++
		r.Filter(ctx, states[next%len(states)], pod, node)
	})
	run("new-generation", func() {
		node.Generation++
		r.Filter(ctx, state, pod, node)
	})
	text, err := objectOf(b, host.Topology).MarshalJSON()
	fixture.Must(b, err)
	run("decode", func() { _ = new(decodedObject).UnmarshalJSON(text) })
}

func BenchmarkUnpinnedPod(b *testing.B) {
	r, pod, state := newRig(Args{}, time.Now), podAsking("cpu=1"), framework.NewCycleState()
	b.ReportAllocs()
	for b.Loop() {
		r.PreFilter(b.Context(), state, pod, nil)
	}
}

// BenchmarkMemory reports what the plugin keeps for 5,000 nodes of ten pinned pods each, with the decisions
// for 20 shapes, beside what the scheduler keeps for those nodes and pods anyway.
func BenchmarkMemory(b *testing.B) {
	const nodes = 5000
	heap := func() float64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / mi
	}
	for b.Loop() {
		start := heap()
		r, infos := newRig(Args{}, time.Now), make([]*framework.NodeInfo, nodes)
		for i := range infos {
			host := busyServer(fmt.Sprint("node-", i))
			infos[i] = nodeInfoOf(host.Node, host.Pods)
		}
		stock := heap()
		for _, info := range infos {
			r.cluster.SetReport(info.Node().Name, reportOf(b, busyServer(info.Node().Name).Topology))
			for _, pod := range info.GetPods() {
				r.cluster.SetPod(pod.GetPod())
			}
		}
		for shape := range 20 {
			pod := podAsking(fmt.Sprintf("cpu=%d memory=1Gi", 1+shape))
			state := r.begin(b, pod)
			for _, info := range infos {
				fixture.Must(b, r.Filter(b.Context(), state, pod, info).AsError())
			}
		}
		b.ReportMetric(heap()-stock, "plugin-MiB")
		b.ReportMetric(stock-start, "nodes-and-pods-MiB")
		runtime.KeepAlive(r)
		runtime.KeepAlive(infos)
	}
}
