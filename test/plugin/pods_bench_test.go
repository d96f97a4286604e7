//go:build bench && linux

package plugin

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// tenantStrides has, for each namespace of tenantHost, how many nodes lie between one of its pods and the next.
var tenantStrides = []int{100, 10, 4}

func tenantOf(stride int) string { return fmt.Sprint("one-in-", stride) }

// tenantHost is a benchHost with an agent, some of whose pinned pods belong to small namespaces.
func tenantHost(number, pods int) *synthetic.Host {
	h := benchHost(number, pods-1)
	for i, stride := range tenantStrides {
		if number%stride == 0 {
			movePod(h, h.Pods[i], tenantOf(stride))
		}
	}
	return withAgent(h)
}

// compareWithTop runs top and then each command line as a process.
func compareWithTop(b *testing.B, plugin string, source []string, lines ...string) {
	var baseline cost
	b.Run("top", func(b *testing.B) { baseline = process(b, 0, plugin, append([]string{"top"}, source...)...) })
	for _, line := range lines {
		b.Run(line, func(b *testing.B) {
			took := process(b, 0, plugin, append(strings.Fields(line), source...)...)
			b.ReportMetric(took.wall.Seconds()/baseline.wall.Seconds(), "x-top-wall")
			b.ReportMetric(took.cpuSeconds/baseline.cpuSeconds, "x-top-cpu")
			b.ReportMetric(took.peakMiB/baseline.peakMiB, "x-top-peak")
		})
	}
}

func BenchmarkPodsInASnapshot(b *testing.B) {
	const pods = 20
	plugin := buildPlugin(b)
	for _, nodes := range []int{benchNodes / 100, benchNodes / 10, benchNodes} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			builder := cluster.NewBuilder()
			for number := range nodes {
				tenantHost(number, pods).AddTo(builder)
			}
			path := filepath.Join(b.TempDir(), "snapshot.json")
			_, err := snapshot.Save(b.Context(), path, builder.Build())
			fixture.Must(b, err)
			compareWithTop(
				b,
				plugin,
				[]string{"--from", path},
				"pods -A",
				"pods -A -o json",
				"pods -A -o name --sort-by .node",
				"pods -A -o custom-columns=A:.node",
				"pods -n "+tenantOf(100),
			)
		})
	}
}

// BenchmarkPodsOnAServer has few pods, since storing them takes most of its time. That flatters a read of the whole cluster.
func BenchmarkPodsOnAServer(b *testing.B) {
	const pods = 5
	plugin := buildPlugin(b)
	for _, nodes := range []int{benchNodes / 10, benchNodes} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			s := startServer(b)
			s.InstallCRD(b, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
			lines := []string{"pods -A", "describe pod/pod-0001-00"}
			for _, stride := range tenantStrides {
				namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenantOf(stride)}}
				_, err := s.client.CoreV1().Namespaces().Create(b.Context(), namespace, metav1.CreateOptions{})
				fixture.Must(b, err)
				lines = append(lines, "pods -n "+namespace.Name)
			}
			var writers errgroup.Group
			writers.SetLimit(16)
			for number := range nodes {
				writers.Go(func() error { return s.store(b.Context(), tenantHost(number, pods)) })
			}
			fixture.Must(b, writers.Wait())
			compareWithTop(b, plugin, []string{"--kubeconfig", s.Kubeconfig}, lines...)
		})
	}
}
