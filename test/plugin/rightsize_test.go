package plugin

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/prometheus"
	"github.com/numascout/numascout/test/synthetic"
)

const (
	day     = 24 * time.Hour
	history = 30 * time.Hour
	// hostileName would end a quoted string, and is a regular expression that matches every name.
	hostileName = `a"}|.*\`
)

// knownSeries is the usage of every workload in these tests. Each name stands for one kind of usage.
func knownSeries() string {
	deployed := func(name, suffix string) string { return podName("Deployment", name, suffix) }
	// web takes 1.5 CPUs for a tenth of the time, and 3 CPUs for a quarter of an hour.
	web := func(age time.Duration) float64 {
		return max(pulse(0.5, 1.5, time.Hour, 10*time.Hour)(age), pulse(0, 3, 15*time.Minute, history)(age))
	}
	// weekly has one peak six days ago, and a higher one that is older than the default window.
	weekly := func(age time.Duration) float64 {
		return max(100, map[time.Duration]float64{6 * day: 300, 7*day + time.Hour: 900}[age])
	}
	light, some := pulse(0.4, 0.7, time.Hour, 2*time.Hour), constant(200)
	usages := []usage{
		{
			pod:        deployed("web", "bbbbb"),
			cpus:       web,
			mib:        pulse(100, 200, time.Minute, history),
			resetEvery: 7 * time.Hour,
		},
		{pod: deployed("web", "bbbbb"), cpus: web, mib: constant(100), labels: `,job="second"`},
		{pod: deployed("web", "bbbbb"), cpus: constant(9), mib: constant(900), container: "none"},
		{pod: deployed("web", "bbbbb"), cpus: constant(9), mib: constant(900), container: "POD"},
		{
			pod:       deployed("web", "bbbbb"),
			cpus:      pulse(0.1, 0.83, time.Hour, history),
			mib:       constant(20),
			container: "sidecar",
		},
		{pod: deployed("web", "ccccc"), cpus: light, mib: constant(100)},
		// The names of these two start like those of web's pods.
		{pod: deployed("web-api", "bbbbb"), cpus: constant(9), mib: constant(900)},
		{pod: "web-db-bbbbb", cpus: constant(9), mib: constant(900)},

		{pod: deployed("poller", "bbbbb"), cpus: constant(3.99), mib: constant(420)},
		{pod: deployed("burner", "bbbbb"), cpus: constant(1), mib: constant(420)},
		{pod: deployed("busy", "bbbbb"), cpus: pulse(0.5, 2, time.Hour, 2*time.Hour), mib: constant(420)},
		{pod: deployed("leaky", "bbbbb"), cpus: light, mib: constant(1000)},
		{pod: deployed("young", "bbbbb"), cpus: light, mib: some, from: 3 * time.Hour},
		{pod: deployed("young", "ccccc"), cpus: light, mib: some, from: 3 * time.Hour},
		{pod: deployed("silent", "bbbbb"), cpus: light, mib: some, until: 2 * time.Hour},
		{pod: deployed("replaced", "bbbbb"), cpus: light, mib: some, from: 2 * time.Hour},
		{
			pod:   "replaced-5d8f7b-zzzzz",
			cpus:  pulse(1, 2, time.Hour, 2*time.Hour),
			mib:   constant(300),
			until: 2 * time.Hour,
		},
		{pod: "replaced-5d8f7b-xxxxx", cpus: constant(4), mib: some, from: 5 * time.Hour, until: 290 * time.Minute},
		{pod: deployed("killed", "bbbbb"), cpus: light, mib: some},
		{pod: deployed("reported", "bbbbb"), cpus: light, mib: some},
		{pod: deployed("twice", "bbbbb"), cpus: light, mib: some, labels: `,cluster="ours"`},
		{
			pod:    deployed("twice", "bbbbb"),
			cpus:   pulse(1, 3, time.Hour, 2*time.Hour),
			mib:    some,
			labels: `,cluster="theirs"`,
		},
		{pod: deployed("weekly", "bbbbb"), cpus: light, mib: weekly, from: 8 * day},
		{pod: "db-0", cpus: light, mib: some},
		{pod: "db-1", cpus: light, mib: some},
		{pod: "db-2", cpus: light, mib: some},
		{pod: "solo", cpus: light, mib: some},
		{pod: hostileName, cpus: light, mib: some},
	}
	for i := range usages {
		if usages[i].from == 0 {
			usages[i].from = history
		}
	}
	now := time.Now()
	const kills = `container_oom_events_total{namespace="default",pod="killed-5d8f7b-zzzzz",container="app"} 1 %[1]d
container_oom_events_total{namespace="default",pod=%[2]q,container="app"} 0 %[1]d
%[4]s{namespace="default",pod=%[3]q,container="app",reason="OOMKilled"} 1 %[1]d
%[4]s{namespace="default",pod=%[2]q,container="app",reason="Error"} 1 %[1]d
# EOF
`
	return openMetrics(now, time.Minute, usages) +
		fmt.Sprintf(kills, now.Add(-9*time.Hour).Unix(), deployed("web", "bbbbb"), deployed("reported", "bbbbb"),
			"kube_pod_container_status_last_terminated_reason")
}

// oneOf returns a cluster with one pod of 4 CPUs, of the Deployment of that name.
func oneOf(tb testing.TB, name string) *sized {
	c := newSized(tb)
	c.pin("Deployment", name, "bbbbb", "4-7")
	return c
}

func (c *sized) expectSizes(line string, verdict rightsize.Verdict, milliCPU, mib int64) rightsize.Advice {
	c.tb.Helper()
	advice := c.answer(line).Workloads[0]
	app := advice.Containers[len(advice.Containers)-1]
	if advice.Verdict != verdict || app.CPU.Advised != milliCPU || app.Memory.Advised != mib*mi {
		c.tb.Errorf("want %s with %dm and %dMi:\n%s", verdict, milliCPU, mib, c.rightsize(line).out)
	}
	return advice
}

func TestRightsizeWithPrometheus(t *testing.T) {
	server := prometheus.Start(t, prometheus.Options{Series: knownSeries()})
	for name, check := range map[string]func(*testing.T, string){
		"statistics":        checkStatistics,
		"kinds of usage":    checkKindsOfUsage,
		"too little data":   checkTooLittleData,
		"OOM kills":         checkOOMKills,
		"what the pod is":   checkThePodStaysWhatItIs,
		"bounds":            checkBounds,
		"the predictor":     checkThePredictorsPart,
		"gains":             checkGains,
		"profiles":          checkProfilesAreObeyed,
		"kinds of owner":    checkKindsOfOwner,
		"the manual":        checkTheRightsizeManual,
		"unsettled sizes":   checkUnsettledSizes,
		"a real API server": checkRightsizeOnAServer,
	} {
		t.Run(name, func(t *testing.T) { check(t, " --prometheus "+server.URL) })
	}
}

func checkStatistics(t *testing.T, from string) {
	c := oneOf(t, "web")
	advice := c.expectSizes(from, rightsize.Resize, 2000, 240)
	app := advice.Containers[0]
	// The mean is over both pods' 30 hours: one has 0.55, and the other 0.5 with 3 hours at 1.5 and a peak.
	for name, figure := range map[string][2]int64{
		"mean CPU":    {app.CPU.Usage.Mean, 583},
		"p95 CPU":     {app.CPU.Usage.P95, 1500},
		"peak CPU":    {app.CPU.Usage.Peak, 3000},
		"mean memory": {app.Memory.Usage.Mean, 100 * mi},
		"p95 memory":  {app.Memory.Usage.P95, 100 * mi},
		"peak memory": {app.Memory.Usage.Peak, 200 * mi},
		"seconds":     {advice.Data.Seconds, int64(history.Seconds())},
	} {
		if math.Abs(float64(figure[0])/float64(figure[1])-1) > 0.01 {
			t.Errorf("%s is %d, want %d", name, figure[0], figure[1])
		}
	}
	c.rightsize(from).
		expect(t, 0, "of the last 7 days, from 2 pods (1 ended)", "headroom is 20%", "peaks are above this size")
	c.expectSizes(from+" --headroom 50", rightsize.Resize, 3000, 304)
	// The last 3 hours have none of the peaks.
	c.expectSizes(from+" --window 3h --min-data 2h", rightsize.Resize, 1000, 128)

	week := oneOf(t, "weekly")
	week.expectSizes(from+" --min-data 167h", rightsize.Resize, 1000, 368)
	week.expectSizes(from+" --window 5d", rightsize.Resize, 1000, 128)

	twice := oneOf(t, "twice")
	twice.rightsize(from).expect(t, 2, "several clusters")
	twice.expectSizes(from+" --prometheus-label cluster=ours", rightsize.Resize, 1000, 240)

	hostile := newSized(t)
	hostile.pin("Pod", hostileName, "", "4-7")
	fixture.Expect(t, "pods measured", 1, hostile.expectSizes(from, rightsize.Resize, 1000, 240).Data.Pods)
	hostile.rightsize(from, "--prometheus-label", `a=x\"}`).expect(t, 1, "Prometheus lacks")
}

