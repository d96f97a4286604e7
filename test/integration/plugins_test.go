package integration_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fakeplugin"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// reportOf fills every field that several writers share, under names that end in the word.
func reportOf(word string) (fields []string) {
	for _, text := range []string{
		"Metadata.Labels", `{"label-@": "v"}`,
		"Metadata.Annotations", `{"annotation-@": "v"}`,
		"Spec.NodeResourceProperties", `[{"propertyName": "property-@", "propertyQuantity": "1.5"}]`,
		"Spec.Taints", `[{"key": "taint-@", "effect": "NoSchedule", "qosLevel": "shared_cores"}]`,
		"Status.Conditions", `[{"type": "condition-@", "status": "True"}]`,
		"Status.Resources", `{"allocatable": {"x.io/allocatable-@": 4000}, "resourcePools": [{"poolName": "pool-@"}]}`,
	} {
		fields = append(fields, strings.ReplaceAll(text, "@", word))
	}
	return fields
}

// writeAsRival sets the entries of reportOf directly. It replaces the lists, ours included.
func writeAsRival(n *rig.Node, word string) {
	f := reportOf(word)
	n.PatchCNR(
		fmt.Sprintf(
			`{"metadata": {"labels": %s, "annotations": %s}, "spec": {"nodeResourceProperties": %s, "taints": %s}}`,
			f[1],
			f[3],
			f[5],
			f[7],
		),
	)
	n.PatchCNR(fmt.Sprintf(`{"status": {"conditions": %s, "resources": %s}}`, f[9], f[11]), "status")
}

// entriesOf counts the entries of reportOf that the object has.
func entriesOf(object *cnr.CustomNodeResource, word string) (count int) {
	text, _ := json.Marshal(
		[]any{object.Labels, slices.Collect(maps.Keys(object.Annotations)), object.Spec, object.Status},
	)
	return strings.Count(string(text), "-"+word+`"`)
}

const allEntries = 7

func awaitLabel(n *rig.Node, key, value string) {
	n.CNRs.Await(
		"the label "+key,
		func(object *cnr.CustomNodeResource) error { return rig.Equal(value, object.Labels[key]) },
	)
}

func TestPluginAddsAndTakesBackWhileOthersEntriesStay(t *testing.T) {
	dir := fixture.SocketDir(t)
	n, _ := busyNode(t, "--plugin-dir", dir)
	writeAsRival(n, "theirs")
	before, err := codec.FromCNR(n.AwaitExact())
	fixture.Must(t, err)

	report := fakeplugin.Answer(append(
		reportOf("mine"),
		"Metadata.Labels",
		`{"numascout.dev/managed": "false"}`,
		"Status.TopologyPolicy",
		`"None"`,
		"Status.Conditions",
		`[{"type": "AllocationsCurrent", "status": "False"}]`,
		"Status.NodeMetricStatus",
		`{"updateTime": "2030-01-01T00:00:00Z", "nodeMetric": {"numaUsage": [{"numaId": 0, "usage": {}}]}}`,
		"Status.TopologyZone",
		`[{"type": "Socket", "name": "0", "children": [{"type": "Numa", "name": "1",
			"resources": {"allocatable": {"cpu": "64", "x.io/reclaimed": "4000"}}, "children": [{"type": "Fan", "name": "zone-mine"}]}]}]`,
	)...)
	plugin := fakeplugin.Start(t, dir, "facts", report)
	object := n.CNRs.Await("the plugin's entries", func(object *cnr.CustomNodeResource) error {
		return errors.Join(
			rig.Equal(allEntries+1, entriesOf(object, "mine")),
			rig.Equal(allEntries, entriesOf(object, "theirs")),
		)
	})
	after, err := codec.FromCNR(object)
	free := n.Free()
	free["1/x.io/reclaimed"] = 4000
	fixture.Must(
		t,
		errors.Join(
			err,
			rig.Equal(before.Machine, after.Machine),
			rig.Equal(before.Allocations, after.Allocations),
			rig.Equal(
				free,
				fixture.PublishedFree(object.Status.TopologyZone),
			),
			rig.Equal("true", object.Labels[codec.ManagedLabel]),
			rig.Equal(
				"SingleNUMANodeContainerLevel",
				object.Status.TopologyPolicy,
			),
			rig.Equal(true, object.Status.NodeMetricStatus != nil),
			rig.Is(
				kubelet.AllocationsCurrent,
				kubelet.True,
				"",
			)(
				object,
			),
			rig.Is(kubelet.PluginsHealthy, kubelet.True, "")(object),
		),
	)

	n.Polls(8) // past the grace of the one finding, a shared core
	versions := len(n.CNRs.Versions())
	n.Polls(6) // past a poll of the plugin
	fixture.Must(t, rig.Equal(versions, len(n.CNRs.Versions())))

	plugin.Set(fakeplugin.Answer(), nil)
	n.CNRs.Await("the plugin's entries to go", func(object *cnr.CustomNodeResource) error {
		return errors.Join(rig.Equal(0, entriesOf(object, "mine")), rig.Equal(allEntries, entriesOf(object, "theirs")),
			rig.Equal(nil, object.Status.NodeMetricStatus))
	})
	n.AwaitExact()
}

