//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/fixture"
)

const (
	stockScheduler = corev1.DefaultSchedulerName
	ourScheduler   = "numascout"

	schedulerSelector = "app.kubernetes.io/name=numascout-scheduler"

	// The emulated guest can stall for longer than the usual 10 seconds in which a lease must be renewed.
	patientLease = "scheduler.extraArgs={--leader-elect-lease-duration=90s,--leader-elect-renew-deadline=80s}"
	// The chart asks for the memory of hundreds of nodes, which would be a quarter of the guest.
	oneNodesMemory = "scheduler.resources.requests.memory=64Mi"
)

// startWithScheduler is start, with the chart's scheduler ready and leading.
func startWithScheduler(t *testing.T, helmArgs ...string) *lab {
	l := start(t, append(helmArgs, "--set", "scheduler.enabled=true", "--set", patientLease, "--set", oneNodesMemory)...)
	t.Cleanup(func() {
		if t.Failed() {
			log, err := tryKubectl("-n", namespace, "logs", "--tail=100", "--prefix", "-l", schedulerSelector)
			t.Log("the scheduler's log:\n", log, err)
		}
	})
	l.awaitSchedulerRollout()
	return l
}

func (l *lab) awaitSchedulerRollout() {
	l.Helper()
	l.kubectl("-n", namespace, "rollout", "status", "deployment/numascout-scheduler", "--timeout", patience.String())
	l.await("a scheduler leads", func() error { return differ("the lease is held", true, l.leader() != "") })
}

// leader returns the lease's holder, which is a pod's name, an underscore and a random id.
func (l *lab) leader() string {
	l.Helper()
	return l.kubectl("-n", namespace, "get", "lease", "numascout-scheduler", "-o", "jsonpath={.spec.holderIdentity}")
}

func scheduledBy(scheduler string, pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeName = ""
	pod.Spec.SchedulerName = scheduler
	return pod
}

// neverStarting makes a pod wait for a volume for ever. The kubelet assigns its CPUs and memory all the
// same, and the emulator is spared starting containers.
func neverStarting(pod *corev1.Pod) *corev1.Pod {
	absent := &corev1.HostPathVolumeSource{Path: "/absent", Type: new(corev1.HostPathDirectory)}
	pod.Spec.Volumes = []corev1.Volume{{Name: "absent", VolumeSource: corev1.VolumeSource{HostPath: absent}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "absent", MountPath: "/absent"}}
	return pod
}

// podStates is the test's pods, each list in order of name.
type podStates struct {
	// A waiting pod has no node. A bound one has no answer from the kubelet yet.
	waiting, bound, admitted, refused []corev1.Pod
}

func (p podStates) String() string {
	return fmt.Sprintf("%d admitted, %d refused, %d waiting", len(p.admitted), len(p.refused), len(p.waiting))
}

func names(pods []corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func (l *lab) pods() (states podStates) {
	l.Helper()
	pods, err := l.client().CoreV1().Pods(metav1.NamespaceDefault).List(l.Context(), metav1.ListOptions{})
	l.must(err)
	for _, pod := range pods.Items {
		switch {
		case pod.Spec.NodeName == "":
			states.waiting = append(states.waiting, pod)
		case pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil:
			states.refused = append(states.refused, pod)
		case pod.Status.StartTime != nil:
			states.admitted = append(states.admitted, pod)
		default:
			states.bound = append(states.bound, pod)
		}
	}
	return states
}

// awaitAdmissions waits until a scheduler has tried every pod, and the kubelet has answered each that was bound.
func (l *lab) awaitAdmissions() (pods podStates) {
	l.Helper()
	l.await("every pod is admitted, refused or unschedulable", func() error {
		pods = l.pods()
		untried := slices.DeleteFunc(slices.Clone(pods.waiting), func(pod corev1.Pod) bool {
			return len(pod.Status.Conditions) > 0
		})
		return differ("pods without an answer", nil, names(slices.Concat(untried, pods.bound)))
	})
	return pods
}

// awaitNothingMoreFits waits until no waiting pod fits the node. `kubectl numa fit` says when that is so.
// It shares its predictor with the scheduler, so the kubelet itself is then offered each waiting shape.
func (l *lab) awaitNothingMoreFits() (pods podStates) {
	l.Helper()
	l.await("no waiting pod fits", func() error {
		before := l.awaitAdmissions()
		l.awaitExact()
		for _, trial := range trialsOf(before.waiting) {
			if l.replicasThatFit(trial) > 0 {
				return fmt.Errorf("%s fits, and waits", trial.Name)
			}
		}
		pods = l.pods()
		return differ("admitted pods", names(before.admitted), names(slices.Concat(pods.admitted, pods.bound)))
	})
	for _, trial := range trialsOf(pods.waiting) {
		trial.Spec.NodeName = nodeName
		l.submit(trial)
		if !slices.Contains(names(l.awaitAdmissions().refused), trial.Name) {
			l.Fatalf("the kubelet admits %s, which the scheduler left waiting", trial.Name)
		}
		l.kubectl("delete", "pod", trial.Name)
	}
	return l.awaitAdmissions()
}

// trialsOf returns a new pod for each distinct spec.
func trialsOf(pods []corev1.Pod) (trials []*corev1.Pod) {
	seen := map[string]bool{}
	for _, pod := range pods {
		if spec := string(plainjson.Encode(pod.Spec)); !seen[spec] {
			seen[spec] = true
			trial := newPod("like-"+pod.Name, "")
			trial.Spec = *pod.Spec.DeepCopy()
			trials = append(trials, trial)
		}
	}
	return trials
}

func (l *lab) replicasThatFit(pod *corev1.Pod) int {
	l.Helper()
	file := filepath.Join(l.TempDir(), "pod.json")
	fixture.Write(l, file, plainjson.Encode(pod))
	var answer struct{ Nodes []admission.Capacity }
	l.must(json.Unmarshal([]byte(l.numa("fit", "-f", file, "-o", "json")), &answer))
	return answer.Nodes[0].Replicas
}
