package uninstall

import (
	"strings"
	"testing"

	"github.com/numascout/numascout/kubelet"
)

func TestAReleaseKnowsItsOwnPods(t *testing.T) {
	long := strings.Repeat("a", 53) + "-numascout"
	for _, c := range []struct {
		release, namespace, pod string
		want                    bool
	}{
		{"numascout", "kube-system", "numascout-x7k2p", true},
		{"numascout", "other", "numascout-x7k2p", false},
		{"numascout", "kube-system", "numascout-gpu-x7k2p", false},
		{"numascout-gpu", "kube-system", "numascout-x7k2p", false},
		{"numascout-gpu", "kube-system", "numascout-nic-x7k2p", false},
		{"numascout", "", "", false},
		{long, "kube-system", long[:58] + "x7k2p", true},
	} {
		release := Release{Namespace: "kube-system", Name: c.release}
		pod := kubelet.PodRef{PodName: kubelet.PodName{Namespace: c.namespace, Name: c.pod}}
		if got := release.hasPod(pod); got != c.want {
			t.Errorf("release %s has the pod %s: got %t, want %t", c.release, pod, got, c.want)
		}
	}
}
