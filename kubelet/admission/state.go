package admission

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// state is one way that the kubelet's books may stand.
type state struct {
	quirks quirks

	cpus cpuPool
	// blurred is set once it is not known which of a NUMA node's CPUs a pod took.
	blurred bool
	// memory is what is free, by type and then by NUMA node.
	memory [][]int64
	// groups has the nodes of the latest block on each node, and occupied the nodes with any block.
	groups   []mask
	occupied mask
	// devices is how many of each class are free.
	devices []int64

	// The rest is about the pod being admitted.
	reusableCPUs    cpuPool
	reusableMemory  []reusableBlock
	reusableDevices []int64
	hint            hint
	placed          []placement
	shortage        *Shortage
}

type placement struct{ cpus, memory mask }

// withMemory returns a copy that has the given books of the memory manager's.
func (s *state) withMemory(l *layout, nodes []kubelet.NodeMemory) *state {
	c := s.clone()
	c.groups, c.memory = make([]mask, len(l.ids)), make([][]int64, len(l.memoryTypes))
	for kind := range c.memory {
		c.memory[kind] = make([]int64, len(l.ids))
	}
	for _, node := range nodes {
		position := slices.Index(l.ids, node.NUMA)
		if position < 0 {
			continue
		}
		c.groups[position] = only(position)
		if node.Blocks > 0 {
			c.groups[position] |= l.maskOf(node.Group)
			c.occupied |= only(position)
		}
		for kind, resource := range l.memoryTypes {
			c.memory[kind][position] = min(max(node.Free[resource], 0), maxAmount)
		}
	}
	return c
}

func (s *state) clone() *state {
	c := *s
	c.cpus, c.groups, c.devices = slices.Clone(s.cpus), slices.Clone(s.groups), slices.Clone(s.devices)
	c.memory = make([][]int64, len(s.memory))
	for kind, free := range s.memory {
		c.memory[kind] = slices.Clone(free)
	}
	c.reusableCPUs, c.reusableDevices = slices.Clone(s.reusableCPUs), slices.Clone(s.reusableDevices)
	c.reusableMemory, c.placed = slices.Clone(s.reusableMemory), slices.Clone(s.placed)
	return &c
}

// beginPod forgets the previous pod. What its init containers left behind stays held.
func (s *state) beginPod() {
	clear(s.reusableCPUs)
	clear(s.reusableDevices)
	s.reusableMemory, s.placed, s.hint, s.shortage = s.reusableMemory[:0], s.placed[:0], hint{}, nil
}

func (s *state) equal(o *state) bool {
	return s.quirks == o.quirks && s.blurred == o.blurred && s.occupied == o.occupied && s.hint == o.hint &&
		s.shortage == nil && o.shortage == nil &&
		slices.Equal(s.devices, o.devices) && slices.Equal(s.reusableDevices, o.reusableDevices) &&
		slices.Equal(s.cpus, o.cpus) && slices.Equal(s.reusableCPUs, o.reusableCPUs) &&
		slices.EqualFunc(s.memory, o.memory, slices.Equal) && slices.Equal(s.groups, o.groups) &&
		slices.Equal(s.reusableMemory, o.reusableMemory) && slices.Equal(s.placed, o.placed)
}

func distinct(states []*state) []*state {
	kept := states[:0]
	for _, s := range states {
		if !slices.ContainsFunc(kept, s.equal) {
			kept = append(kept, s)
		}
	}
	return kept
}
