//go:build e2e

package e2e

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// kubeadm's file names no policy, and before Kubernetes 1.33 the agent cannot ask the kubelet for it.
func TestADefaultKubeletTakesAGuaranteedPodWithNoSetting(t *testing.T) {
	const noPolicies = `LAB_KUBELET_CONFIG={"cpuManagerPolicy": null, "memoryManagerPolicy": null,
		"topologyManagerPolicy": null, "topologyManagerScope": null, "reservedSystemCPUs": null, "reservedMemory": null}`
	// This takes back the one setting that the other tests have on such a kubelet.
	l := startWithScheduler(t, "--set", "config.kubeletFlags.complete=false")
	l.resetKubeletAfterwards()
	l.ok(try("", "env", noPolicies, script(), "kubelet", "--reset"))

	reason := "NotNeeded"
	if l.hasMinor(33) {
		reason = string(kubelet.FromConfigz)
	}
	l.awaitCNR("no setting is missed", func(object *cnr.CustomNodeResource) error {
		node, err := codec.FromCNR(object)
		return errors.Join(err,
			hasCondition(object, kubelet.PolicyKnown, corev1.ConditionTrue),
			differ("the reason of PolicyKnown", reason, node.Condition(kubelet.PolicyKnown).Reason),
			differ("the CPU manager", kubelet.ManagerOff, node.Config.CPUManager),
			differ("taints", nil, node.Taints))
	})
	l.save("show-default-kubelet.txt", l.numascout("show")+l.numascout("status")+l.numa("top"))

	// The pod is wider than a NUMA node, so that the policy would matter if a manager were on.
	// A kubelet that has restarted reports the agent's pod as not ready until it has probed it again.
	l.await("fit trusts the node", func() error { return lacks(l.numa("fit", "--cpu", "6", "--memory", "64Mi"), "Admit 2") })
	pod := scheduledBy(ourScheduler, newPod("guaranteed", "cpu=6 memory=64Mi"))
	l.run(pod)
	l.must(differ("its QoS class", corev1.PodQOSGuaranteed, pod.Status.QOSClass))
	// The scheduler uses a node that it does not trust only after two minutes, and says so in an Event first.
	l.must(differ("the scheduler's complaints", "", l.kubectl("get", "events", "-o", "jsonpath={.items[*].message}",
		"--field-selector", "reason=FailedScheduling,involvedObject.uid="+string(pod.UID))))
}

func TestTheKubeletsOtherRefusalsAreForeseenAndFound(t *testing.T) {
	l := start(t)
	tuned := newPod("tuned", "cpu=100m")
	tuned.Spec.HostNetwork = false
	tuned.Spec.SecurityContext = &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: "kernel.msgmax", Value: "65536"}}}
	l.offer(tuned)
	// The finding names no workload if earlier tests have had five others refused in the last minutes.
	l.awaitKind(kubelet.Refusals, kubelet.SysctlForbidden, "allowedUnsafeSysctls")

	armored := neverStarting(newPod("armored", "cpu=100m"))
	armored.Spec.SecurityContext = &corev1.PodSecurityContext{
		AppArmorProfile: &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeRuntimeDefault},
	}
	l.submit(armored)
	l.awaitAdmissions()
	isAdmitted := l.kubectl("get", "pod", armored.Name, "-o", "jsonpath={.status.reason}") != kubelet.AppArmorNotEnabled
	l.awaitCNR("what is published of AppArmor agrees with the kubelet", func(object *cnr.CustomNodeResource) error {
		node, err := codec.FromCNR(object)
		if node.Machine.AppArmor == nil {
			// The kernel has AppArmor, and the runtime has not confined the agent.
			l.Logf("AppArmor is not published, and the kubelet admits a profile: %t", isAdmitted)
			return errors.Join(err, differ("the kernel's parameter", "Y", l.guest("cat /sys/module/apparmor/parameters/enabled")))
		}
		return errors.Join(err, differ("AppArmor", isAdmitted, *node.Machine.AppArmor))
	})
}
