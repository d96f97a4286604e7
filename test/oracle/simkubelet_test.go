//go:build linux && !next

package oracle

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/kubelet/sysctl"

	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/test/fixture"
)

// This file lets several nodes' real managers live in one process, and makes copies of them to try pods on.

// disks gives each node the path kubeletRoot in turn, since the device manager has that path built in.
type disks struct {
	t *testing.T
	// inUse is the name of the node that has the path, if any.
	inUse string
}

func parkedRoot(node string) string { return kubeletRoot + "-" + node }

// release leaves kubeletRoot free for a kubelet that starts afresh.
func (d *disks) release() {
	if d.inUse != "" {
		fixture.Must(d.t, os.RemoveAll(parkedRoot(d.inUse)))
		fixture.Must(d.t, os.Rename(kubeletRoot, parkedRoot(d.inUse)))
	}
	d.inUse = ""
}

func (d *disks) use(node string) {
	if d.inUse == node {
		return
	}
	d.release()
	fixture.Must(d.t, os.RemoveAll(kubeletRoot))
	fixture.Must(d.t, os.Rename(parkedRoot(node), kubeletRoot))
	d.inUse = node
}

// boot starts a node's kubelet and agent on a new disk.
func (d *disks) boot(node string, s scenario) (*realKubelet, *product) {
	d.release()
	fixture.Must(d.t, s.machine.writeSysfs())
	agent, err := newProduct(s.config.configz(), s.mirrored)
	fixture.Must(d.t, err)
	// The agent reads a live /configz, in which no list means an empty one. A recording's absent list says nothing.
	agent.config.Config.AllowedUnsafeSysctls = []string{}
	k, err := startKubelet(d.t.Context(), s)
	fixture.Must(d.t, err)
	d.inUse = node
	finishKubelet(d.t, k)
	return k, agent
}

func finishKubelet(t *testing.T, k *realKubelet) {
	// No device plugin calls the manager's socket, and a goroutine that waits on a socket would stop the clock.
	fixture.Must(t, k.stop())
	sysctls, err := sysctl.NewAllowlist(nil)
	fixture.Must(t, err)
	k.handlers = slices.Insert(k.handlers, 0, lifecycle.PodAdmitHandler(sysctls))
}

// simTrial is a copy of a node's kubelet. It lasts until the next use of any node.
type simTrial struct {
	*realKubelet
	node *simNode
}

func (n *simNode) newTrial() simTrial {
	n.count(countTrials)
	n.disks.release()
	fixture.Must(n.t, os.RemoveAll(kubeletRoot))
	fixture.Must(n.t, os.MkdirAll(pluginapi.DevicePluginPath, 0o750))
	if len(n.scenario.machine.plugins) > 0 {
		checkpoint := filepath.Join(pluginapi.DevicePluginPath, podresources.DeviceCheckpointName)
		below, err := filepath.Rel(kubeletRoot, checkpoint)
		fixture.Must(n.t, err)
		fixture.Must(n.t, os.WriteFile(checkpoint, fixture.Read(n.t, filepath.Join(parkedRoot(n.name), below)), 0o600))
	}
	k, err := startKubeletOn(n.t.Context(), n.scenario, n.kubelet.info)
	fixture.Must(n.t, err)
	finishKubelet(n.t, k)

	// A kubelet that starts from checkpoints refuses some that it wrote itself, so the state is handed over.
	cpus, original := k.cpu.State().(cpustate.State), n.kubelet.cpu.State()
	cpus.SetCPUAssignments(original.GetCPUAssignments())
	cpus.SetPodCPUAssignments(original.GetPodCPUAssignments())
	cpus.SetDefaultCPUSet(original.GetDefaultCPUSet())
	memory, table := k.memory.State().(memorystate.State), n.kubelet.memory.State()
	memory.SetMachineState(table.GetMachineState())
	memory.SetMemoryAssignments(table.GetMemoryAssignments())
	memory.SetPodMemoryAssignments(table.GetPodMemoryAssignments())
	for _, pod := range n.kubelet.pods {
		k.pods = append(k.pods, pod.DeepCopy())
	}
	return simTrial{k, n}
}

// admits keeps the pod, so that several can be offered in a row.
func (t simTrial) admits(pods ...*simPod) bool {
	for _, pod := range pods {
		if !t.admit(t.node.t.Context(), kubeletsVersion(pod)).Admit {
			return false
		}
	}
	return true
}

func (t simTrial) without(pods ...*simPod) simTrial {
	for _, pod := range pods {
		if held, found := t.GetPodByName("", pod.stored.Name); found {
			t.remove(held)
		}
	}
	return t
}

func (t simTrial) withStarted(pod *simPod) simTrial {
	held, found := t.GetPodByName("", pod.stored.Name)
	if !found {
		panic(fmt.Sprintf("%s cannot start, since %s has not admitted it", pod, t.node.name))
	}
	t.start(t.node.t.Context(), held)
	return t
}
