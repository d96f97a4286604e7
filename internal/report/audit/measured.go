package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// DefaultRemoteMemoryPercent is the share of remote memory past which it is reported.
const DefaultRemoteMemoryPercent = 10

// minRemoteBytes allows for the few pages that a runtime touches before it sets the cpuset.
const minRemoteBytes = 8 << 20

func remoteMemory(s *snapshot) (found []candidate) {
	percent := cmp.Or(s.Options.RemoteMemoryPercent, DefaultRemoteMemoryPercent)
	for _, c := range s.running {
		if !c.pinned() {
			continue
		}
		home := c.assignment.MemoryNUMA()
		finding := c.finding(s.severityOf(kubelet.PartsApart))
		finding.Kind = kubelet.RemoteMemory
		finding.Remedy = "Restart the container, and check its cpuset.mems and any memory policy that it sets."
		if home.IsEmpty() {
			home = s.Node.Machine.NUMAOf(c.assignment.CPUs)
			finding.Severity = kubelet.SeverityNote
			finding.Remedy = "Only its CPUs are pinned. Set the kubelet's memoryManagerPolicy to Static."
		}
		var remote, total float64
		for node, bytes := range s.Usage.Resident[c.pod.KubeletUID][c.ID] {
			total += float64(bytes)
			if !home.Contains(node) {
				remote += float64(bytes)
			}
		}
		limit := max(total*float64(percent)/100, minRemoteBytes)
		// A finding clears only well below the limit, so that a value near the limit causes no repeated writes.
		if _, reported := s.since[finding.Key()]; reported {
			limit *= 0.75
		}
		if remote > limit && !home.IsEmpty() {
			finding.Expected = "anonymous memory and hugepages on NUMA " + home.String()
			finding.Seen = fmt.Sprintf("more than %d%% on other nodes", percent)
			found = append(found, withCause(finding, c.ID))
		}
	}
	return found
}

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
