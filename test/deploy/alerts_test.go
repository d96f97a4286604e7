//go:build deploy

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/test/fixture"
)

func promtool(t *testing.T, args ...string) *exec.Cmd {
	if path := os.Getenv("PROMTOOL"); path != "" {
		return exec.Command(path, args...)
	}
	return exec.Command(fixture.Tool(t, "promtool"), args...)
}

func TestRenderedAlertsAreValidAndEachIsTested(t *testing.T) {
	rule := decode[map[string]any](t, render(t, "--set", "metrics.alerts.enabled=true")["PrometheusRule"])
	rules, err := yaml.Marshal(rule["spec"])
	fixture.Must(t, err)
	file := filepath.Join(t.TempDir(), "rules.yaml")
	fixture.Write(t, file, rules)
	run(t, promtool(t, "check", "rules", file))
	run(t, promtool(t, "test", "rules", "testdata/alerts_test.yaml"))

	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(rules), -1)
	if len(alerts) == 0 {
		t.Fatalf("the PrometheusRule has no alert:\n%s", rules)
	}
	for _, alert := range alerts {
		if !strings.Contains(string(fixture.Read(t, "testdata/alerts_test.yaml")), "alertname: "+alert[1]) {
			t.Errorf("%s has no test", alert[1])
		}
	}
}
