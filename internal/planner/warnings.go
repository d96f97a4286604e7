package planner

import (
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file foresees the findings that a pod would get once the kubelet has admitted it. The rules are the audit's.

// warnings is for the replicas that the workload asks for, if they all came to this node.
func (n *Node) warnings(w *workload.Workload, capacity *admission.Capacity) []string {
	warnings := n.hugepageWarnings(w, capacity)
	if n.CNR == nil || n.CNR.Allocations == nil {
		return warnings
	}
	warnings = append(warnings, n.failedDeviceWarnings(w)...)
	if capacity.Replicas == 0 || !n.mayLackLocalMemory(w) || len(capacity.NUMA(0)) == 0 {
		return warnings
	}
	forecast := memoryForecast{node: n, demand: n.hugepageDemand(), added: map[string]int64{}}
	for replica := range min(max(w.Replicas, 1), capacity.Replicas) {
		forecast.add(replica, homesOf(n.likely().RequestOf(w.Pod), capacity, replica))
	}
	return append(warnings, forecast.warnings...)
}

// failedDeviceWarnings says why the node takes fewer replicas than its hardware suggests.
func (n *Node) failedDeviceWarnings(w *workload.Workload) (warnings []string) {
	if n.Object == nil || len(w.Pod.Footprint.Other) == 0 {
		return nil
	}
	failed := n.CNR.Allocations.FailedWhileFree(kubelet.UnhealthyDevices(&n.Object.Status))
	for _, resource := range failed.Resources() {
		if w.Pod.Footprint.Other[resource] > 0 && n.IsMeantFor(w) {
			warnings = append(warnings, fmt.Sprintf("the kubelet leaves out %s of %s; the device plugin's log says why",
				words.Count(int(failed[resource]), "unhealthy device"), resource))
		}
	}
	return warnings
}

// mayLackLocalMemory spares the usual node the forecast.
func (n *Node) mayLackLocalMemory(w *workload.Workload) bool {
	machine := n.CNR.Machine
	if !machine.NUMAWithoutCPUs().IsEmpty() || !machine.NUMAWithoutMemory().IsEmpty() {
		return true
	}
	for resource := range w.Pod.Footprint.Other {
		if resource.IsHugepages() && n.CNR.Config.MemoryManager == kubelet.ManagerOff {
			return true
		}
	}
	return slices.ContainsFunc(n.CNR.Findings, func(finding kubelet.Finding) bool { return finding.ShortfallBytes > 0 })
}

func (n *Node) hugepageDemand() kubelet.HugepageDemand {
	cpus := map[kubelet.PodName]kubelet.IDSet{}
	for _, holder := range n.CNR.Allocations.Pods {
		cpus[holder.Pod.PodName] = holder.CPUs()
	}
	demand := kubelet.HugepageDemand{}
	for i := range n.Pods {
		if pod := &n.Pods[i]; pod.Active() && len(pod.Other) > 0 {
			demand.Add(n.CNR.Machine.NUMAOf(cpus[pod.Ref.PodName]), pod.Other)
		}
	}
	return demand
}

// homesOf returns where the lasting containers of a replica would be. Only the first replica is known container by
// container. A later one, and a pod that is assigned its resources as a whole, counts as one container.
func homesOf(request *kubelet.PodRequest, capacity *admission.Capacity, replica int) (homes []kubelet.ContainerHome) {
	var whole kubelet.ContainerHome
	for i, placed := range capacity.Containers {
		if request.Containers[i].Init {
			continue
		}
		home := kubelet.ContainerHome{
			CPUs:     kubelet.NewIDSet(placed.CPUNUMA...),
			Memory:   kubelet.NewIDSet(placed.MemoryNUMA...),
			Requests: request.Containers[i].Amounts(),
		}
		homes = append(homes, home)
		whole.CPUs = whole.CPUs.Union(home.CPUs)
		whole.Memory = whole.Memory.Union(home.Memory)
	}
	if replica == 0 && !request.IsPodLevel {
		return homes
	}
	whole.Requests = request.Pod.Amounts()
	if replica > 0 {
		nodes := kubelet.NewIDSet(capacity.NUMA(replica)...)
		if !whole.CPUs.IsEmpty() {
			whole.CPUs = nodes
		}
		if !whole.Memory.IsEmpty() {
			whole.Memory = nodes
		}
	}
	return []kubelet.ContainerHome{whole}
}

// memoryForecast follows one node's memory from replica to replica.
type memoryForecast struct {
	node   *Node
	demand kubelet.HugepageDemand
	// added is the ordinary memory of the replicas so far, by their NUMA nodes.
	added map[string]int64

	warnings []string
	// Each trouble is told once, for the first replica that has it.
	toldRemote     []kubelet.RemoteCause
	toldOverbooked bool
}

func (f *memoryForecast) add(replica int, homes []kubelet.ContainerHome) {
	who := "the pod"
	if replica > 0 {
		who = "after " + words.Count(replica, "replica") + ", the next"
	}
	for _, home := range homes {
		f.demand.Add(home.CPUs, home.Requests)
		for _, remote := range f.node.CNR.Machine.RemoteByPlacement(home, f.demand) {
			if !slices.Contains(f.toldRemote, remote.Cause) {
				f.toldRemote = append(f.toldRemote, remote.Cause)
				f.warnings = append(f.warnings, fmt.Sprintf("%s would get %s, and so run with remote memory (%s)",
					who, remote.Explanation, kubelet.RemoteMemory))
			}
		}
		if !f.toldOverbooked && f.overbooks(home) {
			f.toldOverbooked = true
			f.warnings = append(f.warnings, fmt.Sprintf("%s would get memory on NUMA %s that unpinned pods or the host "+
				"already use, and may be killed when it touches it; `kubectl numa findings` names them (%s)",
				who, home.Memory, kubelet.MemoryOverbooked))
		}
	}
}

// overbooks adds the container's memory to that of its NUMA nodes.
func (f *memoryForecast) overbooks(home kubelet.ContainerHome) bool {
	shortfall := kubelet.MemoryShortfall(f.node.CNR.Findings, home.Memory)
	if shortfall == 0 {
		return false
	}
	f.added[home.Memory.String()] += home.Requests[kubelet.Memory]
	balance := f.node.likely().MemoryBalance(home.Memory)
	balance.Assigned += f.added[home.Memory.String()]
	balance.Shortfall = shortfall
	return balance.IsOverbooked()
}
