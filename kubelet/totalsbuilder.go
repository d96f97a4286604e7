package kubelet

import (
	"maps"
)

// totalsBuilder turns Allocations into ZoneTotals.
type totalsBuilder struct {
	zones  []*zoneBuilder
	byNUMA map[int]*zoneBuilder
}

type zoneBuilder struct {
	ZoneTotals
	byPod map[int]Amounts // by index in Allocations.Pods
}

func newTotalsBuilder(machine Machine) totalsBuilder {
	builder := totalsBuilder{byNUMA: map[int]*zoneBuilder{}}
	add := func(id int) *zoneBuilder {
		zone := &zoneBuilder{ZoneTotals{NUMA: id, Capacity: Amounts{}, Allocatable: Amounts{}, Lost: Amounts{}}, map[int]Amounts{}}
		builder.zones, builder.byNUMA[id] = append(builder.zones, zone), zone
		return zone
	}
	for _, node := range machine.NUMA {
		zone := add(node.ID)
		maps.Copy(zone.Capacity, node.Memory)
		zone.Capacity[CPU] = int64(node.CPUs.Size())
	}
	add(NoNUMA)
	return builder
}

func (zone *zoneBuilder) add(holder int, resource Resource, amount int64) {
	if amount <= 0 {
		return
	}
	if zone.byPod[holder] == nil {
		zone.byPod[holder] = Amounts{}
	}
	zone.byPod[holder][resource] += amount
}

func (s totalsBuilder) addCPUs(n Node) {
	owner := make(map[int]int, n.Allocations.CPUs.Size())
	for i, holder := range n.Allocations.Pods {
		for cpu := range holder.CPUs().All() {
			owner[cpu] = i
		}
	}
	for _, node := range n.Machine.NUMA {
		zone := s.byNUMA[node.ID]
		if n.Config.CPUManager != ManagerOn {
			zone.Allocatable[CPU] = int64(node.CPUs.Difference(n.Config.ReservedCPUs).Size())
			continue
		}
		var allocatable int64
		for cpu := range node.CPUs.All() {
			holder, held := owner[cpu]
			if held {
				zone.add(holder, CPU, 1)
			}
			// A held CPU counts even if it is reserved, or another would seem taken in its place.
			if held || n.Allocations.CPUs.Contains(cpu) {
				allocatable++
			}
		}
		zone.Allocatable[CPU] = allocatable
	}
}

func (s totalsBuilder) addMemory(n Node) {
	for _, node := range n.Machine.NUMA {
		for resource := range node.Memory {
			s.byNUMA[node.ID].Allocatable[resource] = 0
			if n.Config.MemoryManager != ManagerOn {
				s.byNUMA[node.ID].Allocatable[resource] = unmanagedMemory(node, resource, n.Config)
			}
		}
	}
	// Releasing every block from a copy of the table shows where each one lies. What is then still
	// in use belongs to no pod.
	index := n.Machine.NUMAIndex()
	table := NewMemoryTable(index, n.Allocations.Memory)
	// A block on one NUMA node can lie nowhere else, so those go first.
	for _, spanning := range []bool{false, true} {
		for i, pod := range n.Allocations.Pods {
			for _, container := range pod.Containers {
				for _, published := range container.Memory {
					if block := table.block(published); block.NUMA.Width() > 1 == spanning {
						table.Release(block, func(position int, bytes int64) { s.zones[position].add(i, block.Resource, bytes) })
					}
				}
			}
		}
	}
	for _, node := range table.State() {
		zone := s.byNUMA[node.NUMA]
		if zone == nil {
			continue
		}
		for resource, allocatable := range node.Allocatable {
			lost := max(allocatable-node.Free[resource], 0)
			zone.Allocatable[resource] = allocatable - lost
			if lost > 0 {
				zone.Lost[resource] = lost
			}
		}
	}
}

func unmanagedMemory(node NUMANode, resource Resource, settings Config) int64 {
	amount := node.Memory[resource]
	if resource != Memory {
		return amount
	}
	for other, pool := range node.Memory {
		if other.IsHugepages() {
			amount -= pool
		}
	}
	return max(amount-settings.ReservedMemory[node.ID][Memory], 0)
}

func (s totalsBuilder) addDevices(allocations Allocations) {
	for stock := range allocations.DeviceStock() {
		var zones []*zoneBuilder
		for id := range stock.NUMA.All() {
			if zone := s.byNUMA[id]; zone != nil {
				zones = append(zones, zone)
			}
		}
		if zones == nil {
			zones = append(zones, s.byNUMA[NoNUMA])
		}
		for _, zone := range zones {
			zone.Capacity[stock.Resource] += stock.Count
			zone.Allocatable[stock.Resource] += stock.Count
			if stock.Holder >= 0 {
				zone.add(stock.Holder, stock.Resource, stock.Count)
			}
		}
	}
}
