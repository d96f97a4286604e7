package plugin

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/numascout/numascout/internal/fleet/rightsize"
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
	twice.expectSizes(from, rightsize.Resize, 4000, 240)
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
	cores := newSized(t)
	cores.hosts[0].Policy(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer, kubelet.OptionFullCores)
	cores.pin("StatefulSet", "db", "0", "4-7")
	cores.expectSizes(from, rightsize.Resize, 2000, 240)
	// The pod may also land on another node that hands out only whole cores.
	other := synthetic.Lab("node-2").
		Policy(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer, kubelet.OptionFullCores)
	mixed := newSized(t, synthetic.Lab("node-1"), other)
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
	scaled.add(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: compute, namespace: default},
		spec: {hard: {requests.cpu: 4}}}`)
	scaled.rightsize(from+" -o patch").expect(t, 0,
		"vpa will overwrite these sizes", "hpa scales by cpu", "ResourceQuota compute is not checked")
}

func checkThePredictorsPart(t *testing.T, from string) {
	// The memory that leaky wants is more than a NUMA node has. Its CPUs can still be cut.
	leaky := oneOf(t, "leaky")
	leaky.expectSizes(from, rightsize.Resize, 1000, 512)
	leaky.rightsize(from).expect(t, 0, "smaller than the usage calls for", "TopologyAffinityError")

	// Under best-effort the kubelet would admit 3 CPUs, but not on one NUMA node.
	crowded := newSized(t)
	h := crowded.hosts[0].Policy(kubelet.PolicyBestEffort, kubelet.ScopeContainer)
	crowded.pin("Deployment", "busy", "bbbbb", "4-5")
	h.Hold("a", "6-7", mi, "1").Hold("b", "8-9", mi, "2").Hold("c", "12-13", mi, "3")
	crowded.expectSizes("deploy/busy"+from, rightsize.Blocked, 2000, 512)
	crowded.rightsize("deploy/busy"+from).expect(t, 1, `container "app" would lose its alignment`)
	// Under single-numa-node the pod is rejected there, and goes to another node if there is one.
	h.Policy(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer)
	crowded.rightsize("deploy/busy"+from).expect(t, 1, "no other node takes it")
	crowded.hosts = append(crowded.hosts, synthetic.Lab("node-2"))
	crowded.expectSizes("deploy/busy"+from, rightsize.Resize, 3000, 512)

	full := oneOf(t, "web")
	full.hosts[0].Hold("a", "2-3", mi, "0").Hold("b", "8-11", mi, "2").Hold("c", "12-15", mi, "3")
	full.expectSizes("deploy/web"+from, rightsize.Blocked, 4000, 512)
	full.rightsize("deploy/web -o patch"+from).expect(t, 1, "would stall: set maxUnavailable: 1 and maxSurge: 0")
	// Only the last of many other nodes has room for the surge, and it is not among the roomiest.
	for i := range 12 {
		other := synthetic.Lab(fmt.Sprint("other-", i))
		full.hosts = append(full.hosts, other)
		other.Run("hog", synthetic.App("app", "memory=4Gi")).Name = "hog-" + other.Node.Name
	}
	full.expectSizes("deploy/web"+from, rightsize.Blocked, 4000, 512)
	full.hosts = append(full.hosts, synthetic.Lab("small").Reserve("0-11"))
	full.expectSizes("deploy/web"+from, rightsize.Resize, 2000, 240)
	full.hosts = full.hosts[:1]
	full.controllers["web"].Spec.Strategy = &appsv1.DeploymentStrategy{
		RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxSurge:       new(intstr.FromInt(0)),
			MaxUnavailable: new(intstr.FromInt(1)),
		},
	}
	full.expectSizes("deploy/web"+from, rightsize.Resize, 2000, 240)

	// A pod on a node that the rollout does not touch keeps the workload out of the whole zone.
	zoned := newSized(t, synthetic.Labs("a", "a")...)
	zoned.pin("Deployment", "web", "bbbbb", "4-7")
	zoned.hosts[1].Node.Spec.Unschedulable = true
	zoned.hosts[1].Run("rival", synthetic.App("app", "cpu=1m")).Spec.Affinity = &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey: corev1.LabelTopologyZone, LabelSelector: &zoned.controllers["web"].Spec.Selector,
			}},
		},
	}
	zoned.expectSizes(from, rightsize.Blocked, 4000, 512)

	// A webhook gave the pod the toleration that its template lacks.
	tainted := oneOf(t, "web")
	tainted.hosts[0].Node.Spec.Taints = []corev1.Taint{{Key: "rt", Effect: corev1.TaintEffectNoSchedule}}
	tainted.hosts[0].Pods[0].Spec.Tolerations = []corev1.Toleration{{Key: "rt", Operator: corev1.TolerationOpExists}}
	tainted.expectSizes(from, rightsize.Resize, 2000, 240)

	stale := oneOf(t, "web")
	stale.hosts[0].Topology.Conditions[0].Status = kubelet.False
	stale.rightsize(from).expect(t, 1, "No advice: nothing can be predicted of node-1")
}

func checkGains(t *testing.T, from string) {
	c := newSized(t)
	c.pin("Deployment", "burner", "bbbbb", "4-7")
	c.pin("StatefulSet", "db", "0", "8-11")
	c.pin("Deployment", "poller", "bbbbb", "12-15")
	gains := func(answer rightsize.Answer) (lines []string) {
		for _, advice := range answer.Workloads {
			if change := advice.Change; change != nil {
				lines = append(lines, fmt.Sprint(advice.Workload, change.Gain.ExclusiveCPUs, change.Gain.MorePods))
			}
		}
		return append(lines, fmt.Sprint("total", answer.Total.ExclusiveCPUs, answer.Total.MorePods))
	}
	fixture.Expect(
		t,
		"in their own pods",
		[]string{"statefulset/db3 3", "deployment/burner2 1", "total5 0"},
		gains(c.answer(from)),
	)
	// Either new pod goes to NUMA 0, which has room for only one of the two.
	fixture.Expect(t, "in pods of 4 CPUs", []string{"statefulset/db3 1", "deployment/burner2 1", "total5 1"},
		gains(c.answer(from+" --cpu 4 --memory 64Mi")))
	c.rightsize(from+" -A -f WEB").
		expect(t, 0, "Resizing 2 workloads frees 5 exclusive CPUs", "1 more pod of deployment/web would then fit")

	held := oneOf(t, "burner")
	held.edit("burner", func(spec *corev1.PodSpec) {
		spec.InitContainers = []corev1.Container{synthetic.App("init", "cpu=4 memory=64Mi")}
	})
	held.rightsize(from).expect(t, 0, "frees nothing", "an init container keeps 4 CPUs")
}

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
	c.rightsize("cluster/db"+from).expect(t, 0, "frees 3 exclusive CPUs", "Make the change in cluster/db")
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

// checkTheRightsizeManual compares the page's example with what is printed. The figures that depend on where the
// steps fall in the hour are masked.
func checkTheRightsizeManual(t *testing.T, from string) {
	c := oneOf(t, "web")
	c.pin("Deployment", "web", "ccccc", "8-11")
	c.pin("Deployment", "poller", "bbbbb", "12-15")
	varying := regexp.MustCompile(`http://\S+:|[\d.]+ hours|0\.5\d+|3\.9\d+|\s+`)
	printed := c.rightsize(from).out
	if !strings.Contains(
		varying.ReplaceAllString(string(fixture.Read(t, fixture.Path("docs", "rightsize.md"))), ""),
		varying.ReplaceAllString(printed, ""),
	) {
		t.Errorf("docs/rightsize.md should show:\n%s", printed)
	}
	numa(t, "rightsize --help").expect(t, 0, "Examples:")
}

