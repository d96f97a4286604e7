//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// Only one NUMA node has room for the pod "etl", whose init container takes all 4 CPUs there. List shows just the
// app container's one, so an object that is made without the checkpoints offers the other 3 to the pod "victim".
func TestAStalledMirrorCausesNoRefusal(t *testing.T) {
	const runs = 10
	l := startWithScheduler(t, "--set", "scheduler.replicas=1")
	l.submit(neverStarting(newPod("first", threeCPUs)), neverStarting(newPod("second", threeCPUs)))
	l.awaitAdmissions()
	mirror := strings.TrimPrefix(l.proc("mirror"), "/proc/")
	t.Cleanup(func() { l.guest("kill -CONT " + mirror) })

	for run := range runs {
		l.awaitExact()
		since := l.watchObjects()
		etl := neverStarting(newPod("etl", "cpu=1 memory=64Mi"))
		etl.Spec.InitContainers = []corev1.Container{container("init", "cpu=4 memory=64Mi", "true")}
		victim := scheduledBy(ourScheduler, neverStarting(newPod("victim", threeCPUs)))

		l.guest("kill -STOP " + mirror)
		l.submit(etl, victim)
		l.awaitCNR("the agent says that it is not current", func(object *cnr.CustomNodeResource) error {
			return hasCondition(object, kubelet.AllocationsCurrent, corev1.ConditionUnknown)
		})
		l.guest("kill -CONT " + mirror)
		l.awaitExact()

		pods := l.awaitAdmissions()
		l.must(differ(fmt.Sprint("refused in run ", run), nil, names(pods.refused)))
		l.must(differ(fmt.Sprint("waiting in run ", run), []string{"victim"}, names(pods.waiting)))
		checkCurrentVersionsCharge(l, since, "etl", 4)
		l.deletePods("victim")
		l.deletePods("etl")
	}
}

// checkCurrentVersionsCharge fails if a version that says that it is current gives the pod another number of CPUs.
func checkCurrentVersionsCharge(l *lab, since *history, name string, cpus int) {
	l.Helper()
	versions, _ := since.versions(l)
	for _, version := range versions {
		node, err := codec.FromCNR(&version)
		l.must(err)
		for _, pod := range node.Allocations.Pods {
			if pod.Pod.Name == name && node.Condition(kubelet.AllocationsCurrent).Status == kubelet.True {
				l.must(differ("CPUs in version "+version.ResourceVersion, cpus, pod.CPUs().Size()))
			}
		}
	}
}

func TestRoutineWorkLeavesNoWarning(t *testing.T) {
	l := start(t)
	before := l.agentWarnings()
	l.run(newPod("stays", "cpu=2 memory=64Mi"), newPod("goes", threeCPUs))
	l.awaitExact()

	since := l.watchObjects()
	l.deletePods("goes")
	l.awaitExact()
	versions, _ := since.versions(l)
	for _, version := range versions {
		l.must(hasCondition(&version, kubelet.AllocationsCurrent, corev1.ConditionTrue))
	}

	l.restartKubelet()
	l.awaitExact()
	time.Sleep(15 * time.Second) // A finding that began with the restart is raised within this time.
	l.forbidWarningsSince(before)
	versions, _ = since.versions(l)
	if slices.ContainsFunc(versions, func(version cnr.CustomNodeResource) bool { return len(version.Spec.Taints) > 0 }) {
		t.Error("the object was tainted")
	}
}

// forbidWarningsSince takes an earlier result of agentWarnings.
func (l *lab) forbidWarningsSince(before map[string]string) {
	l.Helper()
	for name, message := range l.agentWarnings() {
		if _, isOld := before[name]; !isOld {
			l.Errorf("there is a Warning Event: %s", message)
		}
	}
}

// agentWarnings returns the reason and the message of each Warning Event of the agent's, by the Event's name.
func (l *lab) agentWarnings() map[string]string {
	l.Helper()
	selector := metav1.ListOptions{FieldSelector: "type=Warning,source=" + kube.FieldManager}
	events, err := l.client().CoreV1().Events(metav1.NamespaceAll).List(l.Context(), selector)
	l.must(err)
	warnings := map[string]string{}
	for _, event := range events.Items {
		warnings[event.Name] = event.Reason + ": " + event.Message
	}
	return warnings
}
