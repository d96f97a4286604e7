package admission

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

const (
	mebibyte = 1 << 20
	// leastMemory is what a pod is taken to need beside its CPUs, in finding what is stranded.
	leastMemory = 64 * mebibyte
)

// Size is a number of whole CPUs and of bytes of memory.
type Size struct {
	CPUs   int64 `json:"cpus"`
	Memory int64 `json:"memory"`
}

// Headroom is what a node has left for pods with exclusive CPUs.
type Headroom struct {
	// Largest is a one-container Guaranteed pod that is admitted: the most CPUs, then the most memory.
	Largest Size `json:"largest"`
	// FreeCPUs is those that no pod holds or requests.
	FreeCPUs int64 `json:"freeCPUs"`
	// Stranded is free, but no pod with exclusive CPUs can have it: CPUs without memory beside them
	// or without their siblings, and memory without CPUs.
	Stranded Size `json:"stranded"`
	// StrandedByNUMA is keyed by NUMA id, and has no empty entry.
	StrandedByNUMA map[int]Size `json:"strandedByNuma,omitempty"`
}

// probe is a Guaranteed pod of one container, made without the cost of NewPod.
func probe(size Size) *Pod {
	r := request{cpus: size.CPUs, memory: []amount{{kubelet.Memory, size.Memory}}}
	return &Pod{Footprint: Footprint{MilliCPU: 1000 * size.CPUs, Memory: size.Memory}, containers: []container{{request: r}}, whole: r, wholeOfApps: r}
}

// Headroom returns nil if the node is in doubt or does not pin CPUs.
func (n *Node) Headroom() *Headroom {
	smallest := probe(Size{1, leastMemory})
	if n.doubtAbout(smallest) != "" || !n.rules.pinsCPUs {
		return nil
	}
	h := &Headroom{FreeCPUs: n.FreeCPUs()}
	if room, _ := n.room(smallest); room == 0 {
		h.Stranded.CPUs = h.FreeCPUs
		return h
	}
	sizes := n.candidateSizes()
	if i := slices.IndexFunc(sizes, n.admitsSize); i >= 0 {
		h.Largest = sizes[i]
	}
	if !n.findStranded(h) {
		return nil
	}
	return h
}

// LargestByNUMA is Headroom's Largest for what each NUMA node alone has free, by id and without
// empty entries. It is apart since it costs as much again.
func (n *Node) LargestByNUMA() map[int]Size {
	smallest := probe(Size{1, leastMemory})
	if n.doubtAbout(smallest) != "" || !n.rules.pinsCPUs {
		return nil
	}
	if room, _ := n.room(smallest); room == 0 {
		return nil
	}
	l, s := n.layout, n.states[0]
	free, _ := l.countByNUMA(s.cpus)
	largest := map[int]Size{}
	for position := range l.all.positions() {
		// Memory in a group is closed to a pod on one node of it.
		open := !s.occupied.has(position) || s.groups[position] == only(position)
		if size := n.sizeOn(only(position), free[position]); open && n.admitsSize(size) {
			largest[l.ids[position]] = size
		}
	}
	return largest
}

func (n *Node) admitsSize(size Size) bool {
	if size == (Size{}) {
		return false
	}
	p := probe(size)
	return n.newTrial(p).offer(p)
}

// FreeCPUs counts the CPUs that could be given out and that no pod holds or requests. It is 0 for
// a node that is in doubt.
func (n *Node) FreeCPUs() int64 {
	if n.doubt != "" {
		return 0
	}
	unrequested := n.unrequested(kubelet.CPU) / 1000
	if !n.rules.pinsCPUs {
		return unrequested
	}
	free, _ := n.layout.countByNUMA(n.states[0].cpus)
	return min(total(free), unrequested)
}

func (n *Node) cpuUnit() int64 {
	if n.rules.fullCores {
		return n.layout.threadsPerCore
	}
	return 1
}

// candidateSizes returns what likely sets of NUMA nodes have free, largest first.
func (n *Node) candidateSizes() (sizes []Size) {
	l, s := n.layout, n.states[0]
	free, _ := l.countByNUMA(s.cpus)
	roomiest := slices.SortedFunc(l.all.positions(), func(a, b int) int { return cmp.Compare(free[b], free[a]) })
	var sets []mask
	var run, emptyRun mask
	for _, position := range roomiest {
		run, emptyRun = run|only(position), emptyRun|only(position)&^s.occupied
		if sets = append(sets, only(position)); n.rules.policy == kubelet.PolicySingleNUMANode {
			continue
		}
		if sets = append(sets, run, emptyRun); s.occupied.has(position) {
			sets = append(sets, s.groups[position])
		}
	}
	for _, set := range sets {
		if sizes = append(sizes, n.sizeOn(set, set.sum(free))); !n.rules.enforces() {
			sizes = append(sizes, n.sizeOn(set, total(free)))
		}
	}
	slices.SortFunc(sizes, func(a, b Size) int { return cmp.Or(cmp.Compare(b.CPUs, a.CPUs), cmp.Compare(b.Memory, a.Memory)) })
	return slices.Compact(sizes)
}

// sizeOn returns the largest pod of up to that many CPUs whose memory is on the set.
func (n *Node) sizeOn(set mask, cpus int64) Size {
	cpus, memory := min(cpus, n.unrequested(kubelet.CPU)/1000), n.unrequested(kubelet.Memory)
	if n.rules.pinsMemory {
		memory = min(memory, n.layout.memoryOn(set, n.states[0].memory, kubelet.Memory))
	}
	if size := (Size{cpus / n.cpuUnit() * n.cpuUnit(), memory / mebibyte * mebibyte}); size.CPUs > 0 && size.Memory > 0 {
		return size
	}
	return Size{}
}

// findStranded admits pods that take as many CPUs as they can, and looks at what is left.
func (n *Node) findStranded(h *Headroom) (known bool) {
	l, start := n.layout, n.states[0]
	t := n.newTrial(probe(Size{1, leastMemory}))
	before, _ := l.countByNUMA(start.cpus)
	left := before
	for most := slices.Max(left); most >= n.cpuUnit(); {
		saved := make([]*state, len(t.states))
		for i, s := range t.states {
			saved[i] = s.clone()
		}
		if t.offer(probe(Size{most / n.cpuUnit() * n.cpuUnit(), leastMemory})) {
			left, _ = l.countByNUMA(t.states[0].cpus)
			most = min(most, slices.Max(left))
		} else if t.doubt != "" {
			return false
		} else {
			t.states, most = saved, most/2
		}
	}
	h.Stranded.CPUs = max(h.FreeCPUs-(total(before)-total(left)), 0)
	h.StrandedByNUMA = map[int]Size{}
	for position := range l.withCPUs.positions() {
		size := Size{CPUs: left[position]}
		if n.rules.pinsMemory && n.rules.enforces() && start.groups[position].sum(before) == start.groups[position].sum(left) {
			size.Memory = l.memoryOn(only(position), start.memory, kubelet.Memory)
		}
		if h.Stranded.Memory += size.Memory; size != (Size{}) {
			h.StrandedByNUMA[l.ids[position]] = size
		}
	}
	return true
}
