package admission

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// Obstacle is a pod that holds, on one NUMA node, what a rejected pod lacks there.
type Obstacle struct {
	NUMA  int             `json:"numa"`
	Pod   kubelet.PodName `json:"pod"`
	Holds kubelet.Amounts `json:"holds,omitempty"`
	// InitCPUs is how many of those CPUs only its finished init containers used.
	InitCPUs int `json:"initCPUs,omitempty"`
	// MemoryGroup is set when the pod's memory ties the node to a set that the rejected pod can't use.
	MemoryGroup []int `json:"memoryGroup,omitempty"`
}

// Obstacles returns the pods behind a shortage on this node, by NUMA node and largest first.
func (n *Node) Obstacles(shortage *Shortage) []Obstacle {
	if shortage.IsOfRequest {
		return nil
	}
	var obstacles []Obstacle
	zones, _ := n.snapshot.Topology.ZoneTotals()
	for position, zone := range zones {
		switch supply := shortage.Free[position]; {
		case supply.TooSmall != nil:
		case shortage.cannotUse(supply.Group):
			for _, holder := range n.memoryHoldersOn(kubelet.OnlyNode(position)) {
				obstacles = append(obstacles, Obstacle{NUMA: supply.NUMA, Pod: holder.Pod, MemoryGroup: supply.Group})
			}
		default:
			obstacles = append(obstacles, n.holdersOfWhatIsShort(shortage, position, zone)...)
		}
	}
	return obstacles
}

func (n *Node) holdersOfWhatIsShort(shortage *Shortage, position int, zone kubelet.ZoneTotals) []Obstacle {
	topology := n.snapshot.Topology
	var obstacles []Obstacle
	for _, held := range zone.Pods {
		obstacle := Obstacle{NUMA: zone.NUMA, Pod: held.Pod.PodName, Holds: kubelet.Amounts{}}
		for resource, needed := range shortage.Needs {
			isShortHere := shortage.Free[position].Left(resource) < needed
			isAtFault := shortage.Width == 1 || slices.Contains(shortage.Short, resource)
			if held.Amounts[resource] > 0 && isShortHere && isAtFault {
				obstacle.Holds[resource] = held.Amounts[resource]
			}
		}
		if obstacle.Holds[kubelet.CPU] > 0 {
			pods := topology.Allocations.Pods
			at := slices.IndexFunc(pods, func(pod kubelet.PodAssignment) bool { return pod.Pod == held.Pod })
			obstacle.InitCPUs = pods[at].InitOnlyCPUs().Intersection(topology.Machine.NUMA[position].CPUs).Size()
		}
		if len(obstacle.Holds) > 0 && !n.hasReleased(held.Pod) {
			obstacles = append(obstacles, obstacle)
		}
	}
	slices.SortStableFunc(obstacles, func(a, b Obstacle) int {
		return cmp.Or(
			cmp.Compare(b.Holds[kubelet.CPU], a.Holds[kubelet.CPU]),
			cmp.Compare(b.Holds[kubelet.Memory], a.Holds[kubelet.Memory]),
		)
	})
	return obstacles
}
