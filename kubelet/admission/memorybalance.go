package admission

import "github.com/numascout/numascout/kubelet"

// RequestOf returns what the pod asks of this node's resource managers. The caller must not change it.
func (n *Node) RequestOf(p *Pod) *kubelet.PodRequest { return &p.viewOn(n).request }

// MemoryBalance has no Shortfall, which the kubelet does not know. It is zero if the node's managers cannot be played.
func (n *Node) MemoryBalance(nodes kubelet.IDSet) kubelet.MemoryBalance {
	if n.unknownReason != "" {
		return kubelet.MemoryBalance{}
	}
	table, set := &n.states[0].memory, n.layout.Index.Mask(nodes)
	allocatable := table.Allocatable(set, kubelet.Memory)
	return kubelet.MemoryBalance{Allocatable: allocatable, Assigned: allocatable - table.Free(set, kubelet.Memory)}
}
