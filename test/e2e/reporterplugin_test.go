//go:build e2e

package e2e

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

func TestReporterPluginIsKilledAndComesBack(t *testing.T) {
	const directory = "/run/reporter-plugins"
	l := start(t, "--set", "config.plugins.directory="+directory)
	binary := filepath.Join(t.TempDir(), "pcie-links")
	l.must(fixture.Build("examples/plugin", binary))
	l.push(binary)

	var pid string
	launch := func() {
		pid = l.guest("pcie-links --dir " + directory + " &>/var/log/pcie-links.log </dev/null & echo $!")
	}
	// Its last answer outlives it, so its entries are there whether it is healthy or not.
	awaitPlugin := func(what string, healthy corev1.ConditionStatus, up float64) {
		l.Helper()
		l.awaitCNR(what, func(object *cnr.CustomNodeResource) error {
			_, hasItsCondition := object.Status.GetCondition("PCIeLinksFull")
			_, hasItsLabel := object.Labels["example.com/pcie-links-full"]
			metric, hasMetric := l.metrics()[`numascout_plugin_up{plugin="pcie-links"}`]
			return errors.Join(hasCondition(object, kubelet.PluginsHealthy, healthy), differ("numascout_plugin_up", up, metric),
				differ("has its condition, label and metric", [3]bool{true, true, true}, [3]bool{hasItsCondition, hasItsLabel, hasMetric}))
		})
	}

	launch()
	t.Cleanup(func() { l.guest("kill " + pid + " || :") })
	awaitPlugin("the plugin is heard", corev1.ConditionTrue, 1)
	checkAlertsNameRealMetrics(l) // only now does the agent have every one

	l.guest("kill -KILL " + pid)
	awaitPlugin("the plugin is set aside", corev1.ConditionFalse, 0)
	l.run(newPod("meanwhile", "cpu=2 memory=64Mi"))
	l.awaitExact()

	launch()
	awaitPlugin("the plugin is back", corev1.ConditionTrue, 1)
}

// The alerts' own tests make their series up, so a renamed metric would silence one unnoticed.
func checkAlertsNameRealMetrics(l *lab) {
	series := slices.Collect(maps.Keys(l.metrics()))
	rules := string(fixture.Read(l, fixture.Path("deploy", "chart", "files", "alerts.yaml")))
	for _, selector := range regexp.MustCompile(`numascout_\w+(\{[^}]*\})?`).FindAllString(rules, -1) {
		parts := regexp.MustCompile(`^\w+|\w+="\w+"`).FindAllString(selector, -1)
		if !slices.ContainsFunc(series, func(name string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(name, part) })
		}) {
			l.Errorf("an alert asks for %s, which the agent does not serve", selector)
		}
	}
}
