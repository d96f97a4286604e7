package integration_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	api "github.com/numascout/numascout/api/debug"
	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

func dialDebug(t *testing.T, n *rig.Node) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient("unix://"+n.DebugSocket(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(1<<16), grpc.WithStaticConnWindowSize(1<<16))
	fixture.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestDebugEndpoint(t *testing.T) {
	n, _ := busyNode(t)
	info, err := os.Stat(n.DebugSocket())
	fixture.Must(t, err)
	fixture.Must(t, rig.Equal(fs.ModeSocket|0o600, info.Mode()))
	conn := dialDebug(t, n)

	checked, err := health.NewHealthClient(conn).Check(t.Context(), &health.HealthCheckRequest{})
	fixture.Must(t, errors.Join(err, rig.Equal(health.HealthCheckResponse_SERVING, checked.GetStatus())))
	services, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	fixture.Must(t, err)
	fixture.Must(
		t,
		services.Send(
			&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}},
		),
	)
	listed, err := services.Recv()
	fixture.Must(t, errors.Join(err, rig.Contains(listed.String(), "numascout.debug.v1.Debug")))

	client := api.NewDebugClient(conn)
	sources, err := client.GetSources(t.Context(), &api.GetSourcesRequest{})
	fixture.Must(t, err)
	for _, source := range sources.GetSources() {
		if !source.GetWorking() {
			t.Errorf("%s is not working: %s", source.GetName(), source.GetDetail())
		}
		if source.GetName() == "PodResources" &&
			(source.GetAge() == nil || !strings.Contains(source.GetReading().String(), "8-10")) {
			t.Errorf("the kubelet's reading is %v", source)
		}
	}
	n.PatchCNR(`{"status": {"topologyZone": [{"type": "Socket", "name": "0"}]}}`, "status")
	fixture.Eventually(t, "the repair's cause", func() error {
		writes, err := client.GetWrites(t.Context(), &api.GetWritesRequest{})
		return errors.Join(err, rig.Contains(writes.String(), `repair after \"rival\"`))
	})
}

func TestStatusFollowsChangesPastAStuckClient(t *testing.T) {
	n, _ := busyNode(t)
	stuck := api.NewDebugClient(dialDebug(t, n))
	for range 40 { // their first messages alone overfill the connection, which is never read
		_, err := stuck.WatchStatus(t.Context(), &api.WatchStatusRequest{})
		fixture.Must(t, err)
	}
	watcher := n.StartProcess(n.Binary, "status", "--watch", "--debug-socket", n.DebugSocket())
	fixture.Eventually(t, "the first screen", func() error { return rig.Contains(watcher.Log(), n.Name+"/b") })
	n.Run("late", rig.App(3, 12, 13))
	n.AwaitExact()
	fixture.Eventually(t, "the next screen", func() error { return rig.Contains(watcher.Log(), n.Name+"/late") })
	fixture.Must(t, rig.Equal(0, watcher.Stop()))

	out, err := n.Command("status", "-o", "json", "--debug-socket", n.DebugSocket())
	fixture.Must(t, err)
	var status debug.Status
	fixture.Must(t, json.Unmarshal([]byte(out), &status))
	fixture.Must(
		t,
		errors.Join(
			rig.Equal(3, len(status.Node.Allocations.Pods)),
			rig.Equal(n.Machine, status.Node.Machine),
			rig.Equal(2, len(status.Objects)),
		),
	)
}

func TestStatusGivesRemedies(t *testing.T) {
	n := newNode(t)
	agent := n.StartAgent("--kubelet-root", t.TempDir())
	n.AwaitStatus("NO PodResources there is no socket")
	n.AwaitStatus("set --kubelet-root")
	agent.Stop()

	n.Kubelet.Replay("none/1-integer", func(data []byte) []byte { return data })
	n.StartAgent()
	n.AwaitStatus(
		"NO CPU manager off, so CPUs are not tracked: to pin them, set the kubelet's cpuManagerPolicy to static",
	)
}