func checkKindsOfUsage(t *testing.T, from string) {
	poller := oneOf(t, "poller")
	poller.expectSizes(from, rightsize.Keep, 4000, 512)
	poller.rightsize(from).expect(t, 1, "poll at 100%, so it is not too small")
	oneOf(t, "burner").expectSizes(from, rightsize.Resize, 2000, 512)

	busy := newSized(t)
	busy.pin("Deployment", "busy", "bbbbb", "4-5")
	busy.expectSizes(from, rightsize.Resize, 3000, 512)
	busy.rightsize(from).expect(t, 0, "takes a further 1 exclusive CPU")

	// The pod that ended after ten minutes counts toward the peak, and not toward the 95th percentile.
	advice := oneOf(t, "replaced").expectSizes(from, rightsize.Resize, 3000, 368)
	fixture.Expect(t, "the ended pods", 2, advice.Data.EndedPods)
	if peak := advice.Containers[0].CPU.Usage.Peak; peak < 3900 {
		t.Errorf("the peak is %dm", peak)
	}
}

func checkTooLittleData(t *testing.T, from string) {
	young := oneOf(t, "young")
	young.pin("Deployment", "young", "ccccc", "8-11")
	young.rightsize(from).expect(t, 1, "No advice: the data covers", "hours, and --min-data asks for 24 hours")
	young.expectSizes(from+" --min-data 5h", rightsize.Unknown, 4000, 512)
	young.expectSizes(from+" --min-data 2h", rightsize.Resize, 1000, 240)
	if r := young.rightsize(
		from + " -o patch",
	); r.out != "" || r.status != 1 ||
		!strings.Contains(r.errOut, "No patch") {
		t.Errorf("without advice, -o patch gives %+v", r)
	}
	oneOf(t, "absent").rightsize(from).expect(t, 1, "Prometheus lacks container_cpu_usage_seconds_total")
	oneOf(t, "silent").rightsize(from).expect(t, 1, "no recent data for silent-"+revision)

	partly := oneOf(t, "web")
	unscraped := partly.pin("Deployment", "web", "ddddd", "8-11")
	partly.rightsize(from).expect(t, 1, "no recent data for "+unscraped.Name)
	unscraped.CreationTimestamp = metav1.Now()
	partly.expectSizes(from, rightsize.Resize, 2000, 240)
}

