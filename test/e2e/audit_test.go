//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// The two share a test so that usage's window of a minute fills while the drift is checked.
func TestDriftAndUsage(t *testing.T) {
	l := start(t)
	l.expectDrift = true
	pinned := newPod("pinned", "cpu=2 memory=64Mi")
	// Three CPUs do not fit NUMA node 0, where a lost id would also end up.
	burner := newPod(
		"burner",
		"cpu=3 memory=300Mi",
		"sh",
		"-c",
		"dd if=/dev/zero bs=200M count=1 | sleep inf & while :; do :; done",
	)
	l.run(pinned, burner)
	checkWidenedCpusetIsReportedAndClears(l, *pinned)
	checkUsageShowsOnItsNUMANode(l, *burner)
}

func checkWidenedCpusetIsReportedAndClears(l *lab, pod corev1.Pod) {
	cpuset := l.cgroup(pod, "app") + "/cpuset.cpus"
	assigned := l.guest("cat " + cpuset)
	awaitDrift(l, false)

	// The kubelet writes a cpuset once more at its first reconcile, which could undo a single write.
	l.awaitCNR("the widened cpuset is noticed", func(object *cnr.CustomNodeResource) error {
		l.guest("echo 0-15 >" + cpuset)
		return hasCondition(object, kubelet.PinningEnforced, corev1.ConditionFalse)
	})
	awaitDrift(l, true)
	l.await("the pod has an Event", func() error {
		events, err := get[corev1.EventList](
			"events",
			"--field-selector",
			fmt.Sprintf("involvedObject.uid=%s,reason=%s", pod.UID, kubelet.CPUDrift),
		)
		return errors.Join(err, differ("Events", 1, len(events.Items)))
	})
	l.save("status-drift.txt", l.numascout("status"))

	l.guest("echo " + assigned + " >" + cpuset)
	awaitDrift(l, false)
}

func awaitDrift(l *lab, want bool) {
	l.Helper()
	enforced := map[bool]corev1.ConditionStatus{true: corev1.ConditionFalse, false: corev1.ConditionTrue}[want]
	l.awaitCNR(
		fmt.Sprintf("finding, taint and condition say drift=%t", want),
		func(object *cnr.CustomNodeResource) error {
			node, err := codec.FromCNR(object)
			return errors.Join(err, hasCondition(object, kubelet.PinningEnforced, enforced),
				differ("tainted", want, slices.Contains(node.Taints, kubelet.TaintDrift)),
				differ("found", want, slices.ContainsFunc(node.Findings, func(f kubelet.Finding) bool {
					return f.Kind == kubelet.CPUDrift && f.Pod.Name == "pinned" && f.Container == "app"
				})))
		},
	)
}

func checkUsageShowsOnItsNUMANode(l *lab, pod corev1.Pod) {
	// The file is cpuset.mems.effective under cgroup v2, and cpuset.effective_mems under v1.
	home := l.guest("shopt -s nullglob; cat " + l.cgroup(pod, "app") + "/cpuset.{mems.eff*,effective_mem*}")
	if !slices.Contains([]string{"1", "2", "3"}, home) {
		l.Fatalf("the container's memory is on NUMA nodes %q", home)
	}
	l.await("one CPU and 200 MiB show on NUMA node "+home+" alone", func() (err error) {
		metrics := l.metrics()
		for _, numa := range []string{"0", "1", "2", "3"} {
			labels := fmt.Sprintf(`{group="dedicated",numa=%q}`, numa)
			cores := metrics["numascout_cpu_usage_cores"+labels]
			mebibytes := metrics["numascout_memory_usage_bytes"+labels] / (1 << 20)
			if numa == home && (cores < 0.7 || cores > 1.3 || mebibytes < 190 || mebibytes > 220) ||
				numa != home && (cores > 0.05 || mebibytes > 10) {
				err = errors.Join(err, fmt.Errorf("NUMA node %s has %.2f CPUs and %.0f MiB", numa, cores, mebibytes))
			}
		}
		return err
	})
}
