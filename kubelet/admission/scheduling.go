package admission

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// This file has what a caller needs to play several pods on one node, in many orders.

// Manages reports whether one of the node's resource managers would assign something to the pod, or
// could reject it. It is true wherever that is not known.
func (n *Node) Manages(p *Pod) bool {
	view := p.viewOn(n)
	if n.uncertaintyAbout(p, view) != Certain {
		return true
	}
	// In container scope, spec.resources gets a pod nothing.
	return n.rules.podScope && n.managesRequest(view.request.Pod) || slices.ContainsFunc(view.request.Containers, n.managesRequest)
}

// CanPlay reports whether anything can be said of what the resource managers do with the pod.
func (n *Node) CanPlay(p *Pod) bool { return n.uncertaintyAbout(p, p.viewOn(n)) == Certain }

func (n *Node) managesRequest(request kubelet.Request) bool {
	if n.rules.pinsCPUs && request.CPUs > 0 || n.rules.pinsMemory && len(request.Memory) > 0 {
		return true
	}
	return slices.ContainsFunc(request.Devices, func(wanted kubelet.Amount) bool {
		return wanted.Value > 0 && n.layout.deviceKind(wanted.Resource) != nil
	})
}

// ChangesAtStart reports whether Start can change the node once the pod has been applied to it.
func (n *Node) ChangesAtStart(p *Pod) bool {
	return n.rules.pinsMemory && slices.ContainsFunc(p.viewOn(n).request.Containers, func(request kubelet.Request) bool {
		return request.Init && len(request.Memory) > 0
	})
}

// MayLeaveTrace reports whether the node can differ from what it was, once the pod has come and gone. It is false
// only if that cannot happen beside any other pods for which it is false, and whether or not the pod was admitted.
func (n *Node) MayLeaveTrace(p *Pod) bool {
	view := p.viewOn(n)
	if n.uncertaintyAbout(p, view) != Certain || n.layout == nil || n.rules.pinsCPUs && !n.layout.cpus.isEven() {
		return true
	}
	return n.rules.pinsMemory && view.pinsMemory && !n.keepsBlocksOnOneNode(&view.request)
}

// keepsBlocksOnOneNode reports whether every block of memory, the pod's included, is sure to lie on one NUMA node.
// The memory manager takes such a block back exactly as it was charged, and a wider one from the lowest node first.
func (n *Node) keepsBlocksOnOneNode(request *kubelet.PodRequest) bool {
	if len(n.layout.Index) == 1 {
		return true
	}
	if n.rules.policy != kubelet.PolicySingleNUMANode || slices.ContainsFunc(n.states, (*state).hasWideBlocks) {
		return false
	}
	// The policy's hints are all preferred, so chooseMemoryNodes widens one only to the preferred width.
	steps := kubelet.DefaultSteps
	isWide := func(r kubelet.Request) bool {
		return len(r.Memory) > 0 && n.layout.Memory.PreferredWidth(r.Memory, &steps) > 1
	}
	return !isWide(request.Pod) && !slices.ContainsFunc(request.Containers, isWide)
}

// HoldsInitMemory reports whether Start can change the node for a published pod.
func HoldsInitMemory(pod kubelet.PodAssignment) bool {
	return slices.ContainsFunc(pod.Containers, func(container kubelet.ContainerAssignment) bool {
		return container.Init && len(container.Memory) > 0
	})
}

// ApplyAnyway is Apply for a pod that may have been rejected. Such a pod holds what its earlier containers
// were given until it is released, and that can leave the memory manager's table changed. It returns nil
// if the managers could not be played.
func (r Result) ApplyAnyway(pod kubelet.PodRef) *Node {
	if r.Outcome == Unknown && !r.statesDisagree() {
		return nil
	}
	r.Outcome = Admit
	return r.Apply(pod)
}

// AppendKey appends bytes that compare two nodes which derive from one snapshot. If the keys are equal,
// so is every later result, as long as only the given pods are started or released.
func (n *Node) AppendKey(key []byte, pods []kubelet.PodRef) []byte {
	if n.unknownReason != "" || n.memoryUndetermined {
		key = append(key, n.unknownReason...)
		key = append(key, '?')
	}
	var tracked map[kubelet.PodRef]int
	if len(pods) > 0 {
		tracked = n.trackedIndexes()
	}
	key = appendNumbers(key, int64(len(n.states)))
	for _, s := range n.states {
		reduced := *s
		reduced.tracked = nil
		for _, pod := range pods {
			if index, isTracked := tracked[pod]; isTracked {
				reduced.tracked = append(reduced.tracked, s.tracked[index])
			}
		}
		key = reduced.appendKey(key)
	}
	return key
}
