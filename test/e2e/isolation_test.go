//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// followRemedy runs the remedy's command that starts with the program, with a value for its placeholder.
func (l *lab) followRemedy(finding kubelet.Finding, program, placeholder, value string) {
	l.Helper()
	command := regexp.MustCompile("`(" + program + " [^`]*)`").FindStringSubmatch(finding.Remedy)
	if command == nil {
		l.Fatalf("the remedy has no %s: %s", program, finding.Remedy)
	}
	l.guest(strings.ReplaceAll(command[1], placeholder, value))
}

// confineHostServices keeps the guest's own processes on the reserved CPUs until the test ends. Under
// emulation they are busy enough to be a true HostLoad. It reports false where that takes a reboot or an init.
func (l *lab) confineHostServices() bool {
	if l.guest("ls -d /sys/fs/cgroup/system.slice/cpuset.cpus 2>/dev/null || true") == "" {
		return false
	}
	l.run(newPod("quiet", "cpu=2 memory=64Mi"))
	finding := l.awaitKind(kubelet.HostServices, "system.slice")
	names, _, _ := strings.Cut(finding.Seen, " allowed")
	for name := range strings.SplitSeq(names, ", ") {
		l.Cleanup(func() { l.guest("systemctl set-property " + name + " AllowedCPUs=0-15") })
		l.followRemedy(finding, "systemctl", "NAME", name)
	}
	l.awaitKindCleared(kubelet.HostServices)
	l.deletePods("quiet")
	return true
}

func TestInterferenceIsFoundAndEachRemedyClearsIt(t *testing.T) {
	l := start(t)
	if !l.confineHostServices() {
		t.Skip("the remedies need systemd and cgroup v2")
	}
	pod := newPod("dpdk", "cpu=2 memory=64Mi", "sh", "-c", "while :; do :; done")
	l.run(pod)
	cgroup := l.cgroup(*pod, "app")
	cpu := regexp.MustCompile(`\d+`).FindString(l.guest("cat " + cgroup + "/cpuset.cpus"))

	// The root cgroup is not confined. The guest's NIC fires all the time, since the test talks through it.
	spinner := l.guest("setsid sh -c 'echo $$ >/sys/fs/cgroup/cgroup.procs; exec taskset -c " + cpu +
		" sh -c \"while :; do :; done\"' &>/dev/null </dev/null & echo $!")
	l.Cleanup(func() { l.guest("kill " + spinner + " || true") })
	irq := l.guest("awk -F: '/virtio.*-input/ { print $1 + 0 }' /proc/interrupts")
	l.guest(fmt.Sprintf("echo %s >/proc/irq/%s/smp_affinity_list", cpu, irq))

	load := l.awaitKind(kubelet.HostLoad)
	interrupts := l.awaitKind(kubelet.Interrupts, "eth0 (IRQ "+irq)
	l.awaitChecklist("describe-disturbed.txt", "No other load failed", "Not throttled passed")
	l.followRemedy(load, "taskset", "PID", spinner)
	l.followRemedy(interrupts, "echo", "IRQ", irq)
	l.awaitKindCleared(kubelet.Interrupts, "IRQ "+irq)
	l.awaitKindCleared(kubelet.HostLoad)
	// The spinning process now shares the reserved CPUs with the kubelet, and would slow the rest of the test.
	l.guest("kill " + spinner)

	l.guest("echo 20000 100000 >" + cgroup + "/cpu.max")
	l.awaitKind(kubelet.Throttled)
	l.deletePods("dpdk")
	l.run(newPod("dpdk", "cpu=2 memory=64Mi", "sh", "-c", "while :; do :; done"))
	l.awaitChecklist("describe-quiet.txt", "No other load passed", "Not throttled passed")
}

// awaitChecklist waits until the description of the pod dpdk has the rows, and saves it.
func (l *lab) awaitChecklist(file string, rows ...string) {
	l.Helper()
	var text string
	l.await(fmt.Sprintf("the checklist has %q", rows), func() error {
		text = l.numa("describe", "pod/dpdk", "-o", "wide")
		return lacks(text, rows...)
	})
	l.save(file, text)
}

func TestAnEphemeralContainerIntrudesUntilItEnds(t *testing.T) {
	l := start(t)
	l.expectDrift = true
	l.run(newPod("web", ""))
	l.kubectl("debug", "web", "--container=debugger", "--image=lab.test/busybox", "--image-pull-policy=Never",
		"--", "sh", "-c", "until [ -e /done ]; do sleep 1; done")
	l.await("the debugger runs", func() error {
		pod, err := get[corev1.Pod]("pod", "web")
		statuses := pod.Status.EphemeralContainerStatuses
		return errors.Join(err, differ("running", true, len(statuses) == 1 && statuses[0].State.Running != nil))
	})
	l.run(newPod("pinned", "cpu=2 memory=64Mi"))
	finding := l.awaitKind(kubelet.Intrusion)
	l.must(differ("the remedy is to end it", true, strings.HasPrefix(finding.Remedy, "End this ephemeral container")))
	l.kubectl("exec", "web", "--container=debugger", "--", "sh", "-c", ">/done")
	l.awaitKindCleared(kubelet.Intrusion)
}
