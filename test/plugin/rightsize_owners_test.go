package plugin

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func checkProfilesAreObeyed(t *testing.T, from string) {
	const latency = "businessIndicator: [{name: latency, indicators: [{indicatorLevel: LowerBound, value: 1}, " +
		"{indicatorLevel: %s, value: 20}]}]"
	for _, c := range []struct {
		level, current string
		status         int
		says           string
	}{
		{"UpperBound", "current: 20", 0, "frees 2 exclusive CPUs"},
		{"UpperBound", "current: 20.5", 1, `"latency" is at 20.5, past its UpperBound of 20, so nothing is cut`},
		{"UpperBound", "current: 0", 1, "past its LowerBound of 1"},
		{"UpperBound", "", 0, "so it is not checked"},
		{"LowerBound", "current: 5", 1, "more than one LowerBound"},
	} {
		cluster := oneOf(t, "web")
		cluster.add(
			spdText,
			"Deployment",
			"web",
			fmt.Sprintf(latency, c.level),
			"businessStatus: [{name: latency, "+c.current+"}]",
		)
		cluster.rightsize(from).expect(t, c.status, c.says)
	}

	withBaseline := func(percent int) *sized {
		c := newSized(t)
		for i, cpus := range []string{"4-7", "8-11", "12-15"} {
			c.pin("StatefulSet", "db", fmt.Sprint(i), cpus).CreationTimestamp = metav1.NewTime(exampleTime)
		}
		c.add(spdText, "StatefulSet", "db", fmt.Sprint("baselinePercent: ", percent), "")
		return c
	}
	for percent, want := range map[int]string{
		0: "", 1: "db-0", 49: "db-0", 50: "db-0 db-1", 99: "db-0 db-1", 100: "db-0 db-1 db-2",
	} {
		advice := withBaseline(percent).answer(from).Workloads[0]
		fixture.Expect(t, fmt.Sprint("the baseline of ", percent), want, strings.Join(advice.BaselinePods, " "))
	}
	withBaseline(100).rightsize(from).expect(t, 1, "all of its pods are baseline pods")
	c := withBaseline(10)
	c.rightsize(from).expect(t, 0, "frees 6 exclusive CPUs", "stay as they are: db-0")
	c.rightsize(from+" -o patch").expect(t, 0, `"updateStrategy":{"rollingUpdate":{"partition":1}}`)
	// No partition spares only the pod in the middle.
	c.hosts[0].Pods[1].CreationTimestamp = metav1.NewTime(exampleTime.Add(-time.Hour))
	c.rightsize(from+" -o patch").expect(t, 1, "no patch can spare the baseline pods")
	c.hosts[0].Topology.Config.CPUManager = kubelet.ManagerOff
	c.hosts[0].Topology.Config.MemoryManager = kubelet.ManagerOff
	c.hosts[0].Topology.Allocations = &kubelet.Allocations{}
	patches := c.rightsize("sts/db -o patch" + from).out
	fixture.Expect(
		t,
		"the pods that are resized in place",
		[]string{"db-0", "db-2"},
		regexp.MustCompile(`db-\d`).FindAllString(patches, -1),
	)
}

func checkKindsOfOwner(t *testing.T, from string) {
	c := newSized(t)
	c.pin("Pod", "solo", "", "4-7")
	c.pin("Cluster", "db", "0", "8-11")
	c.pin("Deployment", "web", "bbbbb", "12-15")
	c.rightsize("solo"+from).expect(t, 0, "pod/solo in default", "kubectl patch --local")
	c.rightsize("cluster/db"+from).expect(t, 0, "frees 3 exclusive CPUs", "set these sizes in the spec of cluster/db")
	c.rightsize("cluster/db -o patch"+from).expect(t, 1, "No patch for default/cluster/db")
	c.rightsize(podName("Deployment", "web", "bbbbb")+from).expect(t, 0, "deployment/web in default")
	c.rightsize("deploy/web -n other"+from).expect(t, 2, "no running pod of deployment/web in namespace other")
	numa(t, "__complete rightsize --from "+c.file(), "").expect(t, 0, "cluster/db deployment/web pod/solo")
	delete(c.controllers, "web")
	c.rightsize("deploy/web"+from).expect(t, 1, "but not deployment/web itself")
	for _, snapshot := range []string{"FLEET", "testdata/fleet-v1.json"} {
		for _, format := range []string{"wide", "patch", "spd"} {
			numa(t, "rightsize etl"+from+" --from "+snapshot, "-o", format).expect(t, 1, "a snapshot does not keep")
		}
	}

	// An autoscaler of the pod's owner holds for the pod too.
	c.add(strings.Replace(vpaText, "Deployment", "Cluster", 1), "db", "{containerName: app, minAllowed: {cpu: 3}}", "")
	c.expectSizes("pod/db-0"+from, rightsize.Resize, 3000, 240)

	cron := newSized(t)
	cron.pin("Pod", "solo", "", "4-7").OwnerReferences = []metav1.OwnerReference{
		{Kind: "Job", Name: "report-29000000", Controller: new(true)},
	}
	cron.add(
		`{apiVersion: batch/v1, kind: CronJob, metadata: {name: report}, spec: {jobTemplate: {spec: {template: {spec:
		{containers: [{name: app, resources: {limits: {cpu: 4, memory: 512Mi}}}]}}}}}}`,
	)
	cron.rightsize("job/report-29000000 -o patch"+from).
		expect(t, 0, `"spec":{"jobTemplate":{"spec":{"template":{"spec":{"containers"`)

	daemon := newSized(t)
	daemon.pin("DaemonSet", "db", "0", "4-7")
	daemon.rightsize("ds/db -o patch"+from).expect(t, 0, `"kind":"DaemonSet"`, `"cpu":"1"`)
}

func checkUnsettledSizes(t *testing.T, from string) {
	rolling := oneOf(t, "web")
	rolling.pin("Deployment", "web", "ccccc", "8-9")
	rolling.rightsize(from).expect(t, 1, "its pods have different sizes")
	patched := oneOf(t, "web")
	patched.controllers["web"].Spec.Template.Spec.Containers[0] = synthetic.App("app", "cpu=2 memory=512Mi")
	patched.rightsize(from).expect(t, 1, "other sizes than its template")
	budgeted := oneOf(t, "web")
	budgeted.edit(
		"web",
		func(spec *corev1.PodSpec) { spec.Resources = new(synthetic.App("", "cpu=4 memory=1Gi").Resources) },
	)
	budgeted.rightsize("deploy/web"+from).expect(t, 1, "spec.resources")

	// Advice that has been followed is not followed by more.
	followed := newSized(t)
	h := followed.hosts[0].Hold(podName("Deployment", "web", "bbbbb"), "4-5", 240*mi, "1")
	followed.own("Deployment", "web", h.Pods[0])
	followed.expectSizes(from, rightsize.Keep, 2000, 240)
}
