//go:build bench

package cache_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/placement/cache"
	. "github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// cpuTime is the process's, which other work on the machine alters less than it does the clock.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	fixture.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func loopByCPU(b *testing.B, step func()) {
	start := cpuTime(b)
	for b.Loop() {
		step()
	}
	b.ReportMetric(float64((cpuTime(b)-start).Microseconds())/float64(b.N), "cpu-µs/op")
}

func textOf(b *testing.B, host *synthetic.Host) []byte {
	text, err := json.Marshal(codec.ToCNR(host.Topology))
	fixture.Must(b, err)
	return text
}

const (
	burstNodes = 2000
	burstPods  = 3000
	// burstSample is how many nodes that fit kube-scheduler looks for, among burstNodes.
	burstSample = 680
	// podsPerSweep is for 400 pods a second.
	podsPerSweep = 200
)

// binding is a pod's node, and the node's object once that lists the pod.
type binding struct {
	node   string
	report *placement.Report
}

// BenchmarkBurst is the cache's share of a burst of pods of 20 shapes, which are packed. Each object comes that many
// bindings late. More nodes mean worse packing. Run it with -benchtime 1x.
func BenchmarkBurst(b *testing.B) {
	for _, late := range []int{1, 40, 400} {
		b.Run(fmt.Sprint("late=", late), func(b *testing.B) {
			for b.Loop() {
				playBurst(b, late)
			}
		})
	}
}

func playBurst(b *testing.B, late int) {
	var servers []*Server
	f := newFleet(b, burstNodes, func(name string, _ int) *synthetic.Host {
		servers = append(servers, NewServer(name))
		return servers[len(servers)-1].Host
	})
	for _, node := range f.nodes {
		f.AddNode(node.Object)
	}
	var bindings []binding
	var spent time.Duration
	used, next := map[int]int64{}, 0
	for i := range burstPods {
		pod := NewPod(fmt.Sprint("pod-", i), BurstShape(i))
		start := cpuTime(b)
		attempt, fullest := f.Begin(pod), -1
		for found := 0; found < burstSample; next = (next + 1) % burstNodes {
			// NodeResourcesFit comes first.
			if used[next]+cpusOf(pod) > ServerCPUs || !attempt.Decide(f.nodes[next], cache.Trial{}).Accepts() {
				continue
			}
			found++
			if fullest < 0 || used[next] > used[fullest] {
				fullest = next
			}
		}
		server := servers[fullest]
		f.Reserve(pod, server.Node.Name)
		if i >= late {
			f.SetReport(bindings[i-late].node, bindings[i-late].report)
		}
		if i%podsPerSweep == 0 {
			f.Sweep()
		}
		spent += cpuTime(b) - start
		fixture.Expect(b, "that the pod is admitted", true, server.Admit(pod))
		used[fullest] += cpusOf(pod)
		bindings = append(bindings, binding{server.Node.Name, reportOf(b, server.Host)})
	}
	b.ReportMetric(float64(spent.Microseconds())/burstPods, "cpu-µs/pod")
	b.ReportMetric(float64(len(used)), "nodes")
	b.ReportMetric(0, "ns/op")
}

func cpusOf(pod *corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().Value() }

// BenchmarkDecode is to be read as ratios to "whole", which is how the plugin reads an object. The node has ten pods.
func BenchmarkDecode(b *testing.B) {
	server := NewServer("node")
	for i := range 9 {
		server.Admit(NewPod(fmt.Sprint("pod-", i), BurstShape(i)))
	}
	before := reportOf(b, server.Host)
	server.Admit(NewPod("last", BurstShape(0)))
	text, same := textOf(b, server.Host), reportOf(b, server.Host)
	b.Run("whole", func(b *testing.B) {
		loopByCPU(b, func() {
			var object cnr.CustomNodeResource
			fixture.Must(b, quantity.Unmarshal(text, &object))
			_, err := codec.FromCNR(&object)
			fixture.Must(b, err)
		})
	})
	for name, earlier := range map[string]*placement.Report{"first": nil, "new pod": before, "same allocations": same} {
		b.Run(name, func(b *testing.B) {
			loopByCPU(b, func() {
				var outline codec.Outline
				fixture.Must(b, quantity.CheckSize[codec.Outline](text))
				fixture.Must(b, json.Unmarshal(text, &outline))
				_, err := placement.ReadReport(&outline, earlier)
				fixture.Must(b, err)
			})
		})
	}
}

// crowds make a node with that many Pending pods, in each way in which a pod can be that.
var crowds = map[string]func(b *testing.B, pods int) *world{
	"in flight": func(b *testing.B, pods int) *world { return inFlight(b, pods, "cpu=10m memory=1Mi") },
	"in flight, with init containers": func(b *testing.B, pods int) *world {
		return inFlight(b, pods, "init: cpu=10m memory=2Mi; app: cpu=10m memory=1Mi")
	},
	"in their init containers": func(b *testing.B, pods int) *world {
		host := LargeHost()
		for i := range pods {
			HoldInitMemory(host, fmt.Sprint("pod-", i), int64(1+i%50)*mi, fmt.Sprint(i%2))
		}
		return newWorld(b, host)
	},
	"in flight, beside as many holders that are gone": func(b *testing.B, pods int) *world {
		w := inFlight(b, pods, "cpu=10m memory=1Mi")
		for i := range pods {
			HoldInitMemory(w.host, fmt.Sprint("gone-", i), mi, fmt.Sprint(i%2))
		}
		w.publish()
		return w
	},
}

func inFlight(b *testing.B, pods int, text string) *world {
	w := newWorld(b, LargeHost().Policy(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer))
	for i := range pods {
		pod := NewPod(fmt.Sprint("pod-", i), text)
		pod.Spec.NodeName = "node"
		w.pods = append(w.pods, pod)
		w.SetPod(pod)
	}
	return w
}

// BenchmarkPendingPods is to be read as the ratio of 1100 to 110. Each step is a new object, and then an attempt for a
// pod of which counting proves nothing.
func BenchmarkPendingPods(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(crowds)) {
		for _, pods := range []int{110, 1100} {
			b.Run(fmt.Sprint(name, "/", pods), func(b *testing.B) {
				w, step := crowds[name](b, pods), 0
				report := w.report()
				loopByCPU(b, func() {
					w.SetReport("node", nil)
					w.SetReport("node", report)
					// A new shape keeps an earlier decision from being used.
					step++
					w.decide(fmt.Sprintf("init: cpu=1 memory=1Mi; app: cpu=2 memory=%dKi", 1024+step))
				})
			})
		}
	}
}

// BenchmarkWake is one change of a full node. 1,000 replicas wait for it, and to evict its pods would not help them.
func BenchmarkWake(b *testing.B) {
	w := newWorld(b, ThreeAndTwo())
	for i := range 1000 {
		pod := NewPod(fmt.Sprint("pod-", i), "cpu=5 memory=64Mi")
		pod.Spec.Priority = new(int32(1))
		w.Begin(pod).Decide(w.schedulerNode(), cache.Trial{})
	}
	loopByCPU(b, func() {
		w.Touch("node")
		w.expectWoken()
	})
}
