//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/kubelet"
)

func TestPodsSaysWhatTheKubeletGaveEachPod(t *testing.T) {
	l := start(t)
	pinned := newPod("pinned", "cpu=2 memory=64Mi")
	spoilt := newPod("spoilt", "cpu=1 memory=64Mi")
	spoilt.Spec.Containers = append(spoilt.Spec.Containers, container("helper", ""))
	l.run(pinned, spoilt)
	wide := newPod("wide", "cpu=5 memory=64Mi")
	l.offer(wide)
	l.must(differ("the phase of wide", corev1.PodFailed, wide.Status.Phase))
	l.awaitExact()

	rows := map[string]pods.Pod{}
	l.await("each pod has its verdict", func() error {
		var list struct{ Items []pods.Pod }
		l.must(json.Unmarshal([]byte(l.numa("pods", "-o", "json")), &list))
		for _, row := range list.Items {
			rows[row.Metadata.Name] = row
		}
		return errors.Join(
			differ("pinned", pods.Aligned, rows["pinned"].Verdict),
			differ("spoilt", pods.NotPinned, rows["spoilt"].Verdict),
			differ("wide", pods.Refused, rows["wide"].Verdict),
		)
	})
	cpuset, err := kubelet.ParseIDSet(l.guest("cat " + l.cgroup(*pinned, "app") + "/cpuset.cpus"))
	l.must(err)
	l.must(differ("the CPUs of pinned", cpuset.String(), rows["pinned"].CPUs.String()))
	l.must(lacks(l.numa("pods", "--problems"), `container "helper" has no cpu limit`, "TopologyAffinityError"))
	description := l.numa("describe", "pod/pinned")
	l.must(lacks(description, "default/pinned is pinned and aligned"))
	l.save("pods.txt", l.numa("pods", "-A", "-o", "wide")+description+l.numa("top"))
}
