package audit

import (
	"maps"
	"slices"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

// places is the NUMA nodes of each thing that a container has, by its name.
type places map[string]kubelet.IDSet

func (p places) add(name string, nodes kubelet.IDSet) {
	if !nodes.IsEmpty() {
		p[name] = p[name].Union(nodes)
	}
}

// conflict describes the places if they have no node in common.
func (p places) conflict() string {
	var common kubelet.IDSet
	var parts []string
	for i, name := range slices.Sorted(maps.Keys(p)) {
		if common = common.Intersection(p[name]); i == 0 {
			common = p[name]
		}
		parts = append(parts, name+" on NUMA "+p[name].String())
	}
	if !common.IsEmpty() {
		return ""
	}
	return strings.Join(parts, ", ")
}

func misaligned(s *scene) (found []suspicion) {
	nodeOf := s.Node.Machine.NUMAByCPU()
	// A GPU may name the node of its own memory, which says nothing of the CPUs near it.
	withCPUs := kubelet.NewIDSet(slices.Collect(maps.Values(nodeOf))...)
	devices, claimed := map[kubelet.DeviceKey]kubelet.IDSet{}, map[kubelet.ClaimedDevice]kubelet.IDSet{}
	for _, device := range s.Node.Allocations.Devices {
		devices[device.Key()] = device.NUMA
	}
	for _, locality := range s.Localities {
		claimed[locality.Device] = locality.NUMA
	}
	listed := s.listedPods()
	for _, c := range s.running {
		where := places{}
		var cpuNodes []int
		for _, cpu := range c.holding.CPUs.UnsortedList() {
			if node, known := nodeOf[cpu]; known {
				cpuNodes = append(cpuNodes, node)
			}
		}
		where.add("CPUs", kubelet.NewIDSet(cpuNodes...))
		where.add("memory", c.holding.MemoryNUMA())
		for resource, ids := range c.holding.Devices {
			for _, id := range ids {
				where.add(string(resource), devices[kubelet.DeviceKey{Resource: resource, ID: id}].Intersection(withCPUs))
			}
		}
		for _, device := range listed[c.pod.Ref].Claims[c.Name] {
			where.add(device.Driver, claimed[device].Intersection(withCPUs))
		}
		if conflict := where.conflict(); conflict != "" {
			finding := c.finding(s.alignmentSeverity())
			finding.Expected, finding.Seen = "CPUs, memory and devices on a common NUMA node", conflict
			finding.Remedy = "Recreate the pod under the policy single-numa-node. The topology manager ignores DRA devices: constrain their claim by NUMA node."
			found = append(found, lasting(finding, conflict))
		}
	}
	return found
}
