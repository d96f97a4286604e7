package admission

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// This file tells apart the changes on a node that some pods could notice from those that they could not. The
// managers only ever compare a free amount with a request. So free amounts above the sum of all that the pods ask
// for are alike, and a release that only adds to such amounts is no change.

// Ceiling is the most that some pods can take of each resource on one node.
type Ceiling struct {
	amounts []kubelet.Amount
	// mayGoWide is set if some of the pods' memory may be pinned to several NUMA nodes together. It then matters
	// whether a NUMA node has any block at all.
	mayGoWide bool
}

// CeilingOf returns nil, under which no two amounts are alike, if the managers cannot be played.
func (n *Node) CeilingOf(pods []*Pod) *Ceiling {
	if n.unknownReason != "" || n.weighsFreeAmounts() {
		return nil
	}
	ceiling := &Ceiling{}
	for i, p := range pods {
		view := p.viewOn(n)
		ceiling.amounts = n.addAssigned(ceiling.amounts, &view.request)
		isRepeat := i > 0 && pods[i-1] == p
		if !isRepeat && n.rules.pinsMemory && view.pinsMemory && !n.keepsBlocksOnOneNode(&view.request) {
			ceiling.mayGoWide = true
		}
	}
	return ceiling
}

// weighsFreeAmounts reports whether the kubelet may choose between two NUMA nodes that both have enough by how much
// they have.
func (n *Node) weighsFreeAmounts() bool {
	r := n.rules
	return r.strategy != noStrategy || r.pinsCPUs && (r.alignBySocket || r.distributeAcrossNUMA)
}

// addAssigned adds the most that the node's managers can assign to the pod. An init container counts in full, since
// later containers need not reuse what it leaves.
func (n *Node) addAssigned(total []kubelet.Amount, request *kubelet.PodRequest) []kubelet.Amount {
	if request.IsPodLevel {
		total = n.addRequest(total, &request.Pod)
	}
	for i := range request.Containers {
		total = n.addRequest(total, &request.Containers[i])
	}
	return total
}

func (n *Node) addRequest(total []kubelet.Amount, request *kubelet.Request) []kubelet.Amount {
	if n.rules.pinsCPUs && request.CPUs > 0 {
		total = addAmount(total, kubelet.Amount{Resource: kubelet.CPU, Value: request.CPUs})
	}
	if n.rules.pinsMemory {
		for _, amount := range request.Memory {
			total = addAmount(total, amount)
		}
	}
	for _, amount := range request.Devices {
		if n.layout.deviceKind(amount.Resource) != nil {
			total = addAmount(total, amount)
		}
	}
	return total
}

func addAmount(total []kubelet.Amount, amount kubelet.Amount) []kubelet.Amount {
	index := indexOf(total, amount.Resource)
	if index < 0 {
		return append(total, amount)
	}
	total[index].Value += amount.Value
	return total
}

func indexOf(amounts []kubelet.Amount, resource kubelet.Resource) int {
	return slices.IndexFunc(amounts, func(amount kubelet.Amount) bool { return amount.Resource == resource })
}

func AmountOf(amounts []kubelet.Amount, resource kubelet.Resource) int64 {
	if index := indexOf(amounts, resource); index >= 0 {
		return amounts[index].Value
	}
	return 0
}

// limit returns as much of a free amount as the pods could notice.
func (c *Ceiling) limit(resource kubelet.Resource, free int64) int64 {
	if c == nil {
		return free
	}
	return min(free, AmountOf(c.amounts, resource))
}

// gain returns as much of a release as the pods could notice.
func (c *Ceiling) gain(resource kubelet.Resource, free, released int64) int64 {
	return c.limit(resource, free+released) - c.limit(resource, free)
}

// countsCPUs reports whether it only matters how many CPUs are free on each NUMA node, and not which.
func (n *Node) countsCPUs() bool { return n.layout.cpus.isEven() && !n.weighsFreeAmounts() }

// AppendKeyBelow appends bytes that are equal for two nodes from one snapshot if pods with that ceiling cannot tell
// them apart. It leaves out who holds what, which Effects has.
func (n *Node) AppendKeyBelow(key []byte, ceiling *Ceiling) []byte {
	if n.unknownReason != "" || n.memoryUndetermined {
		return n.AppendKey(key, nil)
	}
	key = appendNumbers(key, int64(len(n.states)))
	for _, s := range n.states {
		key = appendNumbers(key, int64(s.features), int64(s.variant))
		if cpus := n.layout.cpus; cpus != nil && n.countsCPUs() {
			key = appendNumbers(key, ceiling.limit(kubelet.CPU, int64(s.freeCPUs.countIn(cpus.unreservedCores))))
			for position := range cpus.nodes {
				key = appendNumbers(key, ceiling.limit(kubelet.CPU, n.freeOn(s, position, kubelet.CPU)))
			}
		} else {
			key = appendNumbers(key, s.freeCPUs...)
		}
		key = s.memory.AppendLimitedKey(key, ceiling.limit)
		for i := range n.layout.deviceKinds {
			kind, draw := &n.layout.deviceKinds[i], s.draws[i]
			key = appendNumbers(key, uint64(draw.groups), uint64(draw.count))
			for _, free := range kind.of(s.freeDevices) {
				key = appendNumbers(key, ceiling.limit(kind.Resource, free-draw.count))
			}
		}
	}
	return key
}

