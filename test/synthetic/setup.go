package synthetic

import (
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// StartWith gives a host without pinned pods the kubelet that starts with the settings, which must be valid.
func (h *Host) StartWith(settings kubelet.Settings) *Host {
	settings = settings.WithEvictionDefaults(false)
	node := &h.Topology
	node.Setup = kubelet.SetupFromConfigz(settings, &settings).Encode()
	node.Config = settings.Config(node.Config.Version)
	features := node.Config.Features()
	reserved := kubelet.Value(settings.Reservation(kubelet.CPU, 0, features))
	node.Allocations.CPUs, _ = admission.CPUsAtStart(node.Machine, node.Config, int(reserved))
	node.Allocations.Memory, _ = node.Config.MemoryAtStart(node.Machine)
	h.Node.Status = settings.NodeStatusAfter(&settings, h.Node.Status, features)
	return h
}

// Pinning returns the settings of a kubelet with both managers on, which reserves the CPUs and 100Mi on NUMA node 0.
func Pinning(policy kubelet.TopologyPolicy, reservedCPUs string) kubelet.Settings {
	threshold := kubelet.StatedQuantity{Amount: kubelet.Memory.Quantity(100 * Mi)}
	return kubelet.Settings{ResourceSettings: kubelet.ResourceSettings{
		CPUManagerPolicy:      "static",
		MemoryManagerPolicy:   "Static",
		TopologyManagerPolicy: policy,
		ReservedSystemCPUs:    reservedCPUs,
		ReservedMemory: []kubelet.MemoryReservation{
			{Limits: map[kubelet.Resource]kubelet.StatedQuantity{kubelet.Memory: threshold}},
		},
	}}
}