func checkOOMKills(t *testing.T, from string) {
	oneOf(t, "killed").expectSizes(from, rightsize.Resize, 1000, 512)
	oneOf(t, "reported").expectSizes(from, rightsize.Resize, 1000, 512)
	c := oneOf(t, "web")
	c.hosts[0].Pods[0].Status.ContainerStatuses = []corev1.ContainerStatus{
		{
			Name: "app",
			LastTerminationState: corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled"},
			},
		},
	}
	c.add(vpaText, "web", "{containerName: app, maxAllowed: {memory: 300Mi}}", "")
	c.expectSizes(from, rightsize.Resize, 2000, 512)
	c.rightsize(from).expect(t, 0, "OOM-killed, so its memory is not cut")
}

func checkThePodStaysWhatItIs(t *testing.T, from string) {
	cores := newSized(t, synthetic.Lab("node-1"))
	cores.hosts[0].Policy(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer, kubelet.OptionFullCores)
	cores.pin("StatefulSet", "db", "0", "4-7")
	cores.expectSizes(from, rightsize.Resize, 2000, 240)
	// The pod may also land on another node that hands out only whole cores.
	other := synthetic.Lab("node-2").
		Policy(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer, kubelet.OptionFullCores)
	mixed := newSized(t, oneThreadLab("node-1"), other)
	mixed.pin("StatefulSet", "db", "0", "4-7")
	mixed.expectSizes(from, rightsize.Resize, 2000, 240)
	other.Node.Spec.Taints = []corev1.Taint{{Key: "other", Effect: corev1.TaintEffectNoSchedule}}
	mixed.expectSizes(from, rightsize.Resize, 1000, 240)

	// The sidecar's peak with its headroom is 996m, and a round 1000m would have it pinned.
	c := oneOf(t, "web")
	c.hosts[0].Devices("example.test/nic", "1", "2").
		AddMemory(1, "hugepages-2Mi", 32*mi).
		AddMemory(2, "hugepages-2Mi", 32*mi)
	sidecar := synthetic.Pod(synthetic.App("sidecar", "cpu=1500m memory=128Mi")).Spec.InitContainers
	c.edit("web", func(spec *corev1.PodSpec) {
		spec.Containers[0] = synthetic.App("app", "cpu=4 memory=512Mi hugepages-2Mi=32Mi example.test/nic=1")
		spec.InitContainers = sidecar
	})
	c.rightsize(from).
		expect(t, 0, "app keeps 32Mi of hugepages-2Mi and 1 example.test/nic", "Guaranteed, pinned and aligned")
	const patch = `{"kind":"Deployment","apiVersion":"apps/v1","metadata":{"namespace":"default","name":"web"},` +
		`"spec":{"template":{"spec":{%s` +
		`"containers":[{"name":"app","resources":{"limits":{"cpu":"2","memory":"240Mi"},` +
		`"requests":{"cpu":"2","memory":"240Mi"}}}]}}}}` + "\n"
	const sidecarPatch = `"initContainers":[{"name":"sidecar","resources":{"limits":{"cpu":"1010m","memory":"32Mi"},` +
		`"requests":{"cpu":"1010m","memory":"32Mi"}}}],`
	fixture.Expect(t, "the patch", fmt.Sprintf(patch, sidecarPatch), c.rightsize(from+" -o patch").out)
	// A patch that named an injected container would add a second one, without an image.
	c.controllers["web"].Spec.Template.Spec.InitContainers = nil
	fixture.Expect(t, "the patch", fmt.Sprintf(patch, ""), c.rightsize(from+" -o patch").out)
	c.rightsize(from).expect(t, 0, "not in the pod template")

	// A Burstable pod's requests stay below its limits, and it is advised only by name.
	burstable := newSized(t)
	app := synthetic.App("app", "cpu=1 memory=512Mi")
	app.Resources.Limits = synthetic.Amounts("cpu=2 memory=512Mi")
	pod := burstable.hosts[0].Run(podName("Deployment", "busy", "bbbbb"), app)
	burstable.own("Deployment", "busy", pod).Status.QOSClass = corev1.PodQOSBurstable
	burstable.rightsize(from).expect(t, 1, "no pinned workload in namespace default")
	burstable.rightsize("deploy/busy -o patch"+from).expect(t, 0, `"resources":{"requests":{"cpu":"1990m"}}`)
	burstable.rightsize("deploy/busy"+from).expect(t, 0, "admitted as Burstable, and", "It can be done in place.")
}

