package audit

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// DefaultRemoteMemoryPercent is the share of remote memory past which it is reported.
const DefaultRemoteMemoryPercent = 10

// minRemoteBytes passes over the pages that a runtime touches before it sets the cpuset.
const minRemoteBytes = 8 << 20

func remoteMemory(s *scene) (found []suspicion) {
	percent := cmp.Or(s.Options.RemoteMemoryPercent, DefaultRemoteMemoryPercent)
	for _, c := range s.running {
		if !c.pinned() {
			continue
		}
		finding, home := c.finding(s.severityOf(kubelet.PartsApart)), c.holding.MemoryNUMA()
		finding.Kind, finding.Remedy = kubelet.RemoteMemory, "Restart the container, and check its cpuset.mems and any memory policy that it sets."
		if home.IsEmpty() {
			home, finding.Severity = s.Node.Machine.NUMAOf(c.holding.CPUs), kubelet.SeverityNote
			finding.Remedy = "Only its CPUs are pinned. Set the kubelet's memoryManagerPolicy to Static."
		}
		var remote, total float64
		for node, bytes := range s.Usage.Resident[c.pod.KubeletUID][c.ID] {
			if total += float64(bytes); !home.Contains(node) {
				remote += float64(bytes)
			}
		}
		limit := max(total*float64(percent)/100, minRemoteBytes)
		// A finding ends well below the limit, so that use which hovers there causes no writes.
		if _, reported := s.since[finding.Key()]; reported {
			limit *= 0.75
		}
		if remote > limit && !home.IsEmpty() {
			finding.Expected = "anonymous memory and hugepages on NUMA " + home.String()
			finding.Seen = fmt.Sprintf("more than %d%% on other nodes", percent)
			found = append(found, lasting(finding, c.ID))
		}
	}
	return found
}

func hugepagesOverbooked(s *scene) (found []suspicion) {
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
			// In a group the kubelet charges the lowest node first, and the kernel takes from any.
			shortfall := node.Free[resource] - kernel
			for _, other := range node.Group.UnsortedList() {
				if pages, known := s.Usage.FreeHugepages[other][resource]; known && other != node.NUMA {
					shortfall += free[other][resource] - pages
				}
			}
			if promised := resource.Quantity(node.Free[resource]); shortfall > 0 {
				found = append(found, lasting(kubelet.Finding{
					Severity: kubelet.SeverityWarning, Subject: fmt.Sprintf("NUMA %d %s", node.NUMA, resource),
					Expected: promised.String() + " free, as the kubelet counts", Seen: "less free in the kernel",
					Remedy: "Find what uses hugepages unknown to the memory manager: a pod that is not Guaranteed, or a process of the host.",
				}, ""))
			}
		}
	}
	return found
}

// SeesNoChange reports whether two measurements are the same in all that the audit looks at.
func SeesNoChange(before, after *kubelet.Usage) bool {
	return before != nil && after != nil &&
		reflect.DeepEqual(before.Resident, after.Resident) && reflect.DeepEqual(before.FreeHugepages, after.FreeHugepages)
}
