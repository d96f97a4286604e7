package audit

import (
	"fmt"
	"time"

	"github.com/numascout/numascout/kubelet"
)

const (
	cpuCheckpoint    = "cpu_manager_state"
	memoryCheckpoint = "memory_manager_state"
	inKubeletRoot    = " from the kubelet's root directory (by default /var/lib/kubelet)"
)

// startFault is a reason for which the kubelet would not start.
type startFault struct {
	kubelet.Finding
	// id tells apart the faults of one subject, whatever their amounts.
	id string
	// flagsMayExplain is set if the fault rests on a setting that the configuration files leave out.
	flagsMayExplain bool
}

func newStartFault(subject, what string) startFault {
	return startFault{
		Finding: kubelet.Finding{Kind: kubelet.RestartRisk, Severity: kubelet.SeverityWarning, Subject: subject},
		id:      subject + " " + what,
	}
}

// restartRisks finds the checkpoints that a running kubelet would reject at its next start.
func restartRisks(s *snapshot) (found []candidate) {
	// A fault must last in one version of the files, or a series of half-written ones would pass for it.
	version := s.CheckpointsChanged.UTC().Format(time.RFC3339Nano)
	for _, fault := range checkpointFaults(s.Checkpoints, s.Node) {
		fault.Remedy = "The kubelet runs now, but will not start again with this checkpoint. " + fault.Remedy
		found = append(found, withCause(fault.Finding, version))
	}
	return found
}

// checkpointFaults judges the checkpoints by the node's hardware and configuration.
func checkpointFaults(checkpoints kubelet.Checkpoints, node kubelet.Node) (faults []startFault) {
	if checkpoints.CPU != nil {
		described := node.Config
		described.ReservedCPUs = node.ReservedCPUs()
		faults = appendStateError(faults, cpuCheckpoint, checkpoints.CPU.ValidateAnyKubelet(node), described)
	}
	if checkpoints.Memory != nil {
		faults = appendStateError(faults, memoryCheckpoint, checkpoints.Memory.ValidateState(node), node.Config)
	}
	return faults
}

func appendStateError(faults []startFault, file string, e *kubelet.StateError, config kubelet.Config) []startFault {
	if e == nil {
		return faults
	}
	fault := newStartFault(file, fmt.Sprint(e.Fault))
	fault.Expected, fault.Seen = describeFault(*e, config)
	fault.Remedy = "Undo the change, or drain the node and delete " + file + inKubeletRoot +
		" before the kubelet next starts."
	return append(faults, fault)
}

// startupFaults judges the configuration files and the checkpoints, in the order in which the kubelet
// does. Without the files it goes by the last configuration that was in force.
func startupFaults(in Input) []startFault {
	if in.Startup == nil {
		return checkpointFaults(in.Checkpoints, in.Node)
	}
	host := hostOf(in)
	faults := settingsFaults(in, host)
	if in.Startup.Undecodable != "" {
		return faults
	}
	node := in.Node
	node.Config = in.Startup.Config
	node.Config.Version = host.Version

	cpu, memory := in.Startup.CheckpointErrors(host, in.Checkpoints)
	if cpu != nil && cpu.Fault == kubelet.PolicyChanged {
		names := policyNames{key: "cpuManagerPolicy", on: "static", off: "none"}
		faults = append(faults, policyFault(cpuCheckpoint, names, node.Config.CPUManager))
		cpu = nil
	}
	if memory != nil && memory.Fault == kubelet.PolicyChanged {
		names := policyNames{key: "memoryManagerPolicy", on: "Static", off: "None"}
		faults = append(faults, policyFault(memoryCheckpoint, names, node.Config.MemoryManager))
	}
	faults = append(faults, checkpointFaults(in.Checkpoints, node)...)
	// This is what remains when strict-cpu-reservation has been taken out of the files, or the count of reserved CPUs
	// has changed.
	for _, fault := range appendStateError(nil, cpuCheckpoint, cpu, node.Config) {
		fault.flagsMayExplain = true
		faults = append(faults, fault)
	}
	return faults
}

// policyNames is how the kubelet's configuration spells one manager's policy.
type policyNames struct{ key, on, off string }

func policyFault(file string, names policyNames, configured kubelet.Manager) startFault {
	recorded, wanted := names.on, names.off
	if configured == kubelet.ManagerOn {
		recorded, wanted = wanted, recorded
	}
	fault := newStartFault(file, "policy")
	fault.flagsMayExplain = configured == kubelet.ManagerUnknown
	fault.Expected = fmt.Sprintf("%s %s, as in the checkpoint", names.key, recorded)
	fault.Seen = wanted + " in the kubelet's configuration file"
	if configured == kubelet.ManagerUnknown {
		fault.Seen = "no " + names.key + " in the kubelet's configuration file"
	}
	fault.Remedy = fmt.Sprintf("Delete %s%s, start the kubelet, and drain the node so that its pods start anew "+
		"under the policy %s. Or set %s back to %s.", file, inKubeletRoot, wanted, names.key, recorded)
	return fault
}

func describeFault(e kubelet.StateError, config kubelet.Config) (expected, seen string) {
	const asRecorded = ", as in the checkpoint"
	switch e.Fault {
	case kubelet.SharedPoolEmpty:
		return "a shared pool beside the assignments", "an empty shared pool"
	case kubelet.ReservedCPUsShared:
		return "reserved " + cpuText(config.ReservedCPUs) + " outside the shared pool", cpuText(e.IDs) + " in it"
	case kubelet.ReservedCPUsNotShared:
		return "reserved " + cpuText(config.ReservedCPUs) + " in the shared pool", cpuText(e.IDs) + " outside it"
	case kubelet.ReservedCountChanged:
		return "as many reserved CPUs as the checkpoint was made with", fmt.Sprintf("%d in kubeReserved and systemReserved", e.Count)
	case kubelet.AssignedCPUsShared:
		return "no assigned CPU in the shared pool", cpuText(e.IDs) + " in both"
	case kubelet.OnlineCPUsChanged:
		return cpuText(e.Recorded) + " online" + asRecorded, cpuText(e.IDs) + " online"
	case kubelet.NUMANodesChanged:
		return "NUMA nodes " + e.Recorded.String() + asRecorded, "NUMA nodes " + e.IDs.String()
	case kubelet.MemorySizeChanged:
		// The current size stays out of the text, because a balloon driver changes it all the time.
		return amountOn(e.Resource, e.RecordedBytes, e.IDs) + asRecorded, "another size in the kernel"
	case kubelet.ReservedMemoryChanged:
		return amountOn(e.Resource, e.RecordedBytes, e.IDs) + " reserved" + asRecorded,
			amountOn(e.Resource, e.Bytes, e.IDs) + " reserved"
	case kubelet.MemoryGroupsDiffer:
		return "each memory block on exactly its nodes' group", "another group on NUMA " + e.IDs.String()
	case kubelet.BlockCountDiffers:
		return "as many assignments counted on NUMA " + e.IDs.String() + " as it has memory blocks",
			"another number in the checkpoint"
	default:
		return fmt.Sprintf("as much %s in use on NUMA %s as its blocks hold", e.Resource, e.IDs),
			"another amount in the checkpoint"
	}
}

func amountOn(resource kubelet.Resource, amount int64, numa kubelet.IDSet) string {
	return fmt.Sprintf("%s of %s on NUMA %s", quantityText(resource, amount), resource, numa)
}

func quantityText(resource kubelet.Resource, amount int64) string {
	quantity := resource.Quantity(amount)
	return quantity.String()
}
