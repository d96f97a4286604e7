package kubelet

import (
	"maps"
	"slices"
)

// The checkpoints that can keep a kubelet from starting. They are in its root directory.
const (
	CPUCheckpointName    = "cpu_manager_state"
	MemoryCheckpointName = "memory_manager_state"
)

// Needs is what a change of the kubelet's configuration takes beside a restart. It is zero if it takes nothing else.
type Needs struct {
	Drain bool `json:"drain"`
	// Delete is the checkpoints that must go while the kubelet is stopped.
	Delete []string `json:"delete,omitempty"`
	// Causes has a clause for each reason.
	Causes []string `json:"causes,omitempty"`
}

// AddDrain adds a reason for which the running pods must leave first.
func (n *Needs) AddDrain(cause string) {
	n.Drain = true
	n.Causes = append(n.Causes, cause)
}

// addDeletion also adds the drain, since the pods that stayed would keep CPUs and memory of which the kubelet knows nothing.
func (n *Needs) addDeletion(checkpoint, cause string) {
	if cause != "" {
		n.Delete = append(n.Delete, checkpoint)
		n.AddDrain(cause)
	}
}

// NeedsOfChange says what it takes to go from one node to the other, which is the same machine. Of their Allocations,
// the second needs only the CPUs. The answer about the checkpoints holds whichever pods come or go before the restart.
// hasPinnedInit is set if a pod with an assignment has an init container, of which the Allocations may show nothing.
func NeedsOfChange(before, after Node, hasPinnedInit bool) (needs Needs) {
	needs.addDeletion(CPUCheckpointName, before.whyRejected(CPUCheckpointName, whyCPUCheckpointGoes(before, after)))
	needs.addDeletion(MemoryCheckpointName, before.whyRejected(MemoryCheckpointName, whyMemoryCheckpointGoes(before.Config, after.Config)))
	if !needs.Drain && !before.podsSurviveRestartWith(after.Config, hasPinnedInit) {
		needs.AddDrain("a restarted kubelet admits its running pods again by the new rules, and ends those that it refuses")
	}
	return needs
}

// whyRejected returns the cause, or else says so if the checkpoint is at fault already.
func (n Node) whyRejected(checkpoint, cause string) string {
	isAtFault := func(finding Finding) bool { return finding.Kind == RestartRisk && finding.Subject == checkpoint }
	if cause == "" && slices.ContainsFunc(n.Findings, isAtFault) {
		return "the kubelet would reject " + checkpoint + " at any restart, as the finding RestartRisk says"
	}
	return cause
}

const podLevelGateChanges = "the feature gate PodLevelResourceManagers changes"

// dropsPodLevelAssignments reports whether the kubelet would no longer count what it has assigned to pods as a whole.
func dropsPodLevelAssignments(before, after Config) bool {
	return before.Features().Has(PodLevelResourceManagers) && !after.Features().Has(PodLevelResourceManagers)
}

// whyCPUCheckpointGoes is CPUCheckpoint.ValidateState, for every checkpoint that the present kubelet can leave.
func whyCPUCheckpointGoes(before, after Node) string {
	wasStrict := before.Config.CPUOptions.Enabled(OptionStrictReservation)
	isStrict := after.Config.CPUOptions.Enabled(OptionStrictReservation)
	switch {
	case PolicyDiffers(after.Config.CPUManager, before.Config.CPUManager):
		return "cpuManagerPolicy changes"
	case after.Config.CPUManager != ManagerOn:
		return ""
	case wasStrict != isStrict:
		return OptionStrictReservation + " changes"
	case isStrict && !after.ReservedCPUs().Equal(before.ReservedCPUs()):
		return "the reserved CPUs change"
	case !after.ReservedCPUs().IsSubsetOf(before.ReservedCPUs()):
		return "further CPUs are reserved, and the kubelet does not start if a pod has one of them"
	case dropsPodLevelAssignments(before.Config, after.Config):
		return podLevelGateChanges
	default:
		return ""
	}
}

// whyMemoryCheckpointGoes is like whyCPUCheckpointGoes, for MemoryCheckpoint.ValidateState.
func whyMemoryCheckpointGoes(before, after Config) string {
	switch {
	case PolicyDiffers(after.MemoryManager, before.MemoryManager):
		return "memoryManagerPolicy changes"
	case after.MemoryManager != ManagerOn:
		return ""
	case !maps.EqualFunc(before.ReservedMemory, after.ReservedMemory, maps.Equal):
		return "reservedMemory changes"
	case dropsPodLevelAssignments(before, after):
		return podLevelGateChanges
	default:
		return ""
	}
}

// podsSurviveRestartWith reports whether the resource managers are sure to admit the running pods again as they would
// after a restart without any change. They keep each assignment, and make a container's hints from it.
func (n Node) podsSurviveRestartWith(after Config, hasPinnedInit bool) bool {
	before := n.Config
	changesAlignment := after.Policy != before.Policy || after.AlignsWholePods() != before.AlignsWholePods()
	startsCountingCores := after.CPUOptions.Enabled(OptionFullCores) && !before.CPUOptions.Enabled(OptionFullCores)
	holdsCPUs := func(pod PodAssignment) bool { return !pod.CPUs().IsEmpty() }
	switch {
	case before.Features() != after.Features():
		return false
	case after.Features().Has(PodLevelResourceManagers) && after.AlignsWholePods() != before.AlignsWholePods():
		// The scope decides whether a pod with spec.resources is assigned as a whole, so one that has nothing may get some.
		return false
	case startsCountingCores && slices.ContainsFunc(n.Allocations.Pods, holdsCPUs):
		// full-pcpus-only counts the free cores before it looks for an assignment.
		return false
	case before.CPUOptions.Enabled(OptionAlignBySocket) && !after.CPUOptions.Enabled(OptionAlignBySocket):
		changesAlignment = true
	}
	if !changesAlignment || len(n.Allocations.Pods) == 0 {
		return true
	}
	if hasPinnedInit {
		// An init container has given back its memory, and is assigned some again.
		return false
	}
	locator := NewLocator(n)
	return !slices.ContainsFunc(n.Allocations.Pods, func(pod PodAssignment) bool { return !locator.passesAnewUnder(after, pod) })
}

// passesAnewUnder reports whether a pod's assignments are sure to pass under another policy or scope.
func (l *Locator) passesAnewUnder(config Config, pod PodAssignment) bool {
	var nodes NUMAMask
	for _, container := range pod.Containers {
		// The scope decides whether a pod is assigned as a whole.
		if container.Name == "" {
			return false
		}
		placement := l.locateAssigned(pod, container)
		nodes |= placement.CPUs | placement.Memory | placement.DeviceNodes()
		// No hint covers a device without a NUMA node, and the device manager gives hints if any other device has one.
		if config.Policy.RejectsUnaligned() && slices.ContainsFunc(placement.Devices, l.isUnlocatedAmongLocated) {
			return false
		}
	}
	return !config.Policy.RejectsUnaligned() || nodes.Width() <= 1
}

func (l *Locator) isUnlocatedAmongLocated(device DevicePlacement) bool {
	if device.NUMA != 0 {
		return false
	}
	for key, nodes := range l.devices {
		if string(key.Resource) == device.Name && !nodes.IsEmpty() {
			return true
		}
	}
	return false
}
