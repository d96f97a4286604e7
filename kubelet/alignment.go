package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Placement is the NUMA nodes of all that one container has.
type Placement struct {
	// CPUs and Memory are 0 for a part that is not pinned.
	CPUs, Memory NUMAMask
	Devices      []DevicePlacement
	// NodesNeeded is how many NUMA nodes the container's size calls for.
	NodesNeeded int
	// ClaimsUnknown is set if the container may have DRA devices that are not among Devices.
	ClaimsUnknown bool
}

// DevicePlacement is where one or more devices are.
type DevicePlacement struct {
	// Name is the devices' resource, or their DRA driver.
	Name string
	// NUMA is 0 for a device without topology.
	NUMA NUMAMask
}

// DeviceNodes returns the NUMA nodes of all the devices.
func (p Placement) DeviceNodes() NUMAMask {
	var nodes NUMAMask
	for _, device := range p.Devices {
		nodes |= device.NUMA
	}
	return nodes
}

// Alignment says whether a container is aligned, and if not, why not.
type Alignment uint8

// A container is aligned if its exclusive CPUs, its pinned memory and its devices lie on the same
// NUMA nodes, and on no more of them than their size needs. Where a part is not pinned or has no
// locality, and the other parts agree, it is not known whether the container is aligned.
const (
	Aligned Alignment = iota

	// PartsApart means that two parts have no NUMA node in common.
	PartsApart
	// PartsDiffer means that the CPUs and the memory have some NUMA nodes in common, but not all.
	PartsDiffer
	// TooManyNodes means that the parts lie on more NUMA nodes than their size needs.
	TooManyNodes

	CPUsNotPinned
	MemoryNotPinned
	DeviceWithoutLocality
	ClaimsUnknown
)

// IsMisaligned reports whether the container is known not to be aligned.
func (a Alignment) IsMisaligned() bool {
	return a == PartsApart || a == PartsDiffer || a == TooManyNodes
}

// Known returns whether the container is aligned, or nil if that is not known.
func (a Alignment) Known() *bool {
	if a != Aligned && !a.IsMisaligned() {
		return nil
	}
	return new(a == Aligned)
}

// Alignment is the one definition of aligned.
func (inv *Inventory) Alignment(p Placement) Alignment {
	home := cmp.Or(p.CPUs, p.Memory)
	var located []NUMAMask
	for _, device := range p.Devices {
		// A GPU may name the NUMA node of its own memory, which says nothing of the CPUs near it.
		if nodes := device.NUMA & inv.WithCPUs; nodes != 0 {
			located = append(located, nodes)
		}
	}
	bothPinned := p.CPUs != 0 && p.Memory != 0
	switch {
	case bothPinned && p.CPUs&p.Memory == 0:
		return PartsApart
	case home != 0 && !touchesAll(p.CPUs|p.Memory, located):
		return PartsApart
	case home == 0 && !canTouchAll(located, p.NodesNeeded):
		return PartsApart
	case bothPinned && p.CPUs != p.Memory:
		return PartsDiffer
	case home.Width() > p.NodesNeeded:
		return TooManyNodes
	case p.CPUs == 0:
		return CPUsNotPinned
	case p.Memory == 0:
		return MemoryNotPinned
	case slices.ContainsFunc(p.Devices, inv.lacksLocality):
		return DeviceWithoutLocality
	case p.ClaimsUnknown:
		return ClaimsUnknown
	default:
		return Aligned
	}
}

// lacksLocality reports whether the device is hardware that may be near or far.
func (inv *Inventory) lacksLocality(device DevicePlacement) bool {
	return device.NUMA&inv.WithCPUs == 0 && !Resource(device.Name).IsPseudoDevice()
}

func touchesAll(set NUMAMask, devices []NUMAMask) bool {
	return !slices.ContainsFunc(devices, func(nodes NUMAMask) bool { return nodes&set == 0 })
}

// canTouchAll reports whether that many NUMA nodes may be enough for every device to be on one.
func canTouchAll(devices []NUMAMask, width int) bool {
	var nodes NUMAMask
	for _, device := range devices {
		nodes |= device
	}
	steps := DefaultSteps
	touchesEach := func(set NUMAMask) bool { return touchesAll(set, devices) }
	narrowest := nodes.Narrowest(0, min(width, nodes.Width()), &steps, touchesEach)
	return narrowest.Width() <= width
}

// ExplainAlignment says in words why a container is not aligned, or why that is not known.
func (inv *Inventory) ExplainAlignment(p Placement) string {
	switch inv.Alignment(p) {
	case PartsApart, PartsDiffer:
		return inv.describeParts(p)
	case TooManyNodes:
		return fmt.Sprintf("%s, though its size needs only %d", inv.describeParts(p), p.NodesNeeded)
	case CPUsNotPinned:
		return "its CPUs are not pinned"
	case MemoryNotPinned:
		return "its memory is not pinned"
	case DeviceWithoutLocality:
		i := slices.IndexFunc(p.Devices, inv.lacksLocality)
		return "its " + p.Devices[i].Name + " names no NUMA node that has CPUs"
	case ClaimsUnknown:
		return "the node does not say which DRA devices it has"
	default:
		return ""
	}
}

// describeParts returns text such as "CPUs on NUMA 0, memory on NUMA 0, example.com/nic on NUMA 1".
func (inv *Inventory) describeParts(p Placement) string {
	parts := []DevicePlacement{{"CPUs", p.CPUs}, {"memory", p.Memory}}
	for _, device := range p.Devices {
		i := slices.IndexFunc(parts, func(part DevicePlacement) bool { return part.Name == device.Name })
		if i < 0 {
			parts = append(parts, device)
		} else {
			parts[i].NUMA |= device.NUMA
		}
	}
	var words []string
	for _, part := range parts {
		if part.NUMA != 0 {
			words = append(words, part.Name+" on NUMA "+inv.Index.IDSet(part.NUMA).String())
		}
	}
	return strings.Join(words, ", ")
}

// PromisesAlignment reports whether the kubelet rejects every pod with a container that it would
// place that way. In pod scope or under align-by-socket, restricted lets a container have more NUMA
// nodes than it needs.
func (c Config) PromisesAlignment(alignment Alignment) bool {
	if !c.Policy.RejectsUnaligned() || c.CPUManager != ManagerOn && c.MemoryManager != ManagerOn {
		return false
	}
	if c.Policy == PolicySingleNUMANode || alignment == PartsApart {
		return true
	}
	return c.Scope == ScopeContainer && c.KnowsCPUOptions() && !c.CPUOptions.Enabled(OptionAlignBySocket)
}
