//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/numascout/numascout/cmd/kubectl-numa/command"
	"github.com/numascout/numascout/internal/query/why"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/fixture"
)

// numa runs kubectl numa against the lab, and returns what it printed.
func (l *lab) numa(args ...string) string {
	l.Helper()
	var out, errOut strings.Builder
	streams := genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: &errOut}
	if status := command.Run(l.Context(), append(args, "--kubeconfig", l.kubeconfig()), streams, ""); status > 1 {
		l.Fatalf("kubectl numa %q: %s", args, &errOut)
	}
	return out.String()
}

// explain waits until the refusal is explained from the agent's record of it.
func (l *lab) explain(pod *corev1.Pod) why.Explanation {
	l.Helper()
	var answer struct{ Explanations []why.Explanation }
	l.await("why has the record of "+pod.Name, func() error {
		out := l.numa("why", pod.Name, "-o", "json")
		l.must(json.Unmarshal([]byte(out), &answer))
		if len(answer.Explanations) != 1 || answer.Explanations[0].Basis != why.BasisRecord || answer.Explanations[0].Remedies == nil {
			return fmt.Errorf("it says %s", out)
		}
		return nil
	})
	return answer.Explanations[0]
}

func TestFitCountsWhatTheKubeletAdmits(t *testing.T) {
	l := start(t)
	l.run(newPod("resident", "cpu=3 memory=300Mi"))
	l.awaitExact()
	var answer struct{ Nodes []admission.Capacity }
	l.must(json.Unmarshal([]byte(l.numa("fit", "--cpu", "2", "--memory", "64Mi", "-o", "json")), &answer))
	predicted := answer.Nodes[0].Replicas

	pods := make([]*corev1.Pod, predicted+1)
	for i := range pods {
		pods[i] = newPod(fmt.Sprint("replica-", i), "cpu=2 memory=64Mi")
	}
	l.offer(pods...)
	admitted := 0
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning {
			admitted++
		}
	}
	if predicted == 0 || admitted != predicted {
		t.Errorf("fit said %d replicas, and the kubelet admitted %d of %d", predicted, admitted, len(pods))
	}
}

func TestWhyNamesAnInitContainersLeftovers(t *testing.T) {
	l := start(t)
	etl := newPod("etl", "cpu=1 memory=100Mi")
	etl.Spec.InitContainers = []corev1.Container{container("unpack", "cpu=4 memory=400Mi", "true")}
	l.run(etl)
	l.run(newPod("db", "cpu=4 memory=256Mi"), newPod("cache", "cpu=4 memory=128Mi"))
	l.awaitExact()
	web := newPod("web", "cpu=3 memory=64Mi")
	l.offer(web)

	e := l.explain(web)
	l.save("top.txt", l.numa("top")+l.numa("top", "--numa"))
	text := l.numa("why", "web")
	l.save("why-init.txt", text)
	if !strings.Contains(text, "default/etl holds 4 CPUs, 3 left by its") || len(e.Remedies) != 2 ||
		fmt.Sprint(e.Remedies[1].Gone) != "[default/etl]" {
		t.Fatalf("the blocker is not named: %+v", e)
	}
	l.run(newPod("smaller", fmt.Sprintf("cpu=%d memory=64Mi", e.Remedies[0].Requests[kubelet.CPU])))
	l.deletePods("smaller", e.Remedies[1].Gone[0].Name)
	l.run(newPod("web-again", "cpu=3 memory=64Mi"))
}

func TestWhyNamesAMemoryGroup(t *testing.T) {
	l := start(t)
	l.restartKubelet("LAB_TOPOLOGY_POLICY=restricted")
	t.Cleanup(func() { l.restartKubelet() })
	l.awaitExact()
	l.run(newPod("wide", "cpu=500m memory=1200Mi"))
	l.run(newPod("wide2", "cpu=6 memory=1200Mi"))
	l.awaitExact()
	small := newPod("small", "cpu=1 memory=64Mi")
	l.offer(small)

	e := l.explain(small)
	text := l.numa("why", "small")
	l.save("why-group.txt", text)
	byEnding := slices.IndexFunc(e.Remedies, func(r admission.Remedy) bool { return len(r.Gone) == 1 })
	if !strings.Contains(text, "default/wide has memory across NUMA 0-1") || byEnding < 0 {
		t.Fatalf("the blocker is not named: %+v", e)
	}
	l.deletePods(e.Remedies[byEnding].Gone[0].Name)
	l.run(newPod("small-again", "cpu=1 memory=64Mi"))
}

func TestWhyNamesARefusedResize(t *testing.T) {
	l := start(t)
	if !l.canResizePods() {
		t.Skip("this API server has no subresource pods/resize")
	}
	l.run(newPod("pinned", "cpu=1 memory=64Mi"))
	l.awaitExact()
	l.checkThatAPinnedPodIsNotResized("pinned")

	var answer why.Answer
	out := l.numa("why", "pinned", "-o", "json")
	l.must(json.Unmarshal([]byte(out), &answer))
	l.save("why-resize.txt", l.numa("why", "pinned"))
	if len(answer.Resizes) != 1 || answer.Resizes[0].Recreated == nil {
		t.Fatalf("the resize is not explained: %s", out)
	}
	resize := answer.Resizes[0]
	fixture.Expect(t, "the reason", corev1.PodReasonInfeasible, resize.Reason)
	fixture.Expect(
		t,
		"the change",
		[]why.SizeChange{{Container: "app", Resource: corev1.ResourceCPU, Holds: "1", Asks: "2"}},
		resize.Changes,
	)
	fixture.Expect(t, "where a new pod fits", []string{nodeName}, resize.Recreated.FitsOn)
	l.deletePods("pinned")
	l.run(newPod("recreated", "cpu=2 memory=64Mi"))
}
