package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// HugepageUse is bytes of hugepages of all sizes, by the kubelet's pod UID and then by NUMA node.
type HugepageUse map[string]map[int]int64

// HugepageUseOf adds up each pod's containers. It leaves out the pods that use no hugepages.
func HugepageUseOf(sample *hoststate.UsageSample) HugepageUse {
	use := HugepageUse{}
	for uid, containers := range sample.Containers {
		for _, container := range containers {
			for numa, bytes := range container.Hugepages {
				if use[uid] == nil {
					use[uid] = map[int]int64{}
				}
				use[uid][numa] += bytes
			}
		}
	}
	return use
}

func hugepagesOverbooked(s *snapshot) []candidate {
	if s.Node.Config.MemoryManager == kubelet.ManagerOff {
		return overbookedOnNode(s)
	}
	return overbookedOnNUMANodes(s)
}

// overbookedOnNUMANodes compares the memory manager's free pages with the kernel's.
func overbookedOnNUMANodes(s *snapshot) (found []candidate) {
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
			users := s.podNames(func(pod *kubelet.Pod) bool { return s.mayUseUnassigned(pod, resource, node.NUMA) })
			finding := overbooked(resource, node.Free[resource], users)
			finding.Subject = fmt.Sprintf("NUMA %d %s", node.NUMA, resource)
			finding.NUMA = kubelet.NewIDSet(node.NUMA)
			if len(users) > 0 {
				finding.Remedy = "Make those pods Guaranteed, with a request for their hugepages, so that the " +
					"memory manager counts them. Or move them to another node."
			}
			found = append(found, withCause(finding, ""))
		}
	}
	return found
}

// overbookedOnNode is for a kubelet without the memory manager, which counts only the node's total.
func overbookedOnNode(s *snapshot) (found []candidate) {
	if s.Pods == nil {
		return nil // Without the pods' requests, any page in use may be one that was requested.
	}
	promised := kubelet.Amounts{}
	kernel := kubelet.Amounts{}
	for _, numa := range s.Node.Machine.NUMA {
		for resource, free := range s.Usage.FreeHugepages[numa.ID] {
			promised[resource] += numa.Memory[resource]
			kernel[resource] += free
		}
	}
	for _, pod := range s.live {
		for resource, requested := range pod.HugepageRequests() {
			promised[resource] -= requested
		}
	}
	for resource, free := range kernel {
		if promised[resource] <= free {
			continue
		}
		users := s.podNames(s.usesMoreThanRequested)
		finding := overbooked(resource, promised[resource], users)
		finding.Subject = string(resource)
		if len(users) > 0 {
			finding.Remedy = "Make those pods request the hugepages that they use, or move them to another node."
		}
		found = append(found, withCause(finding, ""))
	}
	return found
}

// overbooked returns the finding with the remedy for a user that is no pod.
func overbooked(resource kubelet.Resource, promised int64, users []string) kubelet.Finding {
	const tooFewPages = "less free in the kernel, so a new pod may fail to map its pages; the rest is "
	finding := kubelet.Finding{
		Severity: kubelet.SeverityWarning,
		Resource: resource,
		Expected: quantityText(resource, promised) + " free, as the kubelet counts",
		Seen:     tooFewPages + "likely used by the host",
		Remedy: "Stop the host's process that maps hugepages, or remove the files that are left on a hugetlbfs " +
			"mount such as /dev/hugepages.",
	}
	if len(users) > 0 {
		finding.Seen = tooFewPages + "likely used by " + words.FirstFew(users, maxNamed)
	}
	return finding
}

// mayUseUnassigned reports whether a pod that was assigned no such pages may have some on the NUMA node.
// Its request counts only if no use was measured, since cgroups do not always tell.
func (s *snapshot) mayUseUnassigned(pod *kubelet.Pod, resource kubelet.Resource, numa int) bool {
	isOfResource := func(block kubelet.MemoryBlock) bool { return block.Resource == resource }
	for _, assignment := range s.Listed[pod.Ref].Containers {
		if slices.ContainsFunc(assignment.Memory, isOfResource) {
			return false
		}
	}
	requests := pod.HugepageRequests()
	measured := s.Hugepages[pod.KubeletUID]
	if len(measured) == 0 {
		return requests[resource] > 0
	}
	// The measurement does not tell page sizes apart.
	return measured[numa] > 0 && (requests[resource] > 0 || len(requests) == 0)
}

func (s *snapshot) usesMoreThanRequested(pod *kubelet.Pod) bool {
	var excess int64
	for _, bytes := range s.Hugepages[pod.KubeletUID] {
		excess += bytes
	}
	for _, bytes := range pod.HugepageRequests() {
		excess -= bytes
	}
	return excess > 0
}

// podNames returns, sorted, the names of the live pods that match.
func (s *snapshot) podNames(matches func(*kubelet.Pod) bool) (names []string) {
	for ref, pod := range s.live {
		if matches(pod) {
			names = append(names, ref.PodName.String())
		}
	}
	slices.Sort(names)
	return names
}
