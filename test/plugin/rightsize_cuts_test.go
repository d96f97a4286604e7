package plugin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/prometheus"
	"github.com/numascout/numascout/test/synthetic"
)

// oomSigns has, by workload, the series of kube-state-metrics that records a kill, and the killed container.
var oomSigns = map[string][2]string{
	"once":     {"kube_pod_container_status_terminated_reason", "app"},
	"neighbor": {"kube_pod_container_status_last_terminated_reason", "other"},
	"init":     {"kube_pod_init_container_status_terminated_reason", "setup"},
	"proxied":  {"kube_pod_init_container_status_last_terminated_reason", "proxy"},
}

// cutSeries gives every pod a usage that calls for 1 CPU and 240Mi.
func cutSeries() string {
	now := time.Now()
	var usages []usage
	add := func(pod, labels string) {
		usages = append(usages, usage{pod: pod, labels: labels, from: history, cpus: constant(0.5), mib: constant(200)})
	}
	var others strings.Builder
	write := func(name, pod, labels string, value int, age time.Duration) {
		fmt.Fprintf(&others, "%s{namespace=\"default\",pod=%q,%s} %d %d\n", name, pod, labels, value, now.Add(-age).Unix())
	}
	for name, sign := range oomSigns {
		add(podName("Deployment", name, "bbbbb"), "")
		// The pod that was killed is gone.
		write(sign[0], name+"-5d8f7b-zzzzz", fmt.Sprintf(`container=%q,reason="OOMKilled"`, sign[1]), 1, 9*time.Hour)
	}
	for name, periods := range map[string]int{"throttled": 8, "calm": 7} {
		pod := podName("Deployment", name, "bbbbb")
		add(pod, "")
		write("container_cpu_cfs_throttled_periods_total", pod, `container="app"`, 7, 9*time.Hour)
		write("container_cpu_cfs_throttled_periods_total", pod, `container="app"`, periods, 8*time.Hour)
	}
	for name, clusters := range map[string][]string{
		"both":     {`,cluster="ours"`, `,cluster="theirs"`},
		"local":    {"", `,k8s_cluster_name="theirs"`},
		"replicas": {`,cluster="ours",prometheus_replica="0"`, `,cluster="ours",prometheus_replica="1"`},
	} {
		for _, labels := range clusters {
			add(podName("Deployment", name, "bbbbb"), labels)
		}
	}
	for i := range 10 {
		add(fmt.Sprint("db-", i), "")
	}
	add("solo", "")
	return openMetrics(now, 2*time.Minute, usages) + others.String() + "# EOF\n"
}

func TestRightsizeCutsOnlyOnSoundData(t *testing.T) {
	from := " --prometheus " + prometheus.Start(t, prometheus.Options{Series: cutSeries()}).URL
	t.Run("OOM kills", func(t *testing.T) {
		for name := range oomSigns {
			oneOf(t, name).expectSizes(from, rightsize.Resize, 1000, 512)
		}
		oneOf(t, "proxied").rightsize(from).expect(t, 0, `container "proxy" has been OOM-killed`)
	})
	t.Run("throttling", func(t *testing.T) {
		shared := func(name string) *sized {
			c := newSized(t)
			app := synthetic.App("app", "cpu=2500m memory=512Mi")
			app.Resources.Limits = synthetic.Amounts("cpu=2500m memory=1Gi")
			pod := c.hosts[0].Run(podName("Deployment", name, "bbbbb"), app)
			c.own("Deployment", name, pod).Status.QOSClass = corev1.PodQOSBurstable
			return c
		}
		shared("calm").expectSizes("deploy/calm"+from, rightsize.Resize, 600, 240)
		advice := shared("throttled").expectSizes("deploy/throttled"+from, rightsize.Resize, 2500, 240)
		fixture.Expect(t, "throttled", true, advice.Containers[0].Throttled)
		oneOf(t, "throttled").expectSizes(from, rightsize.Resize, 4000, 240)
		shared("once").rightsize("deploy/once"+from).expect(t, 0, "does not show whether it is throttled")
	})
	t.Run("several clusters", func(t *testing.T) {
		oneOf(t, "both").rightsize(from).expect(t, 2, `cluster="ours" and cluster="theirs"`, "--prometheus-label cluster=")
		oneOf(t, "both").expectSizes(from+" --prometheus-label cluster=ours", rightsize.Resize, 1000, 240)
		oneOf(t, "local").rightsize(from).expect(t, 2, "several clusters")
		oneOf(t, "local").expectSizes(from+" --prometheus-label k8s_cluster_name=", rightsize.Resize, 1000, 240)
		oneOf(t, "replicas").expectSizes(from, rightsize.Resize, 1000, 240)
	})
	t.Run("one pod of eleven without data", func(t *testing.T) {
		c := newSized(t)
		c.hosts = nil
		add := func(i int) {
			h := oneThreadLab(fmt.Sprint("node-", i)).Hold(fmt.Sprint("db-", i), "4-7", 512*mi, "1")
			c.own("StatefulSet", "db", h.Pods[0])
			c.hosts = append(c.hosts, h)
		}
		for i := range 10 {
			add(i)
		}
		c.expectSizes(from, rightsize.Resize, 1000, 240)
		add(10)
		c.expectSizes(from, rightsize.Keep, 4000, 512)
	})
	t.Run("a resize in place", func(t *testing.T) { checkHeldSizes(t, from) })
}

func checkHeldSizes(t *testing.T, from string) {
	for reason, want := range map[string]rightsize.Verdict{
		corev1.PodReasonInfeasible: rightsize.Resize,
		corev1.PodReasonDeferred:   rightsize.Unknown,
	} {
		c := newSized(t)
		pod := c.pin("Pod", "solo", "", "4-7")
		held := pod.Spec.Containers[0].Resources
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: &held, AllocatedResources: held.Requests}}
		pod.Status.Conditions = append(pod.Status.Conditions,
			corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: reason})
		pod.Spec.Containers[0] = synthetic.App("app", "cpu=6 memory=1Gi")
		advice := c.answer(from).Workloads[0]
		app := advice.Containers[0]
		if advice.Verdict != want || app.CPU.Holds != 4000 || app.Memory.Holds != 512*mi {
			t.Fatalf("after a resize that is %s, want %s from 4 CPUs and 512Mi:\n%s", reason, want, c.rightsize(from).out)
		}
		if want == rightsize.Resize {
			c.rightsize(from).expect(t, 0, "frees 3 exclusive CPUs and 272Mi", "has refused a resize of solo")
		}
	}
}
