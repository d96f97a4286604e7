package reporterplugin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/plugins"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/reporterplugin"
	"github.com/numascout/numascout/test/fixture"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func background(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func serve(t *testing.T, dir string, plugin reporterplugin.Plugin) (stop func()) {
	return background(t, func(ctx context.Context) {
		if err := plugin.Serve(ctx, dir); err != nil {
			t.Error(err)
		}
	})
}

func startHost(t *testing.T, dir string) *plugins.Host {
	host := plugins.NewHost(dir, "", func() {}, slog.New(slog.DiscardHandler))
	background(t, host.Run)
	return host
}

func await(t *testing.T, host *plugins.Host, holds func(plugins.Snapshot) bool) (s plugins.Snapshot) {
	t.Helper()
	fixture.Eventually(t, "the host", func() error {
		if s = host.Snapshot(nil); !holds(s) {
			return fmt.Errorf("it has %+v", s)
		}
		return nil
	})
	return s
}

func labelled(value string) func(plugins.Snapshot) bool {
	return func(s plugins.Snapshot) bool {
		return len(s.Contributions) == 1 && s.Contributions[0].Labels["k"] == value
	}
}

func saying(value func() string) reporterplugin.Plugin {
	return reporterplugin.Plugin{Name: "p", Report: func(context.Context) (reporterplugin.Report, error) {
		return reporterplugin.Report{Labels: map[string]string{"k": value()}}, nil
	}}
}

func TestEveryFieldReachesTheAgent(t *testing.T) {
	report := reporterplugin.Report{
		Labels: map[string]string{"k": "v"}, Annotations: map[string]string{"note": "two words"},
		Properties:  []cnr.Property{{PropertyName: "rack", PropertyValues: []string{"12"}}},
		Taints:      []cnr.Taint{{Key: "hot", Effect: corev1.TaintEffectNoSchedule, QoSLevel: cnr.SharedCores}},
		Resources:   cnr.Resources{Capacity: corev1.ResourceList{"example.com/watts": resource.MustParse("800")}},
		Zones:       []cnr.Zone{{Type: "Fan", Name: "0"}},
		Conditions:  []cnr.Condition{{Type: "Cool", Status: corev1.ConditionFalse}},
		NodeMetrics: &cnr.NodeMetricStatus{UpdateTime: metav1.Unix(2e9, 0)},
	}
	dir := fixture.SocketDir(t)
	serve(t, dir, reporterplugin.Plugin{Name: "p", Report: func(context.Context) (reporterplugin.Report, error) { return report, nil }})
	want := codec.Contribution{
		Plugin:      "p",
		Labels:      report.Labels,
		Annotations: report.Annotations,
		Spec:        cnr.Spec{NodeResourceProperties: report.Properties, Taints: report.Taints},
		Status: cnr.Status{
			Resources:        report.Resources,
			TopologyZone:     report.Zones,
			Conditions:       report.Conditions,
			NodeMetricStatus: report.NodeMetrics,
		},
	}
	if diff := cmp.Diff(want, await(t, startHost(t, dir), labelled("v")).Contributions[0]); diff != "" {
		t.Error(diff)
	}
}

func TestChangedSendsAReport(t *testing.T) {
	var count atomic.Int64
	changed, dir := make(chan struct{}), fixture.SocketDir(t)
	plugin := saying(func() string { return fmt.Sprint(count.Load()) })
	plugin.Changed = changed
	serve(t, dir, plugin)
	host := startHost(t, dir)
	await(t, host, labelled("0"))
	count.Add(1)
	changed <- struct{}{}
	await(t, host, labelled("1"))
}

func TestErrorReachesTheOperator(t *testing.T) {
	dir := fixture.SocketDir(t)
	serve(t, dir, reporterplugin.Plugin{Name: "p", Report: func(context.Context) (reporterplugin.Report, error) {
		return reporterplugin.Report{}, errors.New("no sensor")
	}})
	await(t, startHost(t, dir), func(s plugins.Snapshot) bool {
		return len(s.Statuses) == 1 && strings.Contains(s.Statuses[0].Problem, "no sensor")
	})
}

func TestOldInstanceSparesTheNewOnesSocket(t *testing.T) {
	dir := fixture.SocketDir(t)
	host, socket := startHost(t, dir), filepath.Join(dir, "p.sock")
	stopOld := serve(t, dir, saying(func() string { return "old" }))
	await(t, host, labelled("old"))
	stopNew := serve(t, dir, saying(func() string { return "new" }))
	await(t, host, labelled("new"))
	stopOld()
	_, err := os.Stat(socket)
	fixture.Must(t, err)
	stopNew()
	if _, err := os.Stat(socket); !os.IsNotExist(err) {
		t.Errorf("the socket was left behind: %v", err)
	}
}

func TestBadNameIsRefused(t *testing.T) {
	plugin := saying(nil)
	plugin.Name = "../p"
	if err := plugin.Serve(t.Context(), t.TempDir()); !strings.Contains(fmt.Sprint(err), `"../p"`) {
		t.Errorf("got %v", err)
	}
}
