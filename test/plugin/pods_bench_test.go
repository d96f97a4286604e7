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

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// tenantStrides has, for each namespace of tenantHost, how many nodes lie between one of its pods and the next.
var tenantStrides = []int{100, 10, 4}

func tenantOf(stride int) string { return fmt.Sprint("one-in-", stride) }

// tenantHost is a benchHost with an agent, some of whose pinned pods belong to small namespaces. Its last pod belongs to the
// Deployment "everywhere". Each of the others belongs to a Deployment with a pod on each of four nodes.
func tenantHost(number, pods int) *synthetic.Host {
	const replicas = 4
	h := benchHost(number, pods-1)
	for place, pod := range h.Pods {
		deployment := fmt.Sprintf("app-%d-%d", number/replicas, place)
		if place == len(h.Pods)-1 {
			deployment = "everywhere"
		}
		fillIn(pod, deployment)
	}
	for i, stride := range tenantStrides {
		if number%stride == 0 {
			movePod(h, h.Pods[i], tenantOf(stride))
		}
	}
	return withAgent(h)
}

// fillIn gives the pod the owner, labels, variables and volumes of an ordinary Deployment's.
func fillIn(pod *corev1.Pod, deployment string) {
	pod.Labels = map[string]string{"app": deployment, "team": "shop", "pod-template-hash": "7c9"}
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-7c9", UID: "owner", Controller: new(true)},
	}
	container := &pod.Spec.Containers[0]
	for i := range 10 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: deployment})
	}
	for i := range 4 {
		name := fmt.Sprint("volume-", i)
		source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: deployment + "-" + name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name})
	}
}

// podsLines are the command lines that every source is asked.
func podsLines() []string {
	return []string{"pods -A", "pods -A -o json", "pods -n " + tenantOf(100), "describe deploy/app-1-3", "describe deploy/everywhere"}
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

func BenchmarkPodsInFiles(b *testing.B) {
	plugin := buildPlugin(b)
	for _, nodes := range []int{benchNodes / 100, benchNodes} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			hosts := make([]*synthetic.Host, nodes)
			for number := range hosts {
				hosts[number] = tenantHost(number, podsPerNode)
			}
			objects, snapshot := clusterFile(b, hosts), saveHosts(b, filepath.Join(b.TempDir(), "snapshot.json"), hosts...)
			b.Run("objects", func(b *testing.B) { compareWithTop(b, plugin, []string{"--from", objects}, podsLines()...) })
			b.Run("snapshot", func(b *testing.B) {
				lines := append(podsLines(), "pods -A -o yaml", "pods -A --sort-by .node", "pods -A -o custom-columns=A:.node")
				compareWithTop(b, plugin, []string{"--from", snapshot}, lines...)
			})
		})
	}
}

// BenchmarkPodsOnAServer has few pods, since storing them takes most of its time. That flatters a read of the whole cluster.
func BenchmarkPodsOnAServer(b *testing.B) {
	const pods = 6
	plugin := buildPlugin(b)
	for _, nodes := range []int{benchNodes / 10, benchNodes} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			s := startServer(b)
			s.InstallCRD(b, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
			lines := append(podsLines(), "describe pod/pod-0001-00", "pods -n "+tenantOf(10), "pods -n "+tenantOf(4))
			for _, stride := range tenantStrides {
				namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenantOf(stride)}}
				_, err := s.client.CoreV1().Namespaces().Create(b.Context(), namespace, metav1.CreateOptions{})
				fixture.Must(b, err)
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
