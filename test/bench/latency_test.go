//go:build bench

package bench_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// lull keeps one change from counting as part of a burst with the last.
const lull = 150 * time.Millisecond

// pollInterval is how often the agent polls the kubelet.
const pollInterval = 1200 * time.Millisecond

type samples []time.Duration

func (s samples) percentile(p int) float64 {
	return milliseconds(slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1])
}

// track times one kind of object: the agent's write, and a bare patch of the same content to a twin.
type track[T any] struct {
	name        string
	agent, twin *rig.History[T]
	resource    dynamic.ResourceInterface
	twinName    string
	subresource []string
	// twinURL is where the bare publisher sends the patch that patchTwin has stored in patchFile.
	twinURL, patchFile string
	// target is the ratio to the bare patch that the median should stay within.
	target float64
	// content picks what a write changes.
	content func(*T) any

	from           int
	measured, bare samples
	bytes          int
}

func (t *track[T]) createTwin(b *testing.B, of string) {
	object, err := t.resource.Get(b.Context(), of, metav1.GetOptions{})
	fixture.Must(b, err)
	t.patchFile = filepath.Join(b.TempDir(), "patch.json")
	object.Object["metadata"] = map[string]any{"name": t.twinName}
	twin, err := t.resource.Create(b.Context(), object, metav1.CreateOptions{})
	fixture.Must(b, err)
	if status, found, _ := unstructured.NestedMap(object.Object, "status"); found {
		twin.Object["status"] = status
		_, err = t.resource.UpdateStatus(b.Context(), twin, metav1.UpdateOptions{})
		fixture.Must(b, err)
	}
}

func (t *track[T]) arm() { t.from = len(t.agent.Versions()) }

func (t *track[T]) stopClock(b *testing.B, start time.Time, shows func(event string) bool) {
	version := awaitEvent(b, t.agent, t.from, shows)
	t.measured, t.bytes = append(t.measured, version.Seen.Sub(start)), len(version.Event)
}

func (t *track[T]) patchTwin(b *testing.B) barePatch {
	patch, err := json.Marshal(t.content(t.agent.Latest()))
	fixture.Must(b, err)
	time.Sleep(lull / 3)
	from, start := len(t.twin.Versions()), time.Now()
	_, err = t.resource.Patch(
		b.Context(),
		t.twinName,
		types.MergePatchType,
		patch,
		metav1.PatchOptions{FieldValidation: "Ignore"},
		t.subresource...)
	fixture.Must(b, err)
	t.bare = append(t.bare, awaitEvent(b, t.twin, from, anyEvent).Seen.Sub(start))
	fixture.Write(b, t.patchFile, patch)
	return barePatch{URL: t.twinURL, File: t.patchFile}
}

func (t *track[T]) print() {
	figure(t.name+": size", float64(t.bytes)/1024, 0, "KiB")
	figure(t.name+": bare patch, p50", t.bare.percentile(50), 0, "ms")
	figure(t.name+": change to watch event, p50", t.measured.percentile(50), 0, "ms")
	figure(t.name+": ratio to the bare patch, p50", t.measured.percentile(50)/t.bare.percentile(50), t.target, "×")
	figure(t.name+": bare patch, p99", t.bare.percentile(99), 0, "ms")
	figure(t.name+": change to watch event, p99", t.measured.percentile(99), 0, "ms")
	figure(t.name+": ratio to the bare patch, p99", t.measured.percentile(99)/t.bare.percentile(99), 2, "×")
}

func newTracks(n, twin *rig.Node) (*track[cnr.CustomNodeResource], *track[nrtapi.NodeResourceTopology]) {
	url := func(path ...string) string {
		return strings.TrimSuffix(n.Config.Host, "/") + "/apis/" + strings.Join(path, "/")
	}
	cnrs := &track[cnr.CustomNodeResource]{
		name:        "CNR",
		agent:       n.CNRs,
		twin:        twin.CNRs,
		resource:    n.CNRResource(),
		twinName:    twin.Name,
		twinURL:     url(cnr.APIVersion, cnr.Plural, twin.Name, "status"),
		subresource: []string{"status"},
		target:      1.25,
		content: func(o *cnr.CustomNodeResource) any {
			return map[string]any{"status": map[string]any{"topologyZone": o.Status.TopologyZone}}
		},
	}
	nrts := &track[nrtapi.NodeResourceTopology]{
		name:     "NRT",
		agent:    n.NRTs,
		twin:     twin.NRTs,
		resource: n.NRTResource(),
		twinName: twin.Name,
		twinURL:  url(nrt.Group, nrt.Version, nrt.Plural, twin.Name),
		target:   1.3,
		content:  func(o *nrtapi.NodeResourceTopology) any { return map[string]any{"zones": o.Zones} },
	}
	return cnrs, nrts
}

