package placement_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

const mi = synthetic.Mi

// twoByFour has two NUMA nodes, each with four CPUs and 1Gi.
func twoByFour() *synthetic.Host {
	hardware := synthetic.Hardware{Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: 4, Threads: 1, MemoryPerNUMA: synthetic.Gi}
	return synthetic.New("node", hardware)
}

// newPod parses "init: cpu=2 memory=1Mi; app: cpu=1 memory=1Mi". A lone container needs no name.
func newPod(name, text string) *corev1.Pod {
	var containers []corev1.Container
	for part := range strings.SplitSeq(text, ";") {
		container, amounts, named := strings.Cut(part, ":")
		if !named {
			container, amounts = "app", part
		}
		containers = append(containers, synthetic.App(strings.TrimSpace(container), amounts))
	}
	pod := synthetic.Pod(containers...)
	pod.Name, pod.UID = name, types.UID("uid-"+name)
	kubelet.SetDefaults(pod, 0)
	return pod
}

// world is a cluster of one node. It plays the API server's store and the scheduler's cache.
type world struct {
	*placement.Cluster
	t          *testing.T
	host       *synthetic.Host
	pods       []*corev1.Pod
	pending    []*corev1.Pod
	generation int64
	now        time.Time
	changes    int
}

func newWorld(t *testing.T, host *synthetic.Host) *world {
	w := &world{t: t, host: host, generation: 1, now: time.Unix(1e9, 0)}
	w.Cluster = placement.NewCluster(w, func() time.Time { return w.now }, func(string) { w.changes++ })
	for _, pod := range host.Pods {
		w.bind(pod)
	}
	w.publish()
	return w
}

func (w *world) HasPod(pod *corev1.Pod) bool {
	all := slices.Concat(w.pods, w.pending)
	return slices.ContainsFunc(all, func(stored *corev1.Pod) bool { return stored.UID == pod.UID })
}

func (w *world) Node(string) *corev1.Node { return w.host.Node }

func (w *world) publish() {
	text, err := json.Marshal(codec.ToCNR(w.host.Topology))
	fixture.Must(w.t, err)
	report, err := placement.DecodeReport(text)
	fixture.Must(w.t, err)
	w.SetReport("node", report)
}

// unpublish takes a holder out of the object.
func (w *world) unpublish(name string) {
	*w.host.Topology.Allocations = w.host.Topology.Allocations.Release(kubelet.PodFromAPI(w.pod(name)).Ref)
	w.publish()
}

func (w *world) pod(name string) *corev1.Pod {
	return w.pods[slices.IndexFunc(w.pods, func(pod *corev1.Pod) bool { return pod.Name == name })]
}

func (w *world) bind(pod *corev1.Pod) {
	pod.Spec.NodeName = "node"
	w.pods = append(w.pods, pod)
	w.generation++
	w.SetPod(pod)
}

func (w *world) update(name string, change func(*corev1.Pod)) {
	pod := w.pod(name).DeepCopy()
	change(pod)
	w.removeQuietly(name)
	w.bind(pod)
}

func (w *world) terminate(name string) {
	w.update(name, func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: w.now} })
}

// removeQuietly is a deletion that the store and the scheduler have seen, and the cluster has not.
func (w *world) removeQuietly(name string) *corev1.Pod {
	pod := w.pod(name)
	w.pods = slices.DeleteFunc(w.pods, func(other *corev1.Pod) bool { return other == pod })
	w.generation++
	return pod
}

func (w *world) remove(name string) { w.DeletePod(w.removeQuietly(name)) }

func (w *world) schedulerNode() placement.Node {
	return placement.Node{
		Object:  w.host.Node,
		Pods:    func() []*corev1.Pod { return w.pods },
		Version: placement.Version{Generation: w.generation},
	}
}

func (w *world) decide(text string) *placement.Decision {
	return w.Begin(newPod("candidate", text), false).Decide(w.schedulerNode(), nil)
}

func (w *world) expect(text string, want placement.Outcome, words string) {
	w.t.Helper()
	if got := w.decide(text); got.Outcome != want || !strings.Contains(got.Reason(), words) {
		w.t.Errorf("%s: got %s (%s), want %s (%s)", text, got.Outcome, got.Reason(), want, words)
	}
}

func setReady(pod *corev1.Pod, status corev1.ConditionStatus) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}
}

// withAgent adds a ready agent pod that the object names.
func withAgent(host *synthetic.Host) *synthetic.Host {
	agent := host.Run("agent", synthetic.App("agent", "cpu=10m"))
	agent.Labels = map[string]string{"app.kubernetes.io/name": "numascout"}
	setReady(agent, corev1.ConditionTrue)
	host.Topology.Agent = kubelet.PodFromAPI(agent).Ref
	return host
}
