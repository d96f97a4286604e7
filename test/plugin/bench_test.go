//go:build bench && linux

package plugin

import (
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/planner/spread"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/query/claim"
	"github.com/numascout/numascout/internal/query/drain"
	"github.com/numascout/numascout/internal/query/fit"
	"github.com/numascout/numascout/internal/query/place"
	"github.com/numascout/numascout/internal/query/top"
	"github.com/numascout/numascout/internal/query/zones"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

const (
	benchNodes  = 5000
	podsPerNode = 30
	pinnedPods  = 8
)

// benchHardware has 64 to 128 CPUs on 2 to 8 NUMA nodes.
func benchHardware(number int) synthetic.Hardware {
	return []synthetic.Hardware{
		{Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: 16, Threads: 2, MemoryPerNUMA: 128 * synthetic.Gi},
		{Sockets: 2, NUMAPerSocket: 2, CoresPerNUMA: 12, Threads: 2, MemoryPerNUMA: 96 * synthetic.Gi},
		{Sockets: 2, NUMAPerSocket: 4, CoresPerNUMA: 8, Threads: 2, MemoryPerNUMA: 64 * synthetic.Gi},
	}[number%3]
}

// benchHost has pinned pods at random, so no two are alike.
func benchHost(number, pods int) *synthetic.Host {
	random := rand.New(rand.NewPCG(uint64(number), 1))
	hw := benchHardware(number)
	policy := []kubelet.TopologyPolicy{kubelet.PolicySingleNUMANode, kubelet.PolicyRestricted, kubelet.PolicyBestEffort, kubelet.PolicyNone}[number%4]
	h := synthetic.New(fmt.Sprintf("node-%04d", number), hw).Reserve("0-1").Policy(policy, kubelet.ScopeContainer).
		Label(corev1.LabelTopologyZone, fmt.Sprint("zone-", number%100)).Label("karpenter.sh/nodepool", fmt.Sprint("pool-", number%12))
	perNUMA, taken := hw.CoresPerNUMA*hw.Threads, map[int]int{0: 2}
	for i := range pods {
		name, numa, cpus := fmt.Sprintf("pod-%04d-%02d", number, i), random.IntN(hw.Sockets*hw.NUMAPerSocket), 1+random.IntN(6)
		if i >= pinnedPods || taken[numa]+cpus > perNUMA {
			h.Run(name, synthetic.App("app", "cpu=100m"))
			continue
		}
		h.Hold(name, synthetic.Span(numa*perNUMA+taken[numa], cpus).String(), (1+random.Int64N(8000))*mi, fmt.Sprint(numa))
		taken[numa] += cpus
	}
	return h
}

func benchCluster(first, nodes int) *planner.Cluster {
	builder := cluster.NewBuilder()
	for number := range nodes {
		benchHost(first+number, podsPerNode).AddTo(builder)
	}
	return synthetic.Build(builder)
}

func cpuTime(usage *syscall.Rusage) float64 {
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// measure reports processor time too, since wall time says little on a busy machine.
func measure(b *testing.B, name string, work func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		runtime.GC()
		var before, after syscall.Rusage
		fixture.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
		for b.Loop() {
			work(b)
		}
		fixture.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
		b.ReportMetric((cpuTime(&after)-cpuTime(&before))/float64(b.N), "cpu-s/op")
	})
}

func BenchmarkAnswers(b *testing.B) {
	f, w := benchCluster(0, benchNodes), synthetic.Workload("cpu=4 memory=8Gi")
	measure(b, "top", func(*testing.B) { top.Nodes{Nodes: top.ByNode(f, nil)}.Print(&query.Page{}) })
	measure(b, "top-numa", func(*testing.B) { top.Nodes{Nodes: top.ByNUMA(f, nil), ByNUMA: true}.Print(&query.Page{}) })
	for name, amounts := range map[string]string{"4-CPUs": "cpu=4 memory=8Gi", "1-CPU": "cpu=1 memory=1Gi"} {
		w := synthetic.Workload(amounts)
		measure(b, "fit/"+name, func(*testing.B) {
			fit.Ask(f, fit.Question{Workloads: []*workload.Workload{w}}).Print(&query.Page{})
		})
	}
	many := *w
	many.Replicas = 10_000
	for name, spreads := range map[string][]planner.Spread{
		"100-zones":      {{Key: cluster.KeyZone}},
		"zone-pool-node": {{Key: cluster.KeyZone, Bounds: spread.Bounds{Min: 40, Max: 60}}, {Key: cluster.KeyPool, Bounds: spread.Bounds{Min: 3, Max: 8}}, {Key: cluster.KeyNode}},
	} {
		measure(b, "place/"+name, func(b *testing.B) {
			answer, err := f.Place(many, spreads, cluster.Grouping{})
			place.One{Plan: answer}.Print(&query.Page{})
			if err != nil || answer.Outcome != planner.Placed {
				b.Fatal(err, answer.Unmet)
			}
		})
	}
	measure(b, "zones", func(*testing.B) { zones.Route(f, &many, nil).Print(&query.Page{}) })
	var ten []*workload.Workload
	for i := range 10 {
		ten = append(ten, synthetic.Workload(fmt.Sprintf("cpu=%d memory=%dGi", 2+i, 1+i)))
		ten[i].Replicas = 1000
	}
	measure(b, "fit/10-workloads", func(b *testing.B) {
		answer := fit.Ask(f, fit.Question{Workloads: ten})
		answer.Print(&query.Page{})
		if answer.Outcome != planner.Placed {
			b.Fatal(answer.Unmet)
		}
	})
	measure(b, "can-drain", func(b *testing.B) {
		answer, err := drain.Check(f, []planner.Removal{{Key: cluster.KeyZone, Value: "zone-7"}}, cluster.Grouping{}, nil)
		answer.Print(&query.Page{})
		if err != nil || answer.Outcome != planner.Placed {
			b.Fatal(err, answer.Unmet)
		}
	})
	ask := claim.Ask{Amount: 1 << 20, Overcommit: big.NewRat(1, 1), MaxShare: big.NewRat(1, 1)}
	measure(b, "claim", func(*testing.B) {
		claim.Decide(f, claim.QuotaRequest{Namespace: "default", CPU: ask, Memory: ask}, w).Print(&query.Page{})
	})
}

