//go:build bench

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/placement/placementtest"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// Run these benchmarks with -benchtime 1x. Each scheduler gets a cluster of its own, and pods that are there before it.

// peerVariable names a build of kube-scheduler with NodeResourceTopologyMatch, of kubernetes-sigs/scheduler-plugins.
const peerVariable = "NUMASCOUT_PEER_SCHEDULER"

// longestBurst ends the measurement of a scheduler that has yet to bind all of its pods.
const longestBurst = 40 * time.Second

// BenchmarkBurst binds 3,000 pinned pods of 20 shapes on 2,000 nodes.
func BenchmarkBurst(b *testing.B) {
	const nodes, pods = 2000, 3000
	start := func(b *testing.B, kind objectKind) *largeCluster {
		c := startLargeCluster(b, kind, nodes)
		c.createPods(b, pods, burstPod)
		return c
	}
	b.Run("numascout", func(b *testing.B) {
		c := start(b, customNodeResources())
		c.measureThroughput(b, c.startOurs(b))
		c.measureWaking(b)
	})
	b.Run("without-the-plugins", func(b *testing.B) {
		c := start(b, customNodeResources())
		c.measureThroughput(b, c.startWithoutThePlugins(b))
	})
	b.Run("scheduler-plugins", func(b *testing.B) {
		if os.Getenv(peerVariable) == "" {
			b.Skip(peerVariable + " names no program")
		}
		c := start(b, nodeResourceTopologies())
		c.measureThroughput(b, c.startPeer(b))
	})
}

// BenchmarkLargestCluster binds the first 600 such pods on 5,000 nodes.
func BenchmarkLargestCluster(b *testing.B) {
	withAndWithout(b, func(b *testing.B) *largeCluster {
		c := startLargeCluster(b, customNodeResources(), 5000)
		c.createPods(b, 600, burstPod)
		return c
	})
}

// BenchmarkClaims binds 600 pinned pods with a claim, on 1,000 nodes of 8 GPUs.
func BenchmarkClaims(b *testing.B) {
	withAndWithout(b, func(b *testing.B) *largeCluster {
		c := startLargeCluster(b, customNodeResources(), 1000, 0, 1, 1, 0, 1, 0, 0, 1)
		_, err := c.client.ResourceV1().DeviceClasses().Create(b.Context(), placementtest.GPUClass(), metav1.CreateOptions{})
		fixture.Must(b, err)
		c.createPods(b, 600, func(i int) *corev1.Pod {
			gpus := []int64{1, 2, 1, 4, 1, 2, 1, 4, 1, 2}[i%10]
			pod := c.newClaimant(b, fmt.Sprint("pod-", i), "", fmt.Sprintf("cpu=%d memory=%dGi", 8*gpus, 1+i%7), gpus)
			pod.Spec.NodeSelector = nil
			return pod
		})
		return c
	})
}

func withAndWithout(b *testing.B, start func(*testing.B) *largeCluster) {
	b.Run("numascout", func(b *testing.B) {
		c := start(b)
		c.measureThroughput(b, c.startOurs(b))
	})
	b.Run("without-the-plugins", func(b *testing.B) {
		c := start(b)
		c.measureThroughput(b, c.startWithoutThePlugins(b))
	})
}

// burstPod has a name that sorts by its number, so the scheduler cannot reuse one pod's scores for the next.
func burstPod(number int) *corev1.Pod {
	return benchPod(fmt.Sprintf("pod-%04d", number), placementtest.BurstShape(number), nil)
}

func benchPod(name, amounts string, selector map[string]string) *corev1.Pod {
	pod := synthetic.Pod(synthetic.App("app", amounts))
	pod.Name, pod.Spec.SchedulerName, pod.Spec.NodeSelector = name, profileName, selector
	return pod
}

func (c *largeCluster) startOurs(b *testing.B) *process {
	return c.startScheduler(b, "--leader-elect=false")
}

