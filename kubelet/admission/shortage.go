package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// Shortage is why a resource manager rejects a pod.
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
	// IsOfRequest is set if the request is refused whatever is free, so that Free explains nothing.
	IsOfRequest bool `json:"-"`
	// Free has an entry for each NUMA node.
	Free []Supply `json:"free"`

	hasFractionalBytes bool
}

const (
	closedByGroups = "memory that is pinned to one set of NUMA nodes closes them to any other set"
	emptiesPool    = "its exclusive containers leave nothing of spec.resources to the other containers"
)

// Demand says who needs what: `container "app" needs 3 CPUs and 64Mi on one NUMA node`.
func (s *Shortage) Demand() string {
	text := "the pod"
	if s.Container != "" {
		text = fmt.Sprintf("container %q", s.Container)
	}
	if s.hasFractionalBytes {
		return text + " asks for a fraction of a byte of memory, as a size like 0.1Gi does"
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
	return s.Demand() + "; " + cmp.Or(s.Cause, "not enough "+joinResources(s.Short)+" is free")
}

// explainRejection works out from a state that rejected the pod what was short, and where.
func (sim *Simulator) explainRejection(s *state) *Shortage {
	request := new(*sim.requestOf(s.rejection.container))
	request.Memory = request.MemoryToAlign(s.features)
	// The verdict is settled, so a search that runs out of steps from here on only blurs the blame.
	sim.steps = kubelet.DefaultSteps
	shortage := &Shortage{
		Reason:    s.reason(),
		Container: request.Name,
		Needs:     sim.needsOf(request),
		Short:     []kubelet.Resource{s.rejection.resource},
	}
	shortage.Free = sim.supplyFor(s.rejection.container, shortage.Needs)
	switch s.rejection.cause {
	case notAligned:
		sim.blameAlignment(s, request, shortage)
	case notWholeCores:
		shortage.Cause = fmt.Sprintf("full-pcpus-only gives out CPUs in multiples of %d", sim.cpus.cpusPerCore)
		shortage.IsOfRequest = true
	case tooFewCores:
		shortage.Cause = "too few whole cores are free"
	case emptySharedPool:
		shortage.Cause, shortage.IsOfRequest = emptiesPool, true
	case cpusMiscounted:
		shortage.Cause = "distribute-cpus-across-numa fails to divide that number among the free CPUs"
	case tooFewDevices:
		if !sim.deviceKind(s.rejection.resource).AnyHealthy {
			shortage.Cause = fmt.Sprintf("no %s device is healthy", s.rejection.resource)
		}
	case fractionalBytes:
		shortage.Cause = "the memory manager refuses that, so write the size as a whole number of Mi"
		shortage.IsOfRequest, shortage.hasFractionalBytes = true, true
	case noMemoryHint:
		sim.blameMemory(s, request, shortage)
	case memoryTooWide:
		shortage.Width = s.memory.PreferredWidth(request.Memory, &sim.steps)
		shortage.Cause = "its memory would have to span more NUMA nodes than its size calls for"
	case memoryBreaksGroup:
		shortage.Width, shortage.Cause = s.hint.nodes.Width(), closedByGroups
	}
	for i := range shortage.Free {
		if supply := &shortage.Free[i]; !shortage.cannotUse(supply.EarlierGroup) {
			supply.EarlierGroup = nil
		}
	}
	if shortage.Cause == "" && shortage.isByEarlierContainers() {
		shortage.Cause = "the pod's earlier containers leave too little " + joinResources(shortage.Short)
	}
	return shortage
}

// cannotUse reports whether a memory group has another number of NUMA nodes than the container's memory must have.
func (s *Shortage) cannotUse(group []int) bool {
	return s.Needs[kubelet.Memory] > 0 && s.Width > 0 && group != nil && len(group) != s.Width
}

// needsOf leaves out what no manager on this node looks after.
func (sim *Simulator) needsOf(request *kubelet.Request) kubelet.Amounts {
	needs := request.Amounts()
	maps.DeleteFunc(needs, func(resource kubelet.Resource, value int64) bool {
		switch {
		case value == 0:
			return true
		case resource == kubelet.CPU:
			return !sim.pinsCPUs
		case resource.IsMemory():
			return !sim.pinsMemory
		default:
			return sim.deviceKind(resource) == nil
		}
	})
	return needs
}

// blameAlignment blames the demands that fail alone, or else all of them together.
func (sim *Simulator) blameAlignment(s *state, request *kubelet.Request, shortage *Shortage) {
	var all, short []kubelet.Resource
	shortage.Width = 1
	demands := sim.demandsOf(s, request)
	for i, d := range demands {
		all = append(all, d.resource)
		if sim.bestPreferred(s, demands[i:i+1]) == 0 {
			short = append(short, sim.typesAtFault(s, d)...)
		}
		if sim.policy != kubelet.PolicySingleNUMANode {
			shortage.Width = max(shortage.Width, d.width)
		}
	}
	shortage.Short = short
	sim.markTooSmall(demands, shortage)
	widthsDiffer := slices.ContainsFunc(demands, func(d demand) bool { return d.width != demands[0].width })
	switch {
	case sim.isPodLevel() && (sim.request.EmptiesCPUPool() && sim.pinsCPUsOf(request) ||
		sim.request.EmptiesMemoryPool() && sim.pinsMemory):
		shortage.Width, shortage.Cause, shortage.IsOfRequest = 0, emptiesPool, true
	case shortage.fitsNoNUMANode():
		shortage.Cause = "no NUMA node has that much, even when it is empty"
		if short == nil {
			shortage.Short = all
		}
	case widthsDiffer && (short == nil || sim.policy == kubelet.PolicyRestricted && !sim.alignBySocket):
		shortage.Short, shortage.Width, shortage.IsOfRequest = all, 0, !sim.alignBySocket
		shortage.Cause = "the policy wants each resource to call for the same number of NUMA nodes, but " + describeWidths(demands)
	case short == nil:
		shortage.Short, shortage.Cause = all, "each is free, but not on the same NUMA nodes"
	case slices.ContainsFunc(short, kubelet.Resource.IsMemory) && s.groupsAreInTheWay(request.Memory, shortage.Width):
		shortage.Cause = closedByGroups
	case !s.reusableCPUs.isEmpty() || total(s.reusableDevices) > 0:
		shortage.Cause = "it must go where its init container's CPUs and devices are"
	}
}

// describeWidths spells the preferred widths: "CPU calls for 1 and nvidia.com/gpu for 2".
func describeWidths(demands []demand) string {
	var widths []string
	verb := "calls for"
	for _, d := range demands {
		widths = append(widths, fmt.Sprintf("%s %s %d", nameOf(d.resource), verb, d.width))
		verb = "for"
	}
	return JoinWords(widths)
}

// typesAtFault is for a demand that has no preferred hint. The demand for memory covers hugepages too.
func (sim *Simulator) typesAtFault(s *state, d demand) (short []kubelet.Resource) {
	for _, amount := range d.memory {
		alone := sim.memoryDemand(s, []kubelet.Amount{amount})
		if !alone.possible || sim.bestPreferred(s, []demand{alone}) == 0 {
			short = append(short, amount.Resource)
		}
	}
	if short == nil {
		return []kubelet.Resource{d.resource}
	}
	return short
}

// blameMemory explains a container that no memory hint can take.
func (sim *Simulator) blameMemory(s *state, request *kubelet.Request, shortage *Shortage) {
	var tooLarge, short []kubelet.Resource
	for _, amount := range request.Memory {
		alone := []kubelet.Amount{amount}
		if !s.memory.HasAllocatable(s.memory.Nodes(), alone) {
			tooLarge = append(tooLarge, amount.Resource)
		}
		if sim.bestMemoryHint(s, alone, 0) == 0 {
			short = append(short, amount.Resource)
		}
	}
	if short != nil {
		shortage.Short = short
	}
	shortage.Width = s.memory.PreferredWidth(request.Memory, &sim.steps)
	switch {
	case tooLarge != nil:
		shortage.Width, shortage.Short, shortage.IsOfRequest = 0, tooLarge, true
		shortage.Cause = "the whole node has less " + joinResources(tooLarge) + " than that"
	case sim.bestMemoryHint(s, request.Memory, 0) != 0:
		shortage.Cause = fmt.Sprintf("the topology manager chose NUMA %s, where its memory does not fit", sim.Index.IDSet(s.hint.nodes))
	case s.groupsAreInTheWay(request.Memory, shortage.Width):
		shortage.Cause = closedByGroups
	}
}

// groupsAreInTheWay reports whether that many NUMA nodes would have the memory free, but for their groups.
func (s *state) groupsAreInTheWay(wanted []kubelet.Amount, width int) bool {
	for _, amount := range wanted {
		free := s.memory.FreeByNode(amount.Resource)
		if free == nil || total(free) < amount.Value || s.memory.Nodes().FewestHolding(free, amount.Value) > width {
			return false
		}
	}
	for position := range s.memory.Occupied().Positions() {
		if s.memory.Group(position).Width() != width {
			return true
		}
	}
	return false
}
