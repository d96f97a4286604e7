package cgroup

import (
	"maps"
	"strings"
	"testing"

	"github.com/numascout/numascout/kubelet"
)

func TestByNodeSkipsWhatIsNotANode(t *testing.T) {
	got := maps.Collect(byNode([]byte("12 N0=0 N1=-4 N=3 Nx=1 N2 N99999=1 N250=7 total=9\n")))
	if !maps.Equal(got, map[int]int64{250: 7}) {
		t.Errorf("got %v", got)
	}
}

func FuzzCounters(f *testing.F) {
	f.Add([]byte("anon N0=4096 N8=0\n1 2 3"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for node, amount := range byNode(line(text, "anon ")) {
			if node < 0 || node > kubelet.MaxID || amount <= 0 {
				t.Errorf("node %d has %d", node, amount)
			}
		}
		for _, value := range numbers(text) {
			if value < 0 {
				t.Errorf("counter %d", value)
			}
		}
	})
}

func FuzzNames(f *testing.F) {
	f.Add("kubepods-burstable-pod1_2.slice")
	f.Add("cri-containerd-aa.scope")
	f.Fuzz(func(t *testing.T, name string) {
		if podUID(name) != "" && (isKubepods(name) || isQoSClass(name)) || !strings.Contains(name, containerID(name)) {
			t.Errorf("%q is pod %q and container %q", name, podUID(name), containerID(name))
		}
	})
}
