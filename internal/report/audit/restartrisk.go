package audit

import (
	"fmt"

	"github.com/numascout/numascout/kubelet"
)

// restartRisks finds the checkpoints that the kubelet would reject at its next start.
func restartRisks(s *snapshot) (found []candidate) {
	report := func(file string, fault *kubelet.StateError) {
		if fault == nil {
			return
		}
		finding := kubelet.Finding{Severity: kubelet.SeverityWarning, Subject: file}
		finding.Expected, finding.Seen = describeFault(*fault, s.Node.Config)
		finding.Remedy = "Undo the change, or drain the node and delete " + file +
			" from the kubelet's root before the kubelet next starts."
		found = append(found, withCause(finding, ""))
	}
	if checkpoint := s.Checkpoints.CPU; checkpoint != nil {
		report("cpu_manager_state", checkpoint.ValidateState(s.Node))
	}
	if checkpoint := s.Checkpoints.Memory; checkpoint != nil {
		report("memory_manager_state", checkpoint.ValidateState(s.Node))
	}
	return found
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
	size := resource.Quantity(amount)
	return fmt.Sprintf("%s of %s on NUMA %s", size.String(), resource, numa)
}