func TestRightsizeFromAVerticalPodAutoscaler(t *testing.T) {
	with := func(status string) *sized {
		c := oneOf(t, "web")
		c.add(vpaText, "web", "", status)
		c.add(sampleText, podName("Deployment", "web", "bbbbb"), "1m", "1Mi")
		return c
	}
	const days = 3 * day
	usual := recommendation(days, "cpu: 2300m, memory: 100Mi", "cpu: 3500m, memory: 300Mi")
	with(usual).expectSizes("", rightsize.Resize, 3000, 304)
	with(
		usual,
	).rightsize("").
		expect(t, 0, "From the VerticalPodAutoscaler vpa, which has given recommendations for 3 days")
	with(recommendation(days, "cpu: 4600m, memory: 100Mi", "memory: 9Gi")).expectSizes("", rightsize.Keep, 4000, 512)
	with(recommendation(days, "cpu: 4, memory: 700Mi", "memory: 9Gi")).expectSizes("", rightsize.Resize, 4000, 704)
	with(recommendation(time.Hour, "cpu: 1", "")).rightsize("").expect(t, 1, "the data covers 1 hour,")
	unsure := strings.Replace(usual, "conditions: [", `conditions: [{type: LowConfidence, status: "True"}, `, 1)
	with(unsure).rightsize("").expect(t, 1, "has the condition LowConfidence")
	with("").rightsize("").expect(t, 1, "From the metrics API")
}

