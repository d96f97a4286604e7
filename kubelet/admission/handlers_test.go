package admission_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

// Each fault is added to all those before it, and must then give the reason.
func TestOrderOfChecks(t *testing.T) {
	h, api := lab(single, each).Offer("ephemeral-storage", gi).Offer("x.io/licence", 1), apiPod("cpu=2 memory=100Mi ephemeral-storage=1Mi x.io/licence=1")
	others := func(name, amounts string) func() { return func() { h.Run(name, synthetic.App("app", amounts)) } }
	ports := []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	for _, step := range []struct {
		fault func()
		want  string
		by    admission.Component
	}{
		{func() { h.Node.Spec.Taints = []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectPreferNoSchedule}} }, "0/0", ""},
		{func() { h.Node.Spec.Taints[0].Effect = corev1.TaintEffectNoExecute }, "TaintToleration", admission.Scheduler},
		{func() { h.Node.Spec.Unschedulable = true }, "NodeUnschedulable", admission.Scheduler},
		{func() {
			api.Spec.Containers[0].Ports, h.Run("web", synthetic.App("app", "")).Spec.Containers[0].Ports = ports, ports
		}, "NodePorts", admission.Kubelet},
		{func() { api.Spec.NodeName = "other" }, "NodeName", admission.Kubelet},
		{func() { api.Spec.NodeSelector = map[string]string{"disk": "ssd"} }, "NodeAffinity", admission.Kubelet},
		{others("a", "x.io/licence=1"), "OutOfx.io/licence", admission.Kubelet},
		{others("b", "ephemeral-storage=1Gi"), "OutOfephemeral-storage", admission.Kubelet},
		{others("c", "memory=4Gi"), "OutOfmemory", admission.Kubelet},
		{others("d", "cpu=12001m"), "OutOfcpu", admission.Kubelet},
		{func() { h.Offer("pods", -105) }, "OutOfpods", admission.Kubelet},
		{func() { h.Hold("e", "2-15", 0, "") }, admission.TopologyAffinityError, admission.Kubelet},
		{func() { h.Node.Status.Conditions = append(h.Node.Status.Conditions, pressure(corev1.NodeDiskPressure)) }, "Evicted", admission.Kubelet},
	} {
		step.fault()
		if v := nodeOf(h).Predict(admission.NewPod(api)); brief(v) != step.want || v.RejectedBy != step.by {
			t.Fatalf("got %s by %q, want %s by %q", brief(v), v.RejectedBy, step.want, step.by)
		}
	}
}

func pressure(kind corev1.NodeConditionType) corev1.NodeCondition {
	return corev1.NodeCondition{Type: kind, Status: corev1.ConditionTrue}
}

func TestOrdinaryChecks(t *testing.T) {
	sysctl := func(name string) func(*synthetic.Host, *corev1.PodSpec) {
		return func(_ *synthetic.Host, spec *corev1.PodSpec) {
			spec.SecurityContext = &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: name}}}
		}
	}
	memoryPressure := func(h *synthetic.Host, _ *corev1.PodSpec) {
		h.Node.Status.Conditions[0] = pressure(corev1.NodeMemoryPressure)
	}
	for name, c := range map[string]struct {
		pod    string
		change func(*synthetic.Host, *corev1.PodSpec)
		want   string
	}{
		"memory pressure bars BestEffort": {"", memoryPressure, "Evicted"},
		"and nothing else":                {"cpu=1", memoryPressure, "/"},
		"a safe sysctl":                   {"", sysctl("net.ipv4.tcp_syncookies"), "/"},
		"an unsafe sysctl":                {"", sysctl("net.core.somaxconn"), "Unknown"},
		"a resource that the Node lacks":  {"x.io/gpu=1", func(*synthetic.Host, *corev1.PodSpec) {}, "NodeResourcesFit"},
		"a tolerated cordon": {"", func(h *synthetic.Host, spec *corev1.PodSpec) {
			h.Node.Spec.Unschedulable, spec.Tolerations = true, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}, "/"},
		"a taint settles what the books cannot": {"", func(h *synthetic.Host, _ *corev1.PodSpec) {
			h.Topology.Allocations, h.Node.Spec.Taints = nil, []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoSchedule}}
		}, "TaintToleration"},
		"a critical pod may evict": {"cpu=15", func(_ *synthetic.Host, spec *corev1.PodSpec) { spec.PriorityClassName = "system-node-critical" }, "Unknown"},
		"overhead counts":          {"cpu=14", func(_ *synthetic.Host, spec *corev1.PodSpec) { spec.Overhead = synthetic.Amounts("cpu=1m") }, "OutOfcpu"},
		"ended pods do not": {"cpu=14", func(h *synthetic.Host, _ *corev1.PodSpec) {
			h.Run("done", synthetic.App("app", "cpu=14")).Status.Phase = corev1.PodSucceeded
		}, "/"},
	} {
		h, api := lab(single, each), apiPod(c.pod)
		c.change(h, &api.Spec)
		if got := brief(nodeOf(h).Predict(admission.NewPod(api))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheKubeletIgnoresAResourceThatTheNodeLacks(t *testing.T) {
	if got := brief(nodeOf(lab(single, each)).PredictBound(podOf("x.io/gpu=1"))); got != "/" {
		t.Errorf("got %q", got)
	}
}

func TestWithoutANodeTheVerdictIsNUMAOnly(t *testing.T) {
	h := lab(single, each)
	h.Node = nil
	if f := nodeOf(h).Capacity(podOf("cpu=3 memory=1Mi"), admission.MaxReplicas); f.Replicas != 3 || !f.NUMAOnly {
		t.Errorf("got %d replicas, NUMA-only: %v", f.Replicas, f.NUMAOnly)
	}
}