func checkBounds(t *testing.T, from string) {
	for _, c := range []struct {
		policies, limits string
		milliCPU, mib    int64
		says             string
	}{
		{
			policies: "{containerName: app, minAllowed: {cpu: 2300m, memory: 300Mi}}",
			milliCPU: 3000, mib: 300, says: "asks for at least 2300m",
		},
		{
			policies: `{containerName: "*", maxAllowed: {cpu: 1900m}}`,
			milliCPU: 1000, mib: 240, says: "allows at most 1900m",
		},
		{
			policies: "{containerName: app, minAllowed: {cpu: 2300m}, maxAllowed: {cpu: 2900m}}",
			milliCPU: 4000, mib: 240, says: "no size",
		},
		{policies: `{containerName: "*", mode: "Off"}`, milliCPU: 4000, mib: 512, says: "turns it off"},
		{policies: `{containerName: app}, {containerName: "*", mode: "Off"}`, milliCPU: 2000, mib: 240},
		{policies: "{containerName: app, controlledResources: [memory]}", milliCPU: 4000, mib: 240},
		{policies: "{containerName: app, controlledResources: []}", milliCPU: 4000, mib: 512},
		{
			policies: "{containerName: app, controlledValues: RequestsOnly}",
			milliCPU: 4000, mib: 512, says: "keeps the limit",
		},
		{
			limits:   "{type: Container, min: {cpu: 2500m, memory: 256Mi}}",
			milliCPU: 3000, mib: 256, says: `LimitRange "limits" asks`,
		},
		{limits: "{type: Pod, min: {cpu: 3}}", milliCPU: 3000, mib: 240, says: "must request at least 3 of cpu"},
	} {
		cluster := oneOf(t, "web")
		cluster.add(vpaText, "web", c.policies, "")
		cluster.add(limitRangeText, c.limits)
		verdict, status := rightsize.Resize, 0
		if c.milliCPU == 4000 && c.mib == 512 {
			verdict, status = rightsize.Keep, 1
		}
		cluster.expectSizes(from, verdict, c.milliCPU, c.mib)
		cluster.rightsize(from).expect(t, status, c.says)
	}
	damaged := oneOf(t, "web")
	damaged.pin("StatefulSet", "db", "0", "8-11")
	damaged.add(vpaText, "web", `{containerName: app, minAllowed: {cpu: "1e-999999999"}}`, "")
	damaged.rightsize(from).expect(t, 0, "VerticalPodAutoscaler vpa cannot be read", "frees 3 exclusive CPUs")

	scaled := oneOf(t, "web")
	scaled.add(strings.Replace(vpaText, `"Off"`, "Recreate", 1), "web", "", "")
	scaled.add(
		`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: hpa},
		spec: {scaleTargetRef: {kind: Deployment, name: web},
		metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}`,
	)
	scaled.rightsize(from+" -o patch").expect(t, 0,
		"vpa will overwrite these sizes", "hpa scales by cpu")
	// The old pod holds all of the quota, so no new one can start beside it.
	scaled.add(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: compute, namespace: default},
		spec: {hard: {requests.cpu: 4}}}`)
	scaled.rightsize(from).expect(t, 1, "would stall on a ResourceQuota: set maxUnavailable: 1")
}

// checkTheRightsizeManual compares the page's example with what is printed. The figures that depend on where the
// steps fall in the hour are masked.
func checkTheRightsizeManual(t *testing.T, from string) {
	c := oneOf(t, "web")
	c.pin("Deployment", "web", "ccccc", "8-11")
	c.pin("Deployment", "poller", "bbbbb", "12-15")
	varying := regexp.MustCompile(`http://\S+:|[\d.]+ hours|0\.5\d+|3\.9\d+|\s+`)
	printed := c.rightsize(from).out
	if !strings.Contains(
		varying.ReplaceAllString(string(fixture.Read(t, fixture.Path("docs", "tasks", "right-size.md"))), ""),
		varying.ReplaceAllString(printed, ""),
	) {
		t.Errorf("docs/tasks/right-size.md should show:\n%s", printed)
	}
	numa(t, "rightsize --help").expect(t, 0, "Examples:")
}