func buildPlugin(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "kubectl-numa")
	fixture.Must(b, fixture.Build("cmd/kubectl-numa", path))
	return path
}

// cost is what a process took.
type cost struct {
	wall       time.Duration
	cpuSeconds float64
	peakMiB    float64
}

// process runs a program, and reports its cost. Peak memory is sampled, because the figure
// that the kernel gives a parent starts from the parent's own.
func process(b *testing.B, status int, program string, args ...string) cost {
	cmd, began := exec.CommandContext(b.Context(), program, args...), time.Now()
	fixture.Must(b, cmd.Start())
	done, peakKiB := make(chan error), 0
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-tick:
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if _, rest, found := strings.Cut(string(text), "VmHWM:"); found {
				_, _ = fmt.Sscan(rest, &peakKiB)
			}
		case err := <-done:
			if cmd.ProcessState.ExitCode() != status {
				b.Fatalf("%s %q: %v", program, args, err)
			}
			took := cost{
				wall:       time.Since(began),
				cpuSeconds: cpuTime(cmd.ProcessState.SysUsage().(*syscall.Rusage)),
				peakMiB:    float64(peakKiB) / 1024,
			}
			b.ReportMetric(took.cpuSeconds, "cpu-s/op")
			b.ReportMetric(took.peakMiB, "peak-MiB")
			return took
		}
	}
}

func BenchmarkSnapshot(b *testing.B) {
	plugin := buildPlugin(b)
	for _, nodes := range []int{benchNodes / 10, benchNodes} {
		before, after := filepath.Join(b.TempDir(), "before.json"), filepath.Join(b.TempDir(), "after.json")
		_, err := snapshot.Save(b.Context(), after, benchCluster(nodes/100, nodes).Source)
		fixture.Must(b, err)
		f := benchCluster(0, nodes)
		measure(b, fmt.Sprintf("%d/write", nodes), func(b *testing.B) {
			_, err := snapshot.Save(b.Context(), before, f.Source)
			fixture.Must(b, err)
		})
		b.Run(fmt.Sprintf("%d/read", nodes), func(b *testing.B) {
			process(b, 0, plugin, "describe", "node-0000", "--from", before)
			info, err := os.Stat(before)
			fixture.Must(b, err)
			b.ReportMetric(float64(info.Size())/mi, "file-MiB")
		})
		b.Run(
			fmt.Sprintf("%d/read-and-write", nodes),
			func(b *testing.B) { process(b, 0, plugin, "snapshot", "--from", before, "-o", before) },
		)
		b.Run(fmt.Sprintf("%d/read-two-and-diff", nodes), func(b *testing.B) { process(b, 1, plugin, "diff", before, after) })
	}
}

// BenchmarkLoad has fewer pods than the others, since storing them takes most of its time.
func BenchmarkLoad(b *testing.B) {
	const pods = 4
	s, plugin := startServer(b), buildPlugin(b)
	s.InstallCRD(b, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	var writers errgroup.Group
	writers.SetLimit(16)
	for number := range benchNodes {
		writers.Go(func() error { return s.store(b.Context(), benchHost(number, pods)) })
	}
	fixture.Must(b, writers.Wait())
	var baseline, download time.Duration
	b.Run("bare-download", func(b *testing.B) { download = s.download(b) })
	b.Run("kubectl-get", func(b *testing.B) {
		kubectl := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl")
		baseline = process(
			b,
			0,
			kubectl,
			"get",
			cnr.Plural+",nodes,pods",
			"-A",
			"-o",
			"json",
			"--kubeconfig",
			s.Kubeconfig,
			"--cache-dir",
			b.TempDir(),
		).wall
	})
	for name, args := range map[string][]string{"top": {"top"}, "snapshot": {"snapshot", "-o", filepath.Join(b.TempDir(), "snapshot.json")}} {
		b.Run(name, func(b *testing.B) {
			took := process(b, 0, plugin, append(args, "--kubeconfig", s.Kubeconfig)...).wall
			b.ReportMetric(took.Seconds()/baseline.Seconds(), "x-kubectl")
			b.ReportMetric(took.Seconds()/download.Seconds(), "x-download")
		})
	}
}

// download times the three lists that top needs. Each is one request, and nothing is decoded.
func (s server) download(b *testing.B) time.Duration {
	began := time.Now()
	var lists errgroup.Group
	for _, path := range []string{"/api/v1/nodes", "/api/v1/pods", "/apis/" + cnr.APIVersion + "/" + cnr.Plural} {
		lists.Go(func() error {
			request := s.client.CoreV1().RESTClient().Get().AbsPath(path)
			body, err := request.SetHeader("Accept", "application/vnd.kubernetes.protobuf,application/json").Stream(b.Context())
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(io.Discard, body)
			return err
		})
	}
	fixture.Must(b, lists.Wait())
	return time.Since(began)
}
