//go:build deploy

package monitoring_test

import (
	"strings"
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/rig"
)

// Each node has four NUMA nodes of four CPUs, of which CPUs 0 and 1 are reserved. CPUs 2n and 2n+1 share a core.
func TestEveryPanelShowsTheAgents(t *testing.T) {
	t.Parallel()
	server := startPrometheus(t)
	busy := cluster.NewNode(t)
	busy.Run("a", rig.App(1, 4, 5))
	busy.Run("b", rig.App(2, 8, 9, 10))
	drifting := busy.Run("c", rig.App(3, 12, 13))
	empty := cluster.NewNode(t)
	empty.Configz.Policy.Store("restricted")
	stale := cluster.NewNode(t)
	server.SetPods(map[string]string{
		"busy":  startAgent(busy).MetricsAddress(),
		"empty": startAgent(empty).MetricsAddress(),
		"stale": startAgent(stale).MetricsAddress(),
	})
	awaitFirstScrapes(server, 3)
	server.Await(server.Panels["Nodes that refuse pods"], values{"": 0})

	stale.Kubelet.Stop()
	refusePods(busy, 3)
	busy.Pin(drifting, rig.App(3, 12, 13, 14, 15))

	const managers = "cpu_policy=static memory_policy=Static "
	const drift = "kind=CPUDrift severity=error"
	// A rate depends on timing, so the expression around such a panel's query, QUERY, asks which series are above 0.
	const aboveZero = "(QUERY) > 0 > bool 0"
	panels := map[string]struct {
		around string
		want   values
	}{
		"Free CPUs":         {"QUERY", values{"": 21}},
		"Free CPUs by node": {"QUERY", values{"node=busy": 7, "node=empty": 14}},
		"Free CPUs by NUMA node": {"QUERY", values{
			"node=busy numa=0": 2, "node=busy numa=1": 2, "node=busy numa=2": 1, "node=busy numa=3": 2,
			"node=empty numa=0": 2, "node=empty numa=1": 4, "node=empty numa=2": 4, "node=empty numa=3": 4,
		}},
		"Fragmentation by node":    {"QUERY", values{"node=busy": 0.5, "node=empty": 0}},
		"Free CPUs on split cores": {"QUERY", values{"node=busy": 1}},
		"Nodes by policy": {"QUERY", values{
			managers + "topology_policy=single-numa-node topology_scope=container": 2,
			managers + "topology_policy=restricted topology_scope=container":       1,
		}},
		"Refused pods per minute":       {aboveZero, values{"reason=TopologyAffinityError": 1}},
		"Nodes that refuse pods":        {"QUERY", values{"": 1}},
		"Refused pods in the last hour": {"(QUERY) >= bool 3", values{"node=busy reason=TopologyAffinityError": 1}},
		"Findings by severity": {
			`(QUERY) and on (severity) numascout_findings{severity="error"}`, values{"severity=error": 1},
		},
		"Findings by kind": {
			`(QUERY) and on (kind) numascout_findings{kind=~"CPUDrift|SharedCore|MemoryDrift"}`,
			values{drift: 1, "kind=SharedCore severity=note": 1},
		},
		"Errors and warnings by node": {
			`(QUERY) unless on (kind) numascout_findings{kind="Refusals"}`,
			values{"kind=CPUDrift node=busy severity=error": 1},
		},
		"Oldest reading of a kubelet": {"(QUERY) > bool 5", values{"": 1}},
		"Time to publish, 99th percentile": {
			aboveZero, values{"object=CustomNodeResource": 1, "object=NodeResourceTopology": 1},
		},
		"Agents that answer": {"QUERY", values{"": 3}},
		"Conditions that are not True": {"QUERY", values{
			"node=busy status=False type=PinningEnforced":     1,
			"node=stale status=False type=AllocationsCurrent": 1,
		}},
		"Errors per minute": {
			`((QUERY) and on (source) numascout_errors_total{source="podresources"}) > bool 0`,
			values{"source=podresources": 1},
		},
		"Writes per minute": {aboveZero, values{"object=CustomNodeResource": 1, "object=NodeResourceTopology": 1}},
	}
	// Both objects are written again, so that the writes have a rate.
	empty.Run("late", rig.App(0))

	for title, panel := range panels {
		server.Await(strings.Replace(panel.around, "QUERY", server.Panels[title], 1), panel.want)
	}
	for title := range server.Panels {
		if _, tested := panels[title]; !tested && !server.SchedulerPanel(title) {
			t.Errorf("the panel %q has no test", title)
		}
	}
}

func TestSumCountsADeviceOnTwoNUMANodesOnce(t *testing.T) {
	t.Parallel()
	server := startPrometheus(t)
	n := cluster.NewNode(t)
	const bridge = "lab.test/bridge"
	n.Kubelet.Change(func(state *fakekubelet.State) {
		state.Devices = []kubelet.Device{
			{Resource: bridge, ID: "held", NUMA: kubelet.NewIDSet(0, 1)},
			{Resource: bridge, ID: "local", NUMA: kubelet.NewIDSet(1)},
			{Resource: bridge, ID: "nowhere"},
			{Resource: bridge, ID: "spare", NUMA: kubelet.NewIDSet(2, 3)},
		}
	})
	app := rig.App(1, 4, 5)
	app.Devices = map[kubelet.Resource][]string{bridge: {"held"}}
	n.Run("a", app)
	server.SetPods(map[string]string{"n": startAgent(n).MetricsAddress()})

	const ofBridges = `{resource="` + bridge + `"}`
	for name, want := range (values{"capacity": 4, "allocatable": 4, "allocated": 1, "free": 3}) {
		server.Await("sum(numascout_"+name+ofBridges+")", values{"": want})
	}
	server.Await("sum by (numa) (numascout_free"+ofBridges+")",
		values{"numa=0-1": 0, "numa=1": 1, "numa=2-3": 1, "numa=none": 1})
}
