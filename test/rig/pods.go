package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
)

// App is a container "app" with those CPUs, if any, and 8Mi on the NUMA node.
func App(numa int, cpus ...int) kubelet.ContainerAssignment {
	return kubelet.ContainerAssignment{
		Name: "app", CPUs: kubelet.NewIDSet(cpus...),
		Memory: []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: 8 << 20, NUMA: kubelet.NewIDSet(numa)}},
	}
}

// Create creates a pending Guaranteed pod that asks for just what the containers will hold.
func (n *Node) Create(name string, containers ...kubelet.ContainerAssignment) fakekubelet.Pod {
	n.tb.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: n.Name}}
	for _, holding := range containers {
		limits := corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("10m"),
			corev1.ResourceMemory: resource.MustParse("8Mi"),
		}
		if !holding.CPUs.IsEmpty() {
			limits[corev1.ResourceCPU] = kubelet.CPU.Quantity(int64(holding.CPUs.Size()))
		}
		for _, block := range holding.Memory {
			limits[corev1.ResourceName(block.Resource)] = block.Resource.Quantity(block.Bytes)
		}
		for name, ids := range holding.Devices {
			limits[corev1.ResourceName(name)] = name.Quantity(int64(len(ids)))
		}
		container := corev1.Container{
			Name:      holding.Name,
			Image:     "app",
			Resources: corev1.ResourceRequirements{Limits: limits},
		}
		if holding.Init {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, container)
		}
	}
	pod, err := n.Core.CoreV1().Pods(n.Name).Create(n.tb.Context(), pod, metav1.CreateOptions{})
	fixture.Must(n.tb, err)
	return fakekubelet.Pod{Namespace: n.Name, Name: name, UID: string(pod.UID), Containers: containers}
}

// Admit creates a pod and has the kubelet admit it. It stays pending.
func (n *Node) Admit(name string, containers ...kubelet.ContainerAssignment) fakekubelet.Pod {
	n.tb.Helper()
	pod := n.Create(name, containers...)
	n.Kubelet.Change(func(state *fakekubelet.State) { state.Admit(pod) })
	return pod
}

// Run admits a pod and starts it.
func (n *Node) Run(name string, containers ...kubelet.ContainerAssignment) fakekubelet.Pod {
	n.tb.Helper()
	pod := n.Admit(name, containers...)
	n.Start(pod)
	return pod
}

// Start gives an admitted pod its cgroups, pinned as assigned, and reports it running. A container
// without CPUs of its own gets the reserved ones.
func (n *Node) Start(pod fakekubelet.Pod) {
	n.tb.Helper()
	n.writeCgroup("pod"+pod.UID, n.Machine.CPUs(), n.allNUMA())
	n.writeCgroup(containerCgroup(pod, "sandbox"), n.Machine.CPUs(), n.allNUMA())
	status := corev1.PodStatus{Phase: corev1.PodRunning}
	for _, holding := range pod.Containers {
		if holding.Init {
			continue
		}
		if holding.CPUs.IsEmpty() {
			holding.CPUs = kubelet.NewIDSet(0, 1)
		}
		n.Pin(pod, holding)
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: holding.Name, ContainerID: "containerd://" + filepath.Base(containerCgroup(pod, holding.Name)),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		})
	}
	n.SetStatus(pod, status)
}

// Pin sets what the kernel allows a container.
func (n *Node) Pin(pod fakekubelet.Pod, holding kubelet.ContainerAssignment) {
	n.writeCgroup(containerCgroup(pod, holding.Name), holding.CPUs, holding.MemoryNUMA())
}

// Touch sets how much anonymous memory a container has on a NUMA node, and leaves it none elsewhere.
func (n *Node) Touch(pod fakekubelet.Pod, container string, numa int, bytes int64) {
	n.tb.Helper()
	file := n.cgroupPath(containerCgroup(pod, container), "memory.numa_stat")
	_, rest, _ := strings.Cut(string(fixture.Read(n.tb, file)), "\n")
	fixture.Write(n.tb, file, fmt.Appendf(nil, "anon N%d=%d\n%s", numa, bytes, rest))
}

