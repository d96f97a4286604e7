package kubelet

import (
	"maps"
	"slices"
)

// StateFault is a reason for which a starting kubelet rejects its own checkpoint, and then exits.
type StateFault uint8

// The faults. Each comment names the fields of StateError that are set.
const (
	// SharedPoolEmpty means that containers have CPUs and the shared pool has none.
	SharedPoolEmpty StateFault = iota + 1
	// ReservedCPUsShared means that, under strict-cpu-reservation, the reserved CPUs IDs are in the shared pool.
	ReservedCPUsShared
	// ReservedCPUsNotShared means that the reserved CPUs IDs are outside the shared pool.
	ReservedCPUsNotShared
	// AssignedCPUsShared means that the CPUs IDs are both assigned and in the shared pool.
	AssignedCPUsShared
	// OnlineCPUsChanged means that the checkpoint has the CPUs Recorded, and the machine has IDs.
	OnlineCPUsChanged

	// NUMANodesChanged means that the checkpoint has the NUMA nodes Recorded, and the machine has IDs.
	NUMANodesChanged
	// MemorySizeChanged means that the NUMA node IDs no longer has RecordedBytes of Resource, but Bytes.
	MemorySizeChanged
	// ReservedMemoryChanged is like MemorySizeChanged, for reservedMemory.
	ReservedMemoryChanged
	// MemoryGroupsDiffer means that the groups of the NUMA nodes IDs are not those that their blocks give.
	MemoryGroupsDiffer
	// BlockCountDiffers means that the NUMA node IDs counts more or fewer blocks than it has.
	BlockCountDiffers
	// MemoryUseDiffers means that the NUMA nodes IDs have more or less of Resource in use than their blocks.
	MemoryUseDiffers

	// PolicyChanged means that the checkpoint is of the manager's other policy.
	PolicyChanged
	// ReservedCountChanged means that the checkpoint cannot have been made with Count CPUs reserved.
	ReservedCountChanged
)

// StateError is the first fault that was found in a checkpoint.
type StateError struct {
	Fault StateFault
	// IDs and Recorded are CPUs or NUMA nodes.
	IDs, Recorded        IDSet
	Resource             Resource
	Bytes, RecordedBytes int64
	Count                int
}

// ValidateState returns why a kubelet that started now would reject the checkpoint, or nil. It models
// validateState in cm/cpumanager/policy_static.go.
func (c *CPUCheckpoint) ValidateState(node Node) *StateError {
	if c.Manager != ManagerOn {
		return nil
	}
	ofContainers, ofPods := c.assignedCPUs()
	if c.Shared.IsEmpty() {
		if ofContainers.IsEmpty() {
			return nil // The kubelet takes this for a new checkpoint, and fills it.
		}
		return &StateError{Fault: SharedPoolEmpty}
	}

	strict := node.Config.CPUOptions.Enabled(OptionStrictReservation)
	if !node.Config.KnowsCPUOptions() && !strict {
		// The configuration could not be read, so the checkpoint is the only sign of the option.
		strict = node.ReservedCPUs().Intersection(c.Shared).IsEmpty()
	}
	available := node.Machine.CPUs()
	if strict {
		available = available.Difference(node.ReservedCPUs())
	}
	reserved := node.Config.ReservedCPUs
	recorded := c.Shared.Union(ofContainers).Union(ofPods)
	switch {
	case strict && !reserved.Intersection(c.Shared).IsEmpty():
		return &StateError{Fault: ReservedCPUsShared, IDs: reserved.Intersection(c.Shared)}
	case !strict && !reserved.IsSubsetOf(c.Shared):
		return &StateError{Fault: ReservedCPUsNotShared, IDs: reserved.Difference(c.Shared)}
	case !ofContainers.Intersection(c.Shared).IsEmpty():
		// The kubelet does not make this check for a pod-level assignment.
		return &StateError{Fault: AssignedCPUsShared, IDs: ofContainers.Intersection(c.Shared)}
	case !recorded.Equal(available):
		return &StateError{Fault: OnlineCPUsChanged, IDs: available, Recorded: recorded}
	default:
		return nil
	}
}

// validateReservedCount is ValidateState for a kubelet that reserves so many CPUs and picks them itself. Which it
// would pick is not worked out, so a checkpoint passes if some choice of that many would do.
func (c *CPUCheckpoint) validateReservedCount(node Node, count int) *StateError {
	if c.Manager != ManagerOn || c.Shared.IsEmpty() {
		return c.ValidateState(node)
	}
	ofContainers, ofPods := c.assignedCPUs()
	unrecorded := node.Machine.CPUs().Difference(c.Shared.Union(ofContainers).Union(ofPods))
	fits := count <= c.Shared.Size()
	if node.Config.CPUOptions.Enabled(OptionStrictReservation) {
		node.Config.ReservedCPUs = unrecorded
		fits = count == unrecorded.Size()
	}
	if !fits {
		return &StateError{Fault: ReservedCountChanged, Count: count}
	}
	return c.ValidateState(node)
}

