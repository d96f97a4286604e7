//go:build bench

package bench_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

const (
	// lull keeps one change from counting as part of a burst with the last.
	lull = 150 * time.Millisecond
	// pollInterval is how often the agent polls the kubelet.
	pollInterval = 1200 * time.Millisecond
	cnrOff       = "--cnr=false"
)

// startFunc starts a node's agent, and returns its processes with the agent's own first.
type startFunc func(*testing.B, *rig.Node) []*rig.Process

// publisher is an agent on a node of its own, and what has been measured of it.
type publisher struct {
	name      string
	shape     shape
	node      *rig.Node
	processes []*rig.Process
	// cnrs is nil if the agent publishes no CustomNodeResource.
	cnrs *track[cnr.CustomNodeResource]
	nrts *track[nrtapi.NodeResourceTopology]
	bare *barePublisher
	// peer is nil if none runs beside the agent.
	peer *peer

	firstObject  time.Duration
	changes      int
	cpu, bareCPU time.Duration
	// calls counts the agent's calls to the kubelet, beside its polls.
	calls float64
}

func newPublisher(b *testing.B, name string, s shape, start startFunc) *publisher {
	n := s.newNode(b)
	p := &publisher{name: name, shape: s, node: n}
	p.cnrs, p.nrts = newTracks(n, cluster.NewNode(b))
	started := time.Now()
	p.processes = start(b, n)
	if slices.Contains(p.processes[0].Cmd.Args, cnrOff) {
		p.cnrs = nil
		p.firstObject = awaitEvent(b, n.NRTs, 0, anyEvent).Seen.Sub(started)
	} else {
		p.firstObject = awaitPublished(b, n).Sub(started)
		p.cnrs.createTwin(b, n.Name)
	}
	p.nrts.createTwin(b, n.Name)
	p.bare = startBarePublisher(b, n.Kubelet.Socket())
	p.bare.publish(b, nil)
	return p
}

// measure admits a pod and ends it, which makes two changes, again and again. The agent's CPU includes its
// idle work in that time, and its handling of the pod's API object.
func (p *publisher) measure(b *testing.B, changes int) {
	n := p.node
	p.cpu -= cpuTime(b, p.processes...)
	p.bareCPU -= cpuTimeOf(b, p.bare.pid)
	calls := n.Kubelet.Calls.Load()
	began := time.Now()
	for range changes / 2 {
		pod := n.Create(fmt.Sprint("timed-", p.changes), p.shape.lastCore())
		p.timeChange(b, pod, true, n.Kubelet.Prepare(func(state *fakekubelet.State) { state.Admit(pod) }))
		n.Delete(pod)
		p.timeChange(b, pod, false, n.Kubelet.PrepareEnd(pod.UID))
	}
	p.cpu += cpuTime(b, p.processes...)
	p.bareCPU += cpuTimeOf(b, p.bare.pid)
	// The polls, of two calls each, are made whether or not anything changes.
	p.calls += float64(n.Kubelet.Calls.Load()-calls) - 2*float64(time.Since(began))/float64(pollInterval)
}

// timeChange times one change on each object. The peer and the baselines follow, one at a time.
func (p *publisher) timeChange(b *testing.B, pod fakekubelet.Pod, holds bool, change func()) {
	// The kubelet syncs each file before it renames it. A rename would otherwise start that write, on the clock.
	syncFiles(b, p.node.Kubelet.Staged())
	time.Sleep(lull)
	cnrsBefore, nrtsBefore := len(p.node.CNRs.Versions()), len(p.node.NRTs.Versions())
	start := time.Now()
	change()
	p.nrts.stopClock(b, start, nrtsBefore, anyEvent)
	var patches []barePatch
	if p.cnrs != nil {
		// A plugin can cause a write of the CNR too, so the event has to show the change.
		p.cnrs.stopClock(b, start, cnrsBefore, func(event string) bool {
			return strings.Contains(event, rig.Consumer(pod)) == holds
		})
		patches = append(patches, p.cnrs.patchTwin(b))
	}
	p.bare.publish(b, append(patches, p.nrts.patchTwin(b)))
	p.calls-- // That was the bare publisher's List.
	if p.peer != nil {
		p.peer.timeChange(b, p.node.NRTs.Latest())
		p.calls--
	}
	p.changes++
}

func syncFiles(b *testing.B, paths []string) {
	for _, path := range paths {
		file, err := os.Open(path)
		fixture.Must(b, err)
		fixture.Must(b, errors.Join(file.Sync(), file.Close()))
	}
}

func (p *publisher) print() {
	startTarget, memoryTarget := 0.0, 0.0
	if p.shape == usual {
		startTarget, memoryTarget = 0.3, 35
	}
	changes := float64(p.changes)
	fmt.Printf("\n  %s\n", p.name)
	figure("start to first object", p.firstObject.Seconds(), startTarget, "s")
	if p.cnrs != nil {
		p.cnrs.print()
	}
	p.nrts.print()
	figure("CPU for each change", milliseconds(p.cpu)/changes, 0, "ms")
	figure("CPU of a bare List and patch of each object", milliseconds(p.bareCPU)/changes, 0, "ms")
	figure("calls to the kubelet for each change, beside the polls", p.calls/changes, 3, "calls")
	for i, process := range p.processes {
		name := []string{"agent", "mirror"}[i]
		figure(name+": resident memory", process.Memory("VmRSS"), memoryTarget, "MiB")
		figure(name+": of which not the binary's pages", process.Memory("RssAnon"), 0, "MiB")
	}
	if p.peer != nil {
		p.peer.print(p.nrts.bare)
	}
}
