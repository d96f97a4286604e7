package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// mismatch is one reason for which a manager's validateState would refuse its checkpoint. The
// zero value is none.
type mismatch struct{ expected, seen string }

func restartRisks(s *scene) (found []suspicion) {
	report := func(file string, m mismatch) {
		if m != (mismatch{}) {
			found = append(found, lasting(kubelet.Finding{
				Severity: kubelet.SeverityWarning, Subject: file, Expected: m.expected, Seen: m.seen,
				Remedy: "Undo the change, or drain the node and delete " + file + " from the kubelet's root before the kubelet next starts.",
			}, ""))
		}
	}
	if checkpoint := s.Checkpoints.CPU; checkpoint != nil && checkpoint.Manager == kubelet.ManagerOn {
		report("cpu_manager_state", s.cpuMismatch(checkpoint))
	}
	if checkpoint := s.Checkpoints.Memory; checkpoint != nil && checkpoint.Manager == kubelet.ManagerOn && len(checkpoint.Nodes) > 0 {
		m := memoryHardwareMismatch(s.Node, checkpoint)
		if m == (mismatch{}) {
			m = memoryBlockMismatch(checkpoint)
		}
		report("memory_manager_state", m)
	}
	return found
}

func (s *scene) cpuMismatch(checkpoint *kubelet.CPUCheckpoint) mismatch {
	var ids []int
	for containers := range maps.Values(checkpoint.Entries) {
		for cpus := range maps.Values(containers) {
			ids = append(ids, cpus.UnsortedList()...)
		}
	}
	assigned, shared := kubelet.NewIDSet(ids...), checkpoint.Shared
	online, reserved := s.Node.Machine.CPUs(), s.Node.Config.ReservedCPUs
	// A pod's own pool is in the books, though in no container's entry.
	known := shared.Union(assigned).Union(s.exclusive)
	strict := s.Node.Config.CPUOptions.Enabled(kubelet.OptionStrictReservation)
	if s.Node.Config.Policy == kubelet.PolicyUnknown {
		strict = s.reservedCPUs().Intersection(shared).IsEmpty() // the options are unknown too
	}
	if strict {
		online = online.Difference(s.reservedCPUs())
	}
	switch {
	case shared.IsEmpty() && assigned.IsEmpty():
		return mismatch{} // a new checkpoint, which the kubelet fills
	case shared.IsEmpty():
		return mismatch{"a shared pool beside the assignments", "an empty shared pool"}
	case strict && !reserved.Intersection(shared).IsEmpty():
		return mismatch{"reserved " + cpuText(reserved) + " outside the shared pool", cpuText(reserved.Intersection(shared)) + " in it"}
	case !strict && !reserved.IsSubsetOf(shared):
		return mismatch{"reserved " + cpuText(reserved) + " in the shared pool", cpuText(reserved.Difference(shared)) + " outside it"}
	case !assigned.Intersection(shared).IsEmpty():
		return mismatch{"no assigned CPU in the shared pool", cpuText(assigned.Intersection(shared)) + " in both"}
	case !known.Equal(online):
		return mismatch{cpuText(known) + " online, as in the checkpoint", cpuText(online) + " online"}
	default:
		return mismatch{}
	}
}

func memoryHardwareMismatch(node kubelet.Node, checkpoint *kubelet.MemoryCheckpoint) mismatch {
	var recorded, present []int
	for _, numa := range checkpoint.Nodes {
		recorded = append(recorded, numa.NUMA)
	}
	for _, numa := range node.Machine.NUMA {
		present = append(present, numa.ID)
	}
	if !slices.Equal(recorded, present) {
		return mismatch{"NUMA nodes " + kubelet.NewIDSet(recorded...).String() + ", as in the checkpoint", "NUMA nodes " + kubelet.NewIDSet(present...).String()}
	}
	for _, numa := range node.Machine.NUMA {
		for _, resource := range slices.Sorted(maps.Keys(numa.Memory)) {
			// The size itself stays out of the text: a balloon driver changes it all the time.
			if totals := checkpoint.Total[numa.ID]; totals != nil && totals[resource] != numa.Memory[resource] {
				return mismatch{amountOn(resource, totals[resource], numa.ID) + ", as in the checkpoint", "another size in the kernel"}
			}
			then, now := checkpoint.SystemReserved[numa.ID][resource], node.Config.ReservedMemory[numa.ID][resource]
			if node.Config.ReservedMemory != nil && checkpoint.SystemReserved != nil && then != now {
				return mismatch{amountOn(resource, then, numa.ID) + " reserved, as in the checkpoint", amountOn(resource, now, numa.ID) + " reserved"}
			}
		}
	}
	return mismatch{}
}

// memoryBlockMismatch follows the kubelet, which replays all blocks on an empty machine, in no
// fixed order, and wants each node's group and each group's sum to come out as recorded.
func memoryBlockMismatch(checkpoint *kubelet.MemoryCheckpoint) mismatch {
	groups, unexplained := map[int]kubelet.IDSet{}, map[int]kubelet.Amounts{} // the sums are by a group's lowest node
	for _, numa := range checkpoint.Nodes {
		groups[numa.NUMA] = numa.Group.Union(kubelet.NewIDSet(numa.NUMA))
		unexplained[numa.NUMA] = kubelet.Amounts{}
	}
	var mixed []int
	for containers := range maps.Values(checkpoint.Entries) {
		for _, block := range slices.Concat(slices.Collect(maps.Values(containers))...) {
			for i, id := range block.NUMA.List() {
				if !groups[id].Equal(block.NUMA) {
					mixed = append(mixed, id)
				} else if i == 0 {
					unexplained[id][block.Resource] -= block.Bytes
				}
			}
		}
	}
	if mixed != nil {
		return mismatch{"each memory block on exactly its nodes' group", "blocks of another group on NUMA " + kubelet.NewIDSet(mixed...).String()}
	}
	for _, numa := range checkpoint.Nodes {
		for resource, allocatable := range numa.Allocatable {
			if sums := unexplained[groups[numa.NUMA].List()[0]]; sums != nil {
				sums[resource] += allocatable - numa.Free[resource]
			}
		}
	}
	for _, numa := range checkpoint.Nodes {
		for _, resource := range slices.Sorted(maps.Keys(unexplained[numa.NUMA])) {
			if unexplained[numa.NUMA][resource] != 0 {
				return mismatch{fmt.Sprintf("as much %s in use on NUMA %s as its blocks hold", resource, groups[numa.NUMA]), "another amount in the checkpoint"}
			}
		}
	}
	return mismatch{}
}

func amountOn(resource kubelet.Resource, amount int64, numa int) string {
	size := resource.Quantity(amount)
	return fmt.Sprintf("%s of %s on NUMA %d", size.String(), resource, numa)
}
