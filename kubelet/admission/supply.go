package admission

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// This file works out what each NUMA node could offer a container that was rejected.

// Supply is what one NUMA node can offer a container.
type Supply struct {
	NUMA int `json:"numa"`
	// Amounts is what it has free before any of the pod is admitted. It lacks the devices that name no NUMA node.
	Amounts kubelet.Amounts `json:"amounts"`
	// Group is the NUMA nodes to which other pods' memory ties it.
	Group []int `json:"memoryGroup,omitempty"`
	// Earlier is what the pod's own earlier containers take of Amounts. EarlierGroup is set if their memory ties the
	// NUMA node to a set that the container cannot use.
	Earlier      kubelet.Amounts `json:"earlierContainersTake,omitempty"`
	EarlierGroup []int           `json:"earlierContainersMemoryGroup,omitempty"`
	// TooSmall is set if the NUMA node would be of no use even if it were empty. It has all that the NUMA node can
	// give of the resources at fault.
	TooSmall kubelet.Amounts `json:"tooSmall,omitempty"`
}

// Left returns what is there for the container.
func (s *Supply) Left(resource kubelet.Resource) int64 {
	return s.Amounts[resource] - s.Earlier[resource]
}

// supplyFor does not read the state that rejected the container, in which the managers that came first have already
// given the container its devices and its CPUs.
func (sim *Simulator) supplyFor(container int, needs kubelet.Amounts) []Supply {
	before, after := sim.node.states[0], sim.stateBefore(container)
	supplies := make([]Supply, len(sim.Index))
	for position, id := range sim.Index {
		supply := Supply{NUMA: id, Amounts: kubelet.Amounts{}}
		for resource := range needs {
			if kind := sim.deviceKind(resource); kind != nil && kind.Nodes == 0 {
				continue
			}
			supply.Amounts[resource] = sim.availableOn(before, position, resource)
			// A pod that is assigned as a whole gets only its devices container by container.
			isByContainer := !sim.isPodLevel() || resource.IsExtended()
			if taken := supply.Amounts[resource] - sim.availableOn(after, position, resource); taken > 0 && isByContainer {
				supply.Earlier = withAmount(supply.Earlier, resource, taken)
			}
		}
		switch {
		case before.memory.Occupied().Has(position):
			supply.Group = sim.Index.IDs(before.memory.Group(position))
		case after.memory.Occupied().Has(position) && !sim.isPodLevel():
			supply.EarlierGroup = sim.Index.IDs(after.memory.Group(position))
		}
		supplies[position] = supply
	}
	return supplies
}

func withAmount(amounts kubelet.Amounts, resource kubelet.Resource, value int64) kubelet.Amounts {
	if amounts == nil {
		amounts = kubelet.Amounts{}
	}
	amounts[resource] = value
	return amounts
}

// stateBefore plays the latest pod again, up to the container.
func (sim *Simulator) stateBefore(container int) *state {
	if container == wholePod || container == 0 {
		return sim.node.states[0]
	}
	earlier := *sim.request
	earlier.Containers = earlier.Containers[:container]
	var replay Simulator
	replay.start(sim.node)
	replay.admit(&earlier)
	return replay.states[0]
}

// availableOn counts as available what the pod's init containers have left for its later ones.
func (sim *Simulator) availableOn(s *state, position int, resource kubelet.Resource) int64 {
	here := kubelet.OnlyNode(position)
	kind := sim.deviceKind(resource)
	// Between two pods, a state has no lists of what is reusable.
	isMidPod := len(s.placed) > 0
	switch {
	case resource == kubelet.CPU && isMidPod:
		cpus := sim.cpus.nodes[position].cpus
		return int64(s.freeCPUs.countIn(cpus) + s.reusableCPUs.countIn(cpus))
	case resource == kubelet.CPU:
		return int64(s.freeCPUs.countIn(sim.cpus.nodes[position].cpus))
	case kind == nil:
		return s.memory.Free(here, resource) + s.reusableMemory(here, resource)
	case isMidPod:
		return kind.countOn(here, s.freeDevices) + kind.countOn(here, s.reusableDevices)
	default:
		return kind.countOn(here, s.freeDevices)
	}
}

// mostOn returns what the NUMA node could give if it were empty.
func (sim *Simulator) mostOn(position int, resource kubelet.Resource) (most int64) {
	here := kubelet.OnlyNode(position)
	kind := sim.deviceKind(resource)
	switch {
	case resource == kubelet.CPU:
		return int64(sim.cpus.allocatable.countIn(sim.cpus.nodes[position].cpus))
	case kind == nil:
		return sim.Memory.Allocatable(here, resource)
	}
	for _, group := range kind.Groups {
		if group.NUMA&here != 0 {
			most += group.Total
		}
	}
	// Any of the hidden devices may be here.
	return most + kind.hidden
}

// markTooSmall finds the NUMA nodes that can be in no hint that the policy accepts.
func (sim *Simulator) markTooSmall(demands []demand, shortage *Shortage) {
	// Under align-by-socket, a wider hint can be preferred too.
	mustHoldAll := shortage.Width == 1 && !sim.alignBySocket
	for position := range shortage.Free {
		supply := &shortage.Free[position]
		for _, d := range demands {
			for _, wanted := range d.amounts() {
				most := sim.mostOn(position, wanted.Resource)
				if most < wanted.Value && (mustHoldAll || most == 0 && d.device != nil) {
					supply.TooSmall = withAmount(supply.TooSmall, wanted.Resource, most)
				}
			}
		}
	}
}

func (d *demand) amounts() []kubelet.Amount {
	if d.memory != nil {
		return d.memory
	}
	return []kubelet.Amount{{Resource: d.resource, Value: d.wanted}}
}

// fitsNoNUMANode reports whether every NUMA node is too small.
func (s *Shortage) fitsNoNUMANode() bool {
	return !slices.ContainsFunc(s.Free, func(supply Supply) bool { return supply.TooSmall == nil })
}

// isByEarlierContainers reports whether some NUMA node has all that is needed, until the pod's own containers take of it.
func (s *Shortage) isByEarlierContainers() bool {
	return slices.ContainsFunc(s.Free, func(supply Supply) bool {
		isTaken := false
		for resource, free := range supply.Amounts {
			if free < s.Needs[resource] {
				return false
			}
			isTaken = isTaken || supply.Left(resource) < s.Needs[resource]
		}
		return isTaken
	})
}
