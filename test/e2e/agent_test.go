//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

const (
	namespace     = "kube-system"
	daemonSet     = "daemonset/numascout"
	agentSelector = "app.kubernetes.io/name=numascout"
	hookSelector  = "app.kubernetes.io/name=numascout-hook"
)

func (l *lab) tryHelm(args ...string) (string, error) {
	l.Helper()
	common := []string{"--kubeconfig", l.kubeconfig(), "--namespace", namespace, "--timeout", patience.String()}
	return try("", fixture.Tool(l, "helm"), slices.Concat(args, common)...)
}

func (l *lab) helm(args ...string) {
	l.Helper()
	l.ok(l.tryHelm(args...))
}

func (l *lab) tryInstall(helmArgs ...string) (string, error) {
	l.Helper()
	args := []string{
		"upgrade", "--install", "--reset-values", "numascout", fixture.Path("deploy", "chart"),
		"--set", "image.tag=e2e,image.pullPolicy=Never",
	}
	return l.tryHelm(slices.Concat(args, l.kubeletFlagsValue(), helmArgs)...)
}

// kubeletFlagsValue returns the arguments to helm that the manual asks for where the agent cannot read /configz.
// No flag of the lab's kubelet overrides its file.
func (l *lab) kubeletFlagsValue() []string {
	if l.hasMinor(33) {
		return nil
	}
	return []string{"--set", "config.kubeletFlags.complete=true"}
}

// install installs or upgrades the chart, and waits until the agent is ready.
func (l *lab) install(helmArgs ...string) {
	l.Helper()
	l.ok(l.tryInstall(helmArgs...))
	l.awaitRollout()
}

func (l *lab) awaitRollout() {
	l.Helper()
	l.kubectl("-n", namespace, "rollout", "status", daemonSet, "--timeout", patience.String())
}

func (l *lab) agentPod() corev1.Pod {
	l.Helper()
	pods, err := get[corev1.PodList]("pods", "-n", namespace, "-l", agentSelector)
	l.must(err)
	// A DaemonSet replaces a pod as soon as that has stopped, which is before it is gone.
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if len(pods.Items) != 1 {
		l.Fatalf("there are %d agent pods, want 1", len(pods.Items))
	}
	return pods.Items[0]
}

// volume returns the path on the node of one of the agent's emptyDirs.
func (l *lab) volume(name string) string {
	l.Helper()
	return fmt.Sprintf("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~empty-dir/%s", l.agentPod().UID, name)
}

// proc returns the /proc directory on the node of the container "agent" or "mirror".
func (l *lab) proc(container string) string {
	l.Helper()
	return "/proc/" + l.guest("head -n 1 "+l.cgroup(l.agentPod(), container)+"/cgroup.procs")
}

func tryExec(container string, command ...string) (string, error) {
	return tryKubectl(append([]string{"-n", namespace, "exec", daemonSet, "-c", container, "--"}, command...)...)
}

// numascout runs a command in the agent's container.
func (l *lab) numascout(args ...string) string {
	l.Helper()
	return l.ok(tryExec("agent", append([]string{"numascout"}, args...)...))
}

// metrics scrapes the agent from the node. Keys are as printed, such as name{label="value"}.
func (l *lab) metrics() map[string]float64 {
	l.Helper()
	pod, values := l.agentPod(), map[string]float64{}
	for line := range strings.Lines(l.guest(fmt.Sprintf("wget -qO- http://%s:%d/metrics", pod.Status.PodIP, pod.Spec.Containers[0].Ports[0].ContainerPort))) {
		if space := strings.LastIndex(line, " "); space > 0 && line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			l.must(err)
			values[line[:space]] = value
		}
	}
	return values
}

// checkNothingWentWrong holds for every test: no crash, and no false alarm in any version.
func (l *lab) checkNothingWentWrong() {
	pods, err := get[corev1.PodList]("pods", "-n", namespace, "-l", agentSelector)
	l.must(err)
	for _, pod := range pods.Items {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if container.RestartCount > 0 {
				l.Errorf("the container %s has restarted: %+v", container.Name, container.LastTerminationState.Terminated)
			}
		}
	}
	l.forbidFindings(func(finding kubelet.Finding) bool {
		return finding.Severity == kubelet.SeverityError && !l.expectDrift
	})
}

func (l *lab) logStateOnFailure() {
	if !l.Failed() {
		return
	}
	for _, command := range []string{
		"get pods -A -o wide",
		"get events -A --sort-by lastTimestamp --field-selector type=Warning,reason!=MissingClusterDNS",
		"get kcnr -o yaml",
		"-n " + namespace + " logs --tail 200 --prefix --all-containers -l " + agentSelector,
		"-n " + namespace + " logs --tail 50 --previous " + daemonSet,
		"-n " + namespace + " exec " + daemonSet + " -c agent -- numascout status",
	} {
		out, err := tryKubectl(strings.Fields(command)...)
		if l.Logf("kubectl %s:\n%s", command, out); err != nil {
			l.Log(err)
		}
	}
}
