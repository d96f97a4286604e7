//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// resetKubeletAfterwards brings back the lab's usual kubelet, whatever checkpoints the test leaves.
func (l *lab) resetKubeletAfterwards() {
	l.Cleanup(func() {
		l.guest("rm -f /var/lib/kubelet/{cpu,memory}_manager_state")
		l.restartKubelet()
	})
}

func TestAKubeletThatCannotStartIsExplained(t *testing.T) {
	l := start(t)
	l.resetKubeletAfterwards()
	// kubectl exec needs a kubelet, so the agent's own binary is run from the node.
	root := l.proc("agent") + "/root"
	commands := []string{
		fmt.Sprintf("%[1]s/usr/bin/numascout status --debug-socket %[1]s/run/numascout/debug.sock", root),
		root + "/usr/bin/numascout show",
	}
	expectExplained := func(settings []string, texts ...string) {
		_, err := tryRestartKubelet(settings...)
		if err == nil {
			l.Fatalf("the kubelet has started with %q", settings)
		}
		l.awaitKind(kubelet.RestartRisk, texts...)
		l.awaitCNR("the condition gives the reason", func(object *cnr.CustomNodeResource) error {
			condition, _ := object.Status.GetCondition(string(kubelet.AllocationsCurrent))
			return lacks(condition.Message, texts...)
		})
		for _, command := range commands {
			l.must(lacks(l.guest(command), append(texts, "The kubelet cannot start")...))
		}
	}

	settings := []string{"LAB_CPU_POLICY=none"}
	expectExplained(settings, "cpuManagerPolicy static", "Delete cpu_manager_state")
	l.save("status-kubelet-down.txt", l.guest(commands[0]))
	l.guest("rm /var/lib/kubelet/cpu_manager_state")
	l.restartKubelet(settings...)
	l.awaitKindCleared(kubelet.RestartRisk)

	const moreReserved = `LAB_KUBELET_CONFIG={"kubeReserved": {"memory": "50Mi"}`
	expectExplained(append(settings, moreReserved+"}"), "350Mi of memory in reservedMemory", "delete memory_manager_state")
	l.guest("rm /var/lib/kubelet/memory_manager_state")
	const addsUp = `, "reservedMemory": [{"numaNode": 0, "limits": {"memory": "350Mi"}}]}`
	l.restartKubelet(append(settings, moreReserved+addsUp)...)
	l.awaitKindCleared(kubelet.RestartRisk)
}

// The other findings are checked while the refusals age, which takes minutes.
func TestStormDevicesAndHugepages(t *testing.T) {
	l := start(t)
	provokeAndEndStorm(l)
	checkUnhealthyDeviceIsReportedAndClears(l)
	checkUncountedHugepagesAreReportedAndClear(l)
	l.awaitKindCleared(kubelet.Refusals)
}

func provokeAndEndStorm(l *lab) {
	// No NUMA node has five CPUs.
	labels := map[string]string{"app": "storm"}
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "storm"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       newPod("", "cpu=5 memory=64Mi").Spec,
			},
		},
	}
	deployments := l.client().AppsV1().Deployments(metav1.NamespaceDefault)
	_, err := deployments.Create(l.Context(), deployment, metav1.CreateOptions{})
	l.must(err)
	l.Cleanup(func() { l.kubectl("delete", "deployment", "storm") })

	l.awaitKind(kubelet.Refusals, kubelet.TopologyAffinityError, "kubectl numa why deployment/storm -n default")
	l.must(lacks(l.numa("why", "deployment/storm", "-n", "default"), "4 CPUs"))
	l.kubectl("set", "resources", "deployment/storm", "--limits", "cpu=4")
	l.kubectl("rollout", "status", "deployment/storm", "--timeout", patience.String())
	l.await("the Node has one Event for the whole storm", func() error {
		events, err := get[corev1.EventList]("events", "--field-selector", "reason="+string(kubelet.Refusals))
		events.Items = slices.DeleteFunc(events.Items, func(event corev1.Event) bool {
			return !strings.Contains(event.Message, "deployment/storm")
		})
		return errors.Join(err, differ("Events", 1, len(events.Items)))
	})
}

