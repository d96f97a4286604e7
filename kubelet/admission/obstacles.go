package admission

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// Obstacle is a pod that holds, on one NUMA node, what a refused pod lacks there.
type Obstacle struct {
	NUMA  int             `json:"numa"`
	Pod   kubelet.PodName `json:"pod"`
	Holds kubelet.Amounts `json:"holds,omitempty"`
	// InitCPUs is how many of those CPUs only its finished init containers used.
	InitCPUs int `json:"initCPUs,omitempty"`
	// MemoryGroup is set when the pod's memory ties the node to a set that the refused pod can't use.
	MemoryGroup []int `json:"memoryGroup,omitempty"`
}

// Obstacles returns the pods behind a shortage on this node, by NUMA node and largest first.
func (n *Node) Obstacles(s *Shortage) (obstacles []Obstacle) {
	topology := n.snapshot.Topology
	initCPUs := map[kubelet.PodRef]kubelet.IDSet{}
	for _, holder := range topology.Allocations.Pods {
		initCPUs[holder.Pod] = holder.InitOnlyCPUs()
	}
	accounts, _ := topology.ZoneTotals()
	for position, account := range accounts {
		supply, first := s.Free[position], len(obstacles)
		for _, charge := range account.Pods {
			o := Obstacle{NUMA: account.NUMA, Pod: charge.Pod.PodName, Holds: kubelet.Amounts{}}
			for resource, needed := range s.Needs {
				if held := charge.Amounts[resource]; held > 0 && supply.Amounts[resource] < needed && (s.Width == 1 || slices.Contains(s.Short, resource)) {
					o.Holds[resource] = held
				}
			}
			if o.Holds[kubelet.CPU] > 0 {
				o.InitCPUs = initCPUs[charge.Pod].Intersection(topology.Machine.NUMA[position].CPUs).Size()
			}
			if len(o.Holds) > 0 {
				obstacles = append(obstacles, o)
			}
		}
		slices.SortStableFunc(obstacles[first:], func(a, b Obstacle) int {
			return cmp.Or(cmp.Compare(b.Holds[kubelet.CPU], a.Holds[kubelet.CPU]), cmp.Compare(b.Holds[kubelet.Memory], a.Holds[kubelet.Memory]))
		})
		if s.Needs[kubelet.Memory] > 0 && s.Width > 0 && supply.Group != nil && len(supply.Group) != s.Width {
			obstacles = append(obstacles[:first], n.groupObstacles(supply)...)
		}
	}
	return obstacles
}

// groupObstacles goes by blocks, not charges: a block can tie a node and take none of its memory.
func (n *Node) groupObstacles(supply Supply) (obstacles []Obstacle) {
	for _, holder := range n.snapshot.Topology.Allocations.Pods {
		if slices.ContainsFunc(holder.Containers, func(h kubelet.ContainerAssignment) bool { return h.MemoryNUMA().Contains(supply.NUMA) }) {
			obstacles = append(obstacles, Obstacle{NUMA: supply.NUMA, Pod: holder.Pod.PodName, MemoryGroup: supply.Group})
		}
	}
	return obstacles
}
