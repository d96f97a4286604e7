package admission_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

func gone(names ...string) admission.Remedy {
	var r admission.Remedy
	for _, name := range names {
		r.Gone = append(r.Gone, kubelet.PodName{Namespace: "default", Name: name})
	}
	return r
}

func asks(container string, requests kubelet.Amounts) admission.Remedy {
	return admission.Remedy{Container: container, Requests: requests}
}

func TestRemedies(t *testing.T) {
	for name, c := range map[string]struct {
		host *synthetic.Host
		pod  string
		want []admission.Remedy
	}{
		"fewer CPUs, or the smallest pod that is enough": {
			lab(single, each).Hold("a", "4-7", mi, "1").Hold("b", "8-10", mi, "2").Hold("c", "12-15", mi, "3").Hold("d", "2", mi, "0"),
			"cpu=3 memory=1Mi", []admission.Remedy{asks("app", kubelet.Amounts{kubelet.CPU: 1}), gone("b")},
		},
		"two pods of one NUMA node": {
			machine(1, 2, 2, single).Hold("a", "0", mi, "0").Hold("b", "1", mi, "0").Hold("c", "2", mi, "0").Hold("d", "4-5", mi, "1").Hold("e", "6", mi, "1"),
			"cpu=4 memory=1Mi", []admission.Remedy{asks("app", kubelet.Amounts{kubelet.CPU: 1}), gone("e", "d")},
		},
		"less of two resources": {
			lab(single, each), "cpu=5 memory=1100Mi",
			[]admission.Remedy{asks("app", kubelet.Amounts{kubelet.CPU: 4, kubelet.Memory: gi})},
		},
		"another scope": {
			lab(single, perPod), "a: cpu=2 memory=1Mi; b: cpu=3 memory=1Mi",
			[]admission.Remedy{asks("b", kubelet.Amounts{kubelet.CPU: 2}), {Scope: each}},
		},
		"whole cores": {lab(single, each, "full-pcpus-only"), "cpu=3 memory=1Mi", []admission.Remedy{
			{Container: "app", Requests: kubelet.Amounts{kubelet.CPU: 4}, IsLarger: true},
		}},
		"a memory group": {
			lab(single, each).Hold("wide", "", 1200*mi, "0-1").Hold("wider", "", 1300*mi, "2-3"),
			"cpu=1 memory=64Mi", []admission.Remedy{gone("wide")},
		},
		"a looser policy as the last resort": {
			lab(single, each).Devices(gpu, "1").Devices(nic, "2"), "x.io/gpu=1 x.io/nic=1", []admission.Remedy{{Policy: bestEffort}},
		},
		"ordinary fit": {
			with(lab(single, each), func(h *synthetic.Host) { h.Run("hog", synthetic.App("app", "cpu=11500m")) }),
			"cpu=4 memory=1Mi", []admission.Remedy{asks("app", kubelet.Amounts{kubelet.CPU: 2}), gone("hog")},
		},
		"never a DaemonSet's pod": {
			with(machine(1, 1, 2, single), func(h *synthetic.Host) {
				h.Run("agent", synthetic.App("app", "cpu=10m")).OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: "agent", Controller: new(true)}}
			}),
			"cpu=4 memory=1Mi", []admission.Remedy{asks("app", kubelet.Amounts{kubelet.CPU: 3})},
		},
		"none for a pod that fits": {lab(single, each), "cpu=1 memory=1Mi", nil},
	} {
		if diff := cmp.Diff(c.want, remediesOf(nodeOf(c.host), podOf(c.pod))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// remediesOf allows every change, and moves the first pods that make room.
func remediesOf(node *admission.Node, pod *admission.Pod) []admission.Remedy {
	allowsAll := func(admission.Remedy) bool { return true }
	for gone := range node.WaysToMakeRoom(pod, func(kubelet.PodName) bool { return true }) {
		return node.Remedies(pod, gone, allowsAll)
	}
	return node.Remedies(pod, nil, allowsAll)
}
