package admission

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// This file says how the resource managers stand once a kubelet has started without checkpoints.

// CPUsAtStart returns the CPUs that the CPU manager can give out. A kubelet without reservedSystemCPUs picks so many to
// reserve as it would for a container (NewStaticPolicy in cm/cpumanager/policy_static.go).
func CPUsAtStart(machine kubelet.Machine, config kubelet.Config, reservedCount int) (cpus kubelet.IDSet, problem string) {
	online := machine.CPUs()
	switch {
	case config.CPUManager != kubelet.ManagerOn:
		return kubelet.IDSet{}, ""
	case !config.ReservedCPUs.IsEmpty():
		return online.Difference(config.ReservedCPUs), ""
	}
	r := newRules(config)
	topology := kubelet.Node{Machine: machine, Config: config, Allocations: &kubelet.Allocations{CPUs: online}}
	r.pinsMemory = false
	l, problem := newLayout(&Snapshot{Topology: topology}, &r)
	if problem != "" {
		return kubelet.IDSet{}, problem
	}
	sim := &Simulator{rules: &r, layout: l, steps: kubelet.DefaultSteps}
	reserved := make(cpuSet, l.cpus.words)
	found := sim.takeByTopology(&state{features: r.possibly & managerFeatures}, l.cpus.allocatable, reservedCount, 0, reserved)
	if !found || !sim.running() || reserved.size() != reservedCount {
		return kubelet.IDSet{}, "the kubelet may fail to pick the CPUs to reserve on this machine: name them in reservedSystemCPUs"
	}
	return online.Difference(kubelet.NewIDSet(slices.DeleteFunc(online.List(), func(cpu int) bool { return !reserved.has(cpu) })...)), ""
}

// DevicesAtStart returns allocations that have the healthy devices, all free, and nothing else.
func DevicesAtStart(present *kubelet.Allocations) (free kubelet.Allocations) {
	for stock := range present.DeviceStock() {
		isAlike := func(other kubelet.DeviceCount) bool {
			return other.Resource == stock.Resource && other.NUMA.Equal(stock.NUMA)
		}
		switch at := slices.IndexFunc(free.FreeDeviceCounts, isAlike); {
		case stock.Unhealthy:
		case at < 0:
			free.FreeDeviceCounts = append(free.FreeDeviceCounts, stock.DeviceCount)
		default:
			free.FreeDeviceCounts[at].Count += stock.Count
		}
	}
	return free
}

// CPULayoutKey is equal for machines that have the same CPUs in the same cores, caches, NUMA nodes and sockets.
func CPULayoutKey(machine kubelet.Machine) string { return cpuTopologyKey(machine, kubelet.IDSet{}) }
