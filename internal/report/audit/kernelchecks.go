package audit

import (
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// kernelChecks compare what the kernel enforces and measures with the kubelet's assignments.
func kernelChecks(in Input) []check {
	seesContainers := in.Cgroups != nil && len(in.Pods) > 0
	var host hoststate.Host
	if in.Host != nil {
		host = *in.Host
	}
	return []check{
		{kubelet.CPUDrift, cpuDrift, seesContainers},
		{kubelet.MemoryDrift, memoryDrift, seesContainers},
		{kubelet.Intrusion, intrusions, seesContainers},
		{kubelet.RemoteMemory, remoteMemory, in.Usage != nil},
		{kubelet.MemoryOverbooked, memoryOverbooked, seesContainers && in.Usage != nil && len(in.Usage.HeldMemory) > 0},
		{kubelet.HostLoad, hostLoad, seesContainers && host.HasCPUTimes},
		{kubelet.Throttled, throttled, seesContainers},
		{kubelet.Interrupts, interrupts, host.HasInterrupts},
		{kubelet.HostServices, hostServices, len(host.Services) > 0},
		{kubelet.NotIsolated, notIsolated, seesContainers && in.Host != nil},
	}
}