func (c *largeCluster) startWithoutThePlugins(b *testing.B) *process {
	return c.startScheduler(b, "--leader-elect=false", "--config", writeConfiguration(b, c.kubeconfig, `
  plugins: {multiPoint: {disabled: [{name: NUMAFit}, {name: NUMAPreemption}]}}`))
}

// startPeer has the profile that the peer's README gives for its cache.
func (c *largeCluster) startPeer(b *testing.B) *process {
	path := writeConfiguration(b, c.server.Kubeconfig, `
  plugins: {multiPoint: {enabled: [{name: NodeResourceTopologyMatch}]}}
  pluginConfig: [{name: NodeResourceTopologyMatch, args: {cacheResyncPeriodSeconds: 5}}]`)
	return startProcess(
		b,
		exec.CommandContext(b.Context(), os.Getenv(peerVariable), "--leader-elect=false", "--emulated-version=1.34", "--config", path),
	)
}

func writeConfiguration(b *testing.B, kubeconfig, profile string) string {
	path := filepath.Join(b.TempDir(), "config.yaml")
	fixture.Write(b, path, fmt.Appendf(nil, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: %d, burst: %d}
profiles:
- schedulerName: %s%s
`, kubeconfig, clientQPS, clientBurst, profileName, profile))
	return path
}

// measureThroughput goes from the first binding to the last, and publishes each pod as an agent would.
func (c *largeCluster) measureThroughput(b *testing.B, process *process) {
	usage := func() procfs.ProcStat {
		proc, err := procfs.NewProc(process.Pid)
		fixture.Must(b, err)
		stat, err := proc.Stat()
		fixture.Must(b, err)
		return stat
	}
	agents := c.newAgents()
	first := c.nextBinding(b)
	agents.admit(b, first)
	before, last, pods := usage(), first, 0.0
	for ; int(pods) < c.pods-1 && last.time.Sub(first.time) < longestBurst; pods++ {
		last = c.nextBinding(b)
		agents.admit(b, last)
	}
	after := usage()
	b.ReportMetric(pods/last.time.Sub(first.time).Seconds(), "pods/s")
	b.ReportMetric((after.CPUTime()-before.CPUTime())*1000/pods, "cpu-ms/pod")
	b.ReportMetric(float64(after.ResidentMemory())/mi, "RSS-MiB")
	b.ReportMetric(pods+1, "pods")
	b.ReportMetric(0, "ns/op")
	agents.stopAndReport(b)
	// The series is missing while it is zero.
	if failed, _ := process.metric(`scheduler_schedule_attempts_total{profile="numascout",result="error"}`); failed > 0 {
		b.Errorf("%d attempts ended in an error", failed)
	}
}

// measureWaking times a waiting pod from the write that frees its node, beside a new pod from its creation.
func (c *largeCluster) measureWaking(b *testing.B) {
	const wakeups = 5
	var slowestWoken, slowestNew time.Duration
	for i := range wakeups {
		name := fmt.Sprint("wake-", i)
		host := withStaticPods(name)
		fixture.Must(b, c.createHost(b, host))
		fixture.Must(b, c.createTolerant(b, benchPod(name, "cpu=3 memory=1Mi", host.Node.Labels)))
		c.expectWaiting(b, name, "TopologyAffinityError")
		*host.Topology.Allocations = host.Topology.Allocations.Release(host.Topology.Allocations.Pods[0].Pod)
		start := time.Now()
		fixture.Must(b, c.patch(b, name, c.kind.textOf(host)))
		slowestWoken = max(slowestWoken, c.nextBinding(b).time.Sub(start))

		start = time.Now()
		fixture.Must(b, c.createTolerant(b, benchPod(name+"-new", "cpu=1 memory=1Mi", host.Node.Labels)))
		slowestNew = max(slowestNew, c.nextBinding(b).time.Sub(start))
		fixture.Must(b, c.client.CoreV1().Nodes().Delete(b.Context(), name, metav1.DeleteOptions{}))
	}
	b.ReportMetric(float64(slowestWoken.Milliseconds()), "max-ms-woken")
	b.ReportMetric(float64(slowestNew.Milliseconds()), "max-ms-new-pod")
}
