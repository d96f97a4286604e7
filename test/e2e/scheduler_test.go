//go:build e2e

package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Each test gives the same work to the stock scheduler first, which shows that the work can cause a refusal.
// The lab's NUMA nodes have 2, 4, 4 and 4 CPUs to give. So its totals have room for four pods of 3 CPUs,
// and its kubelet admits three.
const threeCPUs = "cpu=3 memory=64Mi"

func TestSchedulerHoldsBackTheReplicaThatDoesNotFit(t *testing.T) {
	l := startWithScheduler(t)
	l.submit(neverStarting(newPod("resident", threeCPUs)))
	l.awaitAdmissions()
	deleteDeployment := func() { l.kubectl("delete", "deployment", "web", "--ignore-not-found", "--cascade=foreground") }
	t.Cleanup(deleteDeployment)

	l.deploy(scheduledBy(stockScheduler, neverStarting(newPod("web", threeCPUs))), 3)
	l.await("the stock scheduler has made three failed pods", func() error {
		return differ("three are refused", true, len(l.pods().refused) >= 3)
	})
	deleteDeployment()

	l.deploy(scheduledBy(ourScheduler, newPod("web", threeCPUs)), 3)
	l.awaitReadyReplicas(2)
	pods := l.awaitNothingMoreFits()
	l.must(differ("refused pods", nil, names(pods.refused)))
	l.must(differ("waiting pods", 1, len(pods.waiting)))
	l.await("the Event says why the replica waits", func() error {
		messages := l.kubectl("get", "events", "--field-selector", "involvedObject.name="+pods.waiting[0].Name,
			"-o", "jsonpath={.items[*].message}")
		return differ(messages, true, strings.Contains(messages, "TopologyAffinityError"))
	})

	l.deletePods("resident")
	l.awaitReadyReplicas(3)
	l.must(differ("refused pods", nil, names(l.pods().refused)))
	l.must(differ("the replica that waited", "Running",
		l.kubectl("get", "pod", pods.waiting[0].Name, "-o", "jsonpath={.status.phase}")))
}

