//go:build bench && linux

package plugin

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// unpinnedFleet is a kind of cluster whose kubelets pin nothing yet.
type unpinnedFleet struct {
	// isInPools makes the nodes share their settings, and draw their pods from twelve workloads. Otherwise each node has
	// a reservation of its own, and each Guaranteed pod a size of its own.
	isInPools bool
	// isFull gives the Guaranteed pods about 85% of the CPUs, so that counting proves little and orders are played.
	// Otherwise they have about 30%.
	isFull bool
}

// host has a few pages more than the one before it, as no two real machines have quite the same memory.
func (f unpinnedFleet) host(number int) *synthetic.Host {
	hardware := benchHardware(number)
	freeCPUs := hardware.Sockets * hardware.NUMAPerSocket * hardware.CoresPerNUMA * hardware.Threads * 9 / 10
	random := rand.New(rand.NewPCG(uint64(number), 2))
	reservedMi := 2048
	if !f.isInPools {
		reservedMi += number
	}
	reserved := kubelet.ResourceSettings{KubeReserved: map[kubelet.Resource]string{kubelet.Memory: fmt.Sprint(reservedMi, "Mi")}}
	h := synthetic.New(fmt.Sprintf("node-%04d", number), hardware).
		AddMemory(0, kubelet.Memory, int64(number)*4096).
		StartWith(kubelet.Settings{ResourceSettings: reserved})
	for i := range podsPerNode {
		name := fmt.Sprintf("pod-%04d-%02d", number, i)
		cpus, memoryMi := 1+random.IntN(6), 1+random.IntN(8000)
		if f.isFull {
			cpus *= 2
		}
		if f.isInPools {
			memoryMi = 1024 * cpus * (1 + random.IntN(2))
		}
		if (f.isFull || i < pinnedPods) && cpus <= freeCPUs {
			freeCPUs -= cpus
			runGuaranteed(h, name, fmt.Sprintf("cpu=%d memory=%dMi", cpus, memoryMi), f.sidecars(number, i)...)
		} else {
			h.Run(name, synthetic.App("app", "cpu=100m")).Status.QOSClass = corev1.PodQOSBurstable
		}
	}
	return h
}

// sidecars gives one pod of every third node a second container, with which the two scopes can differ.
func (unpinnedFleet) sidecars(node, pod int) []corev1.Container {
	if node/3%3 > 0 || pod > 0 {
		return nil
	}
	return []corev1.Container{synthetic.App("proxy", "cpu=100m memory=1024Mi")}
}

// BenchmarkTryConfig runs try-config as a process, beside top on the same snapshot.
func BenchmarkTryConfig(b *testing.B) {
	plugin := buildPlugin(b)
	file := filepath.Join(b.TempDir(), "pinning.yaml")
	fixture.Write(b, file, []byte(singleNUMA+"kubeReserved: null\n"))
	for name, fleet := range map[string]unpinnedFleet{
		"pools":           {isInPools: true},
		"pools-full":      {isInPools: true, isFull: true},
		"all-differ":      {},
		"all-differ-full": {isFull: true},
	} {
		b.Run(name, func(b *testing.B) {
			hosts := make([]*synthetic.Host, benchNodes)
			for number := range hosts {
				hosts[number] = fleet.host(number)
			}
			snapshot := saveHosts(b, filepath.Join(b.TempDir(), "cluster.json"), hosts...)
			for name, line := range map[string]string{
				"file":          "try-config " + file,
				"file-workload": "try-config --cpu 4 --memory 8Gi " + file,
				"comparison":    "try-config",
			} {
				// The file's policy can refuse a pod of a full node, but the comparison finds one that cannot.
				status := 0
				if fleet.isFull && name != "comparison" {
					status = 1
				}
				b.Run(name, func(b *testing.B) {
					baseline := process(b, 0, plugin, "top", "--from", snapshot)
					b.ResetTimer()
					took := process(b, status, plugin, append(strings.Fields(line), "--from", snapshot)...)
					b.ReportMetric(took.cpuSeconds/baseline.cpuSeconds, "x-top-cpu")
					b.ReportMetric(took.peakMiB/baseline.peakMiB, "x-top-peak")
				})
			}
		})
	}
}
