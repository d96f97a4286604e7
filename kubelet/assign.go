package kubelet

import "slices"

// Assign returns the allocations with one more pod, whose CPUs and devices must be free.
func (a Allocations) Assign(pod PodAssignment) Allocations {
	if len(a.Memory) > 0 {
		possible := a.PossibleMemory(MemoryIndex(a.Memory))
		for i := range possible {
			for _, container := range pod.Containers {
				for _, block := range possible[i].Blocks(container.Memory) {
					possible[i].Charge(block)
				}
			}
		}
		a.SetMemory(possible, !a.MemoryUndetermined)
	}
	at, _ := slices.BinarySearchFunc(a.Pods, pod.Pod, comparePodAssignment)
	a.Pods = slices.Insert(slices.Clone(a.Pods), at, pod)
	return a
}

func comparePodAssignment(assignment PodAssignment, pod PodRef) int {
	return ComparePodRefs(assignment.Pod, pod)
}

// Release returns the allocations as they will be once the pod has ended.
func (a Allocations) Release(pod PodRef) Allocations {
	at := slices.IndexFunc(a.Pods, func(assignment PodAssignment) bool { return assignment.Pod == pod })
	if at < 0 {
		return a
	}
	if len(a.Memory) > 0 {
		a.releaseMemory(a.Pods[at])
	}
	a.FreeDeviceCounts = slices.Clone(a.FreeDeviceCounts)
	for _, container := range a.Pods[at].Containers {
		for _, counted := range container.DeviceCounts {
			if !counted.Unhealthy {
				a.FreeDeviceCounts = addDeviceCount(a.FreeDeviceCounts, counted)
			}
		}
	}
	a.Pods = slices.Delete(slices.Clone(a.Pods), at, at+1)
	owners := a.DeviceOwners()
	a.Devices = slices.DeleteFunc(slices.Clone(a.Devices), func(device Device) bool {
		_, stillHeld := owners[device.Key()]
		return device.Unhealthy && !stillHeld
	})
	return a
}

func (a *Allocations) releaseMemory(pod PodAssignment) {
	var possible []MemoryTable
	complete := !a.MemoryUndetermined
	seen := map[string]bool{}
	for _, table := range a.PossibleMemory(MemoryIndex(a.Memory)) {
		outcomes, allTried := table.ReleaseInAnyOrder(pod.Blocks(&table))
		complete = complete && allTried
		for _, outcome := range outcomes {
			key := string(outcome.AppendKey(nil))
			if !seen[key] {
				seen[key] = true
				possible = append(possible, outcome)
			}
		}
	}
	a.SetMemory(possible, complete)
}

// Blocks returns each container's memory in terms of the table.
func (p PodAssignment) Blocks(table *MemoryTable) [][]Block {
	containers := make([][]Block, len(p.Containers))
	for i, container := range p.Containers {
		containers[i] = table.Blocks(container.Memory)
	}
	return containers
}

// Emptied returns the allocations of a new node of the same kind: no pods, and every device healthy.
func (a Allocations) Emptied() Allocations {
	empty := Allocations{CPUs: a.CPUs, Devices: slices.Clone(a.Devices)}
	for i := range empty.Devices {
		empty.Devices[i].Unhealthy = false
	}
	for _, stock := range a.countedByHolder() {
		stock.Unhealthy = false
		empty.FreeDeviceCounts = addDeviceCount(empty.FreeDeviceCounts, stock.DeviceCount)
	}
	for _, node := range a.Memory {
		node.Group, node.Blocks, node.Free = NewIDSet(node.NUMA), 0, node.Allocatable
		empty.Memory = append(empty.Memory, node)
	}
	return empty
}
