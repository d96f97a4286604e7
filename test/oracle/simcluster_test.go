//go:build linux && bench

package oracle

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/test/apiserver"
	"github.com/numascout/numascout/test/fixture"
)

// The scheduler's profiles, in a KubeSchedulerConfiguration.
const (
	ourProfile   = "{}"
	stockProfile = "{plugins: {multiPoint: {disabled: [{name: NUMAFit}, {name: NUMAPreemption}]}}}"
)

// simCluster is a real API server with a real scheduler.
type simCluster struct {
	server  *apiserver.Server
	nodes   typedcorev1.NodeInterface
	pods    typedcorev1.PodInterface
	objects dynamic.ResourceInterface
	watched listers.PodNamespaceLister

	metricsURL    string
	metricsClient *http.Client
	markers       int
}

func buildScheduler(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "numascout-scheduler")
	command := exec.CommandContext(t.Context(),
		"go", "-C", fixture.Path("scheduler"), "build", "-o", binary, "./cmd/numascout-scheduler")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := fixture.Output(command)
	fixture.Must(t, err)
	return binary
}

func startSimCluster(t *testing.T) *simCluster {
	server := apiserver.Start(t)
	server.InstallCRD(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	config := rest.CopyConfig(server.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	// The API server warns of each amount of memory that is no whole number of bytes.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactory(client, 0)
	resource := schema.GroupVersionResource{Group: cnr.Group, Version: cnr.Version, Resource: cnr.Plural}
	c := &simCluster{
		server:  server,
		nodes:   client.CoreV1().Nodes(),
		pods:    client.CoreV1().Pods(metav1.NamespaceDefault),
		objects: dynamic.NewForConfigOrDie(config).Resource(resource),
		watched: factory.Core().V1().Pods().Lister().Pods(metav1.NamespaceDefault),
	}
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	return c
}

func (c *simCluster) startScheduler(t *testing.T, binary, profile string) {
	dir := t.TempDir()
	configPath, logPath := filepath.Join(dir, "config.yaml"), filepath.Join(dir, "log")
	fixture.Write(t, configPath, fmt.Appendf(nil, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q}
profiles: [%s]
`, c.server.Kubeconfig, profile))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	fixture.Must(t, listener.Close())
	log, err := os.Create(logPath)
	fixture.Must(t, err)
	defer log.Close()

	command := exec.CommandContext(t.Context(), binary, "--config", configPath, "--leader-elect=false",
		"--bind-address=127.0.0.1", "--secure-port", strconv.Itoa(port), "--authorization-always-allow-paths=/metrics")
	command.Stdout, command.Stderr = log, log
	fixture.Must(t, command.Start())
	t.Cleanup(func() {
		// The test's context has ended, which kills the process.
		_ = command.Wait()
		if t.Failed() {
			text := fixture.Read(t, logPath)
			t.Logf("the end of the scheduler's log:\n%s", text[max(len(text)-4000, 0):])
		}
	})
	c.metricsURL = fmt.Sprintf("https://%s/metrics", listener.Addr())
	// The scheduler makes up its certificate.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableCompression: true}
	c.metricsClient = &http.Client{Transport: transport, Timeout: hangLimit}
}

// create leaves nodeName empty for a pod that is to be scheduled.
func (c *simCluster) create(ctx context.Context, name, nodeName string, spec *corev1.PodSpec) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *spec.DeepCopy()}
	pod.Spec.SchedulerName, pod.Spec.NodeName = "numascout", nodeName
	return c.pods.Create(ctx, pod, metav1.CreateOptions{})
}

func (c *simCluster) deleteNow(ctx context.Context, name string) error {
	return c.pods.Delete(ctx, name, *metav1.NewDeleteOptions(0))
}

// awaitScheduler returns once the scheduler has tried every pod that it can, and the watch has shown its bindings.
func (c *simCluster) awaitScheduler(ctx context.Context) error {
	// The first marker shows that the scheduler has seen every earlier change to a pod.
	if err := c.passMarker(ctx); err != nil {
		return err
	}
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, hangLimit, true, c.isIdle); err != nil {
		return fmt.Errorf("waiting for the scheduler's queues to empty: %w", err)
	}
	// The second comes after the pod that the scheduler was working on.
	return c.passMarker(ctx)
}

// passMarker sends a pod that no node can take through the scheduler, and waits for the watch to show the answer.
func (c *simCluster) passMarker(ctx context.Context) error {
	c.markers++
	name := fmt.Sprint("marker-", c.markers)
	_, err := c.create(ctx, name, "", &corev1.PodSpec{
		Containers:   []corev1.Container{{Name: "app", Image: "example.com/image"}},
		NodeSelector: map[string]string{"example.com/no-node": "true"},
	})
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, hangLimit, true, func(context.Context) (bool, error) {
		pod, err := c.watched.Get(name)
		return err == nil && len(pod.Status.Conditions) > 0, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the scheduler to try %s: %w", name, err)
	}
	return c.deleteNow(ctx, name)
}

// busyGauge matches the metrics that count the pods which the scheduler is about to try, or is binding.
var busyGauge = regexp.MustCompile(
	`\nscheduler_(?:pending_pods\{queue="(?:active|backoff)"|goroutines\{operation="binding")\} (\S+)`)

func (c *simCluster) isIdle(context.Context) (bool, error) {
	response, err := c.metricsClient.Get(c.metricsURL)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return false, err
	}
	gauges := busyGauge.FindAllStringSubmatch(string(text), -1)
	if len(gauges) == 0 {
		return false, fmt.Errorf("the scheduler's metrics (%s) do not show its queues", response.Status)
	}
	return !slices.ContainsFunc(gauges, func(gauge []string) bool { return gauge[1] != "0" }), nil
}