// SetStatus reports a pod's status, as its kubelet would.
func (n *Node) SetStatus(pod fakekubelet.Pod, status corev1.PodStatus) {
	n.tb.Helper()
	pods := n.Core.CoreV1().Pods(n.Name)
	stored, err := pods.Get(n.tb.Context(), pod.Name, metav1.GetOptions{})
	fixture.Must(n.tb, err)
	status.QOSClass = stored.Status.QOSClass
	stored.Status = status
	_, err = pods.UpdateStatus(n.tb.Context(), stored, metav1.UpdateOptions{})
	fixture.Must(n.tb, err)
}

// Refuse reports that the kubelet did not admit the pod.
func (n *Node) Refuse(pod fakekubelet.Pod) {
	n.tb.Helper()
	n.SetStatus(pod, corev1.PodStatus{
		Phase:   corev1.PodFailed,
		Reason:  "TopologyAffinityError",
		Message: "Pod was rejected: Resources cannot be allocated with Topology locality",
	})
}

// Delete deletes a pod from the API server alone.
func (n *Node) Delete(pod fakekubelet.Pod) {
	n.tb.Helper()
	fixture.Must(n.tb, n.Core.CoreV1().Pods(n.Name).Delete(n.tb.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
}

// Remove ends a pod in the order of a deletion: it leaves List, its cgroup goes, and then its object.
func (n *Node) Remove(pod fakekubelet.Pod) {
	n.tb.Helper()
	n.Kubelet.ChangeSilently(func(state *fakekubelet.State) { state.End(pod.UID) })
	fixture.Must(n.tb, os.RemoveAll(n.cgroupPath("pod"+pod.UID)))
	n.Delete(pod)
}

// Consumer is how the objects name the pod.
func Consumer(pod fakekubelet.Pod) string { return pod.Namespace + "/" + pod.Name + "/" + pod.UID }

func containerCgroup(pod fakekubelet.Pod, container string) string {
	return fmt.Sprintf("pod%s/%x", pod.UID, sha256.Sum256([]byte(pod.UID+container)))
}

func (n *Node) cgroupPath(elem ...string) string {
	return filepath.Join(append([]string{n.HostRoot, "sys", "fs", "cgroup", "kubepods"}, elem...)...)
}

func (n *Node) allNUMA() kubelet.IDSet { return n.Machine.NUMAOf(n.Machine.CPUs()) }

// writeCgroup writes in place: a cgroup's files keep their inodes.
func (n *Node) writeCgroup(path string, cpus, mems kubelet.IDSet) {
	n.tb.Helper()
	numaStat := ""
	for row := range 28 { // as many rows as Linux 6.1 has
		name := "anon"
		if row > 0 {
			name = fmt.Sprint("counter", row)
		}
		numaStat += name
		for _, node := range n.Machine.NUMA {
			bytes := 0
			// A cgroup with no anonymous memory would have no process.
			if name == "anon" && mems.Contains(node.ID) {
				bytes = 4096
			}
			numaStat += fmt.Sprintf(" N%d=%d", node.ID, bytes)
		}
		numaStat += "\n"
	}
	fixture.Must(n.tb, os.MkdirAll(n.cgroupPath(path), 0o750))
	for name, content := range map[string]string{
		"cpuset.cpus.effective": cpus.String() + "\n", "cpuset.mems.effective": mems.String() + "\n",
		"cpu.stat":         "usage_usec 1000\nuser_usec 600\nsystem_usec 400\n",
		"memory.current":   "4096\n",
		"memory.numa_stat": numaStat,
	} {
		fixture.Must(n.tb, os.WriteFile(n.cgroupPath(path, name), []byte(content), 0o600))
	}
}
