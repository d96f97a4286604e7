//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/numascout/numascout/test/fixture"
)

func TestUpgradeAndRollbackWhilePinnedPodsArrive(t *testing.T) {
	l := &lab{T: t}
	t.Cleanup(l.deleteAllPods)
	t.Cleanup(l.logStateOnFailure)
	if !l.hasMinor(33) {
		t.Skip("the previous release's scheduler needs /configz, which the agent can read from Kubernetes 1.33")
	}
	previous := l.buildPreviousRelease()
	l.ok(try("", script(), "load", filepath.Join(previous.dir, "dist", "numascout-scheduler-image.tar")))
	l.helm("uninstall", "numascout", "--ignore-not-found")
	l.awaitReleaseGone()
	awaitRelease := func() {
		l.awaitRollout()
		l.awaitSchedulerRollout()
	}
	values := "--set=image.pullPolicy=Never,scheduler.enabled=true," + patientLease + "," + oneNodesMemory
	l.helm("install", "numascout", filepath.Join(previous.dir, "deploy", "chart"), values, "--set=image.tag=previous")
	awaitRelease()

	// Five CPUs are left, at most two of them on one NUMA node. A scheduler that went by totals would bind too-wide.
	for i := range 3 {
		l.submit(scheduledBy(ourScheduler, neverStarting(newPod(fmt.Sprint("resident-", i), threeCPUs))))
	}
	l.await("the residents are admitted", func() error { return differ("admitted pods", 3, len(l.pods().admitted)) })
	l.submit(scheduledBy(ourScheduler, neverStarting(newPod("too-wide", threeCPUs))))
	l.awaitExact()
	l.history = l.watchObjects()
	arrivals := l.startArrivals()

	chart := fixture.Path("deploy", "chart")
	for _, helmArgs := range [][]string{
		{"upgrade", "numascout", chart, "--reset-then-reuse-values", "--set=image.tag=e2e"},
		{"rollback", "numascout", "1"},
		{"upgrade", "numascout", chart, "--reset-then-reuse-values", "--set=image.tag=e2e"},
	} {
		began := time.Now()
		l.helm(helmArgs...)
		awaitRelease()
		rollout := time.Since(began)
		admitted := len(l.waits(arrivals))
		l.await("two more pods are admitted after the "+helmArgs[0], func() error {
			return differ("they are", true, len(l.waits(arrivals)) >= admitted+2)
		})
		l.Logf("the %s took %s; the pods so far waited %v for their node", helmArgs[0], rollout.Round(time.Second), l.waits(arrivals))
	}

	pods := l.pods()
	l.must(differ("refused pods", nil, names(pods.refused)))
	l.must(differ("the node of the pod that does not fit", "", l.kubectl("get", "pod", "too-wide", "-o", "jsonpath={.spec.nodeName}")))
	cnrs, nrts := l.history.versions(l)
	fixture.Expect(t, "the CustomNodeResource's UID", cnrs[0].UID, cnrs[len(cnrs)-1].UID)
	fixture.Expect(t, "the NodeResourceTopology's UID", nrts[0].UID, nrts[len(nrts)-1].UID)
	l.checkNothingWentWrong()
}

// arrivals is a stream of pinned pods, of which each is created once the one before has been admitted and deleted.
type arrivals struct {
	mutex sync.Mutex
	waits []podWait
	err   error
}

// podWait is the time from a pod's creation to its binding, and how much of that the agent was away.
type podWait struct{ inAll, withoutAgent time.Duration }

func (w podWait) String() string {
	if w.withoutAgent == 0 {
		return w.inAll.Round(time.Second).String()
	}
	return fmt.Sprintf("%s (%s without the agent)", w.inAll.Round(time.Second), w.withoutAgent.Round(time.Second))
}

// agentIsAway goes by the object, which an agent marks as it stops, and its successor as soon as it has read the kubelet.
func agentIsAway() (bool, error) {
	const statuses = `jsonpath={.status.conditions[?(@.type=="AgentReady")].status}` +
		`{.status.conditions[?(@.type=="AllocationsCurrent")].status}`
	found, err := tryKubectl("get", "kcnr", nodeName, "-o", statuses)
	return found != "TrueTrue", err
}

func (l *lab) startArrivals() *arrivals {
	stream := &arrivals{}
	client := l.client().CoreV1().Pods(metav1.NamespaceDefault)
	ctx, cancel := context.WithCancel(l.Context())
	var running sync.WaitGroup
	l.Cleanup(running.Wait)
	l.Cleanup(cancel)
	running.Go(func() {
		for i := 0; ; i++ {
			pod := scheduledBy(ourScheduler, neverStarting(newPod(fmt.Sprint("arrival-", i), "cpu=1 memory=64Mi")))
			waited, err := passThrough(ctx, client, pod)
			stream.mutex.Lock()
			stream.waits = append(stream.waits, waited)
			stream.err = err
			stream.mutex.Unlock()
			if err != nil {
				return
			}
		}
	})
	return stream
}

// waits fails the test if a pod of the stream was refused.
func (l *lab) waits(stream *arrivals) []podWait {
	l.Helper()
	stream.mutex.Lock()
	defer stream.mutex.Unlock()
	l.must(stream.err)
	return stream.waits
}

// passThrough creates a pod, deletes it once the kubelet has admitted it, and returns how long it waited for its node.
func passThrough(ctx context.Context, client corev1client.PodInterface, pod *corev1.Pod) (waited podWait, err error) {
	began := time.Now()
	if _, err := client.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return waited, err
	}
	err = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		stored, err := client.Get(ctx, pod.Name, metav1.GetOptions{})
		switch {
		case err != nil:
			return false, err
		case stored.Status.Phase == corev1.PodFailed:
			return false, fmt.Errorf("the kubelet refused %s: %s", pod.Name, stored.Status.Message)
		case stored.Spec.NodeName == "":
			isAway, err := agentIsAway()
			sinceLastLook := time.Since(began) - waited.inAll
			waited.inAll += sinceLastLook
			if isAway {
				waited.withoutAgent += sinceLastLook
			}
			return false, err
		}
		return stored.Status.StartTime != nil, nil
	})
	if err != nil {
		return waited, err
	}
	return waited, client.Delete(ctx, pod.Name, metav1.DeleteOptions{})
}
