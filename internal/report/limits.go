package report

import (
	"fmt"

	"github.com/numascout/numascout/kubelet"
)

// MaxDetailBytes bounds what pods and devices add to the CustomNodeResource. With the hardware,
// findings and refusals, the object stays under half of etcd's limit of 1.5 MiB.
const MaxDetailBytes = 512 << 10

// MaxTopologyNUMA is the highest NUMA id that a NodeResourceTopology can hold: the scheduler
// panics on a higher one.
const MaxTopologyNUMA = 63

// MaxFindings bounds the findings in the CustomNodeResource. The worst are kept.
const MaxFindings = 20

// withinLimits drops detail from a node that is too big to publish, and adds DetailComplete.
func withinLimits(node kubelet.Node) kubelet.Node {
	if len(node.Findings) > MaxFindings {
		node.Findings, node.FindingsOmitted = node.Findings[:MaxFindings], len(node.Findings)-MaxFindings
	}
	condition := kubelet.Condition{Type: kubelet.DetailComplete, Status: kubelet.False}
	switch numa := node.Machine.NUMA; {
	case node.Allocations != nil && detailBytes(*node.Allocations) > MaxDetailBytes:
		summary := node.Allocations.Summarized()
		node.Allocations, node.TotalsOnly = &summary, detailBytes(summary) > MaxDetailBytes
		condition.Reason = "TooLarge"
		condition.Message = fmt.Sprintf("per-pod detail would pass %d KiB, so all pods are charged as %s; the totals are exact",
			MaxDetailBytes>>10, kubelet.AllPods().PodName)
	case len(numa) > 0 && numa[len(numa)-1].ID > MaxTopologyNUMA:
		condition.Reason = "NUMAIDsAbove63"
		condition.Message = "the NodeResourceTopology leaves out NUMA nodes with ids above 63, which the scheduler cannot read"
	default:
		condition.Status, condition.Reason = kubelet.True, "WithinLimits"
	}
	node.Conditions = append(node.Conditions, condition)
	return node
}

// detailBytes estimates, from above, the JSON that the books and the allocations take. It is
// far cheaper than encoding them.
func detailBytes(books kubelet.Allocations) int {
	// The sizes of the keys, quotes and amounts around each kind of item.
	const perHolder, perCharge, perContainer, perBlock, perDevice, perCPU, perMemoryNode = 36, 32, 48, 36, 64, 5, 320
	books = books.WithDeviceCounts()
	size := perMemoryNode * len(books.Memory) * (1 + len(books.MemoryOutcomes))
	for _, device := range books.Devices {
		size += perDevice + len(device.Resource) + len(device.ID)
	}
	for _, holder := range books.Pods {
		ref := len(holder.Pod.Namespace) + len(holder.Pod.Name) + len(holder.Pod.UID) + 2
		size += perHolder + ref
		for _, container := range holder.Containers {
			zones := 1
			size += perContainer + len(container.Name) + perCPU*container.CPUs.Size()
			for _, block := range container.Memory {
				zones = max(zones, block.NUMA.Size())
				size += (perBlock + len(block.Resource)) * block.NUMA.Size()
			}
			for resource, ids := range container.Devices {
				zones++
				size += 2 * (perBlock + len(resource))
				for _, id := range ids {
					size += len(id) + 5
				}
			}
			for _, counted := range container.DeviceCounts {
				zones++
				size += 2 * (perDevice + len(counted.Resource))
			}
			size += zones * (perCharge + ref)
		}
	}
	return size
}
