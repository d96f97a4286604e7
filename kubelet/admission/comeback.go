package admission

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// This file says what becomes of pods that come back to an empty node in any order. comebacksearch.go plays the orders.

// NewRunningPod is NewPod for a pod that the API server has stored, and that is only to be given to a Comeback. It
// is several times quicker, since it copies nothing. The pod must not change.
func NewRunningPod(api *corev1.Pod) *Pod {
	if api.Spec.Resources != nil || api.Status.QOSClass == "" {
		return NewPod(api)
	}
	p := &Pod{Footprint: FootprintOf(api), manifest: api, view: &podView{pod: api}}
	if MayBePinned(api) {
		p.view = viewOf(api, 0)
	}
	return p
}

// NeedsDeclaredFeature reports whether the pod runs only on a Node that declares some feature.
func (p *Pod) NeedsDeclaredFeature() bool { return len(neededFeatures(p.manifest)) > 0 }

// Fate is what becomes of one pod.
type Fate struct {
	// Outcome is Admit only if that holds in every order, and Reject only if an order was found that refuses the pod.
	Outcome Outcome
	// Reason is the kubelet's for Reject. For Unknown it says why that is not known.
	Reason string
	// PinsCPUs and PinsMemory are set if some running container of the admitted pod has its own.
	PinsCPUs, PinsMemory bool
	// Aligned is true only if that holds in every order, and false only if an order was found in which it may not.
	Aligned *bool
	// Order is what comes before the pod in the order that refuses it, or else in the one that leaves it misaligned.
	Order []Event
}

// Event is the arrival of a pod, or the end of its init containers.
type Event struct {
	// Pod is an index among the Comeback's pods.
	Pod    int
	Starts bool
}

// Comeback is some pods and the empty node to which they return. It is for one goroutine.
type Comeback struct {
	empty *Node
	// fates has those that need no search.
	fates []Fate
	// groups is ordered by size.
	groups []*podGroup
	// countsTotals is set if the pods request more than the Node's allocatable.
	countsTotals bool
	// dependsOnScope is set if some pod has a request as a whole that is not that of its only container.
	dependsOnScope bool
	// isComplete is set once every order has been played or ruled out.
	isComplete bool
}

// podGroup is pods that the kubelet cannot tell apart.
type podGroup struct {
	pod     *Pod
	key     string
	members []int
	// canMisalign is false for pods that have neither CPUs of their own nor devices.
	canMisalign bool
	findings
}

// findings is what is known of each pod of a group.
type findings struct {
	// isAdmitted and isNarrow are proved by counting. A narrow pod has each container on one NUMA node.
	isAdmitted, isNarrow bool
	// refusal and misalignment are nil until an order is found.
	refusal, misalignment *order
	reason                string
	// isPlaced is set once it is known whether the pod has a part that is not pinned or has no locality, and
	// isUndecided if it has.
	isPlaced, isUndecided bool
	// doubt says why some order could not be played to the pod.
	doubt string
}

