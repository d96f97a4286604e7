package tokens

import (
	"slices"
	"strconv"

	"github.com/numascout/numascout/kubelet"
)

// Holder is what one container holds.
type Holder struct {
	// Tokens has the NUMA nodes that each token had when the kubelet assigned it.
	Tokens []kubelet.Device
	// Devices is its DRA devices, once the kubelet has prepared them, less those that it has by admin access.
	Devices []kubelet.ClaimedDevice
}

// Offer returns the tokens to list, all of them healthy, such that each NUMA node has as many free tokens as free GPUs.
// previous is the last result, or what the kubelet has from an earlier plugin.
//
// A token is withdrawn by listing it with no NUMA node, where it draws no container. It never leaves the list, because the
// kubelet looks a token up again after it has chosen it, and crashes if it is gone (allocateContainerResources in
// cm/devicemanager/manager.go). Nor is it called unhealthy, which would fail its pod when the kubelet restarts.
func Offer(gpus []GPU, holders []Holder, previous []kubelet.Device) []kubelet.Device {
	held := map[string]kubelet.IDSet{}
	for _, holder := range holders {
		for _, token := range holder.Tokens {
			held[token.ID] = token.NUMA
		}
	}
	lacking := freeGPUs(gpus, holders)
	offer := allTokens(previous, holders, max(len(gpus), len(held)+len(lacking)))

	// A free token stays where it is if it can, so that a pod on its way to the kubelet still finds it.
	var spare []*kubelet.Device
	for i := range offer {
		token := &offer[i]
		if numa, isHeld := held[token.ID]; isHeld {
			token.NUMA = numa
		} else if !lacking.take(token.NUMA) {
			token.NUMA = kubelet.IDSet{}
			spare = append(spare, token)
		}
	}
	for i, numa := range lacking {
		spare[i].NUMA = numa
	}
	return offer
}

// Withdrawn returns the tokens with no NUMA node.
func Withdrawn(tokens []kubelet.Device) []kubelet.Device {
	tokens = slices.Clone(tokens)
	for i := range tokens {
		tokens[i].NUMA = kubelet.IDSet{}
	}
	return tokens
}

// places has the NUMA nodes of each of some GPUs.
type places []kubelet.IDSet

// take removes one GPU that is on those NUMA nodes, and reports whether there was one.
func (p *places) take(numa kubelet.IDSet) bool {
	at := slices.IndexFunc(*p, numa.Equal)
	if at >= 0 {
		*p = slices.Delete(*p, at, at+1)
	}
	return at >= 0
}

func freeGPUs(gpus []GPU, holders []Holder) places {
	var free places
	for _, gpu := range gpus {
		if !gpu.Tainted && !slices.ContainsFunc(holders, gpu.isHeldBy) {
			free = append(free, gpu.NUMA)
		}
	}
	// The kubelet shows a container's tokens from its admission, but its GPUs only while they are prepared. Before and
	// after, the tokens stand for them. Otherwise every pod would make a token too many appear for a moment.
	for _, holder := range holders {
		if !slices.ContainsFunc(gpus, func(gpu GPU) bool { return gpu.isHeldBy(holder) }) {
			for _, token := range holder.Tokens {
				free.take(token.NUMA)
			}
		}
	}
	return free
}

// allTokens returns every token that is known, and new ones up to the count, ordered by id.
func allTokens(previous []kubelet.Device, holders []Holder, count int) []kubelet.Device {
	var all []kubelet.Device
	known := map[string]bool{}
	add := func(id string, numa kubelet.IDSet) {
		if !known[id] {
			known[id] = true
			all = append(all, kubelet.Device{Resource: kubelet.GPUToken, ID: id, NUMA: numa})
		}
	}
	for _, token := range previous {
		add(token.ID, token.NUMA)
	}
	for _, holder := range holders {
		for _, token := range holder.Tokens {
			add(token.ID, token.NUMA)
		}
	}
	for number := 0; len(all) < count; number++ {
		add("token-"+strconv.Itoa(number), kubelet.IDSet{})
	}
	slices.SortFunc(all, kubelet.CompareDevices)
	return all
}
