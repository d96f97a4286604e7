package audit

import "github.com/numascout/numascout/kubelet"

// The kubelet's reconcile loop skips a container whose assignment has not changed since it last
// told the runtime, so it never repairs a cpuset that was changed behind its back.
const findWriter = "Then find what rewrites cpusets: the runtime, a systemd reload, an NRI plugin or a tuning daemon."

func cpuDrift(s *scene) (found []suspicion) {
	for _, c := range s.running {
		assigned, effective := c.holding.CPUs, c.cgroup.CPUs
		if assigned.IsEmpty() || effective.IsEmpty() || effective.Equal(assigned) {
			continue
		}
		// Where the books give a CPU away twice, the ledger keeps one claim and the kernel obeys both.
		if checkpoint := s.Checkpoints.CPU; checkpoint != nil && effective.Equal(checkpoint.Entries[c.pod.KubeletUID][c.Name]) {
			continue
		}
		finding := c.finding(kubelet.SeverityError)
		finding.Expected, finding.Seen = cpuText(assigned), cpuText(effective)
		finding.Remedy = "Restart the container or the kubelet to pin it again. " + findWriter
		_, victims := s.othersAmong(effective, c.pod.Ref)
		found = append(found, lasting(hurting(finding, victims), c.ID))
	}
	return found
}

func memoryDrift(s *scene) (found []suspicion) {
	var memoryless []int // which the kernel leaves out of every effective set
	for _, numa := range s.Node.Machine.NUMA {
		if total, known := numa.Memory[kubelet.Memory]; known && total == 0 {
			memoryless = append(memoryless, numa.ID)
		}
	}
	for _, c := range s.running {
		if len(c.holding.Memory) == 0 || c.cgroup.Mems.IsEmpty() {
			continue
		}
		assigned := c.holding.MemoryNUMA().Difference(kubelet.NewIDSet(memoryless...))
		if assigned.IsEmpty() || c.cgroup.Mems.Equal(assigned) {
			continue
		}
		finding := c.finding(kubelet.SeverityError)
		finding.Expected, finding.Seen = "memory from NUMA "+assigned.String(), "memory from NUMA "+c.cgroup.Mems.String()
		finding.Remedy = "Restart the container: the kubelet sets its memory nodes only when it is created. " + findWriter
		found = append(found, lasting(hurting(finding, s.memoryHolders(c.cgroup.Mems.Difference(assigned), c.pod.Ref)), c.ID))
	}
	return found
}

// memoryHolders returns the other pods that were promised memory on any of the nodes.
func (s *scene) memoryHolders(nodes kubelet.IDSet, self kubelet.PodRef) (pods []kubelet.PodRef) {
	for _, holder := range s.Node.Allocations.Pods {
		for _, holding := range holder.Containers {
			if holder.Pod != self && !holding.MemoryNUMA().Intersection(nodes).IsEmpty() {
				pods = append(pods, holder.Pod)
				break
			}
		}
	}
	return pods
}

func intrusions(s *scene) (found []suspicion) {
	for _, c := range s.running {
		hit, victims := s.othersAmong(c.cgroup.CPUs, c.pod.Ref)
		if len(victims) == 0 {
			continue
		}
		finding := c.finding(kubelet.SeverityError)
		finding.Expected = "none of other pods' exclusive CPUs"
		finding.Seen = cpuText(c.cgroup.CPUs) + ", of which others hold " + hit.String()
		finding.Remedy = "Restart the container or the kubelet, and look in the kubelet's log for failed updates of containers. " + findWriter
		suspect := suspicion{Finding: hurting(finding, victims), shared: c.holding.CPUs.IsEmpty()}
		for _, victim := range victims {
			suspect.causes = append(suspect.causes, victim.String())
		}
		found = append(found, suspect)
	}
	return found
}