// ValidateAnyKubelet is like ValidateState, but passes over what a kubelet accepts that keeps its
// reserved CPUs out of the shared pool for a reason which its configuration does not show. One such
// reason is a flag. The other is OpenShift's workload partitioning (validateState in that fork's
// cm/cpumanager/policy_static.go).
func (c *CPUCheckpoint) ValidateAnyKubelet(node Node) *StateError {
	ofContainers, ofPods := c.assignedCPUs()
	recorded := c.Shared.Union(ofContainers).Union(ofPods)
	reserved := node.ReservedCPUs()
	if reserved.IsEmpty() {
		// Which CPUs are reserved is not known, so they may be all that the checkpoint lacks.
		reserved = node.Machine.CPUs().Difference(recorded)
	}
	if reserved.Intersection(recorded).IsEmpty() {
		node.Config.ReservedCPUs = reserved
		node.Config.CPUOptions = Options{OptionStrictReservation: "true"}
	}
	// Where cores differ in size, the kubelet can hand out a CPU that it picked to reserve. It picks that one again when it starts.
	if !reserved.Intersection(ofContainers.Union(ofPods)).IsEmpty() {
		node.Config.ReservedCPUs = reserved
	}
	return c.ValidateState(node)
}

func (c *CPUCheckpoint) assignedCPUs() (ofContainers, ofPods IDSet) {
	var containerCPUs, podLevelCPUs []int
	for _, containers := range c.Entries {
		for name, cpus := range containers {
			if name == "" {
				podLevelCPUs = append(podLevelCPUs, cpus.List()...)
			} else {
				containerCPUs = append(containerCPUs, cpus.List()...)
			}
		}
	}
	return NewIDSet(containerCPUs...), NewIDSet(podLevelCPUs...)
}

// ValidateState returns why a kubelet that started now would reject the checkpoint, or nil. It models
// validateState in cm/memorymanager/policy_static.go.
func (c *MemoryCheckpoint) ValidateState(node Node) *StateError {
	isNew := len(c.Nodes) == 0 && len(c.Entries) == 0
	if c.Manager != ManagerOn || isNew {
		return nil
	}
	if fault := c.validateMachine(node); fault != nil {
		return fault
	}
	return c.validateBlocks(node.Config)
}

// validateMachine compares the checkpoint with getDefaultMachineState, as areMemoryStatesEqual does.
// It passes over a size or a reservation that is not known.
func (c *MemoryCheckpoint) validateMachine(node Node) *StateError {
	recorded, present := MemoryIndex(c.Nodes), node.Machine.NUMAIndex()
	if !slices.Equal(recorded, present) {
		return &StateError{Fault: NUMANodesChanged, IDs: NewIDSet(present...), Recorded: NewIDSet(recorded...)}
	}
	knowsReservations := node.Config.ReservedMemory != nil && c.SystemReserved != nil
	for _, numa := range node.Machine.NUMA {
		for _, resource := range slices.Sorted(maps.Keys(numa.Memory)) {
			changed := func(fault StateFault, before, now int64) *StateError {
				return &StateError{
					Fault: fault, IDs: NewIDSet(numa.ID), Resource: resource, RecordedBytes: before, Bytes: now,
				}
			}
			totals := c.Total[numa.ID]
			if totals != nil && totals[resource] != numa.Memory[resource] {
				return changed(MemorySizeChanged, totals[resource], numa.Memory[resource])
			}
			before, now := c.SystemReserved[numa.ID][resource], node.Config.ReservedMemory[numa.ID][resource]
			if knowsReservations && before != now {
				return changed(ReservedMemoryChanged, before, now)
			}
		}
	}
	return nil
}

// validateBlocks charges every block to an empty machine, as updateExpectedMachineState does, and
// compares the result with the checkpoint, as areMachineStatesEqual does.
func (c *MemoryCheckpoint) validateBlocks(config Config) *StateError {
	blocks := c.blocks()
	if differing := c.nodesWithOtherGroups(blocks); !differing.IsEmpty() {
		return &StateError{Fault: MemoryGroupsDiffer, IDs: differing}
	}

	// All the blocks on a NUMA node now have the same group, so their order does not matter.
	index := MemoryIndex(c.Nodes)
	saved := NewMemoryTable(index, c.Nodes)
	replayed := saved.WithState(Allocations{Memory: c.Nodes}.Emptied().Memory)
	for _, block := range replayed.Blocks(blocks) {
		replayed.Charge(block)
	}
	for i, expected := range replayed.State() {
		self := NewIDSet(expected.NUMA)
		if !expected.Group.Equal(c.Nodes[i].Group.Union(self)) {
			return &StateError{Fault: MemoryGroupsDiffer, IDs: self}
		}
		if expected.Blocks != c.Nodes[i].Blocks {
			return &StateError{Fault: BlockCountDiffers, IDs: self}
		}
		compared := expected.Group
		if !config.Features().Has(ComparesMemoryByGroup) {
			compared = self
		}
		nodes := index.Mask(compared)
		for _, resource := range slices.Sorted(maps.Keys(expected.Free)) {
			if replayed.Free(nodes, resource) != saved.Free(nodes, resource) {
				return &StateError{Fault: MemoryUseDiffers, IDs: compared, Resource: resource}
			}
		}
	}
	return nil
}

// nodesWithOtherGroups returns the NUMA nodes that have a block which is not on exactly their group. The
// kubelet replays the blocks in random order and a node takes the group of the last, so it may still start.
func (c *MemoryCheckpoint) nodesWithOtherGroups(blocks []MemoryBlock) IDSet {
	groups := make(map[int]IDSet, len(c.Nodes))
	for _, node := range c.Nodes {
		groups[node.NUMA] = node.Group.Union(NewIDSet(node.NUMA))
	}
	var differing []int
	for _, block := range blocks {
		for id := range block.NUMA.All() {
			if !groups[id].Equal(block.NUMA) {
				differing = append(differing, id)
			}
		}
	}
	return NewIDSet(differing...)
}
