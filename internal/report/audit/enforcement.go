package audit

import "github.com/numascout/numascout/kubelet"

func cpuDrift(s *snapshot) (found []candidate) {
	for _, c := range s.running {
		assigned, effective := c.assignment.CPUs, c.cgroup.CPUs
		if assigned.IsEmpty() || effective.IsEmpty() || s.hasItsCPUs(c) {
			continue
		}
		// If the kubelet has assigned a CPU twice, the ledger charges it to one pod, while both cpusets have
		// it. That is reported as BrokenBooks, and is no drift.
		checkpoint := s.Checkpoints.CPU
		if checkpoint != nil && effective.Equal(checkpoint.Entries[c.pod.KubeletUID][c.Name]) {
			continue
		}
		finding := c.finding(kubelet.SeverityError)
		finding.Expected, finding.Seen = cpuText(assigned), cpuText(effective)
		finding.Remedy = cpusetRemedy(c, "Restart the container or the kubelet to pin it again. ")
		_, victims := s.ownedByOthers(effective, c.pod.Ref)
		found = append(found, withCause(withVictims(finding, victims), c.ID))
	}
	return append(found, claimedCPUDrift(s)...)
}

func memoryDrift(s *snapshot) (found []candidate) {
	// The kernel leaves NUMA nodes without memory out of every effective set.
	memoryless := s.Node.Machine.NUMAWithoutMemory()
	for _, c := range s.running {
		if len(c.assignment.Memory) == 0 || c.cgroup.Mems.IsEmpty() {
			continue
		}
		assigned := c.assignment.MemoryNUMA().Difference(memoryless)
		if assigned.IsEmpty() || c.cgroup.Mems.Equal(assigned) {
			continue
		}
		finding := c.finding(kubelet.SeverityError)
		finding.Expected = "memory from NUMA " + assigned.String()
		finding.Seen = "memory from NUMA " + c.cgroup.Mems.String()
		finding.Remedy = cpusetRemedy(c,
			"Restart the container: the kubelet sets its cpuset.mems only when it is created. ")
		victims := s.podsWithMemoryOn(c.cgroup.Mems.Difference(assigned), c.pod.Ref)
		found = append(found, withCause(withVictims(finding, victims), c.ID))
	}
	return found
}

// podsWithMemoryOn returns the other pods that were assigned memory on any of the NUMA nodes.
func (s *snapshot) podsWithMemoryOn(nodes kubelet.IDSet, self kubelet.PodRef) (pods []kubelet.PodRef) {
	for _, pod := range s.Node.Allocations.Pods {
		for _, assignment := range pod.Containers {
			if pod.Pod != self && !assignment.MemoryNUMA().Intersection(nodes).IsEmpty() {
				pods = append(pods, pod.Pod)
				break
			}
		}
	}
	return pods
}

func intrusions(s *snapshot) (found []candidate) {
	for _, c := range s.running {
		hit, victims := s.ownedByOthers(c.cgroup.CPUs, c.pod.Ref)
		if len(victims) == 0 {
			continue
		}
		finding := c.finding(kubelet.SeverityError)
		finding.Expected = "none of other pods' exclusive CPUs"
		finding.Seen = cpuText(c.cgroup.CPUs) + ", of which others hold " + hit.String()
		finding.Remedy = cpusetRemedy(c,
			"Restart the container or the kubelet, and look in the kubelet's log for failed updates of containers. ")
		if s.anyClaimedCPUs(victims) && !c.underGVisor() {
			finding.Remedy = checkCPUDriver
		}
		// The kubelet never moves an ephemeral container, so there is no pass of its to wait for.
		intrusion := candidate{Finding: withVictims(finding, victims), shared: c.assignment.CPUs.IsEmpty() && !c.ephemeral}
		for _, victim := range victims {
			intrusion.causes = append(intrusion.causes, victim.String())
		}
		found = append(found, intrusion)
	}
	return found
}
