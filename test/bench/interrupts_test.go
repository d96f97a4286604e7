//go:build bench

package bench_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// beforeIsolation is the last commit whose agent read no interrupts.
const beforeIsolation = "303f87a"

const interruptCount = 2000

// interruptedNode is an untuned node: its interrupts are spread over all CPUs, and so are its services.
type interruptedNode struct {
	*rig.Node
	name  string
	shape shape
	// firing is how many of the interrupts fire.
	firing  int
	cpuRows string

	agent   *rig.Process
	idleCPU time.Duration
	latency samples
}

func newInterruptedNode(b *testing.B, name, binary string, firing int) *interruptedNode {
	n := &interruptedNode{name: name, shape: shape{cpus: 256, numa: 2, pods: 110}, firing: firing}
	n.Node = n.shape.newNode(b)
	n.cpuRows = string(fixture.Read(b, filepath.Join(n.HostRoot, "proc", "stat")))
	for _, service := range []string{"init.scope", "system.slice", "user.slice"} {
		n.write(b, "0-255", "sys/fs/cgroup/%s/cpuset.cpus.effective", service)
		n.write(b, "populated 1", "sys/fs/cgroup/%s/cgroup.events", service)
	}
	for irq := range interruptCount {
		n.write(b, fmt.Sprintf("eth%d-TxRx-%d", irq/250, irq%250), "sys/kernel/irq/%d/actions", irq)
		n.write(b, "IR-PCI-MSI", "sys/kernel/irq/%d/chip_name", irq)
		n.write(b, "msix", "sys/bus/pci/devices/0000:3b:00.%d/msi_irqs/%d", irq/250, irq)
		n.write(b, fmt.Sprint(irq%n.shape.cpus), "proc/irq/%d/effective_affinity_list", irq)
		n.write(b, "0-255", "proc/irq/%d/smp_affinity_list", irq)
	}
	n.fire(b, 1, true)
	n.agent = startBinary(n.Node, binary)
	return n
}

func (n *interruptedNode) write(b *testing.B, text, path string, args ...any) {
	fixture.Write(b, filepath.Join(n.HostRoot, fmt.Sprintf(path, args...)), []byte(text+"\n"))
}

// fire sets the counters to what they are at a tick. Writing each one's counts by CPU is slow, and they
// matter only until the agent knows where it fires.
func (n *interruptedNode) fire(b *testing.B, tick int64, byCPU bool) {
	count := fmt.Sprint(1000 * tick)
	totals := strings.Repeat(" "+count, n.firing) + strings.Repeat(" 0", interruptCount-n.firing)
	n.write(b, n.cpuRows+"intr 0"+totals, "proc/stat")
	n.Touch(n.Kubelet.State().Pods[0], "app", 0, tick<<12)
	for irq := 0; byCPU && irq < n.firing; irq++ {
		cpu := irq % n.shape.cpus
		row := strings.Repeat("0,", cpu) + count + strings.Repeat(",0", n.shape.cpus-cpu-1)
		n.write(b, row, "sys/kernel/irq/%d/per_cpu_count", irq)
	}
}

func (n *interruptedNode) timeAdmission(b *testing.B, round int) {
	pod := n.Create(fmt.Sprint("timed-", round), n.shape.lastCore())
	admit := n.Kubelet.Prepare(func(state *fakekubelet.State) { state.Admit(pod) })
	time.Sleep(lull)
	from, start := len(n.CNRs.Versions()), time.Now()
	admit()
	n.latency = append(n.latency, awaitEvent(b, n.CNRs, from, containing(rig.Consumer(pod))).Seen.Sub(start))
	time.Sleep(lull)
	n.Remove(pod)
	time.Sleep(lull)
}

// BenchmarkInterrupts compares the agent with its own self from before it audited isolation.
func BenchmarkInterrupts(b *testing.B) {
	const (
		tickLength  = 5 * time.Second
		warmUpTicks = 24
		idleTicks   = 36
		admissions  = 60
	)
	before := newInterruptedNode(b, "before", buildCommit(b, beforeIsolation), interruptCount)
	nodes := []*interruptedNode{
		before,
		newInterruptedNode(b, "a tenth of them firing", cluster.Binary, interruptCount/10),
		newInterruptedNode(b, "all of them firing", cluster.Binary, interruptCount),
	}
	var idleSince time.Time
	for tick := range int64(warmUpTicks + idleTicks) {
		for _, n := range nodes {
			if tick == warmUpTicks {
				n.idleCPU = -cpuTime(b, n.agent)
				idleSince = time.Now()
			}
			n.fire(b, 2+tick, tick < warmUpTicks)
		}
		time.Sleep(tickLength)
	}
	idleUntil := time.Now()
	for _, n := range nodes {
		n.idleCPU += cpuTime(b, n.agent)
	}
	for _, n := range nodes[1:] {
		node, err := codec.FromCNR(n.CNRs.Latest())
		fixture.Must(b, err)
		if !slices.ContainsFunc(node.Findings, func(f kubelet.Finding) bool { return f.Kind == kubelet.Interrupts }) {
			b.Fatalf("%s: the agent has not found the interrupts: %+v", n.name, node.Findings)
		}
	}
	for round := range admissions {
		for _, n := range nodes {
			n.timeAdmission(b, round)
		}
	}

	fmt.Printf("\n  110 pinned pods on 256 CPUs, and %d interrupts\n", interruptCount)
	for _, n := range nodes {
		figure(n.name+": idle CPU", n.idleCPU.Seconds()/idleUntil.Sub(idleSince).Minutes(), 0, "s/min")
		figure(n.name+": change to watch event, p50", n.latency.percentile(50), 0, "ms")
		if n == before {
			continue
		}
		idleWrites := n.Proxy.Requests(func(r rig.Request) bool {
			return r.Writes("") && r.Time.After(idleSince) && r.Time.Before(idleUntil)
		})
		figure(n.name+": idle CPU, ratio to before", n.idleCPU.Seconds()/before.idleCPU.Seconds(), 1.25, "×")
		figure(n.name+": p50, ratio to before", n.latency.percentile(50)/before.latency.percentile(50), 1, "×")
		figure(n.name+": idle writes (target 0)", float64(len(idleWrites)), 0, "writes")
	}
}
