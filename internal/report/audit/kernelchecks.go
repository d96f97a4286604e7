package audit

import "github.com/numascout/numascout/kubelet"

// kernelChecks compare what the kernel enforces and measures with the kubelet's assignments.
func kernelChecks(in Input) []check {
	seesContainers := in.Cgroups != nil && len(in.Pods) > 0
	return []check{
		{kubelet.CPUDrift, cpuDrift, seesContainers},
		{kubelet.MemoryDrift, memoryDrift, seesContainers},
		{kubelet.Intrusion, intrusions, seesContainers},
		{kubelet.RemoteMemory, remoteMemory, in.Usage != nil},
	}
}