// NewComeback proves what counting can. The node must have a Node, and no pods.
func NewComeback(empty *Node, pods []*Pod) *Comeback {
	c := &Comeback{empty: empty, fates: make([]Fate, len(pods))}
	short := empty.shortOf(pods)
	c.countsTotals = len(short) > 0
	byKey := map[string]*podGroup{}
	for i, p := range pods {
		c.fates[i].Outcome = Admit
		c.dependsOnScope = c.dependsOnScope || p.manifest.Spec.Resources != nil
		if objection := cmp.Or(empty.checkSysctls(p), empty.checkPodLevelResources(p)); objection != nil {
			c.fates[i] = Fate{Outcome: objection.Outcome, Reason: cmp.Or(objection.Reason, objection.Explanation)}
			continue
		}
		takesShortResource := slices.ContainsFunc(short, func(resource kubelet.Resource) bool {
			return resource == podSlots || p.Footprint.AmountOf(resource) > 0
		})
		if !takesShortResource && !empty.Manages(p) {
			continue
		}
		c.dependsOnScope = c.dependsOnScope || len(p.manifest.Spec.InitContainers)+len(p.manifest.Spec.Containers) > 1
		c.fates[i].PinsCPUs, c.fates[i].PinsMemory = empty.pins(p)
		key := c.keyOf(p)
		if byKey[key] == nil {
			byKey[key] = c.newGroup(p, key, c.fates[i])
		}
		byKey[key].members = append(byKey[key].members, i)
	}
	c.groups = slices.SortedFunc(maps.Values(byKey), func(a, b *podGroup) int {
		return cmp.Or(CompareSize(a.pod, b.pod), cmp.Compare(a.key, b.key))
	})
	counted := c.count(empty, c.sizes())
	for _, group := range c.groups {
		group.isNarrow = counted.isNarrow(group.pod)
		group.isAdmitted = group.isNarrow || counted.admitsAll
	}
	return c
}

// CompareSize orders pods by their CPUs, and then by their memory.
func CompareSize(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.Footprint.MilliCPU, b.Footprint.MilliCPU), cmp.Compare(a.Footprint.Memory, b.Footprint.Memory))
}

// shortOf returns the resources of which the pods together request more than is allocatable. It leaves out the extended
// ones, which no setting changes.
func (n *Node) shortOf(pods []*Pod) (short []kubelet.Resource) {
	var total Requests
	for _, p := range pods {
		total.add(p.Footprint.Requests)
	}
	if int64(len(pods)) > n.Allocatable(podSlots) {
		short = append(short, podSlots)
	}
	for _, resource := range append(total.Other.Resources(), kubelet.CPU, kubelet.Memory) {
		if !resource.IsExtended() && total.AmountOf(resource) > n.Allocatable(resource) {
			short = append(short, resource)
		}
	}
	return short
}

// pins says what the pod's running containers have of their own once it is admitted.
func (n *Node) pins(p *Pod) (cpus, memory bool) {
	request := &p.viewOn(n).request
	parts := request.Containers
	if n.rules.podScope && request.IsPodLevel {
		parts = []kubelet.Request{request.Pod}
	}
	for i := range parts {
		cpus = cpus || !parts[i].Init && n.rules.pinsCPUs && parts[i].CPUs > 0
		// The memory manager passes over a whole pod that asks for a fraction of a byte, and refuses such a container.
		hasMemory := len(parts[i].Memory) > 0 && !parts[i].FractionalBytes
		memory = memory || !parts[i].Init && n.rules.pinsMemory && hasMemory
	}
	return cpus, memory
}

func (c *Comeback) newGroup(p *Pod, key string, fate Fate) *podGroup {
	hasDevices := len(p.viewOn(c.empty).request.Pod.Devices) > 0
	group := &podGroup{pod: p, key: key, canMisalign: fate.PinsCPUs || hasDevices}
	group.isUndecided = !fate.PinsCPUs || !fate.PinsMemory
	group.isPlaced = group.isUndecided || !hasDevices
	return group
}

// keyOf has all that the search reads of a pod.
func (c *Comeback) keyOf(p *Pod) string {
	var key []byte
	if p.manifest.Spec.Resources != nil {
		key = plainjson.Encode(p.manifest.Spec.Resources)
		key = append(key, plainjson.Encode(p.viewOn(c.empty).request)...)
	}
	for _, container := range p.viewOn(c.empty).request.Containers {
		key = appendFlags(append(key, ';'), container.Init, container.App, container.FractionalBytes)
		key = appendNumbers(key, container.CPUs)
		for _, amount := range slices.Concat(container.Memory, container.Devices) {
			key = appendNumbers(append(append(key, amount.Resource...), '='), amount.Value)
		}
	}
	if c.countsTotals {
		key = append(appendFlags(key, p.isCritical()), plainjson.Encode(p.Footprint.Requests)...)
	}
	return string(key)
}