// Release is the end of some pods, or with InitOnly the end of their init containers.
type Release struct {
	Pods     []kubelet.PodRef
	InitOnly bool
}

// Track returns the same node, ready for Effects to be asked about those published pods.
func (n *Node) Track(pods []kubelet.PodRef) *Node { return n.change(pods, func(*Simulator, []int) {}) }

// Effects takes all the releases that can still happen, of pods that were applied or tracked. It returns a key for
// each. Two releases with equal keys are interchangeable. A key is empty if pods with that ceiling cannot notice the
// release, neither now nor after some of them have been admitted.
func (n *Node) Effects(releases []Release, ceiling *Ceiling) []string {
	effects := make([]string, len(releases))
	if n.unknownReason != "" || len(releases) == 0 {
		return effects
	}
	tracked := n.trackedIndexes()
	var key []byte
	for i, s := range n.states {
		freed := make([]*assignment, len(releases))
		for j, release := range releases {
			freed[j] = n.freedBy(s, release, tracked)
		}
		var mayEmpty kubelet.NUMAMask
		if ceiling == nil || ceiling.mayGoWide {
			mayEmpty = s.mayEmpty(freed)
		}
		for j := range releases {
			key = n.appendEffect(key[:0], s, freed[j], ceiling, mayEmpty)
			if len(key) > 0 {
				effects[j] += string(appendNumbers(key, int64(i)))
			}
		}
	}
	return effects
}

// trackedIndexes has each tracked pod's first place.
func (n *Node) trackedIndexes() map[kubelet.PodRef]int {
	indexes := make(map[kubelet.PodRef]int, len(n.tracked))
	for index, pod := range slices.Backward(n.tracked) {
		indexes[pod] = index
	}
	return indexes
}

func (n *Node) freedBy(s *state, release Release, tracked map[kubelet.PodRef]int) *assignment {
	freed := &assignment{}
	for _, pod := range release.Pods {
		index, isTracked := tracked[pod]
		if !isTracked {
			continue
		}
		held := s.tracked[index]
		switch {
		case release.InitOnly:
			for _, block := range held.blocks {
				if block.init {
					freed.blocks = append(freed.blocks, block)
				}
			}
		case len(release.Pods) == 1:
			return held
		default:
			freed.add(n.layout, held)
		}
	}
	return freed
}

func (a *assignment) add(l *layout, other *assignment) {
	if a.blocks == nil {
		a.reset(l)
		a.blocks = []heldBlock{}
	}
	a.cpus.addAll(other.cpus)
	a.blocks = append(a.blocks, other.blocks...)
	for group, count := range other.devices {
		a.devices[group] += count
	}
	for kind, count := range other.drawnDevices {
		a.drawnDevices[kind] += count
	}
}

// mayEmpty returns the NUMA nodes that have no block apart from those that may be freed.
func (s *state) mayEmpty(freed []*assignment) kubelet.NUMAMask {
	var blocks [kubelet.MaxMaskNodes]int
	for _, held := range freed {
		for _, block := range held.blocks {
			for position := range block.NUMA.Positions() {
				blocks[position]++
			}
		}
	}
	var nodes kubelet.NUMAMask
	for position := range s.memory.Occupied().Positions() {
		if blocks[position] >= s.memory.BlocksOn(position) {
			nodes |= kubelet.OnlyNode(position)
		}
	}
	return nodes
}

func (n *Node) appendEffect(key []byte, s *state, freed *assignment, ceiling *Ceiling, mayEmpty kubelet.NUMAMask) []byte {
	appendGain := func(resource kubelet.Resource, place int, free, released int64) {
		if gain := ceiling.gain(resource, free, released); gain > 0 {
			key = appendNumbers(append(key, resource...), int64(place), gain)
		}
	}
	if cpus := n.layout.cpus; len(freed.cpus) > 0 && !freed.cpus.isEmpty() && ceiling.limit(kubelet.CPU, 1) > 0 {
		if !n.countsCPUs() {
			key = appendNumbers(key, freed.cpus...)
		}
		for position, node := range cpus.nodes {
			appendGain(kubelet.CPU, position, n.freeOn(s, position, kubelet.CPU), int64(freed.cpus.countIn(node.cpus)))
		}
		if n.rules.fullCores {
			whole := cpus.unreservedCores
			appendGain(kubelet.CPU, len(cpus.nodes), int64(s.freeCPUs.countIn(whole)), int64(freed.cpus.countIn(whole)))
		}
	}
	for _, block := range freed.blocks {
		if block.NUMA.Width() > 1 || block.NUMA&mayEmpty != 0 {
			// Such a block decides which sets of NUMA nodes other memory may have.
			key = appendNumbers(key, uint64(block.NUMA))
		}
		for position := range block.NUMA.Positions() {
			appendGain(block.Resource, position, n.freeOn(s, position, block.Resource), block.Value)
		}
	}
	for i, drawn := range freed.drawnDevices {
		kind := &n.layout.deviceKinds[i]
		appendGain(kind.Resource, len(kind.Groups), 0, drawn)
		for group, count := range kind.of(freed.devices) {
			appendGain(kind.Resource, group, kind.of(s.freeDevices)[group]-s.draws[i].count, count)
		}
	}
	return key
}