func TestMetrics(t *testing.T) {
	n, agent := busyNode(t, "--metrics-address", "127.0.0.1:0")
	var metrics string
	fixture.Eventually(t, "the metrics", func() (err error) {
		_, metrics = agent.Get("/metrics")
		for _, line := range []string{
			`numascout_capacity{numa="0",resource="cpu"} 4`,
			`numascout_allocatable{numa="0",resource="cpu"} 2`,
			`numascout_allocated{numa="2",resource="cpu"} 3`,
			`numascout_condition{status="True",type="AllocationsCurrent"} 1`,
			`numascout_condition{status="False",type="AllocationsCurrent"} 0`,
			`numascout_findings{kind="SharedCore",severity="note"} 1`,
			`numascout_errors_total{source="podresources"}`,
			`numascout_last_whole_reading_age_seconds`,
			`numascout_writes_total{object="NodeResourceTopology"}`,
			`numascout_publish_duration_seconds_count{object="CustomNodeResource"}`,
			`numascout_memory_usage_bytes{group="dedicated",numa="all"}`,
		} {
			err = errors.Join(err, rig.Contains(metrics, line))
		}
		code, _ := agent.Get("/readyz")
		return errors.Join(err, rig.Equal(200, code))
	})
	if strings.Contains(metrics, n.Name) {
		t.Error("a metric names a pod's namespace")
	}
	problems, err := promlint.New(strings.NewReader(metrics)).Lint()
	fixture.Must(t, errors.Join(err, rig.Equal(0, len(problems))))
}

func TestCapturesReplayAndHoldNoSecret(t *testing.T) {
	n := newNode(t)
	const secret = "hunter2-planted"
	n.Kubelet.Change(func(state *fakekubelet.State) {
		state.Devices = []kubelet.Device{{Resource: "lab.test/nic", ID: "nic0", NUMA: kubelet.NewIDSet(1)}}
	})
	holding := rig.App(1, 4)
	holding.Devices = map[kubelet.Resource][]string{"lab.test/nic": {"nic0"}}
	n.Run("a", holding, kubelet.ContainerAssignment{Name: "init", Init: true, CPUs: kubelet.NewIDSet(4, 5, 6)})
	_, err := n.Core.CoreV1().Pods(n.Name).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "secretive",
			Annotations: map[string]string{"note": secret},
			Labels:      map[string]string{"note": secret},
		},
		Spec: corev1.PodSpec{NodeName: n.Name, Containers: []corev1.Container{
			{
				Name:    "app",
				Image:   secret,
				Command: []string{secret},
				Args:    []string{secret},
				Env:     []corev1.EnvVar{{Name: "PASSWORD", Value: secret}},
			},
		}},
	}, metav1.CreateOptions{})
	fixture.Must(t, err)
	n.Configz.Refuse.Store(true)
	n.Kubelet.Write(
		"config.yaml",
		fmt.Appendf(nil, "topologyManagerPolicy: restricted\nstaticPodURLHeader: {Authorization: [%s]}\n", secret),
	)
	n.StartAgent()
	n.AwaitExact()

	dir := t.TempDir()
	capture := func(name string, args ...string) []cnr.Zone {
		t.Helper()
		file := filepath.Join(dir, name+".tar.gz")
		out, err := n.Command(append([]string{"capture", "-o", file}, args...)...)
		fixture.Must(t, errors.Join(err, rig.Equal("", out)))
		content := unpacked(t, file)
		for _, planted := range []string{secret, rig.Token, fakekubelet.AllocationSecret, "52:54:00"} {
			if strings.Contains(content, planted) {
				t.Errorf("the capture from the %s holds %q", name, planted)
			}
		}
		fixture.Must(t, rig.Contains(content, "secretive"))
		out, err = n.Command("show", "--from", file, "-o", "json")
		var shown cnr.CustomNodeResource
		fixture.Must(t, errors.Join(err, json.Unmarshal([]byte(out), &shown), rig.Equal(n.Name, shown.Name)))
		return shown.Status.TopologyZone
	}
	replaysTheAgent := func() error {
		return rig.Equal(n.CNRs.Latest().Status.TopologyZone, capture("agent", "--debug-socket", n.DebugSocket()))
	}
	fixture.Eventually(t, "a capture equal to the object", replaysTheAgent)
	fromMachine := capture(
		"machine",
		"--kubeconfig",
		n.Kubeconfig,
		"--node-name",
		n.Name,
		"--host-root",
		n.HostRoot,
		"--kubelet-root",
		n.Kubelet.Root,
	)
	fixture.Must(t, rig.Equal(n.Free(), fixture.PublishedFree(fromMachine)))
	fixture.Must(t, rig.Equal(fromMachine, capture("capture", "--from", filepath.Join(dir, "machine.tar.gz"))))

	// With the kubelet gone, only the agent's State knows the holders.
	n.Kubelet.Stop()
	n.AwaitCondition(kubelet.AllocationsCurrent, kubelet.False, "")
	fixture.Eventually(t, "a capture equal to the object", replaysTheAgent)
}

func unpacked(t *testing.T, file string) string {
	t.Helper()
	compressed, err := gzip.NewReader(bytes.NewReader(fixture.Read(t, file)))
	fixture.Must(t, err)
	var all strings.Builder
	for archive := tar.NewReader(compressed); ; {
		if _, err := archive.Next(); err == io.EOF {
			return all.String()
		}
		_, err := io.Copy(&all, archive)
		fixture.Must(t, err)
	}
}
