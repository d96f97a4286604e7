package admission

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// deviceKind is one resource's devices. Its classes are those from first on in layout.deviceClasses.
type deviceKind struct {
	resource kubelet.Resource
	first    int
	// counts has each class's devices, held ones included, and nodes all their NUMA nodes.
	counts []int64
	nodes  mask
	// hidden is set if the Node counts more devices: unhealthy ones, whose place is not published.
	hidden bool
}

// of returns the kind's part of a list that is indexed by class.
func (k *deviceKind) of(byClass []int64) []int64 { return byClass[k.first : k.first+len(k.counts)] }

// devicesOn counts each device once that has a node in the set.
func (l *layout) devicesOn(set mask, kind *deviceKind, counts []int64) (sum int64) {
	for class, count := range counts {
		if l.deviceClasses[kind.first+class]&set != 0 {
			sum += count
		}
	}
	return sum
}

func (t *trial) deviceDemand(s *state, kind *deviceKind, wanted int64) demand {
	d := demand{resource: kind.resource, over: t.all, lists: 1}
	if s.quirks&hintsDeviceNodesOnly != 0 {
		d.over = kind.nodes
	}
	free, reusable := kind.of(s.devices), kind.of(s.reusableDevices)
	mustCover := t.devicesOn(t.all, kind, reusable)
	d.offers = func(set mask) bool {
		return t.devicesOn(set, kind, reusable) == mustCover && t.devicesOn(set, kind, free)+mustCover >= wanted
	}
	d.possible = d.offers(d.over)

	perNode := make([]int64, len(t.ids))
	for position := range kind.nodes.positions() {
		perNode[position] = t.devicesOn(only(position), kind, kind.counts)
	}
	// A device on several nodes is counted in each, so this is only where the search starts.
	d.width = fewestHolding(perNode, wanted)
	d.width = max(d.width, t.narrowest(kind.nodes, 0, d.width, func(set mask) bool { return t.devicesOn(set, kind, kind.counts) >= wanted }).width())
	if kind.hidden && d.possible && d.width > 1 && t.policy != kubelet.PolicySingleNUMANode {
		t.giveUp("the outcome depends on where the unhealthy " + string(kind.resource) + " devices are")
	}
	return d
}

// The order in which the device manager draws on devices.
const (
	rankReusable = iota
	rankAligned
	rankElsewhere
	rankWithoutTopology
	ranks
)

func (t *trial) rankOfFree(s *state, class int) int {
	switch nodes := t.deviceClasses[class]; {
	case s.hint.set == 0 || nodes&s.hint.set != 0:
		return rankAligned
	case nodes != 0:
		return rankElsewhere
	}
	return rankWithoutTopology
}

// allocateDevices adds a state for each further choice that the kubelet or the plugin could make.
func (t *trial) allocateDevices(s *state, c container, wanted amount) {
	kind := t.deviceKind(wanted.resource)
	if kind == nil {
		return
	}
	if total(kind.of(s.devices))+total(kind.of(s.reusableDevices)) < wanted.value {
		t.refuse(s, c.request, UnexpectedAdmissionError, 0, wanted.resource, "")
		return
	}
	left := wanted.value
	for rank := 0; rank < ranks && left > 0; rank++ {
		supply := slices.Clone(kind.of(s.reusableDevices))
		if rank != rankReusable {
			for class, free := range kind.of(s.devices) {
				if supply[class] = 0; t.rankOfFree(s, kind.first+class) == rank {
					supply[class] = free
				}
			}
		}
		drawn := min(left, total(supply))
		left -= drawn
		// Only the last rank drawn on can leave a choice, so the new states need no more.
		choices := t.waysToDraw(supply, drawn)
		for _, choice := range choices[1:] {
			other := s.clone()
			other.holdDevices(kind, choice, rank == rankReusable, c.init)
			t.states = append(t.states, other)
			t.leaveToChance("which devices the kubelet picks")
		}
		s.holdDevices(kind, choices[0], rank == rankReusable, c.init)
	}
}

// waysToDraw lists how many of each class may make up the count. There is always one way.
func (t *trial) waysToDraw(supply []int64, count int64) (ways [][]int64) {
	draw := make([]int64, len(supply))
	var fill func(class int, count int64)
	fill = func(class int, count int64) {
		if class == len(supply) {
			if ways = append(ways, slices.Clone(draw)); len(t.states)+len(ways)-1 > maxStates {
				t.giveUp("the kubelet has too many ways to pick these devices")
			}
			return
		}
		for n := max(count-total(supply[class+1:]), 0); n <= min(count, supply[class]) && (ways == nil || t.doubt == ""); n++ {
			draw[class] = n
			fill(class+1, count-n)
		}
	}
	fill(0, count)
	return ways
}

func (s *state) holdDevices(kind *deviceKind, counts []int64, reused, init bool) {
	free, reusable := kind.of(s.devices), kind.of(s.reusableDevices)
	for class, count := range counts {
		if reused {
			reusable[class] -= count
		} else {
			free[class] -= count
		}
		if init {
			reusable[class] += count
		}
	}
}

func total(counts []int64) (sum int64) {
	for _, count := range counts {
		sum += count
	}
	return sum
}
