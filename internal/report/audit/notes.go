package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

// sharedCores finds exclusive CPUs whose sibling threads the pod does not have. That follows from the
// assignment alone, so it needs no grace period and is published together with the assignment.
func sharedCores(s *snapshot) (found []candidate) {
	cores := map[int]kubelet.IDSet{}
	for _, socket := range s.Node.Machine.Sockets {
		for _, core := range socket.Cores {
			for cpu := range core.All() {
				cores[cpu] = core
			}
		}
	}
	for _, pod := range s.Node.Allocations.Pods {
		for _, assignment := range pod.Containers {
			if assignment.Init || assignment.Name == "" {
				continue
			}
			var foreign []int
			for cpu := range assignment.CPUs.All() {
				for sibling := range cores[cpu].All() {
					if s.owners[sibling] != pod.Pod {
						foreign = append(foreign, sibling)
					}
				}
			}
			if len(foreign) == 0 {
				continue
			}
			threads := cores[foreign[0]].Size()
			siblings := kubelet.NewIDSet(foreign...)
			_, neighbors := s.ownedByOthers(siblings, pod.Pod)
			found = append(found, candidate{Finding: withVictims(kubelet.Finding{
				Severity: kubelet.SeverityNote, Pod: pod.Pod, Container: assignment.Name,
				Expected: "whole cores for " + cpuText(assignment.CPUs),
				Seen:     "sibling " + cpuText(siblings) + " not assigned to this pod",
				Remedy: fmt.Sprintf("Request a multiple of %d CPUs, here and in the node's other pinned pods. "+
					"The CPU manager option full-pcpus-only makes the kubelet refuse any other number.", threads),
			}, neighbors)})
		}
	}
	return found
}

// stranded finds the CPUs and devices that a pod keeps only for an init container that has exited.
func stranded(s *snapshot) (found []candidate) {
	for _, pod := range s.Node.Allocations.Pods {
		spec := s.live[pod.Pod]
		if spec == nil {
			continue
		}
		var exited, accounted []kubelet.ContainerAssignment
		for _, assignment := range pod.Containers {
			hasExited := func(c kubelet.Container) bool { return c.Name == assignment.Name && c.Exited }
			if assignment.Init && slices.ContainsFunc(spec.Containers, hasExited) {
				exited = append(exited, assignment)
			} else {
				accounted = append(accounted, assignment)
			}
		}
		for _, assignment := range exited {
			if left := leftovers(assignment, accounted); left != "" {
				found = append(found, withCause(kubelet.Finding{
					Severity: kubelet.SeverityNote, Pod: pod.Pod, Container: assignment.Name,
					Expected: "an exited init container holds nothing", Seen: left + " held until the pod ends",
					Remedy: "Give the init container no more than the app containers request, " +
						"or a fractional CPU request.",
				}, left))
			}
			accounted = append(accounted, assignment)
		}
	}
	return found
}

// leftovers describes the assignment's CPUs and devices that none of the other assignments has.
func leftovers(assignment kubelet.ContainerAssignment, others []kubelet.ContainerAssignment) string {
	var parts []string
	cpus := assignment.CPUs
	for _, other := range others {
		cpus = cpus.Difference(other.CPUs)
	}
	if !cpus.IsEmpty() {
		parts = append(parts, cpuText(cpus))
	}
	for _, resource := range slices.Sorted(maps.Keys(assignment.Devices)) {
		ids := slices.DeleteFunc(slices.Clone(assignment.Devices[resource]), func(id string) bool {
			return slices.ContainsFunc(others, func(other kubelet.ContainerAssignment) bool {
				return slices.Contains(other.Devices[resource], id)
			})
		})
		if len(ids) > 0 {
			count := resource.Quantity(int64(len(ids)))
			parts = append(parts, count.String()+" "+string(resource))
		}
	}
	return strings.Join(parts, " and ")
}
