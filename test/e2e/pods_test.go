//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// container returns a sleeping container whose requests equal its limits, given as "cpu=2 memory=64Mi".
func container(name, limits string, command ...string) corev1.Container {
	amounts := corev1.ResourceList{}
	for limit := range strings.FieldsSeq(limits) {
		key, value, _ := strings.Cut(limit, "=")
		amounts[corev1.ResourceName(key)] = resource.MustParse(value)
	}
	return corev1.Container{
		Name: name, Image: "lab.test/busybox", ImagePullPolicy: corev1.PullNever, Command: command,
		Resources: corev1.ResourceRequirements{Limits: amounts},
	}
}

// newPod returns a pod with one container, "app". It bypasses the scheduler, and is on the host's
// network because that starts faster.
func newPod(name, limits string, command ...string) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container("app", limits, command...)}, NodeName: nodeName, HostNetwork: true,
			AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
		},
	}
}

// submit creates the pods, and does not wait for them.
func (l *lab) submit(pods ...*corev1.Pod) {
	l.Helper()
	client := l.client().CoreV1().Pods(metav1.NamespaceDefault)
	for _, pod := range pods {
		_, err := client.Create(l.Context(), pod, metav1.CreateOptions{})
		l.must(err)
	}
}

// offer creates the pods, and waits until each runs, has succeeded or is refused.
func (l *lab) offer(pods ...*corev1.Pod) {
	l.Helper()
	l.submit(pods...)
	for _, pod := range pods {
		l.await("pod "+pod.Name+" is past Pending", func() (err error) {
			stored, err := get[corev1.Pod]("pod", pod.Name)
			if err == nil && stored.Status.Phase == corev1.PodPending {
				return fmt.Errorf("its status is %+v", stored.Status)
			} else if err == nil {
				*pod = stored
			}
			return err
		})
	}
}

// run creates the pods, waits until they run, and fills in their metadata and status.
func (l *lab) run(pods ...*corev1.Pod) {
	l.Helper()
	l.offer(pods...)
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodRunning {
			l.Fatalf("pod %s is %s: %s", pod.Name, pod.Status.Phase, pod.Status.Message)
		}
	}
}

func (l *lab) deletePods(names ...string) {
	l.Helper()
	l.kubectl(append([]string{"delete", "pods", "--timeout", patience.String()}, names...)...)
}

func (l *lab) deleteAllPods() { l.deletePods("--all") }

// cgroup returns the path on the node of a running container's cgroup: under cgroup v1, the one in the
// cpuset hierarchy. Either cgroup driver puts the container's id in the name, so a search finds it.
func (l *lab) cgroup(pod corev1.Pod, container string) string {
	l.Helper()
	const roots = "/sys/fs/cgroup/kubepods* /sys/fs/cgroup/cpuset/kubepods*"
	id := l.containerID(pod, container)
	search := fmt.Sprintf("shopt -s nullglob; find %s -maxdepth 3 -type d -name '*%s*'", roots, id)
	var paths []string
	// find fails if another container's cgroup is removed while it searches.
	l.await("the cgroup of "+pod.Name+"/"+container+" is found", func() error {
		out, err := tryGuest(search)
		paths = strings.Fields(out)
		return err
	})
	if len(paths) != 1 {
		l.Fatalf("the container %s of pod %s has the cgroups %q, want one", container, pod.Name, paths)
	}
	return paths[0]
}

func (l *lab) containerID(pod corev1.Pod, container string) string {
	l.Helper()
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return strings.TrimPrefix(status.ContainerID, "containerd://")
		}
	}
	l.Fatalf("pod %s has no container %s", pod.Name, container)
	return ""
}

// startDevicePlugin offers the lab's devices until the kubelet next stops.
func (l *lab) startDevicePlugin() {
	l.Helper()
	l.guest("setsid probe plugin &>/var/log/plugin.log </dev/null &")
	l.await("the Node offers the devices", func() error {
		node, err := get[corev1.Node]("node", nodeName)
		if nics := node.Status.Allocatable["lab.test/nic"]; err == nil && nics.IsZero() {
			return fmt.Errorf("it offers %v", node.Status.Allocatable)
		}
		return err
	})
}