func appendFlags(key []byte, flags ...bool) []byte {
	var bits byte
	for i, flag := range flags {
		if flag {
			bits |= 1 << i
		}
	}
	return append(key, bits)
}

// sizes returns how many pods each group has.
func (c *Comeback) sizes() []int {
	sizes := make([]int, len(c.groups))
	for i, group := range c.groups {
		sizes[i] = len(group.members)
	}
	return sizes
}

// podsOf lists so many pods of each group.
func (c *Comeback) podsOf(counts []int) (pods []*Pod) {
	for i, count := range counts {
		for range count {
			pods = append(pods, c.groups[i].pod)
		}
	}
	return pods
}

// counted is what counting shows of the pods that have yet to come.
type counted struct {
	admitsAll bool
	// isNarrow reports whether the pod is sure to be admitted, with each container on one NUMA node.
	isNarrow func(*Pod) bool
}

// count is AdmitsInAnyOrder and AdmitsByTotals, but can show of some pods what it cannot show of all.
func (c *Comeback) count(n *Node, waiting []int) counted {
	nothing := counted{isNarrow: func(*Pod) bool { return false }}
	if c.countsTotals || n.unknownReason != "" {
		return nothing
	}
	pods := c.podsOf(waiting)
	if n.AdmitsInAnyOrder(pods) {
		return counted{admitsAll: true, isNarrow: func(*Pod) bool { return true }}
	}
	nothing.admitsAll = n.AdmitsByTotals(pods)
	total, canCount := n.totalOf(nil, pods)
	// Memory that another pod has on several NUMA nodes together closes those to a narrow pod, however much is free.
	if !n.followsNarrowHints() || !canCount || !n.keepsAllBlocksOnOneNode(pods) {
		return nothing
	}
	return counted{admitsAll: nothing.admitsAll, isNarrow: func(p *Pod) bool {
		return !n.bindsItsLaterContainers(p) && !slices.ContainsFunc(n.states, func(s *state) bool {
			return s.hasWideBlocks() || !n.hasTotal(s, total) || !n.alwaysHasRoomForEach(s, []*Pod{p}, total)
		})
	}}
}

func (n *Node) keepsAllBlocksOnOneNode(pods []*Pod) bool {
	return !n.rules.pinsMemory || !slices.ContainsFunc(pods, func(p *Pod) bool { return !n.keepsBlocksOnOneNode(&p.viewOn(n).request) })
}

// LacksAllocatable reports whether the pods together request more than the Node has.
func (c *Comeback) LacksAllocatable() bool { return c.countsTotals }

// DependsOnScope reports whether the fates may be others under the topology manager's other scope.
func (c *Comeback) DependsOnScope() bool { return c.dependsOnScope }

// KnowsVerdict reports whether it is known if any pod can be refused, or no search could show that.
func (c *Comeback) KnowsVerdict() bool {
	isRefused := func(group *podGroup) bool { return group.refusal != nil }
	isOpen := func(group *podGroup) bool { return !group.isAdmitted }
	return c.isComplete || slices.ContainsFunc(c.groups, isRefused) || !slices.ContainsFunc(c.groups, isOpen)
}

// KnowsAll reports whether a further search could add nothing.
func (c *Comeback) KnowsAll() bool {
	return c.isComplete || !slices.ContainsFunc(c.groups, func(group *podGroup) bool {
		return group.isOpen(false, false) || group.awaitsPlacing()
	})
}

// isOpen reports whether some order could still tell more of the group, given what counting shows from there on.
func (g *podGroup) isOpen(isAdmitted, isNarrow bool) bool {
	switch {
	case g.refusal != nil || g.isNarrow || isNarrow:
		return false
	case g.isAdmitted || isAdmitted:
		return g.canMisalign && g.misalignment == nil
	default:
		return true
	}
}

