//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// peerVariable names a binary of k8stopologyawareschedwg/resource-topology-exporter.
const peerVariable = "NUMASCOUT_PEER_EXPORTER"

// peer is that exporter. It reads the agent's kubelet, and writes the NodeResourceTopology of another Node.
type peer struct {
	process    *rig.Process
	notifyFile string
	nrts       *rig.History[nrtapi.NodeResourceTopology]

	latency samples
	// cpuAtStart and cpuAtEnd are its CPU time before the first change and after the last.
	cpuAtStart, cpuAtEnd time.Duration
}

// addPeer starts the exporter at its best. It is told of each change, and neither polls, limits its rate,
// reads its object back, nor updates the conditions of a pod of its own.
func (p *publisher) addPeer(b *testing.B) {
	binary := os.Getenv(peerVariable)
	if binary == "" {
		fmt.Printf("\n  To compare with resource-topology-exporter, set %s to its binary.\n", peerVariable)
		return
	}
	other := cluster.NewNode(b)
	notifyFile := filepath.Join(b.TempDir(), "notify")
	process := other.StartProcess("env", "NODE_NAME="+other.Name, binary,
		"--kubeconfig", cluster.Kubeconfig,
		"--podresources-socket", "unix://"+p.node.Kubelet.Socket(),
		"--sysfs", filepath.Join(p.node.HostRoot, "sys"),
		"--topology-manager-policy", "single-numa-node",
		"--topology-manager-scope", "container",
		"--notify-file", notifyFile,
		"--sleep-interval", "0",
		"--max-events-per-second", "0",
		"--patch-resync", "0",
		"--podreadiness=false",
		"--metrics-mode", "disabled",
		"--metrics-ip", "127.0.0.1")
	awaitEvent(b, other.NRTs, 0, anyEvent)
	p.peer = &peer{process: process, notifyFile: notifyFile, nrts: other.NRTs, cpuAtStart: cpuTime(b, process)}
}

// timeChange tells the exporter of a change, which the agent has already published as ours.
func (p *peer) timeChange(b *testing.B, ours *nrtapi.NodeResourceTopology) {
	time.Sleep(lull / 3)
	from, start := len(p.nrts.Versions()), time.Now()
	fixture.Must(b, os.Chmod(p.notifyFile, 0o600))
	version := awaitEvent(b, p.nrts, from, anyEvent)
	p.latency = append(p.latency, version.Seen.Sub(start))
	fixture.Expect(b, "the peer's free CPUs on NUMA node 1",
		fixture.Available(ours)["1/cpu"], fixture.Available(version.Object())["1/cpu"])
	p.cpuAtEnd = cpuTime(b, p.process)
}

func (p *peer) print(bare samples) {
	figure("peer: change to watch event, p50", p.latency.percentile(50), 0, "ms")
	figure("peer: ratio to the bare patch, p50", p.latency.percentile(50)/bare.percentile(50), 0, "×")
	figure("peer: change to watch event, p99", p.latency.percentile(99), 0, "ms")
	figure("peer: CPU for each change", milliseconds(p.cpuAtEnd-p.cpuAtStart)/float64(len(p.latency)), 0, "ms")
	figure("peer: resident memory", p.process.Memory("VmRSS"), 0, "MiB")
}
