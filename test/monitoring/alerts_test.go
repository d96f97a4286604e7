//go:build deploy

package monitoring_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fakeplugin"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/prometheus"
	"github.com/numascout/numascout/test/rig"
)

const validConfiguration = "apiVersion: numascout.dev/v1alpha1\nkind: AgentConfiguration\n"

// monitoredNode is a healthy node with a pinned pod and a reporter plugin, on which a test can plant a fault.
type monitoredNode struct {
	*rig.Node
	t          *testing.T
	server     *prometheus.Chart
	agent      *rig.Process
	pod        fakekubelet.Pod
	plugin     *fakeplugin.Plugin
	configFile string
}

func startMonitoredNode(t *testing.T) monitoredNode {
	n := monitoredNode{Node: cluster.NewNode(t), t: t, server: startPrometheus(t)}
	n.configFile = filepath.Join(t.TempDir(), "config.yaml")
	fixture.Write(t, n.configFile, []byte(validConfiguration))
	pluginDir := fixture.SocketDir(t)
	n.plugin = fakeplugin.Start(t, pluginDir, "rack", fakeplugin.Answer())
	n.pod = n.Run("a", rig.App(1, 4, 5))
	n.agent = startAgent(n.Node, "--config", n.configFile, "--plugin-dir", pluginDir)
	n.AwaitExact()
	n.server.SetPods(map[string]string{"n": n.agent.MetricsAddress()})
	awaitFirstScrapes(n.server, 1)
	return n
}

// faults has, by alert, a way to make it fire. test/deploy tests how long each alert waits, on invented series.
var faults = map[string]func(monitoredNode){
	"NumascoutAgentDown":             func(n monitoredNode) { n.agent.Kill() },
	"NumascoutAgentVanished":         func(n monitoredNode) { n.server.SetPods(nil) },
	"NumascoutNoAgents":              func(n monitoredNode) { n.server.SetPods(nil) },
	"NumascoutRefusalStorm":          func(n monitoredNode) { refusePods(n.Node, 10) },
	"NumascoutAllocationsNotCurrent": func(n monitoredNode) { n.Kubelet.Stop() },
	"NumascoutErrorsPersist":         func(n monitoredNode) { n.Kubelet.Stop() },
	"NumascoutPluginDown":            func(n monitoredNode) { n.plugin.Crash() },
	"NumascoutPinningNotEnforced":    func(n monitoredNode) { n.Pin(n.pod, rig.App(1, 4, 5, 6, 7)) },
	"NumascoutWarningsPersist": func(n monitoredNode) {
		// Its memory is on another NUMA node than its CPUs.
		n.Run("misaligned", rig.App(3, 8, 9))
	},
	"NumascoutConfigurationInvalid": func(n monitoredNode) {
		fixture.Write(n.t, n.configFile, []byte(validConfiguration+"misspelt: true\n"))
	},
	"NumascoutPinningUnknown": func(n monitoredNode) {
		fixture.Must(n.t, os.RemoveAll(filepath.Join(n.HostRoot, "sys", "fs", "cgroup", "kubepods")))
	},
	"NumascoutPolicyUnknown": func(n monitoredNode) {
		n.Configz.Refuse.Store(true)
		n.agent.Stop()
		n.server.SetPods(map[string]string{"n": startAgent(n.Node).MetricsAddress()})
	},
	"NumascoutKubeletRestartRisk": func(n monitoredNode) {
		// The checkpoint gives a reserved CPU to a pod.
		n.Run("reserved", kubelet.ContainerAssignment{
			Name: "app", CPUs: kubelet.NewIDSet(0, 1), Memory: rig.App(0).Memory,
		})
	},
}

func TestEveryAlertIsSilentOnAHealthyNodeAndFiresOnItsFault(t *testing.T) {
	t.Parallel()
	alerts := startPrometheus(t).Alerts
	if len(alerts) != len(faults) {
		t.Errorf("the chart has %d alerts, and the test %d faults", len(alerts), len(faults))
	}
	for name, plant := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !slices.Contains(alerts, name) {
				t.Fatal("the chart has no such alert")
			}
			n := startMonitoredNode(t)
			n.server.AwaitNoAlert()

			plant(n)
			firing := fmt.Sprintf(`group by (node) (ALERTS{alertname=%q, alertstate="firing"})`, name)
			want := values{"node=n": 1}
			if name == "NumascoutNoAgents" {
				want = values{"": 1}
			}
			n.server.Await(firing, want)
		})
	}
}
