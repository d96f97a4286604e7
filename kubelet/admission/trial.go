package admission

import (
	"fmt"
	"slices"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

// The bounds on the work for one pod. Past either, the answer is Unknown.
const (
	maxSteps  = 1 << 20
	maxStates = 256
)

// trial offers pods, one after another, to the resource managers of every state that a node may be in.
type trial struct {
	*rules
	*layout
	states []*state
	// chances names what has made more than one state possible.
	chances []string
	// doubt, once set, says why the states mean nothing.
	doubt string
	steps int

	// Scratch space, since a fleet means a million admissions.
	demands    []demand
	pool, part cpuPool
	packer     packer
}

func (n *Node) newTrial(p *Pod) *trial {
	t := &trial{rules: &n.rules, layout: n.layout}
	variants := t.possibleQuirks(p)
	for _, start := range n.states {
		for _, quirks := range variants {
			s := start.clone()
			s.quirks = quirks
			t.states = append(t.states, s)
		}
	}
	if len(n.states) > 1 {
		t.leaveToChance("the order in which the kubelet releases ended pods' memory")
	}
	if len(variants) > 1 {
		t.leaveToChance("the kubelet's exact version")
	}
	return t
}

func (t *trial) leaveToChance(what string) {
	if !slices.Contains(t.chances, what) {
		t.chances = append(t.chances, what)
	}
}

func (t *trial) giveUp(doubt string) {
	if t.doubt == "" {
		t.doubt = doubt
	}
}

// spend counts work, and reports whether the trial may go on.
func (t *trial) spend(steps int) bool {
	if t.steps += steps; t.steps > maxSteps && t.doubt == "" {
		t.doubt = fmt.Sprintf("there are too many ways to lay this pod over %d NUMA nodes", len(t.ids))
	}
	return t.doubt == ""
}

// pinned drops what no manager on this node looks after.
func (t *trial) pinned(r request) request {
	if !t.pinsCPUs {
		r.cpus = 0
	}
	if !t.pinsMemory {
		r.memory, r.fractionalBytes = nil, false
	}
	return r
}

// offer plays one pod's admission, and reports whether every state took it.
func (t *trial) offer(p *Pod) bool {
	t.steps = 0
	for _, s := range t.states {
		s.beginPod()
		if t.podScope && s.quirks&hintsInitMemory != 0 {
			t.align(s, t.pinned(p.whole))
		} else if t.podScope {
			t.align(s, t.pinned(p.wholeOfApps))
		}
	}
	for _, c := range p.containers {
		c.request = t.pinned(c.request)
		t.offerContainer(c)
	}
	return t.doubt == "" && !slices.ContainsFunc(t.states, func(s *state) bool { return s.shortage != nil })
}

// offerContainer allocates in the kubelet's order: devices, CPUs, memory.
func (t *trial) offerContainer(c container) {
	for _, s := range t.states {
		if !t.podScope && t.alive(s) {
			t.align(s, c.request)
		}
	}
	for _, wanted := range c.devices {
		for _, s := range t.states { // the states that this adds have their devices already
			if t.alive(s) {
				t.allocateDevices(s, c, wanted)
			}
		}
	}
	for _, s := range t.states {
		var at placement
		if c.cpus > 0 && t.alive(s) {
			at.cpus = t.allocateCPUs(s, c)
		}
		if len(c.memory) > 0 && t.alive(s) {
			at.memory = t.allocateMemory(s, c)
		}
		s.placed = append(s.placed, at)
	}
	t.states = distinct(t.states)
}

func (t *trial) alive(s *state) bool { return s.shortage == nil && t.doubt == "" }

// verdict is what all states agree became of the latest pod.
func (t *trial) verdict(p *Pod) Verdict {
	if t.doubt != "" {
		return unknown(t.doubt)
	}
	first := t.states[0]
	for _, s := range t.states[1:] {
		if s.shortage.reason() != first.shortage.reason() || s.shortage == nil && !slices.Equal(s.placed, first.placed) {
			return unknown("the outcome depends on " + strings.Join(t.chances, ", or on "))
		}
	}
	if first.shortage != nil {
		v := refused(Kubelet, first.shortage.Reason, first.shortage.String())
		v.Shortage = first.shortage
		return v
	}
	v := Verdict{Outcome: Admit, Explanation: t.describePinning(p)}
	for i, at := range first.placed {
		v.Containers = append(v.Containers, Placement{p.containers[i].name, t.idsOf(at.cpus), t.idsOf(at.memory)})
	}
	return v
}

// nodesUsed returns the NUMA nodes that the latest pod has, or may have, pinned anything to.
func (t *trial) nodesUsed() (nodes mask) {
	for _, s := range t.states {
		for _, at := range s.placed {
			nodes |= at.cpus | at.memory
		}
	}
	return nodes
}

// Aligned is the explanation of a pod that gets all that it could hope for.
const Aligned = "pinned and aligned"

func (t *trial) describePinning(p *Pod) string {
	unpinned := p.Unpinned()
	switch {
	case p.unpinned != "":
		return "not pinned: " + unpinned
	case !t.pinsCPUs:
		return "CPUs are not pinned: the kubelet's CPU manager is off"
	case unpinned != "":
		return "partly in the shared pool: " + unpinned
	case !t.pinsMemory:
		return "CPUs are pinned; the kubelet's memory manager is off"
	case t.policy == kubelet.PolicyNone || slices.ContainsFunc(t.states[0].placed, func(at placement) bool { return at.cpus != at.memory }):
		return "pinned, but CPUs and memory may be on different NUMA nodes"
	}
	return Aligned
}
