// Package hoststate is the plain data of what the kernel enforces and measures. Package cgroup reads it,
// and the audit and the usage window judge it.
package hoststate

import "github.com/numascout/numascout/kubelet"

// Cgroups is what the kernel enforces below kubepods.
type Cgroups struct {
	// CPUs and Mems are the sets that kubepods itself is allowed.
	CPUs kubelet.IDSet `json:"cpus,omitzero"`
	Mems kubelet.IDSet `json:"mems,omitzero"`
	// Pods is keyed by the kubelet's pod UID.
	Pods map[string]PodCgroup `json:"pods,omitempty"`
}

// PodCgroup is a pod's cgroup.
type PodCgroup struct {
	// Containers is keyed by the runtime's container id. Sandboxes may be among them.
	Containers map[string]ContainerCgroup `json:"containers,omitempty"`
}

// ContainerCgroup has a container's effective sets. One that could not be read is empty.
type ContainerCgroup struct {
	CPUs kubelet.IDSet `json:"cpus,omitzero"`
	Mems kubelet.IDSet `json:"mems,omitzero"`
}
