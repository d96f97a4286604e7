package audit

import (
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

const resetCPUStateRemedy = "Drain the node, stop the kubelet, delete cpu_manager_state from its root, " +
	"and start it again."

// doubleAssignments finds the CPUs that two pods have, and the reserved CPUs that any pod has. It reads
// the checkpoint and List, because the Allocations give each CPU to only one pod.
func doubleAssignments(s *snapshot) (found []candidate) {
	claims := s.cpuClaims()
	claimants := map[int][]kubelet.PodRef{}
	for pod, cpus := range claims {
		for _, cpu := range cpus {
			claimants[cpu] = append(claimants[cpu], pod)
		}
	}
	reserved := s.Node.ReservedCPUs()
	for pod, cpus := range claims {
		var contested, misassigned []int
		var others []kubelet.PodRef
		for _, cpu := range cpus {
			if len(claimants[cpu]) > 1 {
				contested = append(contested, cpu)
				others = append(others, claimants[cpu]...)
			}
			if reserved.Contains(cpu) {
				misassigned = append(misassigned, cpu)
			}
		}
		finding := kubelet.Finding{Severity: kubelet.SeverityError, Pod: pod, Remedy: resetCPUStateRemedy}
		if contested != nil {
			slices.SortFunc(others, kubelet.ComparePodRefs)
			others = slices.DeleteFunc(slices.Compact(others), func(other kubelet.PodRef) bool { return other == pod })
			finding.Expected = "one pod for each exclusive CPU"
			finding.Seen = cpuText(kubelet.NewIDSet(contested...)) + " assigned to another pod too"
			found = append(found, withCause(withVictims(finding, others), finding.Seen))
		}
		if misassigned != nil {
			finding.Subject = "reserved CPUs"
			finding.Expected = "no reserved CPU assigned to a pod"
			finding.Seen = "reserved " + cpuText(kubelet.NewIDSet(misassigned...)) + " assigned"
			found = append(found, withCause(finding, finding.Seen))
		}
	}
	return found
}

// cpuClaims returns, sorted, the CPUs that the checkpoint or List gives to each live pod.
func (s *snapshot) cpuClaims() map[kubelet.PodRef][]int {
	claims := map[kubelet.PodRef][]int{}
	if checkpoint := s.Checkpoints.CPU; checkpoint != nil {
		for ref, pod := range s.live {
			for cpus := range maps.Values(checkpoint.Entries[pod.KubeletUID]) {
				claims[ref] = append(claims[ref], cpus.List()...)
			}
		}
	}
	for ref, listed := range s.listedPods() {
		for _, assignment := range listed.Containers {
			claims[ref] = append(claims[ref], assignment.CPUs.List()...)
		}
	}
	for ref, cpus := range claims {
		slices.Sort(cpus)
		claims[ref] = slices.Compact(cpus)
	}
	return claims
}

// listedPods matches the pods in List to the live pods. It leaves out a name that List shows twice.
func (s *snapshot) listedPods() map[kubelet.PodRef]kubelet.ListedPod {
	byName := make(map[kubelet.PodName][]int, len(s.Listed))
	for i, listed := range s.Listed {
		byName[listed.Name] = append(byName[listed.Name], i)
	}
	joined := make(map[kubelet.PodRef]kubelet.ListedPod, len(s.Listed))
	for ref := range s.live {
		if found := byName[ref.PodName]; len(found) == 1 {
			joined[ref] = s.Listed[found[0]]
		}
	}
	return joined
}
