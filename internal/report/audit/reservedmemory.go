package audit

import (
	"fmt"

	"github.com/numascout/numascout/kubelet"
)

const reservedMemoryKey = "reservedMemory"

// reservedMemoryFaults finds a reservedMemory with which the static memory manager does not start.
func reservedMemoryFaults(in Input) []startFault {
	config := *in.Startup
	e := config.ValidateReservedMemory(in.Node.Machine)
	if e == nil {
		return nil
	}
	fault := newStartFault(reservedMemoryKey, "sum")
	// Flags are an explanation only if the kubelet may once have started with the static policy.
	checkpoint := in.Checkpoints.Memory
	neverStarted := in.Checkpoints.NoMemoryFile || checkpoint != nil && checkpoint.Manager != kubelet.ManagerOn
	fault.flagsMayExplain = !neverStarted && config.FlagsMayExplain(*e)

	needed := quantityText(e.Resource, e.Needed)
	fault.Seen = quantityText(e.Resource, e.Total) + " in the kubelet's configuration file"
	switch {
	case !e.AbsentNUMA.IsEmpty():
		present := kubelet.NewIDSet(in.Node.Machine.NUMAIndex()...)
		fault.Expected = "reservedMemory only on NUMA " + present.String()
		fault.Seen = "NUMA " + e.AbsentNUMA.String() + " in the kubelet's configuration file"
		fault.Remedy = "Move that part of reservedMemory to a NUMA node that the machine has."
	case e.Resource == kubelet.Memory && e.Needed == 0:
		fault.Expected = "some memory in reservedMemory, as much as kubeReserved, systemReserved and evictionHard have"
		fault.Remedy = "Give memory.available in evictionHard as an amount, such as 100Mi. Then make " +
			"reservedMemory add up to that and the memory in kubeReserved and systemReserved."
	case e.Resource != kubelet.Memory:
		fault.Expected = fmt.Sprintf("no %s in reservedMemory", e.Resource)
		fault.Remedy = fmt.Sprintf("Take %s out of reservedMemory. The kubelet cannot reserve hugepages.", e.Resource)
	default:
		fault.Expected = fmt.Sprintf("%s in reservedMemory (%s of kubeReserved and systemReserved, %s of evictionHard)",
			needed, quantityText(e.Resource, config.Reserved), quantityText(e.Resource, config.Eviction))
		fault.Remedy = fmt.Sprintf("In the kubelet's configuration file, make the %s in reservedMemory add up to %s",
			e.Resource, needed)
		if len(config.Config.ReservedMemory) == 0 && len(in.Node.Machine.NUMA) > 0 {
			fault.Remedy += fmt.Sprintf(", as in `reservedMemory: [{numaNode: %d, limits: {%s: %s}}]`",
				in.Node.Machine.NUMA[0].ID, e.Resource, needed)
		}
		fault.Remedy += "."
	}
	recordsOtherTotal := checkpoint != nil && checkpoint.Manager == kubelet.ManagerOn &&
		(!e.AbsentNUMA.IsEmpty() || checkpoint.TotalReserved()[e.Resource] != e.Needed)
	if recordsOtherTotal {
		fault.Remedy += " Then delete " + memoryCheckpoint + inKubeletRoot + ", since it has the old amounts."
	}
	return []startFault{fault}
}

func quantityText(resource kubelet.Resource, amount int64) string {
	quantity := resource.Quantity(amount)
	return quantity.String()
}
