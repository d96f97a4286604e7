package integration_test

import (
	"fmt"
	"testing"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

func awaitMetric(t *testing.T, agent *rig.Process, line string) {
	t.Helper()
	fixture.Eventually(t, "the metric", func() error {
		_, metrics := agent.Get("/metrics")
		return rig.Contains(metrics, "\n"+line+"\n")
	})
}

func TestFindingsAreCountedPastThoseThatAreListed(t *testing.T) {
	n := newNode(t)
	const count = report.MaxFindings + 3
	for i := range count {
		pod := n.Run(fmt.Sprint("drifting-", i), rig.App(1))
		n.Pin(pod, rig.App(2, 0, 1))
	}
	agent := n.StartAgent("--metrics-address", "127.0.0.1:0")
	awaitMetric(t, agent, fmt.Sprint(`numascout_findings{kind="MemoryDrift",severity="error"} `, count))
}
