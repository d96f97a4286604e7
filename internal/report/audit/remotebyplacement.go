package audit

import "github.com/numascout/numascout/kubelet"

func (s *snapshot) hugepageDemand() kubelet.HugepageDemand {
	demand := kubelet.HugepageDemand{}
	if s.Node.Config.MemoryManager == kubelet.ManagerOn {
		return demand
	}
	for _, assignment := range s.Node.Allocations.Pods {
		if pod := s.live[assignment.Pod]; pod != nil {
			demand.Add(s.Node.Machine.NUMAOf(assignment.CPUs()), pod.HugepageRequests())
		}
	}
	return demand
}

// remoteByPlacement finds the memory that cannot be local to a container, whether or not it has touched any yet.
func (s *snapshot) remoteByPlacement(c container, demand kubelet.HugepageDemand) (found []candidate) {
	home := kubelet.ContainerHome{CPUs: s.Node.Machine.NUMAOf(c.assignment.CPUs), Memory: c.assignment.MemoryNUMA(), Requests: c.Requests}
	for _, remote := range s.Node.Machine.RemoteByPlacement(home, demand) {
		finding := c.finding(s.severityOf(kubelet.PartsApart))
		finding.Subject = string(remote.Resource)
		finding.NUMA = remote.NUMA
		finding.Resource = remote.Resource
		finding.Expected = "memory beside the container's CPUs"
		finding.Seen = remote.Explanation
		switch remote.Cause {
		case kubelet.MemoryWithoutCPUs:
			// No policy keeps a container from this, and all of its memory is then slow.
			if remote.NUMA.Equal(home.Memory) {
				finding.Severity = kubelet.SeverityWarning
			}
			finding.Remedy = "This is usually a GPU's or CXL memory. Recreate the pod with whole CPUs, and with no more memory than " +
				"a NUMA node with CPUs has free. To keep all pods off it, reserve it in the kubelet's reservedMemory."
		case kubelet.CPUsWithoutMemory:
			finding.Remedy = "Add those NUMA nodes' CPUs to the kubelet's reservedSystemCPUs, and recreate the pod. " +
				"Or fill their memory channels, or choose fewer NUMA nodes for each socket in the firmware."
		case kubelet.TooFewHugepages:
			finding.Remedy = "The kubelet counts only the whole node's hugepages. Give that NUMA node more of them. Or " + pinMemory
		}
		found = append(found, withCause(finding, c.ID))
	}
	return found
}