func checkUnhealthyDeviceIsReportedAndClears(l *lab) {
	l.startDevicePlugin()
	l.Cleanup(func() { l.guest("rm -f /run/unhealthy/*") })
	l.guest("touch /run/unhealthy/dongle1")
	l.awaitDongles(1)
	l.run(newPod("holder", "lab.test/dongle=1"))
	l.guest("mv /run/unhealthy/dongle1 /run/unhealthy/dongle0")
	l.awaitKind(kubelet.UnhealthyDevice, "default/holder", "dongle0 unhealthy")

	l.deletePods("holder")
	l.run(newPod("holder", "lab.test/dongle=1"))
	l.awaitKindCleared(kubelet.UnhealthyDevice, "default/holder")
	l.awaitKind(kubelet.UnhealthyDevice, "lab.test/dongle", "1 unhealthy device that no pod has")
	l.must(lacks(l.numa("fit", "--cpu", "1", "--memory", "64Mi", "--device", "lab.test/dongle=1"), "leaves out 1 unhealthy device"))
	l.must(lacks(l.numa("top"), "lab.test/dongle 0/2 0 1", "kubectl numa findings"))

	l.guest("rm /run/unhealthy/dongle0")
	l.awaitKindCleared(kubelet.UnhealthyDevice)
}

func (l *lab) awaitDongles(want int64) {
	l.await("the Node offers the healthy dongles", func() error {
		node, err := get[corev1.Node]("node", nodeName)
		dongles := node.Status.Allocatable["lab.test/dongle"]
		return errors.Join(err, differ("dongles", want, dongles.Value()))
	})
}

func checkUncountedHugepagesAreReportedAndClear(l *lab) {
	mapper := func() *corev1.Pod {
		const script = "fallocate -l 8M /pages/f && sleep inf"
		pod := newPod("mapper", "cpu=1 memory=64Mi hugepages-2Mi=8Mi", "sh", "-c", script)
		pages := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumHugePages}}
		pod.Spec.Volumes = []corev1.Volume{{Name: "pages", VolumeSource: pages}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "pages", MountPath: "/pages"}}
		return pod
	}
	burstable := mapper()
	burstable.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")}
	l.run(burstable)
	l.awaitKind(kubelet.HugepagesOverbooked, "likely used by default/mapper")

	l.deletePods("mapper")
	l.run(mapper())
	l.awaitKindCleared(kubelet.HugepagesOverbooked)
}

// With this gate the kubelet grants more CPUs to a running container, and does not assign them.
func TestResizeAndHugepagesWithoutTheMemoryManager(t *testing.T) {
	l := start(t)
	version := l.guest("kubelet --version")
	if strings.Contains(version, "v1.31.") {
		t.Skip("this kubelet does not resize pods")
	}
	l.resetKubeletAfterwards()
	l.guest("rm /var/lib/kubelet/memory_manager_state")
	l.restartKubelet("LAB_MEMORY_POLICY=None",
		`LAB_KUBELET_CONFIG={"featureGates": {"InPlacePodVerticalScalingExclusiveCPUs": true}}`)

	l.run(newPod("resized", "cpu=1500m memory=64Mi"))
	l.kubectl("patch", "pod", "resized", "--subresource", "resize", "-p",
		`{"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": 2}, "limits": {"cpu": 2}}}]}}`)
	l.guest("mkdir -p /run/pages && mount -t hugetlbfs none /run/pages && fallocate -l 8M /run/pages/f")
	l.Cleanup(func() { l.guest("umount /run/pages") })
	l.awaitKind(kubelet.HugepagesOverbooked, "256Mi free", "likely used by the host")
	l.awaitKind(kubelet.NotPinned, "default/resized", "shared pool")

	l.guest("rm /run/pages/f")
	l.deletePods("resized")
	l.run(newPod("resized", "cpu=2 memory=64Mi"))
	l.awaitKindCleared(kubelet.HugepagesOverbooked)
	l.awaitKindCleared(kubelet.NotPinned)
}