func TestRightsizeFromASingleSample(t *testing.T) {
	c := oneOf(t, "web")
	c.rightsize("").expect(t, 1, "no sample from the metrics API: give --prometheus")
	c.add(sampleText, podName("Deployment", "web", "bbbbb"), "998765432n", "102400Ki")
	c.rightsize("").
		expect(t, 1, "a single sample of 1 pod", "4 0.999 -", "No advice: a single sample is too little data")
	c.expectSizes("--min-data 0", rightsize.Resize, 2000, 512)
	c.add(sampleText, podName("Deployment", "web", "bbbbb"), "4", "100Mi")
	c.rightsize("--min-data 0").expect(t, 1, "as it would if it polls")
}

func TestRightsizeRefusesBadFlags(t *testing.T) {
	file := func(text string) string {
		path := t.TempDir() + "/file"
		fixture.Write(t, path, []byte(text))
		return path
	}
	// None of these reaches a server.
	const server = " --prometheus https://prometheus.invalid"
	for line, want := range map[string]string{
		"--headroom -1":                                             "from 0 to 1000",
		"--window 1y" + server:                                      "from 1m to 90d",
		"--window week" + server:                                    "not a valid duration",
		"--window 1h" + server:                                      "lower --min-data",
		"--window 2d":                                               "--window is for Prometheus",
		"--prometheus-label a=b":                                    "is for Prometheus",
		"--prometheus-timeout 0s" + server:                          "give a time",
		"--prometheus prometheus.invalid:9090":                      "give a URL such as",
		"--prometheus http://me:secret@prometheus.invalid":          "not sent unencrypted",
		"--prometheus http://me:secret@prometheus.invalid%":         "give a URL such as",
		"--prometheus-service a/b" + server:                         "either",
		"--prometheus-service a/b":                                  "needs a cluster",
		"--prometheus-label a}=b" + server:                          "not the name of a label",
		"--prometheus-token-file x":                                 "are for --prometheus URL",
		"deploy/":                                                   "is not KIND/NAME",
		"--prometheus-token-file " + file("Bearer secret") + server: "the token and nothing else",
		"--prometheus-token-file " + file(strings.Repeat("x", 2<<20)) + server:             "over the limit of 1 MiB",
		"--prometheus-ca-file " + file("secret") + server:                                  "no certificate in PEM",
		"--prometheus http://prometheus.invalid --prometheus-token-file " + file("secret"): "not sent unencrypted",
	} {
		r := oneOf(t, "web").rightsize(line)
		r.expect(t, 2, want)
		if strings.Contains(r.errOut, "secret") {
			t.Errorf("%s prints a credential: %s", line, r.errOut)
		}
	}
}
