//go:build bench

package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/rig"
)

// changesPerTurn is how many changes one publisher gets before it is the next one's turn.
const changesPerTurn = 10

// BenchmarkSideBySide compares the agent with the previous release and with the peer. They take turns, so that a
// change in the machine's speed falls on all of them alike.
func BenchmarkSideBySide(b *testing.B) {
	const turns = 10
	released := previousRelease(b)
	ours := newPublisher(b, "110 pods", usual, startPlain)
	ours.addPeer(b)
	earlier := newPublisher(b, "110 pods, the previous release", usual, func(_ *testing.B, n *rig.Node) []*rig.Process {
		return []*rig.Process{startBinary(n, released, withoutProxy()...)}
	})
	for range turns {
		ours.measure(b, changesPerTurn)
		earlier.measure(b, changesPerTurn)
	}
	earlier.print()
	ours.print()
	figure("CPU: ratio to the previous release", ours.cpu.Seconds()/earlier.cpu.Seconds(), 0.5, "×")
}

// BenchmarkPublish measures the agent in its other forms, and on larger nodes.
func BenchmarkPublish(b *testing.B) {
	for _, form := range []struct {
		name    string
		shape   shape
		changes int
		start   startFunc
	}{
		{"110 pods, with the mirror", usual, 100, func(_ *testing.B, n *rig.Node) []*rig.Process {
			agent, mirror := n.StartMirrored(withoutProxy()...)
			return []*rig.Process{agent, mirror}
		}},
		{"110 pods, with faulty plugins", usual, 100, func(b *testing.B, n *rig.Node) []*rig.Process {
			return []*rig.Process{n.StartAgent(withoutProxy("--plugin-dir", faultyPlugins(b))...)}
		}},
		{"1100 pods", shape{cpus: 128, numa: 2, pods: 1100}, 50, startPlain},
		{"1100 pods, all Pending", shape{cpus: 128, numa: 2, pods: 1100, pending: true}, 50, startPlain},
		{"110 pods on 256 CPUs and 64 NUMA nodes", shape{cpus: 256, numa: 64, pods: 110}, 50, startPlain},
	} {
		b.Run(form.name, func(b *testing.B) {
			p := newPublisher(b, form.name, form.shape, form.start)
			p.measure(b, form.changes)
			p.print()
		})
	}
}

// BenchmarkPublishNRTOnly has the agent do the peer's job alone, which includes no CustomNodeResource.
func BenchmarkPublishNRTOnly(b *testing.B) {
	const name = "110 pods, with only the NodeResourceTopology"
	p := newPublisher(b, name, usual, func(_ *testing.B, n *rig.Node) []*rig.Process {
		return []*rig.Process{n.StartAgent(withoutProxy(cnrOff)...)}
	})
	p.addPeer(b)
	p.measure(b, 100)
	p.print()
}

func startPlain(_ *testing.B, n *rig.Node) []*rig.Process {
	return []*rig.Process{n.StartAgent(withoutProxy()...)}
}

// withoutProxy returns the flags of an agent that talks straight to the API server.
func withoutProxy(more ...string) []string {
	return append([]string{"--kubeconfig", cluster.Kubeconfig}, more...)
}

func BenchmarkBurstAndSilentChange(b *testing.B) {
	n := usual.newNode(b)
	n.StartAgent()
	awaitPublished(b, n)
	pods := make([]fakekubelet.Pod, 50)
	for i := range pods {
		pods[i] = n.Create(fmt.Sprint("burst-", i), rig.App(i%usual.numa))
	}
	n.Polls(2)
	cnrWrites, nrtWrites := n.Proxy.Writes(cnr.Plural), n.Proxy.Writes(nrt.Plural)
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for _, pod := range pods {
		<-ticker.C
		n.Kubelet.Change(func(state *fakekubelet.State) { state.Admit(pod) })
	}
	awaitEvent(b, n.CNRs, 0, containing(rig.Consumer(pods[len(pods)-1])))
	n.Polls(2)
	fmt.Println()
	figure("CNR: writes for 50 pods, 20 ms apart", float64(n.Proxy.Writes(cnr.Plural)-cnrWrites), 10, "writes")
	figure("NRT: writes for 50 pods, 20 ms apart", float64(n.Proxy.Writes(nrt.Plural)-nrtWrites), 10, "writes")

	var silent samples
	for _, pod := range pods[:8] {
		n.Delete(pod)
		n.Polls(2) // and so the change comes at the worst moment, right after a poll
		from, start := len(n.CNRs.Versions()), time.Now()
		n.Kubelet.ChangeSilently(func(state *fakekubelet.State) { state.End(pod.UID) })
		silent = append(silent, awaitEvent(b, n.CNRs, from, anyEvent).Seen.Sub(start))
	}
	figure("a change with no event, at worst", silent.percentile(100)/1000, 1.5, "s")
}
