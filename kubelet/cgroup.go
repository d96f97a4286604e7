package kubelet

// Cgroups is what the kernel enforces below kubepods.
type Cgroups struct {
	// CPUs and Mems are the sets that kubepods itself is allowed.
	CPUs IDSet `json:"cpus,omitzero"`
	Mems IDSet `json:"mems,omitzero"`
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
	CPUs IDSet `json:"cpus,omitzero"`
	Mems IDSet `json:"mems,omitzero"`
}
