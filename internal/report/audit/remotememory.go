package audit

import (
	"cmp"
	"fmt"

	"github.com/numascout/numascout/kubelet"
)

// DefaultRemoteMemoryPercent is the share of remote memory past which it is reported.
const DefaultRemoteMemoryPercent = 10

// minRemoteBytes allows for the few pages that a runtime touches before it sets the cpuset.
const minRemoteBytes = 8 << 20

// pinMemory ends a remedy. The policy alone would keep the kubelet from starting.
const pinMemory = "set the kubelet's memoryManagerPolicy to Static: `kubectl numa try-config` says what else that takes."

func remoteMemory(s *snapshot) (found []candidate) {
	percent := cmp.Or(s.Options.RemoteMemoryPercent, DefaultRemoteMemoryPercent)
	demand := s.hugepageDemand()
	for _, c := range s.running {
		if !c.pinned() {
			continue
		}
		if byPlacement := s.remoteByPlacement(c, demand); byPlacement != nil {
			found = append(found, byPlacement...)
			continue
		}
		home := c.assignment.MemoryNUMA()
		finding := c.finding(s.severityOf(kubelet.PartsApart))
		finding.Kind = kubelet.RemoteMemory
		finding.Remedy = "Restart the container, and check its cpuset.mems and any memory policy that it sets."
		if home.IsEmpty() {
			home = s.Node.Machine.NUMAOf(c.assignment.CPUs)
			finding.Severity = kubelet.SeverityNote
			finding.Remedy = "Only its CPUs are pinned. To pin its memory too, " + pinMemory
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
			finding.Seen = fmt.Sprintf("more than %d%% on other NUMA nodes", percent)
			found = append(found, withCause(finding, c.ID))
		}
	}
	return found
}