func (l *lab) deploy(pod *corev1.Pod, replicas int32) {
	l.Helper()
	labels := map[string]string{"app": pod.Name}
	_, err := l.client().AppsV1().Deployments(metav1.NamespaceDefault).Create(l.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	l.must(err)
}

func (l *lab) awaitReadyReplicas(want int32) {
	l.Helper()
	l.await(fmt.Sprint(want, " replicas are ready"), func() error {
		deployment, err := get[appsv1.Deployment]("deployment", "web")
		return errors.Join(err, differ("ready replicas", want, deployment.Status.ReadyReplicas))
	})
}

// mixedPods returns 30 pods of ten shapes, which is several times what the node can hold.
func mixedPods(scheduler string) (pods []*corev1.Pod) {
	for i := range 30 {
		pod := newPod(fmt.Sprint("burst-", i), threeCPUs)
		app := &pod.Spec.Containers[0]
		switch i % 10 {
		case 1:
			*app = container("app", "cpu=250m memory=600Mi")
		case 2:
			*app = container("app", "cpu=3 memory=200Mi")
		case 3: // Burstable
			*app = container("app", "cpu=1 memory=64Mi")
			app.Resources.Requests = container("", "cpu=50m memory=32Mi").Resources.Limits
		case 4:
			*app = container("app", "cpu=3 memory=64Mi hugepages-2Mi=32Mi")
		case 5:
			*app = container("app", "cpu=3 memory=128Mi")
		case 6:
			*app = container("app", "cpu=1 memory=64Mi hugepages-2Mi=48Mi")
		case 7:
			pod.Spec.Containers = []corev1.Container{
				container("app", "cpu=1 memory=100Mi"), container("proxy", "cpu=100m memory=300Mi"),
			}
		case 8:
			*app = container("app", "cpu=1 memory=64Mi")
			pod.Spec.InitContainers = []corev1.Container{container("init", "cpu=2 memory=128Mi", "true")}
		case 9:
			*app = container("app", "cpu=2 memory=400Mi")
		}
		pods = append(pods, scheduledBy(scheduler, neverStarting(pod)))
	}
	return pods
}

func TestSchedulerPlacesABurst(t *testing.T) {
	l := startWithScheduler(t)
	l.submit(mixedPods(stockScheduler)...)
	stock := l.awaitAdmissions()
	l.Logf("the stock scheduler: %s", stock)
	if len(stock.refused) == 0 {
		t.Fatal("the stock scheduler caused no refusal, so this burst proves nothing")
	}
	l.deleteAllPods()
	l.awaitExact()

	l.submit(mixedPods(ourScheduler)...)
	checkBurst(l)
}

func TestSchedulerChangesLeaderInMidBurst(t *testing.T) {
	l := startWithScheduler(t)
	leader := l.leader()
	pod, err := get[corev1.Pod]("pod", "-n", namespace, leader[:strings.Index(leader, "_")])
	l.must(err)
	process := l.guest("head -n 1 " + l.cgroup(pod, "scheduler") + "/cgroup.procs")

	burst := mixedPods(ourScheduler)
	l.submit(burst[:3]...)
	l.await("the first leader has bound a pod", func() error {
		return differ("fewer than three wait", true, len(l.pods().waiting) < 3)
	})
	// The leader gives up its lease as it ends, so the next one starts while pods are still arriving.
	l.guest("kill " + process)
	l.submit(burst[3:]...)
	l.await("another replica leads", func() error {
		now := l.leader()
		return differ("the lease has moved", true, now != "" && now != leader)
	})
	checkBurst(l)
}

func checkBurst(l *lab) {
	pods := l.awaitNothingMoreFits()
	l.Logf("our scheduler: %s", pods)
	l.must(differ("refused pods", nil, names(pods.refused)))
	if len(pods.admitted) <= 3 || len(pods.waiting) == 0 {
		l.Errorf("the burst should fill the node and leave pods waiting: %s", pods)
	}
}

func TestSchedulerPreemptsForNUMAAlone(t *testing.T) {
	l := startWithScheduler(t)
	l.kubectl("create", "priorityclass", "urgent", "--value", "1000")
	t.Cleanup(func() { l.kubectl("delete", "priorityclass", "urgent") })
	for i := range 3 {
		l.submit(neverStarting(newPod(fmt.Sprint("batch-", i), threeCPUs)))
	}
	l.awaitAdmissions()
	l.awaitExact()
	// Five CPUs are free, and at most two of them on one NUMA node.
	urgent := func(scheduler string) *corev1.Pod {
		pod := scheduledBy(scheduler, neverStarting(newPod("urgent", "cpu=4 memory=64Mi")))
		pod.Spec.PriorityClassName = "urgent"
		return pod
	}

	l.submit(urgent(stockScheduler))
	stock := l.awaitAdmissions()
	l.must(differ("pods refused under the stock scheduler", []string{"urgent"}, names(stock.refused)))
	l.must(differ("pods that it spared", 3, len(stock.admitted)))
	l.deletePods("urgent")

	l.submit(urgent(ourScheduler))
	l.await("the urgent pod is bound", func() error { return differ("waiting pods", nil, names(l.pods().waiting)) })
	pods := l.awaitAdmissions()
	l.must(differ("refused pods", nil, names(pods.refused)))
	l.must(differ("the urgent pod and the two that were spared", 3, len(pods.admitted)))
	l.must(differ("the last of them", "urgent", pods.admitted[2].Name))
}

func TestSchedulerServesMetricsThatNameNoPod(t *testing.T) {
	l := startWithScheduler(t)
	// Like the chart's PodMonitor, this client has no credentials and accepts the self-signed certificate.
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	address := l.forward("deployment/numascout-scheduler", 10259)
	scrape := func(path string) (int, string) {
		response, err := client.Get("https://" + address + path)
		l.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		l.must(err)
		return response.StatusCode, string(body)
	}
	if _, metrics := scrape("/metrics"); !strings.Contains(metrics, "numascout_scheduler_nodes") {
		t.Errorf("the plugin's metrics are not in:\n%s", metrics)
	}
	status, _ := scrape("/metrics/resources")
	l.must(differ("the status of each pod's metrics", http.StatusForbidden, status))
}

// forward returns an address on the host that leads to a pod's port until the test ends.
func (l *lab) forward(target string, port int) (address string) {
	l.Helper()
	kubectl := filepath.Join(strings.TrimSpace(l.ok(try("", script(), "dir"))), "k8s", "bin", "kubectl")
	command := exec.CommandContext(l.Context(), kubectl, "--kubeconfig", l.kubeconfig(), "--cache-dir", l.TempDir(),
		"-n", namespace, "port-forward", "--address=127.0.0.1", target, fmt.Sprint(":", port))
	output, err := command.StdoutPipe()
	l.must(err)
	l.must(command.Start())
	l.Cleanup(func() { _ = command.Wait() }) // The end of the test's context has killed it.
	_, err = fmt.Fscanf(output, "Forwarding from %s", &address)
	l.must(err)
	return address
}

func TestSchedulerTakesALabelledNamespace(t *testing.T) {
	if !(&lab{T: t}).hasMinor(36) {
		t.Skip("MutatingAdmissionPolicy needs Kubernetes 1.36")
	}
	l := startWithScheduler(t, "--set", "scheduler.namespaceOptIn.enabled=true")
	schedulerOf := func(change func(*corev1.Pod)) string {
		pod := scheduledBy("", newPod("trial", threeCPUs))
		change(pod)
		options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		pod, err := l.client().CoreV1().Pods(metav1.NamespaceDefault).Create(l.Context(), pod, options)
		l.must(err)
		return pod.Spec.SchedulerName
	}
	awaitPlainPod := func(want string) {
		l.await("a plain pod goes to "+want, func() error {
			return differ("its scheduler", want, schedulerOf(func(*corev1.Pod) {}))
		})
	}
	t.Cleanup(func() { l.kubectl("label", "namespace", "default", "numascout.dev/scheduler-") })
	l.kubectl("label", "namespace", "default", "numascout.dev/scheduler=true")
	awaitPlainPod(ourScheduler)

	ownedBy := func(kind string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "owner", UID: "uid"}}
		}
	}
	named := func(name string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Labels = map[string]string{"app.kubernetes.io/name": name} }
	}
	for what, c := range map[string]struct {
		change func(*corev1.Pod)
		want   string
	}{
		"a ReplicaSet's pod":          {ownedBy("ReplicaSet"), ourScheduler},
		"another application's pod":   {named("web"), ourScheduler},
		"a DaemonSet's pod":           {ownedBy("DaemonSet"), stockScheduler},
		"the scheduler's own pod":     {named("numascout-scheduler"), stockScheduler},
		"a hook's pod":                {named("numascout-hook"), stockScheduler},
		"a pod that names its node":   {func(pod *corev1.Pod) { pod.Spec.NodeName = nodeName }, stockScheduler},
		"a pod for another scheduler": {func(pod *corev1.Pod) { pod.Spec.SchedulerName = "volcano" }, "volcano"},
	} {
		l.must(differ("the scheduler of "+what, c.want, schedulerOf(c.change)))
	}
	l.kubectl("label", "--overwrite", "namespace", "default", "numascout.dev/scheduler=false")
	awaitPlainPod(stockScheduler)
}
