package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

func hugepagesOverbooked(s *snapshot) (found []candidate) {
	free := map[int]kubelet.Amounts{}
	for _, node := range s.Node.Allocations.Memory {
		free[node.NUMA] = node.Free
	}
	for _, node := range s.Node.Allocations.Memory {
		for _, resource := range slices.Sorted(maps.Keys(node.Free)) {
			kernel, known := s.Usage.FreeHugepages[node.NUMA][resource]
			if !known || node.Free[resource] <= kernel {
				continue
			}
			// The kernel takes a pod's pages from any NUMA node of its group, so only the group's sum is comparable.
			shortfall := node.Free[resource] - kernel
			for other := range node.Group.All() {
				if pages, known := s.Usage.FreeHugepages[other][resource]; known && other != node.NUMA {
					shortfall += free[other][resource] - pages
				}
			}
			if shortfall <= 0 {
				continue
			}
			promised := resource.Quantity(node.Free[resource])
			found = append(found, withCause(kubelet.Finding{
				Severity: kubelet.SeverityWarning,
				Subject:  fmt.Sprintf("NUMA %d %s", node.NUMA, resource),
				Expected: promised.String() + " free, as the kubelet counts",
				Seen:     "less free in the kernel",
				Remedy: "Find what uses hugepages unknown to the memory manager: a pod that is not Guaranteed, " +
					"or a process of the host.",
			}, ""))
		}
	}
	return found
}
