package kubelet

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

// validatedNode has two NUMA nodes, each with four CPUs and 100 bytes of memory. CPU 0 is reserved.
func validatedNode() Node {
	node := Node{Config: Config{Policy: PolicyRestricted, ReservedCPUs: NewIDSet(0)}}
	for id := range 2 {
		cpus := NewIDSet(4*id, 4*id+1, 4*id+2, 4*id+3)
		node.Machine.Sockets = append(node.Machine.Sockets, Socket{ID: id, Cores: []IDSet{cpus}})
		node.Machine.NUMA = append(node.Machine.NUMA, NUMANode{ID: id, CPUs: cpus, Memory: Amounts{Memory: 100}})
	}
	return node
}

func TestValidateCPUState(t *testing.T) {
	ids := NewIDSet
	for name, c := range map[string]struct {
		shared IDSet
		pod    map[string]IDSet
		strict bool
		want   *StateError
	}{
		"new":   {},
		"valid": {shared: ids(0, 1, 2, 3), pod: map[string]IDSet{"app": ids(4, 5, 6, 7)}},
		"a pod-level assignment that is larger than its containers": {
			shared: ids(0, 1, 2, 3), pod: map[string]IDSet{"": ids(4, 5, 6, 7), "app": ids(4)},
		},
		"a pod-level assignment in the shared pool": {
			shared: ids(0, 1, 2, 3, 7), pod: map[string]IDSet{"": ids(4, 5, 6, 7), "app": ids(4)},
		},
		"a container in the shared pool": {
			shared: ids(0, 1, 2, 3, 7), pod: map[string]IDSet{"app": ids(4, 5, 6, 7)},
			want: &StateError{Fault: AssignedCPUsShared, IDs: ids(7)},
		},
		"no shared pool": {pod: map[string]IDSet{"app": ids(4)}, want: &StateError{Fault: SharedPoolEmpty}},
		"strict":         {shared: ids(1, 2, 3, 4, 5, 6, 7), strict: true},
		"newly strict": {
			shared: ids(0, 1, 2, 3, 4, 5, 6, 7),
			strict: true,
			want:   &StateError{Fault: ReservedCPUsShared, IDs: ids(0)},
		},
		"no longer strict": {
			shared: ids(1, 2, 3, 4, 5, 6, 7), want: &StateError{Fault: ReservedCPUsNotShared, IDs: ids(0)},
		},
		"new CPUs": {
			shared: ids(0, 1),
			want:   &StateError{Fault: OnlineCPUsChanged, IDs: ids(0, 1, 2, 3, 4, 5, 6, 7), Recorded: ids(0, 1)},
		},
	} {
		node := validatedNode()
		if c.strict {
			node.Config.CPUOptions = Options{OptionStrictReservation: "true"}
		}
		checkpoint := CPUCheckpoint{Manager: ManagerOn, Shared: c.shared, Entries: Entries[IDSet]{"uid": c.pod}}
		if diff := cmp.Diff(c.want, checkpoint.ValidateState(node)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAReservedCPUThatTheKubeletPickedMustStayShared(t *testing.T) {
	node := validatedNode()
	node.Config.ReservedCPUs = IDSet{}
	node.Allocations = &Allocations{CPUs: NewIDSet(2, 3, 4, 5, 6, 7)}
	checkpoint := CPUCheckpoint{
		Manager: ManagerOn,
		Shared:  NewIDSet(1, 2, 3, 5, 6, 7),
		Entries: Entries[IDSet]{"uid": {"app": NewIDSet(0, 4)}},
	}
	if diff := cmp.Diff(&StateError{Fault: ReservedCPUsNotShared, IDs: NewIDSet(0)}, checkpoint.ValidateAnyKubelet(node)); diff != "" {
		t.Error(diff)
	}
}

func TestValidateMemoryState(t *testing.T) {
	first, both := NewIDSet(0), NewIDSet(0, 1)
	splitOtherwise := func(c *MemoryCheckpoint) {
		c.Nodes[0].Free[Memory] = 20
		c.Nodes[1].Free[Memory] = 30
	}
	for name, c := range map[string]struct {
		edit func(*MemoryCheckpoint, *Node)
		want *StateError
	}{
		"a pod-level assignment on two nodes": {edit: func(*MemoryCheckpoint, *Node) {}},
		"new":                                 {edit: func(c *MemoryCheckpoint, _ *Node) { c.Nodes, c.Entries = nil, nil }},
		"split otherwise on 1.32": {edit: func(c *MemoryCheckpoint, n *Node) {
			splitOtherwise(c)
			n.Config.Version = "v1.32.0"
		}},
		"split otherwise on 1.31": {
			func(c *MemoryCheckpoint, n *Node) {
				splitOtherwise(c)
				n.Config.Version = "v1.31.9"
			},
			&StateError{Fault: MemoryUseDiffers, IDs: first, Resource: Memory},
		},
		"blocks without nodes": {
			func(c *MemoryCheckpoint, _ *Node) { c.Nodes = nil },
			&StateError{Fault: NUMANodesChanged, IDs: both},
		},
		"another size": {
			func(_ *MemoryCheckpoint, n *Node) { n.Machine.NUMA[0].Memory[Memory] = 90 },
			&StateError{Fault: MemorySizeChanged, IDs: first, Resource: Memory, RecordedBytes: 100, Bytes: 90},
		},
		"another reservation": {
			func(_ *MemoryCheckpoint, n *Node) { n.Config.ReservedMemory = map[int]Amounts{0: {Memory: 5}} },
			&StateError{Fault: ReservedMemoryChanged, IDs: first, Resource: Memory, Bytes: 5},
		},
		"a block on part of a group": {
			func(c *MemoryCheckpoint, _ *Node) {
				c.Entries["other"] = map[string][]MemoryBlock{"app": {{Memory, 1, first}}}
			},
			&StateError{Fault: MemoryGroupsDiffer, IDs: first},
		},
		"a group without blocks": {
			func(c *MemoryCheckpoint, _ *Node) { c.Entries = nil },
			&StateError{Fault: MemoryGroupsDiffer, IDs: first},
		},
		"a block counted twice": {
			func(c *MemoryCheckpoint, _ *Node) { c.Nodes[0].Blocks++ },
			&StateError{Fault: BlockCountDiffers, IDs: first},
		},
		"lost memory": {
			func(c *MemoryCheckpoint, _ *Node) { c.Nodes[1].Free[Memory]-- },
			&StateError{Fault: MemoryUseDiffers, IDs: both, Resource: Memory},
		},
	} {
		node := validatedNode()
		checkpoint := MemoryCheckpoint{
			Manager: ManagerOn,
			Nodes: []NodeMemory{
				{NUMA: 0, Group: both, Blocks: 1, Allocatable: Amounts{Memory: 100}, Free: Amounts{Memory: 0}},
				{NUMA: 1, Group: both, Blocks: 1, Allocatable: Amounts{Memory: 100}, Free: Amounts{Memory: 50}},
			},
			Total:          map[int]Amounts{0: {Memory: 100}, 1: {Memory: 100}},
			SystemReserved: map[int]Amounts{},
			Entries:        Entries[[]MemoryBlock]{"uid": {"": {{Memory, 150, both}}}},
		}
		c.edit(&checkpoint, &node)
		if diff := cmp.Diff(c.want, checkpoint.ValidateState(node)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
