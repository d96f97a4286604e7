package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/query/rightsize"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// revision is the hash of every Deployment's template.
const revision = "7c9d5b6f48"

// sized is a made-up cluster whose pods have controllers.
type sized struct {
	tb          testing.TB
	hosts       []*synthetic.Host
	controllers map[string]*controller
	others      []json.RawMessage
}

// controller has the fields that Deployments, StatefulSets and DaemonSets share, and the strategies of each.
type controller struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas       int                               `json:"replicas,omitempty"`
		Selector       metav1.LabelSelector              `json:"selector"`
		Template       corev1.PodTemplateSpec            `json:"template"`
		Strategy       *appsv1.DeploymentStrategy        `json:"strategy,omitempty"`
		UpdateStrategy *appsv1.StatefulSetUpdateStrategy `json:"updateStrategy,omitempty"`
	} `json:"spec"`
}

// oneThreadLab is the lab's node with one thread a core, on which any number of CPUs is whole cores.
func oneThreadLab(name string) *synthetic.Host {
	hardware := synthetic.Hardware{Sockets: 2, NUMAPerSocket: 2, CoresPerNUMA: 4, Threads: 1, MemoryPerNUMA: synthetic.Gi}
	return synthetic.New(name, hardware).Reserve("0-1")
}

func newSized(tb testing.TB, hosts ...*synthetic.Host) *sized {
	if hosts == nil {
		hosts = []*synthetic.Host{oneThreadLab("node-1")}
	}
	return &sized{tb: tb, hosts: hosts, controllers: map[string]*controller{}}
}

// pin adds a pod that holds the CPUs and 512Mi on one of the first host's NUMA nodes. See own for the rest.
func (c *sized) pin(kind, name, suffix, cpus string) *corev1.Pod {
	h := c.hosts[0]
	numa := h.Topology.Machine.NUMAOf(synthetic.IDs(cpus))
	h.Hold(podName(kind, name, suffix), cpus, 512*mi, numa.String())
	return c.own(kind, name, h.Pods[len(h.Pods)-1])
}

func podName(kind, name, suffix string) string {
	if kind == "Deployment" {
		return name + "-" + revision + "-" + suffix
	}
	return strings.TrimSuffix(name+"-"+suffix, "-")
}

// own gives a pod a controller, which the first of its pods lends its template. The kind Pod gives it none.
func (c *sized) own(kind, name string, pod *corev1.Pod) *corev1.Pod {
	pod.CreationTimestamp = metav1.NewTime(time.Now().Add(-100 * time.Hour))
	pod.Status.StartTime = new(pod.CreationTimestamp)
	if kind == "Pod" {
		return pod
	}
	pod.Labels = map[string]string{"app": name}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, UID: "owner", Controller: new(true)}
	if kind == "Deployment" {
		owner.Kind, owner.Name = "ReplicaSet", name+"-"+revision
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = revision
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	if !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, kind) {
		return pod
	}
	if c.controllers[name] == nil {
		object := &controller{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: kind}}
		object.Namespace, object.Name = pod.Namespace, name
		object.Spec.Selector.MatchLabels = map[string]string{"app": name}
		object.Spec.Template.Labels = object.Spec.Selector.MatchLabels
		object.Spec.Template.Spec = *pod.Spec.DeepCopy()
		object.Spec.Template.Spec.NodeName = ""
		c.controllers[name] = object
	}
	if kind != "DaemonSet" {
		c.controllers[name].Spec.Replicas++
	}
	return pod
}

// edit changes the spec of a controller's template, and of all its pods.
func (c *sized) edit(name string, change func(*corev1.PodSpec)) {
	change(&c.controllers[name].Spec.Template.Spec)
	for _, h := range c.hosts {
		for _, pod := range h.Pods {
			if pod.Labels["app"] == name {
				change(&pod.Spec)
			}
		}
	}
}

func fromYAML(tb testing.TB, text string) json.RawMessage {
	object, err := yaml.YAMLToJSON([]byte(text))
	fixture.Must(tb, err)
	return object
}

func (c *sized) add(format string, args ...any) {
	c.others = append(c.others, fromYAML(c.tb, fmt.Sprintf(format, args...)))
}

