package plugin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func TestRightsizeAdvisesWholeCores(t *testing.T) {
	for _, c := range []struct {
		holds, uses string
		want        int64
	}{
		{"4-7", "500m", 2000},
		{"4-7", "2200m", 4000},
		{"4-6", "500m", 2000},
		// An odd number that is enough stays.
		{"4-6", "2200m", 3000},
		{"4", "500m", 1000},
	} {
		cluster := newSized(t, synthetic.Lab("node-1"))
		cluster.add(sampleText, cluster.pin("StatefulSet", "db", "0", c.holds).Name, c.uses, "100Mi")
		advised := cluster.answer("--min-data 0").Workloads[0].Containers[0].CPU.Advised
		fixture.Expect(t, fmt.Sprintf("the advice for CPUs %s of which %s is used", c.holds, c.uses), c.want, advised)
	}
}

func TestRightsizeWarnsOfAnAutoscalerThatWillUnpin(t *testing.T) {
	var answer rightsize.Answer
	fixture.Must(t, json.Unmarshal([]byte(inCase(t, "vpa-will-unpin", "rightsize -o json --from @cluster.json").out), &answer))
	if advice := answer.Workloads[0]; advice.Verdict != rightsize.Keep || !advice.AutoscalerUnpins {
		t.Errorf("want Keep and a warning, got %+v", advice)
	}
	inCase(t, "vpa-will-unpin", "rightsize --from @cluster.json").
		expect(t, 1, "is active (updateMode Recreate)", `will give container "app" of the next pod 3850m of CPU, and so no exclusive CPUs`)
}

// autoscaler is a VerticalPodAutoscaler of the Deployment web, whose container has 4 CPUs and 512Mi.
type autoscaler struct {
	mode, policy, target string
	isRounded            bool
}

func (a autoscaler) addTo(c *sized) {
	status := ""
	if a.target != "" {
		status = recommendation(100*time.Hour, a.target, a.target)
	}
	text := strings.Replace(
		fmt.Sprintf(vpaText, "web", "{containerName: '*', "+a.policy+"}", status),
		`"Off"`,
		fmt.Sprintf("%q", a.mode),
		1,
	)
	if a.isRounded {
		text = strings.Replace(text, "name: vpa,", `name: vpa, annotations: {vpa-post-processor.kubernetes.io/app_integerCPU: "true"},`, 1)
	}
	c.add("%s", text)
}

func TestWhatAnAutoscalerDoesToPinning(t *testing.T) {
	const (
		fractional   = "cpu: 3850m, memory: 512Mi"
		whole        = "cpu: 4, memory: 512Mi"
		requestsOnly = "controlledValues: RequestsOnly"
	)
	for name, c := range map[string]struct {
		autoscaler
		// says is empty where there must be no warning.
		says   string
		unpins bool
	}{
		"off":                    {autoscaler{mode: "Off", target: fractional}, "", false},
		"the default mode":       {autoscaler{target: fractional}, "3850m of CPU", true},
		"only new pods":          {autoscaler{mode: "Initial", target: fractional}, "3850m of CPU", true},
		"in place":               {autoscaler{mode: "InPlaceOrRecreate", target: fractional}, "3850m of CPU", true},
		"the container is off":   {autoscaler{policy: `mode: "Off"`, target: fractional}, "", false},
		"only memory":            {autoscaler{policy: "controlledResources: [memory]", target: "memory: 300Mi"}, "", false},
		"no recommendation yet":  {autoscaler{}, "may give", false},
		"whole by a bound":       {autoscaler{policy: "minAllowed: {cpu: 4}", target: fractional}, "may give", false},
		"fixed by both bounds":   {autoscaler{policy: "minAllowed: {cpu: 4}, maxAllowed: {cpu: 4}", target: fractional}, "", false},
		"rounded":                {autoscaler{target: whole, isRounded: true}, "", false},
		"rounding is not on":     {autoscaler{target: fractional, isRounded: true}, "works only if the recommender runs with", true},
		"rounded and then bound": {autoscaler{policy: "maxAllowed: {cpu: 3500m}", target: whole, isRounded: true}, "whole numbers", true},
		"a lower CPU request":    {autoscaler{policy: requestsOnly, target: "cpu: 3"}, "a cpu request of 3, below its limit", true},
		"a lower memory request": {autoscaler{policy: requestsOnly, target: "cpu: 4100m, memory: 300Mi"}, "request of 300Mi, below", true},
		"requests at the limits": {autoscaler{policy: requestsOnly, target: "cpu: 4100m, memory: 1Gi"}, "may give", false},
		"requests held there":    {autoscaler{policy: requestsOnly + ", minAllowed: {" + whole + "}", target: "cpu: 1"}, "", false},
	} {
		cluster := oneOf(t, "web")
		c.addTo(cluster)
		advice := cluster.answer("").Workloads[0]
		notes := strings.Join(advice.Notes, "\n")
		if advice.AutoscalerUnpins != c.unpins || !strings.Contains(notes, c.says) ||
			strings.Contains(notes, "is active") != (c.says != "") {
			t.Errorf("%s: want %q and %t, got %t with:\n%s", name, c.says, c.unpins, advice.AutoscalerUnpins, notes)
		}
	}
}

func TestAnAutoscalerIsJudgedByTheNodeAndTheTemplate(t *testing.T) {
	cores := newSized(t, synthetic.Lab("node-1").Policy(kubelet.PolicySingleNUMANode, kubelet.ScopeContainer, kubelet.OptionFullCores))
	cores.pin("Deployment", "web", "bbbbb", "4-7")
	autoscaler{target: "cpu: 3", isRounded: true}.addTo(cores)
	cores.rightsize("").expect(t, 1, "3 CPUs, which full-pcpus-only refuses")

	// The autoscaler has unpinned the running pod already. The summary of several workloads names it too.
	already := oneOf(t, "web")
	already.hosts[0].Pods[0].Spec.Containers[0] = synthetic.App("app", "cpu=3850m memory=512Mi")
	already.pin("StatefulSet", "db", "0", "8-11")
	autoscaler{target: "cpu: 3850m"}.addTo(already)
	already.rightsize("").expect(t, 1, "will unpin the next pod of default/deployment/web.")

	shared := oneOf(t, "web")
	shared.edit("web", func(spec *corev1.PodSpec) { spec.Containers[0] = synthetic.App("app", "cpu=1500m memory=512Mi") })
	autoscaler{target: "cpu: 1200m"}.addTo(shared)
	shared.rightsize("").lacks(t, "is active")
}
