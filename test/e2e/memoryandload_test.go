//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/numascout/numascout/kubelet"
)

func TestAnUntunedNodeHasOnlyNotes(t *testing.T) {
	l := start(t)
	before := l.agentWarnings()
	l.run(newPod("even", "cpu=2 memory=64Mi"), newPod("odd", threeCPUs), newPod("shared", "cpu=100m memory=64Mi"))
	l.awaitKind(kubelet.SharedCore, "default/odd")
	time.Sleep(80 * time.Second) // HostLoad judges a whole minute of samples.

	// An earlier test's refusals are reported for five minutes.
	l.forbidFindings(func(finding kubelet.Finding) bool {
		return finding.Severity != kubelet.SeverityNote && finding.Kind != kubelet.Refusals
	})
	l.forbidWarningsSince(before)
	l.save("top-untuned.txt", l.numa("top")+l.numa("findings"))
}

func TestADrainedNUMANodeIsForeseenAndFound(t *testing.T) {
	l := start(t)
	// The kernel takes pages from the NUMA node of the CPU that touches them, unless its page cache has filled that node.
	// The mask f0 is the CPUs of NUMA node 1, which is the first that has three to give.
	l.guest("sync; echo 1 >/proc/sys/vm/drop_caches")
	l.run(newPod("batch", "", "sh", "-c", "taskset f0 dd if=/dev/zero bs=500M count=1 | sleep inf"))
	l.awaitKind(kubelet.MemoryOverbooked, "NUMA 1", "default/batch holds")
	l.await("fit warns", func() error {
		return lacks(l.numa("fit", "--cpu", "3", "--memory", "600Mi"), "memory on NUMA 1", string(kubelet.MemoryOverbooked))
	})

	l.run(newPod("train", "cpu=3 memory=600Mi"))
	finding := l.awaitKind(kubelet.MemoryOverbooked, "default/train", "NUMA 1", "default/batch holds")
	l.must(differ("its severity", kubelet.SeverityWarning, finding.Severity))
	l.save("findings-overbooked.txt", l.numa("findings"))

	l.deletePods("batch")
	l.awaitKindCleared(kubelet.MemoryOverbooked, "default/train")
	l.awaitKindCleared(kubelet.MemoryOverbooked, "default/batch")
}

func TestHugepagesThatCannotBeLocalAreForeseenAndFound(t *testing.T) {
	l := start(t)
	l.resetKubeletAfterwards()
	l.guest("rm /var/lib/kubelet/memory_manager_state")
	l.restartKubelet("LAB_MEMORY_POLICY=None")
	const tooFew = "there is 64Mi of hugepages-2Mi for its request of 96Mi"
	l.await("fit warns", func() error {
		return lacks(l.numa("fit", "--cpu", "2", "--memory", "64Mi", "--device", "hugepages-2Mi=96Mi"), tooFew)
	})

	l.run(newPod("vm", "cpu=2 memory=64Mi hugepages-2Mi=96Mi"))
	l.awaitKind(kubelet.RemoteMemory, "default/vm", tooFew)
	l.deletePods("vm")
	l.awaitKindCleared(kubelet.RemoteMemory, tooFew)
}

func TestHostLoadNamesTheService(t *testing.T) {
	l := start(t)
	if strings.Contains(l.guest("test -d /run/systemd/system || echo none"), "none") {
		t.Skip("the node has no systemd")
	}
	pod := newPod("idle", "cpu=2 memory=64Mi")
	l.run(pod)
	cpu := regexp.MustCompile(`\d+`).FindString(l.guest("cat " + l.cgroup(*pod, "app") + "/cpuset.cpus"))
	// Under cgroup v1, a service has a cgroup that counts its CPU time only if it asks for one.
	l.guest("systemd-run --unit spinner -p CPUAccounting=yes -p CPUAffinity=" + cpu + " /bin/sh -c 'while :; do :; done'")
	l.Cleanup(func() { l.guest("systemctl stop spinner") })

	// The service uses one CPU, and the figure is renewed only once it is off by half.
	aboutOneCPU := regexp.MustCompile(`using about (([5-9]\d|100)% of a CPU|[12]\.\d CPUs) there`)
	var finding kubelet.Finding
	l.await("the amount is about one CPU", func() error {
		finding = l.awaitKind(kubelet.HostLoad, "default/idle", "spinner.service")
		return differ(finding.Seen, true, aboutOneCPU.MatchString(finding.Seen))
	})
	l.must(differ("the severity for an idle pod on an untuned node", kubelet.SeverityNote, finding.Severity))
	l.save("findings-hostload.txt", l.numa("findings"))
}
