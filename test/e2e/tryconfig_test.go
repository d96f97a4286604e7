//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/query/tryconfig"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

// noPinning takes out of the lab's file all that a default kubelet lacks.
const noPinning = `{"cpuManagerPolicy": null, "memoryManagerPolicy": null, "topologyManagerPolicy": null,
	"topologyManagerScope": null, "reservedSystemCPUs": null, "reservedMemory": null}`

// overDefaults returns the setting with which the lab's kubelet has the fields, and otherwise no pinning.
func (l *lab) overDefaults(file string) string {
	l.Helper()
	fields, err := yaml.YAMLToJSON([]byte(file))
	l.must(err)
	merged, err := jsonpatch.MergeMergePatches([]byte(noPinning), fields)
	l.must(err)
	return "LAB_KUBELET_CONFIG=" + string(merged)
}

// tryConfig waits until the node's answer is known, and returns it.
func (l *lab) tryConfig(name, file string) tryconfig.Group {
	l.Helper()
	path := filepath.Join(l.TempDir(), "config.yaml")
	fixture.Write(l, path, []byte(file))
	var answer tryconfig.Answer
	l.await("try-config knows what "+name+" would do", func() error {
		answer = tryconfig.Answer{}
		out := l.numa("try-config", path, "-o", "json")
		l.must(json.Unmarshal([]byte(out), &answer))
		if answer.Groups[0].Cause != "" {
			return fmt.Errorf("it says %s", out)
		}
		return nil
	})
	l.save("try-config-"+name+".txt", l.numa("try-config", path))
	l.must(differ("what was not checked", nil, answer.Unchecked))
	return answer.Groups[0]
}

func TestTryConfigLeadsFromADefaultKubeletToPinning(t *testing.T) {
	l := start(t)
	l.resetKubeletAfterwards()
	l.ok(try("", "env", l.overDefaults("{}"), script(), "kubelet", "--reset"))
	l.awaitCNR("the managers are off", func(object *cnr.CustomNodeResource) error {
		node, err := codec.FromCNR(object)
		return errors.Join(err, differ("the CPU manager", kubelet.ManagerOff, node.Config.CPUManager),
			hasCondition(object, kubelet.AllocationsCurrent, corev1.ConditionTrue))
	})
	manifests := map[string]string{
		"three": "cpu=3 memory=64Mi", "two": "cpu=2 memory=64Mi", "fraction": "cpu=500m memory=64Mi", "burstable": "cpu=100m",
	}
	newPods := func() (pods []*corev1.Pod) {
		for name, limits := range manifests {
			pods = append(pods, newPod(name, limits))
		}
		return pods
	}
	l.run(newPods()...)

	// The file that people write first lacks the reservations.
	const naive = "{cpuManagerPolicy: static, memoryManagerPolicy: Static, topologyManagerPolicy: single-numa-node}"
	l.must(differ("the verdict on the file without reservations", tryconfig.DoesNotStart, l.tryConfig("naive", naive).Verdict))

	var comparison tryconfig.Comparison
	l.save("try-config-comparison.txt", l.numa("try-config"))
	l.must(json.Unmarshal([]byte(l.numa("try-config", "-o", "json")), &comparison))
	if comparison.Best == nil || comparison.Best.Policy != kubelet.PolicySingleNUMANode || !comparison.Best.PinsMemory {
		l.Fatalf("the best is %+v, want single-numa-node with static memory", comparison.Best)
	}
	best := comparison.Configurations[0].File
	l.must(differ("the verdict on the best", tryconfig.Safe, l.tryConfig("best", best).Verdict))

	// No NUMA node has five CPUs.
	manifests["wide"] = "cpu=5 memory=64Mi"
	l.run(newPod("wide", manifests["wide"]))
	foretold := l.tryConfig("wide", best)
	l.must(differ("the verdict with a wide pod", tryconfig.RefusesPods, foretold.Verdict))
	l.must(differ("whether a drain is needed", true, foretold.Needs.Drain))

	l.deleteAllPods()
	l.guest(`pid=$(</run/kubelet.pid); kill "$pid"; while [[ -d /proc/$pid ]]; do sleep 0.2; done`)
	l.guest("cd /var/lib/kubelet && rm " + strings.Join(foretold.Needs.Delete, " "))
	l.restartKubelet(l.overDefaults(best))
	l.await("the Node's allocatable is as foretold", func() error {
		node, err := get[corev1.Node]("node", nodeName)
		for name, amount := range foretold.Nodes[0].AllocatableThen {
			actual := node.Status.Allocatable[name]
			err = errors.Join(err, differ(string(name), amount.MilliValue(), actual.MilliValue()))
		}
		return err
	})
	pods := newPods()
	l.offer(pods...)
	l.awaitExact()
	l.checkFates(foretold.Nodes[0].Pods, pods)

	l.deleteAllPods()
	if _, err := tryRestartKubelet(l.overDefaults(naive)); err == nil {
		l.Fatal("the kubelet has started with the file that try-config says it does not start with")
	}
	// The missing reservation must be the cause, and not a checkpoint.
	l.must(lacks(l.guest("tail -n 20 /var/log/kubelet.log"), "unable to determine reserved CPU resources"))
}

// checkFates compares each pod with what was foretold, by its status and by what the kubelet has assigned to it.
func (l *lab) checkFates(foretold []tryconfig.Pod, pods []*corev1.Pod) {
	l.Helper()
	object, err := get[cnr.CustomNodeResource]("kcnr", nodeName)
	l.must(err)
	node, err := codec.FromCNR(&object)
	l.must(err)
	for _, pod := range pods {
		name := kubelet.PodName{Namespace: pod.Namespace, Name: pod.Name}
		fate := tryconfig.Pod{Outcome: admission.Admit}
		if at := slices.IndexFunc(foretold, func(other tryconfig.Pod) bool { return other.Pod == name }); at >= 0 {
			fate = foretold[at]
		}
		var cpuNodes, memoryNodes kubelet.IDSet
		for _, assignment := range node.AssignmentsOf(name) {
			cpuNodes, memoryNodes = node.Machine.NUMAOf(assignment.CPUs()), assignment.Containers[0].MemoryNUMA()
		}
		isAligned := cpuNodes.Size() == 1 && cpuNodes.Equal(memoryNodes)
		l.must(errors.Join(
			differ("whether "+pod.Name+" runs", fate.Outcome == admission.Admit, pod.Status.Phase == corev1.PodRunning),
			differ("why "+pod.Name+" is refused", fate.Reason, pod.Status.Reason),
			differ("whether the CPUs of "+pod.Name+" are pinned", fate.Then.CPUs, !cpuNodes.IsEmpty()),
			differ("whether the memory of "+pod.Name+" is pinned", fate.Then.Memory, !memoryNodes.IsEmpty()),
			differ("whether "+pod.Name+" is aligned", fate.Then.Aligned != nil && *fate.Then.Aligned, isAligned)))
	}
}
