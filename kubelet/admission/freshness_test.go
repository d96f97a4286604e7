package admission_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

func TestTheNamedAgentMustRun(t *testing.T) {
	named := kubelet.PodRef{PodName: kubelet.PodName{Namespace: "numascout", Name: "agent"}, UID: "1"}
	successor := admission.PodEvidence{Ref: kubelet.PodRef{PodName: named.PodName, UID: "2"}, Agent: true, Ready: true}
	for name, c := range map[string]struct {
		agent         kubelet.PodRef
		evidence      admission.Evidence
		stale, caveat bool
	}{
		"ready":                   {agent: named, evidence: admission.Evidence{Pods: []admission.PodEvidence{{Ref: named, Ready: true}}}},
		"not ready":               {agent: named, evidence: admission.Evidence{Pods: []admission.PodEvidence{{Ref: named}}}, stale: true},
		"gone":                    {agent: named, stale: true},
		"replaced":                {agent: named, evidence: admission.Evidence{Pods: []admission.PodEvidence{successor}}, stale: true},
		"hidden":                  {agent: named, evidence: admission.Evidence{AgentHidden: true}, caveat: true},
		"unnamed, outside a pod":  {},
		"unnamed, gone from here": {evidence: admission.Evidence{ClusterHasAgents: true}, stale: true},
		"unnamed, running":        {evidence: admission.Evidence{ClusterHasAgents: true, Pods: []admission.PodEvidence{successor}}},
	} {
		got := admission.CheckFreshness(kubelet.Node{Agent: c.agent}, c.evidence)
		if (got.Stale != "") != c.stale || (got.Caveat != "") != c.caveat {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAPinnedPodMustBeInTheObject(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const guaranteed, burstable = corev1.PodQOSGuaranteed, corev1.PodQOSBurstable
	for name, c := range map[string]struct {
		host    *synthetic.Host
		amounts string
		qos     corev1.PodQOSClass
		age     time.Duration
		stale   bool
	}{
		"missing":                {lab(single, each), "cpu=2 memory=1Mi", guaranteed, time.Minute, true},
		"just started":           {lab(single, each), "cpu=2 memory=1Mi", guaranteed, 59 * time.Second, false},
		"present":                {lab(single, each).Hold("pod", "4-5", mi, "1"), "cpu=2 memory=1Mi", guaranteed, time.Hour, false},
		"only memory":            {lab(single, each), "cpu=100m memory=1Mi", guaranteed, time.Hour, true},
		"memory manager off":     {cpusOnly(lab(single, each)), "cpu=100m memory=1Mi", guaranteed, time.Hour, false},
		"Burstable":              {lab(single, each), "cpu=2", burstable, time.Hour, false},
		"a device":               {lab(single, each).Devices(gpu, "1"), "x.io/gpu=1", burstable, time.Hour, true},
		"no plugin has a device": {lab(single, each), "x.io/gpu=1", burstable, time.Hour, false},
	} {
		pod := c.host.Run("pod", synthetic.App("app", c.amounts))
		pod.Status.QOSClass, pod.Status.StartTime = c.qos, &metav1.Time{Time: now.Add(-c.age)}
		evidence := admission.Evidence{Now: now, Pods: []admission.PodEvidence{admission.EvidenceOf(pod)}}
		if got := admission.CheckFreshness(c.host.Topology, evidence); strings.Contains(got.Stale, "pinned pod") != c.stale {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
