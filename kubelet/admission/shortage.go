package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// Shortage is why a resource manager refuses a pod.
type Shortage struct {
	Reason string `json:"reason"`
	// Container is empty when the pod is aligned as a whole.
	Container string          `json:"container,omitempty"`
	Needs     kubelet.Amounts `json:"needs"`
	// Width is how many NUMA nodes must hold it all, or 0 if any will do.
	Width int `json:"width,omitempty"`
	// Short is the resources at fault.
	Short []kubelet.Resource `json:"short"`
	// Cause is empty when the free amounts speak for themselves.
	Cause string `json:"cause,omitempty"`
	// Free is what each NUMA node had, after the pod's earlier containers.
	Free []Supply `json:"free"`
}

// Supply is what one NUMA node can offer a container.
type Supply struct {
	NUMA    int             `json:"numa"`
	Amounts kubelet.Amounts `json:"amounts"`
	// Group is the nodes that its memory is tied to, if it holds any.
	Group []int `json:"memoryGroup,omitempty"`
}

const closedByGroups = "memory that is pinned to one set of NUMA nodes closes them to any other set"

func (s *Shortage) reason() string {
	if s == nil {
		return ""
	}
	return s.Reason
}

// Demand says who needs what: `container "app" needs 3 CPUs and 64Mi on one NUMA node`.
func (s *Shortage) Demand() string {
	text := "the pod"
	if s.Container != "" {
		text = fmt.Sprintf("container %q", s.Container)
	}
	text += " needs " + DescribeAmounts(s.Needs)
	switch {
	case s.Width == 1:
		text += " on one NUMA node"
	case s.Width > 1:
		text += fmt.Sprintf(" on %d NUMA nodes", s.Width)
	}
	return text
}

func (s *Shortage) String() string {
	names := make([]string, len(s.Short))
	for i, resource := range s.Short {
		if names[i] = string(resource); resource == kubelet.CPU {
			names[i] = "CPU"
		}
	}
	return s.Demand() + "; " + cmp.Or(s.Cause, "not enough "+JoinWords(names)+" is free")
}

// refuse ends the state's pod.
func (t *trial) refuse(s *state, r request, reason string, width int, short kubelet.Resource, cause string) {
	needs := r.amounts()
	maps.DeleteFunc(needs, func(resource kubelet.Resource, value int64) bool {
		return value == 0 || IsExtended(resource) && t.deviceKind(resource) == nil
	})
	s.shortage = &Shortage{Reason: reason, Container: r.name, Needs: needs, Width: width, Short: []kubelet.Resource{short}, Cause: cause}
	free, _ := t.countByNUMA(s.cpus)
	reusable, _ := t.countByNUMA(s.reusableCPUs)
	for position, id := range t.ids {
		supply, here := Supply{NUMA: id, Amounts: kubelet.Amounts{}}, only(position)
		for resource := range needs {
			switch kind := t.deviceKind(resource); {
			case resource == kubelet.CPU:
				supply.Amounts[resource] = free[position] + reusable[position]
			case kind == nil:
				supply.Amounts[resource] = t.memoryOn(here, s.memory, resource)
			case kind.nodes != 0:
				supply.Amounts[resource] = t.devicesOn(here, kind, kind.of(s.devices)) + t.devicesOn(here, kind, kind.of(s.reusableDevices))
			}
		}
		if s.occupied.has(position) {
			supply.Group = t.idsOf(s.groups[position])
		}
		s.shortage.Free = append(s.shortage.Free, supply)
	}
}

// refuseAlignment blames the demands that fail alone, or else all of them together.
func (t *trial) refuseAlignment(s *state, r request) {
	var all, short []kubelet.Resource
	width, cause := 1, ""
	// The verdict is settled: a search that runs out of steps here only blurs the blame.
	defer func(doubt string) { t.doubt = doubt }(t.doubt)
	for i, d := range t.demands {
		if all = append(all, d.resource); t.bestPreferred(t.demands[i:i+1]) == 0 {
			short = append(short, d.resource)
		}
		if t.policy != kubelet.PolicySingleNUMANode {
			width = max(width, d.width)
		}
	}
	switch {
	case short == nil && widthsDiffer(t.demands):
		short, width, cause = all, 0, "they call for different numbers of NUMA nodes, which the policy never accepts"
	case short == nil:
		short, cause = all, "each is free, but not on the same NUMA nodes"
	case slices.Contains(short, kubelet.Memory) && t.groupsAreInTheWay(s, r.memory, width):
		cause = closedByGroups
	case !s.reusableCPUs.isEmpty() || total(s.reusableDevices) > 0:
		cause = "it must go where its init container's CPUs and devices are"
	}
	t.refuse(s, r, TopologyAffinityError, width, "", cause)
	s.shortage.Short = short
}

// refuseMemory explains a container that no memory hint can take.
func (t *trial) refuseMemory(s *state, r request) {
	width, cause := t.memoryWidth(r.memory), ""
	switch {
	case !t.holds(t.withMemory, t.allocatable, r.memory):
		width, cause = 0, "the whole node has less memory than that"
	case t.bestMemoryHint(s, r.memory, 0) != 0:
		cause = fmt.Sprintf("the topology manager chose NUMA %s, where its memory does not fit", kubelet.NewIDSet(t.idsOf(s.hint.set)...))
	case t.groupsAreInTheWay(s, r.memory, width):
		cause = closedByGroups
	}
	short := kubelet.Memory
	for _, a := range r.memory {
		if a.resource.IsHugepages() && t.bestMemoryHint(s, []amount{a}, 0) == 0 && cause != closedByGroups {
			short = a.resource
		}
	}
	t.refuse(s, r, UnexpectedAdmissionError, width, short, cause)
}

// groupsAreInTheWay reports whether that many nodes have the memory free, groups aside.
func (t *trial) groupsAreInTheWay(s *state, wanted []amount, width int) bool {
	return !slices.ContainsFunc(wanted, func(a amount) bool {
		kind := slices.Index(t.memoryTypes, a.resource)
		return kind < 0 || total(s.memory[kind]) < a.value || fewestHolding(s.memory[kind], a.value) > width
	}) && slices.ContainsFunc(t.groupWidths(s), func(w int) bool { return w != width })
}

func (t *trial) groupWidths(s *state) (widths []int) {
	for position := range s.occupied.positions() {
		widths = append(widths, s.groups[position].width())
	}
	return widths
}
