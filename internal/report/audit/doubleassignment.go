package audit

import (
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

const booksRemedy = "Drain the node, stop the kubelet, delete cpu_manager_state from its root, and start it again."

// brokenBooks goes by the kubelet's own words, since the ledger gives each CPU to one pod.
func brokenBooks(s *scene) (found []suspicion) {
	claims := s.cpuClaims()
	claimants := map[int][]kubelet.PodRef{}
	for pod, cpus := range claims {
		for _, cpu := range cpus {
			claimants[cpu] = append(claimants[cpu], pod)
		}
	}
	reserved := s.reservedCPUs()
	for pod, cpus := range claims {
		var contested, misassigned []int
		var rivals []kubelet.PodRef
		for _, cpu := range cpus {
			if len(claimants[cpu]) > 1 {
				contested, rivals = append(contested, cpu), append(rivals, claimants[cpu]...)
			}
			if reserved.Contains(cpu) {
				misassigned = append(misassigned, cpu)
			}
		}
		finding := kubelet.Finding{Severity: kubelet.SeverityError, Pod: pod, Remedy: booksRemedy}
		if contested != nil {
			slices.SortFunc(rivals, kubelet.ComparePodRefs)
			rivals = slices.DeleteFunc(slices.Compact(rivals), func(rival kubelet.PodRef) bool { return rival == pod })
			finding.Expected, finding.Seen = "one pod for each exclusive CPU", cpuText(kubelet.NewIDSet(contested...))+" assigned to another pod too"
			found = append(found, lasting(hurting(finding, rivals), finding.Seen))
		}
		if misassigned != nil {
			finding.Subject = "reserved CPUs"
			finding.Expected, finding.Seen = "reserved CPUs in no pod's hands", "reserved "+cpuText(kubelet.NewIDSet(misassigned...))+" assigned"
			found = append(found, lasting(finding, finding.Seen))
		}
	}
	return found
}

// cpuClaims returns, sorted, the CPUs that the checkpoint or List gives to each live pod.
func (s *scene) cpuClaims() map[kubelet.PodRef][]int {
	claims := map[kubelet.PodRef][]int{}
	if checkpoint := s.Checkpoints.CPU; checkpoint != nil {
		for ref, pod := range s.live {
			for cpus := range maps.Values(checkpoint.Entries[pod.KubeletUID]) {
				claims[ref] = append(claims[ref], cpus.UnsortedList()...)
			}
		}
	}
	for ref, listed := range s.listedPods() {
		for _, holding := range listed.Containers {
			claims[ref] = append(claims[ref], holding.CPUs.UnsortedList()...)
		}
	}
	for ref, cpus := range claims {
		slices.Sort(cpus)
		claims[ref] = slices.Compact(cpus)
	}
	return claims
}

// listedPods joins List to the live pods, where a name leaves no doubt.
func (s *scene) listedPods() map[kubelet.PodRef]kubelet.ListedPod {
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

// reservedCPUs covers a kubelet that reserves by count, and so names no CPUs.
func (s *scene) reservedCPUs() kubelet.IDSet {
	if !s.Node.Config.ReservedCPUs.IsEmpty() || s.Node.Allocations.CPUs.IsEmpty() {
		return s.Node.Config.ReservedCPUs
	}
	return s.Node.Machine.CPUs().Difference(s.Node.Allocations.CPUs)
}
