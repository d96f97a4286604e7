//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/query/describe"
	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/prometheus"
)

// scrapeKubelet has two jobs scrape cAdvisor, as happens in real clusters, so that each container has two series.
func (l *lab) scrapeKubelet() *prometheus.Server {
	const job = `
  - job_name: %s
    scrape_interval: 15s
    scrape_timeout: 15s
    scheme: https
    metrics_path: /metrics/cadvisor
    tls_config: {cert_file: %q, key_file: %q, insecure_skip_verify: true}
    static_configs: [{targets: ["127.0.0.1:10250"]}]`
	admin := l.adminConfig()
	config := "scrape_configs:"
	for _, name := range []string{"kubelet", "cadvisor"} {
		config += fmt.Sprintf(job, name, admin.CertFile, admin.KeyFile)
	}
	return prometheus.Start(l, prometheus.Options{Config: config})
}

func (l *lab) runBurner() {
	pod := newPod("", "cpu=4 memory=128Mi", "sh", "-c", "while :; do :; done")
	pod.Spec.NodeName = ""
	app := map[string]string{"app": "burner"}
	manifest, err := json.Marshal(appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: "burner"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: app},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: pod.Spec},
		},
	})
	l.must(err)
	l.create(string(manifest))
	l.Cleanup(func() { l.kubectl("delete", "deployment", "burner") })
	l.kubectl("rollout", "status", "deployment/burner", "--timeout", patience.String())
}

// TestRightsizeFreesANUMANode fills the three large NUMA nodes with pods of 4 CPUs, of which one burns a single CPU.
func TestRightsizeFreesANUMANode(t *testing.T) {
	l := start(t)
	server := l.scrapeKubelet()
	l.runBurner()
	l.run(newPod("db", "cpu=4 memory=64Mi"), newPod("cache", "cpu=4 memory=64Mi"))
	early := newPod("early", "cpu=3 memory=64Mi")
	l.offer(early)
	fixture.Expect(t, "why a fourth pod is refused", admission.TopologyAffinityError, early.Status.Reason)
	l.awaitExact()

	rightsizeAs := func(format string) string {
		return l.numa("rightsize", "deploy/burner", "--prometheus", server.URL, "--window", "12m", "--min-data", "3m",
			"--cpu", "3", "--memory", "64Mi", "-o", format)
	}
	advise := func() rightsize.Advice {
		var answer rightsize.Answer
		l.must(json.Unmarshal([]byte(rightsizeAs("json")), &answer))
		return answer.Workloads[0]
	}
	var advice rightsize.Advice
	l.await("there is enough data for advice", func() error {
		advice = advise()
		if advice.Verdict == rightsize.Unknown {
			return fmt.Errorf("there is none: %s", advice.Reason)
		}
		return nil
	})
	// The agent requests a part of the last 2 CPUs, so the new pod cannot start beside the old one.
	if advice.Verdict != rightsize.Blocked || advice.Stall == nil {
		t.Fatalf("the stall of the rollout is not foreseen: %s", rightsizeAs("json"))
	}
	const strategy = `{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": %d}}}}`
	l.kubectl("patch", "deployment", "burner", "-p", fmt.Sprintf(strategy, advice.Stall.MaxUnavailable))
	advice = advise()
	l.save("rightsize.txt", rightsizeAs("wide"))
	cpu, change := advice.Containers[0].CPU, advice.Change
	if change == nil || cpu.Advised != 2000 || cpu.Usage.P95 < 850 || cpu.Usage.P95 > 1150 {
		t.Fatalf("a pod that burns one CPU is not advised 2: %s", rightsizeAs("json"))
	}
	if !change.Aligned || change.Gain.ExclusiveCPUs != 2 || change.Gain.MorePods != 1 ||
		ptr.Deref(change.InPlace.Possible, true) {
		t.Errorf("the change is %+v", change)
	}

	l.kubectl("patch", "deployment", "burner", "-p", rightsizeAs("patch"))
	l.kubectl("rollout", "status", "deployment/burner", "--timeout", patience.String())
	var resized corev1.Pod
	l.await("the old pod is gone", func() error {
		pods, err := get[corev1.PodList]("pods", "-l", "app=burner")
		if err != nil || len(pods.Items) != 1 {
			return fmt.Errorf("there are %d pods: %w", len(pods.Items), err)
		}
		resized = pods.Items[0]
		return nil
	})
	l.awaitExact()
	var held describe.PodAssignments
	l.must(json.Unmarshal([]byte(l.numa("describe", "pod/"+resized.Name, "-o", "json")), &held))
	app := held.Containers[0]
	if resized.Status.QOSClass != corev1.PodQOSGuaranteed || app.CPUs.Size() != 2 || !ptr.Deref(app.Aligned, false) {
		t.Errorf("the new pod is %s, and holds %+v", resized.Status.QOSClass, app)
	}
	fixture.Expect(
		t,
		"the CPUs in the kernel",
		app.CPUs.String(),
		l.guest("cat "+l.cgroup(resized, "app")+"/cpuset.cpus"),
	)
	l.run(newPod("late", "cpu=3 memory=64Mi"))
	if l.canResizePods() {
		l.checkThatAPinnedPodIsNotResized("db")
	}
}

func (l *lab) canResizePods() bool {
	return strings.Contains(l.kubectl("get", "--raw", "/api/v1"), `"pods/resize"`)
}

// checkThatAPinnedPodIsNotResized confirms the answer "not in place". It asks for 2 CPUs.
func (l *lab) checkThatAPinnedPodIsNotResized(name string) {
	const patch = `{"spec": {"containers": [{"name": "app",
		"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 2}}}]}}`
	l.kubectl("patch", "pod", name, "--subresource", "resize", "-p", patch)
	l.await("the kubelet finds the resize infeasible", func() error {
		pod, err := get[corev1.Pod]("pod", name)
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodResizePending && condition.Reason == corev1.PodReasonInfeasible {
				return nil
			}
		}
		return fmt.Errorf("its conditions are %+v: %w", pod.Status.Conditions, err)
	})
}
