package corpus_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/numascout/numascout/internal/query/tryconfig"
	"github.com/numascout/numascout/test/fixture"
)

// A real kubelet runs with its answer of /configz. So as a file, that must start, and leave the Node and its pods as they are.
func TestTryConfigFindsNoChangeInARealKubeletsOwnConfiguration(t *testing.T) {
	steps, machine := steps137(t)
	of137 := func(step string) func() string {
		return func() string {
			fixture.SetKubelet(t, machine, filepath.Join(steps, step))
			return machine
		}
	}
	of134 := func(step string) func() string { return func() string { return fixture.Step(t, step) } }
	for name, capture := range map[string]func() string{
		"the managers off":    of134("none/1-integer"),
		"hugepages":           of134("qos/6-hugepages"),
		"devices":             of134("devices/2-allocated"),
		"pod-level resources": of137("pod-managers/1-mixed"),
		"a deferred resize":   of137("resize/2-deferred"),
	} {
		root := capture()
		dir := clusterOf(t, root, auditCapture(t, root))
		fixture.Write(t, filepath.Join(dir, "configz.json"), fixture.Read(t, filepath.Join(root, "kubelet", "configz.json")))
		output, _ := numa(t, dir, "try-config configz.json --from cluster.json -o json")
		var answer tryconfig.Answer
		fixture.Must(t, json.Unmarshal([]byte(output), &answer))
		group := answer.Groups[0]
		if group.Verdict != tryconfig.Safe || group.Needs.Drain {
			t.Errorf("with %s, want Safe and no drain:\n%s", name, output)
			continue
		}
		node := group.Nodes[0]
		for resource, amount := range node.AllocatableNow {
			fixture.Expect(t, name+": the allocatable "+string(resource), true, amount.Equal(node.AllocatableThen[resource]))
		}
		for _, pod := range node.Pods {
			fixture.Expect(t, name+": whether the CPUs are pinned of "+pod.Pod.Name, pod.Now.CPUs, pod.Then.CPUs)
			fixture.Expect(t, name+": whether the memory is pinned of "+pod.Pod.Name, pod.Now.Memory, pod.Then.Memory)
		}
	}
}