const (
	vpaText = `{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler,
		metadata: {name: vpa, namespace: default},
		spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}, updatePolicy: {updateMode: "Off"},
		resourcePolicy: {containerPolicies: [%s]}}, status: {%s}}`
	spdText = `{apiVersion: workload.katalyst.kubewharf.io/v1alpha1, kind: ServiceProfileDescriptor,
		metadata: {name: profile, namespace: default},
		spec: {targetRef: {apiVersion: apps/v1, kind: %s, name: %s}, %s}, status: {%s}}`
	limitRangeText = `{apiVersion: v1, kind: LimitRange, metadata: {name: limits, namespace: default},
		spec: {limits: [%s]}}`
	sampleText = `{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: %s, namespace: default},
		timestamp: "2026-01-05T09:00:00Z", window: 15.2s, containers: [{name: app, usage: {cpu: %s, memory: %s}}]}`
)

// recommendation is the status of a VPA that has recommended for the given time.
func recommendation(age time.Duration, target, upperBound string) string {
	return fmt.Sprintf(`conditions: [{type: RecommendationProvided, status: "True", lastTransitionTime: %q}],
		recommendation: {containerRecommendations: [{containerName: app, target: {%s}, upperBound: {%s}}]}`,
		time.Now().Add(-age).UTC().Format(time.RFC3339), target, upperBound)
}

func (c *sized) file() string {
	var objects []any
	for _, h := range c.hosts {
		objects = append(objects, h.Node, codec.ToCNR(h.Topology))
		for _, pod := range h.Pods {
			objects = append(objects, pod)
		}
	}
	for _, object := range c.controllers {
		objects = append(objects, object)
	}
	for _, object := range c.others {
		objects = append(objects, object)
	}
	return jsonFile(c.tb, objects...)
}

func (c *sized) rightsize(line string, more ...string) result {
	return numa(c.tb, "rightsize "+line, append(more, "--from", c.file())...)
}

func (c *sized) answer(line string) (answer rightsize.Answer) {
	c.tb.Helper()
	r := c.rightsize(line + " -o json")
	if err := json.Unmarshal([]byte(r.out), &answer); err != nil {
		c.tb.Fatalf("%v: %s", err, r.errOut)
	}
	return answer
}

// usage is one container's history.
type usage struct {
	pod string
	// container is app unless it is set, and none stands for the pod's own cgroup. labels are added to the usual ones.
	container, labels string
	// from and until are ages.
	from, until time.Duration
	// cpus gives the usage at an age.
	cpus func(age time.Duration) float64
	mib  func(age time.Duration) float64
	// resetEvery restarts the counter.
	resetEvery time.Duration
}

func constant(value float64) func(time.Duration) float64 {
	return func(time.Duration) float64 { return value }
}

// pulse is high for the first minutes of each period, and otherwise low.
func pulse(low, high float64, length, period time.Duration) func(time.Duration) float64 {
	return func(age time.Duration) float64 {
		if (age+period/2)%period < length {
			return high
		}
		return low
	}
}

// openMetrics writes the two series of each container, with the labels that the kubelet's cAdvisor gives them.
func openMetrics(now time.Time, scrapeInterval time.Duration, usages []usage) string {
	var cpu, memory strings.Builder
	for _, u := range usages {
		container := cmp.Or(u.container, "app")
		if container == "none" {
			container = ""
		}
		labels := fmt.Sprintf(
			`namespace="default",pod=%q,container=%q,id="/kubepods/%s"%s`,
			u.pod,
			container,
			container,
			u.labels,
		)
		var seconds float64
		for age := u.from; age >= u.until; age -= scrapeInterval {
			if u.resetEvery != 0 && age%u.resetEvery == 0 {
				seconds = 0
			}
			seconds += u.cpus(age) * scrapeInterval.Seconds()
			at := now.Add(-age).Unix()
			fmt.Fprintf(&cpu, "container_cpu_usage_seconds_total{cpu=\"total\",%s} %g %d\n", labels, seconds, at)
			fmt.Fprintf(&memory, "container_memory_working_set_bytes{%s} %g %d\n", labels, u.mib(age)*mi, at)
		}
	}
	return cpu.String() + memory.String()
}
