package kubelet

import "maps"

// balanceSheet turns Books into Accounts.
type balanceSheet struct {
	pages  []*page
	byNUMA map[int]*page
}

type page struct {
	ZoneTotals
	charges map[int]Amounts // by index in Books.Holders
}

func newBalanceSheet(machine Machine) balanceSheet {
	sheet := balanceSheet{byNUMA: map[int]*page{}}
	add := func(id int) *page {
		p := &page{ZoneTotals{NUMA: id, Capacity: Amounts{}, Allocatable: Amounts{}, Lost: Amounts{}}, map[int]Amounts{}}
		sheet.pages, sheet.byNUMA[id] = append(sheet.pages, p), p
		return p
	}
	for _, node := range machine.NUMA {
		p := add(node.ID)
		maps.Copy(p.Capacity, node.Memory)
		p.Capacity[CPU] = int64(node.CPUs.Size())
	}
	add(NoNUMA)
	return sheet
}

func (p *page) charge(holder int, resource Resource, amount int64) {
	if amount <= 0 {
		return
	}
	if p.charges[holder] == nil {
		p.charges[holder] = Amounts{}
	}
	p.charges[holder][resource] += amount
}

func (s balanceSheet) enterCPUs(n Node) {
	owner := make(map[int]int, n.Allocations.CPUs.Size())
	for i, holder := range n.Allocations.Pods {
		for _, cpu := range holder.CPUs().UnsortedList() {
			owner[cpu] = i
		}
	}
	for _, node := range n.Machine.NUMA {
		p := s.byNUMA[node.ID]
		if n.Config.CPUManager != ManagerOn {
			p.Allocatable[CPU] = int64(node.CPUs.Difference(n.Config.ReservedCPUs).Size())
			continue
		}
		var allocatable int64
		for _, cpu := range node.CPUs.UnsortedList() {
			holder, held := owner[cpu]
			if held {
				p.charge(holder, CPU, 1)
			}
			// A held CPU counts even if it is reserved, or another would seem taken in its place.
			if held || n.Allocations.CPUs.Contains(cpu) {
				allocatable++
			}
		}
		p.Allocatable[CPU] = allocatable
	}
}

func (s balanceSheet) enterMemory(n Node) {
	for _, node := range n.Machine.NUMA {
		for resource := range node.Memory {
			s.byNUMA[node.ID].Allocatable[resource] = 0
			if n.Config.MemoryManager != ManagerOn {
				s.byNUMA[node.ID].Allocatable[resource] = unmanagedMemory(node, resource, n.Config)
			}
		}
	}
	// Lost starts as all that the kubelet counts as used, and each block explains some of it.
	for _, node := range n.Allocations.Memory {
		if p := s.byNUMA[node.NUMA]; p != nil {
			for resource, allocatable := range node.Allocatable {
				p.Allocatable[resource] = allocatable
				p.Lost[resource] = max(allocatable-node.Free[resource], 0)
			}
		}
	}
	// A block on one node can lie nowhere else, so those go first.
	for _, spanning := range []bool{false, true} {
		for i, holder := range n.Allocations.Pods {
			for _, container := range holder.Containers {
				for _, block := range container.Memory {
					if block.NUMA.Size() > 1 == spanning {
						s.chargeBlock(i, block)
					}
				}
			}
		}
	}
	for _, p := range s.pages {
		maps.DeleteFunc(p.Lost, func(_ Resource, lost int64) bool { return lost == 0 })
		for resource, lost := range p.Lost {
			p.Allocatable[resource] -= lost
		}
	}
}

// chargeBlock fills the lowest node first, as the kubelet does.
func (s balanceSheet) chargeBlock(holder int, block MemoryBlock) {
	left := block.Bytes
	for _, id := range block.NUMA.List() {
		if p := s.byNUMA[id]; p != nil {
			share := min(left, p.Lost[block.Resource])
			p.charge(holder, block.Resource, share)
			p.Lost[block.Resource] -= share
			left -= share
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

func (s balanceSheet) enterDevices(books Allocations) {
	owners := books.DeviceOwners()
	for _, device := range books.Devices {
		var pages []*page
		for _, id := range device.NUMA.UnsortedList() {
			if p := s.byNUMA[id]; p != nil {
				pages = append(pages, p)
			}
		}
		if pages == nil {
			pages = append(pages, s.byNUMA[NoNUMA])
		}
		for _, p := range pages {
			p.Capacity[device.Resource]++
			p.Allocatable[device.Resource]++
			if holder, held := owners[device.Key()]; held {
				p.charge(holder, device.Resource, 1)
			}
		}
	}
}