func TestBadPluginsAreSetAsideAndNamed(t *testing.T) {
	dir := fixture.SocketDir(t)
	n, agent := busyNode(t, "--plugin-dir", dir, "--metrics-address", "127.0.0.1:0")
	good := fakeplugin.Start(t, dir, "good", fakeplugin.Answer("Metadata.Labels", `{"good": "1"}`))
	crasher := fakeplugin.Start(t, dir, "crasher", fakeplugin.Answer("Metadata.Labels", `{"crasher": "1"}`))
	awaitLabel(n, "crasher", "1")
	crasher.Crash()
	fakeplugin.Start(t, dir, "sleeper", nil)
	fakeplugin.Start(t, dir, "garbler", fakeplugin.Answer("Spec.Taints", `[{`))
	fakeplugin.Start(t, dir, "inventor", fakeplugin.Answer("Status.Weather", `"fine"`))
	fakeplugin.Start(t, dir, "digger", fakeplugin.Answer("Status.TopologyZone",
		strings.Repeat(`[{"type": "T", "name": "n", "children": `, 7)+"[]"+strings.Repeat("}]", 7)))
	fakeplugin.Start(
		t,
		dir,
		"hoarder",
		fakeplugin.Answer("Metadata.Annotations", `{"a": "`+strings.Repeat("x", 1<<20)+`"}`),
	)
	flooder := fakeplugin.Start(t, dir, "flooder", fakeplugin.Answer())
	go func(ctx context.Context) {
		for flooder.Push(ctx, fakeplugin.Answer()) {
		}
	}(t.Context())

	n.CNRs.Await("all to be named", func(object *cnr.CustomNodeResource) error {
		condition, _ := object.Status.GetCondition(string(kubelet.PluginsHealthy))
		return rig.Contains(
			string(condition.Status)+": "+condition.Message,
			"False: crasher is gone, digger sends an invalid answer, "+
				"garbler sends an invalid answer, hoarder sends an invalid answer, inventor sends an invalid answer, sleeper hangs:",
		)
	})
	n.AwaitStatus("ok plugin good")
	n.AwaitStatus(`NO plugin inventor sends an invalid answer: field "Weather" of Status`)
	_, metrics := agent.Get("/metrics")
	fixture.Must(t, rig.Contains(metrics, `numascout_plugin_up{plugin="good"} 1`))
	fixture.Must(t, rig.Contains(metrics, `numascout_plugin_up{plugin="flooder"} 1`))
	for _, name := range []string{"crasher", "digger", "garbler", "hoarder", "inventor", "sleeper"} {
		fixture.Must(t, rig.Contains(metrics, `numascout_plugin_up{plugin="`+name+`"} 0`))
	}

	next := fakeplugin.Answer("Metadata.Labels", `{"good": "2"}`)
	good.Set(next, nil)
	good.Push(t.Context(), next)
	n.Run("c", rig.App(3, 12, 13))
	awaitLabel(n, "good", "2")
	fixture.Must(t, rig.Equal("1", n.AwaitExact().Labels["crasher"]))
}

func TestPluginsAnswerOutlivesTheAgent(t *testing.T) {
	dir := fixture.SocketDir(t)
	n, agent := busyNode(t, "--plugin-dir", dir)
	plugin := fakeplugin.Start(t, dir, "facts", fakeplugin.Answer(reportOf("mine")...))
	has := func(count int) func(*cnr.CustomNodeResource) error {
		return func(object *cnr.CustomNodeResource) error { return rig.Equal(count, entriesOf(object, "mine")) }
	}
	n.CNRs.Await("the plugin's entries", has(allEntries))
	since := len(n.CNRs.Versions())
	agent.Stop()
	plugin.Crash()
	agent = n.StartAgent("--plugin-dir", dir)
	n.AwaitCondition(kubelet.PluginsHealthy, kubelet.False, "PluginSetAside")
	for _, version := range n.CNRs.Versions()[since:] {
		fixture.Must(t, has(allEntries)(version.Object()))
	}

	// An agent that hosts no plugins still knows what an earlier one wrote for them.
	agent.Stop()
	n.StartAgent()
	n.CNRs.Await("the plugin's entries to go", has(0))
}

func TestPluginsAnswerOutlivesTheAgentsPod(t *testing.T) {
	dir := fixture.SocketDir(t)
	n, agent := busyNode(t, "--plugin-dir", dir)
	plugin := fakeplugin.Start(t, dir, "facts", fakeplugin.Answer(reportOf("mine")...))
	hasEntries := func(object *cnr.CustomNodeResource) error { return rig.Equal(allEntries, entriesOf(object, "mine")) }
	n.CNRs.Await("the plugin's entries", hasEntries)
	since := len(n.CNRs.Versions())
	agent.Stop()
	plugin.Crash()

	// A new pod has an empty state directory.
	n.StartAgent("--plugin-dir", dir, "--state-dir", t.TempDir())
	n.AwaitCondition(kubelet.PluginsHealthy, kubelet.False, "PluginSetAside")
	n.CNRs.Await("the annotation to go", func(object *cnr.CustomNodeResource) error {
		return rig.Equal("", object.Annotations[codec.PluginAnswersAnnotation])
	})
	for _, version := range n.CNRs.Versions()[since:] {
		fixture.Must(t, hasEntries(version.Object()))
	}
}
