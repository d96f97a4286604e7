//go:build deploy

// Package monitoring_test tries the chart's dashboard and alerts on a real Prometheus that scrapes real agents,
// and the manual's grpcurl command. `make test-deploy` runs it.
package monitoring_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/numascout/numascout/test/prometheus"
	"github.com/numascout/numascout/test/rig"
)

var cluster *rig.Cluster

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores. -parallel still wins.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(rig.Main(m, &cluster))
}

// values are the answer to a query, by labels.
type values = map[string]float64

func startPrometheus(t *testing.T) *prometheus.Chart {
	t.Helper()
	return prometheus.StartForChart(t, "DaemonSet/numascout")
}

func startAgent(n *rig.Node, flags ...string) *rig.Process {
	return n.StartAgent(append(flags, "--metrics-address", "127.0.0.1:0")...)
}

// awaitFirstScrapes waits until that many agents know their nodes, and have a sample from which a rate can start.
func awaitFirstScrapes(server *prometheus.Chart, agents int) {
	const current = `numascout_condition{type="AllocationsCurrent", status="True"}`
	server.Await(`count(sum_over_time(`+current+`[5m]) > 1)`, values{"": float64(agents)})
}

func refusePods(n *rig.Node, count int) {
	for i := range count {
		n.Refuse(n.Create(fmt.Sprint("refused-", i), rig.App(1, 4, 5, 6, 7)))
	}
}
