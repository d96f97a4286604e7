//go:build bench

package bench_test

import (
	"encoding/json"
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
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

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

func (t *track[T]) stopClock(b *testing.B, start time.Time, from int, shows func(event string) bool) {
	version := awaitEvent(b, t.agent, from, shows)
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
		target:      1.5,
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