// measureChanges admits a pod and ends it, again and again. It measures each object that the agent
// publishes. The agent's CPU includes its idle work and its handling of the pod's API object.
func measureChanges(b *testing.B, s shape, n *rig.Node, rounds int, processes []*rig.Process) {
	cnrs, nrts := newTracks(n, cluster.NewNode(b))
	withCNR := len(n.CNRs.Versions()) > 0
	if withCNR {
		cnrs.createTwin(b, n.Name)
	}
	nrts.createTwin(b, n.Name)
	bare := startBarePublisher(b, n.Kubelet.Socket())
	bare.publish(b, nil)

	timed := func(pod fakekubelet.Pod, holds bool, change func()) {
		time.Sleep(lull)
		cnrs.arm()
		nrts.arm()
		start := time.Now()
		change()
		nrts.stopClock(b, start, anyEvent)
		var patches []barePatch
		if withCNR {
			// A plugin can cause a write of the CNR too, so the event has to show the change.
			cnrs.stopClock(b, start, func(event string) bool {
				return strings.Contains(event, rig.Consumer(pod)) == holds
			})
			patches = append(patches, cnrs.patchTwin(b))
		}
		bare.publish(b, append(patches, nrts.patchTwin(b)))
	}
	agentCPU := cpuTime(b, processes...)
	bareCPU := cpuTimeOf(b, bare.pid)
	calls := n.Kubelet.Calls.Load()
	began := time.Now()
	for round := range rounds {
		pod := n.Create(fmt.Sprint("timed-", round), s.lastCore())
		timed(pod, true, n.Kubelet.Prepare(func(state *fakekubelet.State) { state.Admit(pod) }))
		n.Delete(pod)
		timed(pod, false, func() {
			n.Kubelet.ChangeSilently(func(state *fakekubelet.State) { state.End(pod.UID) })
			n.Kubelet.Write("dra_manager_state", nil)
		})
	}
	agentCPU = cpuTime(b, processes...) - agentCPU
	bareCPU = cpuTimeOf(b, bare.pid) - bareCPU
	changes := float64(2 * rounds)
	// The polls, of two calls each, are made whether or not anything changes. One call for each change
	// is the bare publisher's.
	pollCalls := 2 * float64(time.Since(began)) / float64(pollInterval)
	callsPerChange := (float64(n.Kubelet.Calls.Load()-calls)-pollCalls)/changes - 1

	if withCNR {
		cnrs.print()
	}
	nrts.print()
	figure("CPU for each change", milliseconds(agentCPU)/changes, 0, "ms")
	figure("CPU of a bare List and patch of each object", milliseconds(bareCPU)/changes, 0, "ms")
	figure("CPU: ratio to the bare List and patch", agentCPU.Seconds()/bareCPU.Seconds(), 2, "×")
	figure("calls to the kubelet for each change, beside the polls", callsPerChange, 3, "calls")
}

func BenchmarkPublish(b *testing.B) {
	direct := []string{"--kubeconfig", cluster.Kubeconfig}
	released := buildCommit(b, fixture.PreviousRelease)
	plain := func(_ *testing.B, n *rig.Node) []*rig.Process { return []*rig.Process{n.StartAgent(direct...)} }
	for _, form := range []struct {
		name   string
		shape  shape
		rounds int
		start  func(*testing.B, *rig.Node) []*rig.Process
	}{
		{"110 pods", usual, 100, plain},
		{"110 pods, the previous release", usual, 100, func(_ *testing.B, n *rig.Node) []*rig.Process {
			return []*rig.Process{startBinary(n, released, direct...)}
		}},
		{"110 pods, with the mirror", usual, 100, func(_ *testing.B, n *rig.Node) []*rig.Process {
			agent, mirror := n.StartMirrored(direct...)
			return []*rig.Process{agent, mirror}
		}},
		{"110 pods, with faulty plugins", usual, 100, func(b *testing.B, n *rig.Node) []*rig.Process {
			return []*rig.Process{n.StartAgent(append(direct, "--plugin-dir", faultyPlugins(b))...)}
		}},
		{"1100 pods", shape{128, 2, 1100}, 25, plain},
		{"110 pods on 256 CPUs and 64 NUMA nodes", shape{256, 64, 110}, 25, plain},
	} {
		b.Run(form.name, func(b *testing.B) {
			n := form.shape.newNode(b)
			startTarget, memoryTarget := 0.0, 0.0
			if form.shape == usual {
				startTarget, memoryTarget = 0.3, 35
			}
			start := time.Now()
			processes := form.start(b, n)
			fmt.Printf("\n  %s\n", form.name)
			figure("start to first object", awaitPublished(b, n).Sub(start).Seconds(), startTarget, "s")
			measureChanges(b, form.shape, n, form.rounds, processes)
			for i, process := range processes {
				name := []string{"agent", "mirror"}[i]
				figure(name+": resident memory", process.Memory("VmRSS"), memoryTarget, "MiB")
				figure(name+": of which not the binary's pages", process.Memory("RssAnon"), 0, "MiB")
			}
		})
	}
}

// BenchmarkPublishNRTOnly does the work of an exporter that has no CustomNodeResource.
func BenchmarkPublishNRTOnly(b *testing.B) {
	n := usual.newNode(b)
	agent := n.StartAgent("--kubeconfig", cluster.Kubeconfig, "--cnr=false")
	awaitEvent(b, n.NRTs, 0, anyEvent)
	fmt.Printf("\n  110 pods, with only the NodeResourceTopology\n")
	measureChanges(b, usual, n, 50, []*rig.Process{agent})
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