func (g *podGroup) awaitsPlacing() bool { return !g.isPlaced && g.refusal == nil && g.doubt == "" }

// Key is equal for two comebacks of which one can adopt the other's findings, given that their kubelets have the same
// configuration and their machines the same CPULayoutKey.
func (c *Comeback) Key() string {
	n := c.empty
	key := plainjson.Encode(n.layout.distances)
	for _, kind := range n.layout.deviceKinds {
		key = appendNumbers(append(key, plainjson.Encode(kind.DeviceInventory)...), kind.hidden)
	}
	if c.countsTotals {
		key = append(key, plainjson.Encode(n.snapshot.Object.Status.Allocatable)...)
	}
	for _, group := range c.groups {
		key = appendNumbers(key, int64(len(group.members)), int64(len(group.key)))
		key = append(key, group.key...)
	}
	return string(c.appendMemoryKey(key))
}

// appendMemoryKey leaves out the differences in memory that the pods cannot notice. No two machines have quite the same.
func (c *Comeback) appendMemoryKey(key []byte) []byte {
	n, pods := c.empty, c.podsOf(c.sizes())
	ceiling := n.CeilingOf(pods)
	// While each block is on one NUMA node, a free amount is only compared with multiples of this unit.
	unit := int64(0)
	for _, group := range c.groups {
		request := &group.pod.viewOn(n).request
		for _, part := range append(slices.Clip(request.Containers), request.Pod) {
			for _, amount := range part.Memory {
				unit = greatestCommonDivisor(unit, amount.Value)
			}
		}
	}
	if ceiling == nil || ceiling.mayGoWide || unit == 0 {
		unit = 1
	}
	for _, numa := range n.snapshot.Topology.Allocations.Memory {
		key = appendNumbers(append(key, ';'), int64(numa.NUMA))
		for _, resource := range numa.Allocatable.Resources() {
			key = appendNumbers(append(key, resource...), ceiling.limit(resource, numa.Allocatable[resource])/unit)
		}
	}
	return key
}

func greatestCommonDivisor(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Adopt takes over the findings of a comeback that has the same Key.
func (c *Comeback) Adopt(other *Comeback) {
	c.isComplete = other.isComplete
	for i, group := range c.groups {
		group.findings = other.groups[i].findings
	}
}

// TooManyOrders is why a fate is not known once the search has been cut short.
const TooManyOrders = "there are too many orders to try, and none that was tried refuses it"

// Fates returns what has been found out so far, for each pod.
func (c *Comeback) Fates() []Fate {
	fates := slices.Clone(c.fates)
	for _, group := range c.groups {
		isExhausted := c.isComplete && group.doubt == ""
		for _, member := range group.members {
			fate := &fates[member]
			switch {
			case group.refusal != nil:
				*fate = Fate{Outcome: Reject, Reason: group.reason, Order: c.eventsBefore(member, group.refusal)}
				continue
			case !group.isAdmitted && !isExhausted:
				fate.Outcome, fate.Reason = Unknown, cmp.Or(group.doubt, TooManyOrders)
			}
			switch {
			case group.misalignment != nil:
				fate.Aligned, fate.Order = new(false), c.eventsBefore(member, group.misalignment)
			case (group.isNarrow || isExhausted) && group.isPlaced && !group.isUndecided:
				fate.Aligned = new(true)
			}
		}
	}
	return fates
}

// eventsBefore gives each move of the order to a pod of its group, other than the one that comes last.
func (c *Comeback) eventsBefore(last int, moves *order) []Event {
	events := make([]Event, len(*moves))
	taken := make([]int, len(c.groups))
	for i, m := range *moves {
		if m.starts {
			events[i] = Event{Pod: events[m.arrival].Pod, Starts: true}
			continue
		}
		members := c.groups[m.group].members
		if members[taken[m.group]] == last {
			taken[m.group]++
		}
		events[i] = Event{Pod: members[taken[m.group]]}
		taken[m.group]++
	}
	return events
}
