package fleet

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// PodChanges is the active pods that came, went or moved.
type PodChanges struct {
	Moved   []Move        `json:"podsMoved,omitempty"`
	Started []PodLocation `json:"podsStarted,omitempty"`
	Ended   []PodLocation `json:"podsEnded,omitempty"`
}

// PodLocation is a pod's node, and the NUMA nodes on which it holds CPUs or memory.
type PodLocation struct {
	Pod  kubelet.PodName `json:"pod"`
	Node string          `json:"node"`
	NUMA kubelet.IDSet   `json:"numa,omitzero"`
}

// Move is a pod that is somewhere else, or whose controller has replaced it somewhere else.
type Move struct {
	From PodLocation `json:"from"`
	To   PodLocation `json:"to"`
}

type resident struct {
	pod  *Pod
	node *Node
}

func (f *Fleet) residents() (ordered []resident, byName map[kubelet.PodName]resident) {
	byName = map[kubelet.PodName]resident{}
	for _, node := range f.Nodes {
		for i := range node.Pods {
			if pod := &node.Pods[i]; pod.Active() {
				ordered, byName[pod.Ref.PodName] = append(ordered, resident{pod, node}), resident{pod, node}
			}
		}
	}
	return ordered, byName
}

func (r resident) location() PodLocation {
	at, topology := PodLocation{Pod: r.pod.Ref.PodName, Node: r.node.Name}, r.node.Topology()
	if topology.Allocations == nil {
		return at
	}
	if i := slices.IndexFunc(topology.Allocations.Pods, func(h kubelet.PodAssignment) bool { return h.Pod.PodName == at.Pod }); i >= 0 {
		for _, holding := range topology.Allocations.Pods[i].Containers {
			at.NUMA = at.NUMA.Union(topology.Machine.NUMAOf(holding.CPUs)).Union(holding.MemoryNUMA())
		}
	}
	return at
}

// workload names the pod's topmost controller, or is empty.
func (r resident) workload() string {
	if len(r.pod.Owners) == 0 {
		return ""
	}
	return r.pod.Ref.Namespace + "/" + r.pod.Owners[len(r.pod.Owners)-1]
}

// comparePods also marks the nodes that it names.
func comparePods(before, after *Fleet, named map[string]bool) (c PodChanges) {
	oldPods, oldByName := before.residents()
	newPods, newByName := after.residents()
	gone, replaced := map[string][]resident{}, map[*Pod]bool{}
	for _, old := range oldPods {
		if _, stays := newByName[old.pod.Ref.PodName]; !stays && old.workload() != "" {
			gone[old.workload()] = append(gone[old.workload()], old)
		}
	}
	for _, now := range newPods {
		old, existed := oldByName[now.pod.Ref.PodName]
		if existed && old.node.Name == now.node.Name && old.pod.Ref == now.pod.Ref { // the kubelet never moves a pod
			continue
		}
		if queue := gone[now.workload()]; !existed && len(queue) > 0 {
			old, existed, gone[now.workload()], replaced[queue[0].pod] = queue[0], true, queue[1:], true
		}
		if named[now.node.Name] = true; !existed {
			c.Started = append(c.Started, now.location())
		} else if from, to := old.location(), now.location(); from.Node != to.Node || !from.NUMA.Equal(to.NUMA) {
			c.Moved, named[from.Node] = append(c.Moved, Move{from, to}), true
		} else {
			c.Started, c.Ended = append(c.Started, to), append(c.Ended, from)
		}
	}
	for _, old := range oldPods {
		if _, stays := newByName[old.pod.Ref.PodName]; !stays && !replaced[old.pod] {
			c.Ended, named[old.node.Name] = append(c.Ended, old.location()), true
		}
	}
	return c
}
