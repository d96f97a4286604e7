package audit

import (
	"maps"
	"slices"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

// sharedCores needs no grace: it follows from the assignment alone, and so goes out in the same write.
func sharedCores(s *scene) (found []suspicion) {
	cores := map[int]kubelet.IDSet{}
	for _, socket := range s.Node.Machine.Sockets {
		for _, core := range socket.Cores {
			for _, cpu := range core.UnsortedList() {
				cores[cpu] = core
			}
		}
	}
	for _, holder := range s.Node.Allocations.Pods {
		for _, holding := range holder.Containers {
			var foreign []int
			for _, cpu := range holding.CPUs.UnsortedList() {
				foreign = append(foreign, slices.DeleteFunc(cores[cpu].UnsortedList(), func(sibling int) bool { return s.owners[sibling] == holder.Pod })...)
			}
			if holding.Init || holding.Name == "" || len(foreign) == 0 {
				continue
			}
			siblings := kubelet.NewIDSet(foreign...)
			_, neighbors := s.othersAmong(siblings, holder.Pod)
			found = append(found, suspicion{Finding: hurting(kubelet.Finding{
				Severity: kubelet.SeverityNote, Pod: holder.Pod, Container: holding.Name,
				Expected: "whole cores for " + cpuText(holding.CPUs), Seen: "sibling " + cpuText(siblings) + " in other hands",
				Remedy: "Request whole cores, or set the CPU manager option full-pcpus-only.",
			}, neighbors)})
		}
	}
	return found
}

func stranded(s *scene) (found []suspicion) {
	for _, holder := range s.Node.Allocations.Pods {
		pod := s.live[holder.Pod]
		if pod == nil {
			continue
		}
		var exited, accounted []kubelet.ContainerAssignment
		for _, holding := range holder.Containers {
			if holding.Init && slices.ContainsFunc(pod.Containers, func(c kubelet.Container) bool { return c.Name == holding.Name && c.Exited }) {
				exited = append(exited, holding)
			} else {
				accounted = append(accounted, holding)
			}
		}
		for _, holding := range exited {
			if left := leftovers(holding, accounted); left != "" {
				found = append(found, lasting(kubelet.Finding{
					Severity: kubelet.SeverityNote, Pod: holder.Pod, Container: holding.Name,
					Expected: "an exited init container holds nothing", Seen: left + " held until the pod ends",
					Remedy: "Give the init container no more than the app containers request, or a fractional CPU request.",
				}, left))
			}
			accounted = append(accounted, holding)
		}
	}
	return found
}

// leftovers lists the CPUs and devices that none of the others has.
func leftovers(holding kubelet.ContainerAssignment, others []kubelet.ContainerAssignment) string {
	var parts []string
	cpus := holding.CPUs
	for _, other := range others {
		cpus = cpus.Difference(other.CPUs)
	}
	if !cpus.IsEmpty() {
		parts = append(parts, cpuText(cpus))
	}
	for _, resource := range slices.Sorted(maps.Keys(holding.Devices)) {
		ids := slices.DeleteFunc(slices.Clone(holding.Devices[resource]), func(id string) bool {
			return slices.ContainsFunc(others, func(other kubelet.ContainerAssignment) bool { return slices.Contains(other.Devices[resource], id) })
		})
		if len(ids) > 0 {
			count := resource.Quantity(int64(len(ids)))
			parts = append(parts, count.String()+" "+string(resource))
		}
	}
	return strings.Join(parts, " and ")
}
