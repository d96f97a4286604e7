package audit

import (
	"fmt"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// splitCaches finds exclusive CPUs that lie in more L3 caches than their number needs. That follows from
// the assignment alone, so it needs no grace period.
func splitCaches(s *snapshot) (found []candidate) {
	for _, pod := range s.Node.Allocations.Pods {
		assignments := pod.Containers
		if podLevel := pod.PodLevel(); !podLevel.CPUs.IsEmpty() {
			assignments = []kubelet.ContainerAssignment{podLevel}
		}
		for _, assignment := range assignments {
			if assignment.Init || assignment.CPUs.Size() < 2 {
				continue
			}
			spanned := len(s.cacheShares(assignment.CPUs))
			if spanned < 2 {
				continue
			}
			needed := s.cachesNeeded(assignment.CPUs)
			if spanned > needed {
				found = append(found, candidate{Finding: s.splitCache(pod.Pod, assignment, spanned, needed)})
			}
		}
	}
	return found
}

func (s *snapshot) splitCache(
	pod kubelet.PodRef, assignment kubelet.ContainerAssignment, spanned, needed int,
) kubelet.Finding {
	finding := kubelet.Finding{
		Severity:  kubelet.SeverityNote,
		Pod:       pod,
		Container: assignment.Name,
		Expected:  fmt.Sprintf("as few L3 caches as %d CPUs need, which is %d", assignment.CPUs.Size(), needed),
		Seen:      fmt.Sprintf("%s in %d caches", cpuText(assignment.CPUs), spanned),
		Remedy:    "Set the CPU manager option " + kubelet.OptionAlignByUncoreCache + ", and recreate the pod.",
	}
	if s.Node.Machine.L3IDsUnknown {
		finding.Remedy = "The kernel gives the L3 caches no distinct ids, so the CPU manager option " + kubelet.OptionAlignByUncoreCache +
			" cannot tell them apart. Look for a newer kernel or firmware, or run the pod on other hardware."
		return finding
	}
	// Whoever sets the option cares about caches, and the kubelet does not say when it could not comply.
	if s.Node.Config.CPUOptions.Enabled(kubelet.OptionAlignByUncoreCache) {
		finding.Severity = kubelet.SeverityWarning
		finding.Remedy = "Recreate the pod once a cache has room for it, or on another node. " +
			"The kubelet splits a container when no cache has enough free CPUs."
	}
	return finding
}

// cacheShares returns how many of the CPUs lie in each L3 cache that has any.
func (s *snapshot) cacheShares(cpus kubelet.IDSet) (shares []int) {
	for _, cache := range s.Node.Machine.L3 {
		if share := cache.CPUs.Intersection(cpus).Size(); share > 0 {
			shares = append(shares, share)
		}
	}
	return shares
}

// cachesNeeded counts each NUMA node by itself, because Misaligned already reports CPUs that lie on too
// many NUMA nodes. It counts only the CPUs of a cache that the kubelet could assign.
func (s *snapshot) cachesNeeded(cpus kubelet.IDSet) (needed int) {
	for _, numa := range s.Node.Machine.NUMA {
		left := cpus.Intersection(numa.CPUs).Size()
		sizes := s.cacheShares(numa.CPUs.Intersection(s.Node.Allocations.CPUs.Union(cpus)))
		slices.Sort(sizes)
		for _, size := range slices.Backward(sizes) {
			if left > 0 {
				left -= size
				needed++
			}
		}
	}
	return needed
}
