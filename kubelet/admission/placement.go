package admission

import (
	"fmt"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// Placement is the NUMA nodes of a container's exclusive CPUs, its pinned memory and its devices.
type Placement struct {
	Name       string `json:"name"`
	CPUNUMA    []int  `json:"cpuNuma"`
	MemoryNUMA []int  `json:"memoryNuma"`
	DeviceNUMA []int  `json:"deviceNuma"`
	// Aligned is nil where that is not known. AlignmentReason says why, and why a container is not aligned.
	Aligned         *bool  `json:"aligned,omitempty"`
	AlignmentReason string `json:"alignmentReason,omitempty"`
}

// Aligned is the explanation of a pod whose every container is aligned.
const Aligned = "pinned and aligned"

// possiblePlacement sums up the places that one container has in all states.
type possiblePlacement struct {
	// union has every NUMA node that is possible.
	union  kubelet.Placement
	varies bool
	// aligned, misaligned and undecided are set if the container may be so.
	aligned, misaligned, undecided bool
	// example is a placement that explains the answer.
	example kubelet.Placement
}

// possiblePlacementOf judges each state by its two extremes: the devices that the container is
// sure to get, and all that it may get. A further device can only spoil an alignment.
func (sim *Simulator) possiblePlacementOf(container int) possiblePlacement {
	needed := sim.nodesNeededBy(container)
	var possible possiblePlacement
	var first kubelet.Placement
	for i, s := range sim.states {
		least, most := sim.placementsIn(s, container)
		least.NodesNeeded, most.NodesNeeded = needed, needed
		if i == 0 {
			first = least
		}
		possible.varies = possible.varies || !onSameNodes(first, least) || !onSameNodes(first, most)
		possible.union.CPUs |= most.CPUs
		possible.union.Memory |= most.Memory
		possible.union.Devices = append(possible.union.Devices, kubelet.DevicePlacement{NUMA: most.DeviceNodes()})
		possible.example = most

		atBest, atWorst := sim.Alignment(least), sim.Alignment(most)
		// The worst case has every device that the container may get. But one device alone is apart from nothing.
		if most.CPUs|most.Memory == 0 && sim.devicesWantedBy(container) == 1 {
			atWorst = atBest
		}
		if !atBest.IsMisaligned() && sim.mustDrawMisaligned(s, container, least) {
			atBest = atWorst
		}
		for _, alignment := range []kubelet.Alignment{atBest, atWorst} {
			possible.aligned = possible.aligned || alignment == kubelet.Aligned
			possible.misaligned = possible.misaligned || alignment.IsMisaligned()
			possible.undecided = possible.undecided || alignment.Known() == nil
		}
	}
	return possible
}

func (sim *Simulator) devicesWantedBy(container int) (count int64) {
	for _, amount := range sim.request.Containers[container].Devices {
		count += amount.Value
	}
	return count
}

func onSameNodes(a, b kubelet.Placement) bool {
	return a.CPUs == b.CPUs && a.Memory == b.Memory && a.DeviceNodes() == b.DeviceNodes()
}

func (sim *Simulator) placementsIn(s *state, container int) (least, most kubelet.Placement) {
	least = kubelet.Placement{CPUs: s.placed[container].cpus, Memory: s.placed[container].memory}
	most = least
	for _, placed := range s.placedDevices {
		if placed.container == container {
			least.Devices = sim.appendDevices(least.Devices, placed.kind, placed.surely)
			most.Devices = sim.appendDevices(most.Devices, placed.kind, placed.possibly)
		}
	}
	return least, most
}

func (l *layout) appendDevices(list []kubelet.DevicePlacement, kind int, groups groupSet) []kubelet.DevicePlacement {
	devices := &l.Devices[kind]
	for i, group := range devices.Groups {
		if groups.has(i) {
			list = append(list, kubelet.DevicePlacement{Name: string(devices.Resource), NUMA: group.NUMA})
		}
	}
	return list
}

// mustDrawMisaligned reports whether some draw of the container's has only misaligned groups to choose from.
func (sim *Simulator) mustDrawMisaligned(s *state, container int, least kubelet.Placement) bool {
	return slices.ContainsFunc(s.placedDevices, func(placed placedDevices) bool {
		if placed.container != container {
			return false
		}
		choices := sim.appendDevices(nil, placed.kind, placed.possibly)
		return !slices.ContainsFunc(choices, func(device kubelet.DevicePlacement) bool {
			with := least
			with.Devices = append(slices.Clip(least.Devices), device)
			return !sim.Alignment(with).IsMisaligned()
		})
	})
}

// nodesNeededBy measures a container by what is pinned of it, or by its pod's pod-level assignment.
func (sim *Simulator) nodesNeededBy(container int) int {
	size := sim.request.Containers[container]
	if sim.isPodLevel() {
		size.CPUs, size.Memory = sim.request.Pod.CPUs, sim.request.Pod.Memory
	}
	if !sim.pinsCPUs {
		size.CPUs = 0
	}
	if !sim.pinsMemory {
		size.Memory = nil
	}
	return sim.NodesNeeded(size)
}

// IsAligned reports whether the pod is admitted, and no container of it can turn out misaligned.
func (r Result) IsAligned() bool {
	if r.Outcome != Admit {
		return false
	}
	if r.simulator.node.unknownReason != "" {
		return true
	}
	for i := range r.simulator.request.Containers {
		if r.simulator.possiblePlacementOf(i).misaligned {
			return false
		}
	}
	return true
}

func (sim *Simulator) describeAdmission(view *podView) Verdict {
	verdict := Verdict{Outcome: Admit}
	var misaligned, mayBeMisaligned string
	for i, container := range sim.request.Containers {
		possible := sim.possiblePlacementOf(i)
		placement := Placement{
			Name:            container.Name,
			CPUNUMA:         sim.Index.IDs(possible.union.CPUs),
			MemoryNUMA:      sim.Index.IDs(possible.union.Memory),
			DeviceNUMA:      sim.Index.IDs(possible.union.DeviceNodes()),
			AlignmentReason: sim.ExplainAlignment(possible.example),
		}
		switch {
		case possible.misaligned && (possible.aligned || possible.undecided):
			chances := sim.chances
			if len(container.Devices) > 0 {
				chances |= chanceOfDevices
			}
			placement.AlignmentReason = "it depends on " + chances.String()
			mayBeMisaligned = fmt.Sprintf("may not be aligned: for container %q %s", container.Name, placement.AlignmentReason)
		case possible.misaligned:
			placement.Aligned = new(false)
			misaligned = fmt.Sprintf("not aligned: container %q gets %s", container.Name, placement.AlignmentReason)
		case !possible.undecided:
			placement.Aligned = new(true)
		case placement.AlignmentReason == "":
			placement.AlignmentReason = "it may get a device that names no NUMA node that has CPUs"
		}
		verdict.Containers = append(verdict.Containers, placement)
		verdict.PlacementUnknown = verdict.PlacementUnknown || possible.varies
	}
	verdict.Explanation = sim.describePinning(view, verdict.Containers)
	for _, problem := range []string{misaligned, mayBeMisaligned} {
		if problem != "" {
			verdict.Explanation = joinClauses(problem, verdict.Explanation)
			return verdict
		}
	}
	if verdict.Explanation == "" {
		verdict.Explanation = describeAlignment(verdict.Containers)
	}
	return verdict
}

func joinClauses(first, second string) string {
	if second == "" {
		return first
	}
	return first + "; " + second
}

// describePinning says what of the pod is not pinned, and is empty if all of it is.
func (sim *Simulator) describePinning(view *podView, containers []Placement) string {
	if cause := view.whyNothingIsPinned(); cause != "" {
		return "not pinned: " + cause
	}
	shared := slices.IndexFunc(containers, func(container Placement) bool { return len(container.CPUNUMA) == 0 })
	switch {
	case !sim.pinsCPUs:
		return "CPUs are not pinned: the kubelet's CPU manager is off"
	case shared >= 0 && sim.isPodLevel():
		return "CPUs are not pinned: the pod's spec.resources asks for a fractional CPU"
	case shared >= 0 && !slices.ContainsFunc(containers, func(container Placement) bool { return len(container.CPUNUMA) > 0 }):
		return "CPUs are not pinned: " + view.whyNoOwnCPUs(shared)
	case shared >= 0:
		return "partly in the shared pool: " + view.whyNoOwnCPUs(shared)
	case !sim.pinsMemory:
		return "CPUs are pinned; the kubelet's memory manager is off"
	default:
		return ""
	}
}

// describeAlignment is for a pinned pod of which no container can be misaligned.
func describeAlignment(containers []Placement) string {
	for _, container := range containers {
		if container.Aligned == nil {
			return fmt.Sprintf("pinned, but container %q is not known to be aligned: %s", container.Name, container.AlignmentReason)
		}
	}
	return Aligned
}
