package devices

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement/dra"
	"github.com/numascout/numascout/kubelet"
)

// Node is the devices that one node may use, and the claims that hold some. It never changes.
type Node struct {
	index *Index
	name  string
	// object is nil if the Node is missing.
	object  *corev1.Node
	slices  []*resourcev1.ResourceSlice
	devices *dra.Devices
	held    []*held
}

// held is an allocated claim.
type held struct {
	// name is zero for a planned pod's own claim.
	name       ClaimName
	allocation *resourcev1.AllocationResult
	// users is the pods for which it is reserved. It is deallocated when the last of them leaves.
	users []kubelet.PodName
}

// NodeOf returns the node's devices as they are now.
func (index *Index) NodeOf(node *cluster.Node) *Node {
	n := index.newNode(node, index.pools.Of(node.Name))
	pools, claims := sets.New[poolID](), sets.New[*held]()
	for _, slice := range n.slices {
		if pools.Has(poolOf(slice)) {
			continue
		}
		pools.Insert(poolOf(slice))
		for _, claim := range index.heldIn[poolOf(slice)] {
			if !claims.Has(claim) {
				claims.Insert(claim)
				n.held = append(n.held, claim)
			}
		}
	}
	return n
}

func (index *Index) newNode(node *cluster.Node, nodeSlices []*resourcev1.ResourceSlice) *Node {
	object := node.Object
	if object == nil {
		object = &corev1.Node{}
		object.Name = node.Name
	}
	machine := &kubelet.Machine{}
	if node.CNR != nil {
		machine = &node.CNR.Machine
	}
	return &Node{
		index:   index,
		name:    node.Name,
		object:  node.Object,
		slices:  nodeSlices,
		devices: dra.NewDevices(object, machine, nodeSlices),
	}
}

// EmptyCopy is for a made-up node like this one. It has devices of its own like this one's, which are all free.
func (n *Node) EmptyCopy(node *cluster.Node) *Node {
	var copies []*resourcev1.ResourceSlice
	for _, slice := range n.slices {
		if ptr.Deref(slice.Spec.NodeName, "") == n.name {
			own := slice.DeepCopy()
			own.Spec.NodeName = &node.Name
			for i := range own.Spec.Devices {
				own.Spec.Devices[i].Taints = nil
			}
			copies = append(copies, own)
		}
	}
	// A rule that names no pool also taints the devices of a new node.
	namesAPool := func(rule *resourcev1.DeviceTaintRule) bool {
		return rule.Spec.DeviceSelector != nil && rule.Spec.DeviceSelector.Pool != nil
	}
	copies = withTaints(copies, slices.DeleteFunc(slices.Clone(n.index.objects.TaintRules), namesAPool))
	copied := n.index.newNode(node, append(n.index.pools.Of(node.Name), copies...))
	// A name that no node has reaches just the devices that are in no one node.
	copied.held = n.index.NodeOf(node).held
	return copied
}

// Without returns the node once the pods have ended, and their claims have been deallocated.
func (n *Node) Without(pods []kubelet.PodName) *Node {
	if len(n.held) == 0 {
		return n
	}
	leaves := sets.New(pods...).Has
	next := *n
	next.held = nil
	for _, claim := range n.held {
		if slices.ContainsFunc(claim.users, leaves) {
			claim = &held{claim.name, claim.allocation, slices.DeleteFunc(slices.Clone(claim.users), leaves)}
			if len(claim.users) == 0 {
				continue
			}
		}
		next.held = append(next.held, claim)
	}
	return &next
}

// inUse follows foreachAllocatedDevice in pkg/scheduler/framework/plugins/dynamicresources.
func (n *Node) inUse() *structured.AllocatedState {
	state := dra.NothingInUse()
	for _, result := range n.results {
		id := idOf(result)
		if result.ShareID == nil {
			state.AllocatedDevices.Insert(id)
			continue
		}
		dra.AddShare(state, id, result.ShareID)
		if result.ConsumedCapacity != nil {
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
	return state
}

// results visits each device that a claim holds. One with admin access holds nothing.
func (n *Node) results(yield func(*held, *resourcev1.DeviceRequestAllocationResult) bool) {
	for _, claim := range n.held {
		for i := range claim.allocation.Devices.Results {
			result := &claim.allocation.Devices.Results[i]
			if !ptr.Deref(result.AdminAccess, false) && !yield(claim, result) {
				return
			}
		}
	}
}

func idOf(result *resourcev1.DeviceRequestAllocationResult) structured.DeviceID {
	return structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
}

// AppendKey appends bytes that compare two states of one node. If they are equal, so is every later allocation.
func (n *Node) AppendKey(key []byte) []byte {
	var uses []string
	for claim, result := range n.results {
		use := fmt.Sprintln(claim.name, result.Driver, result.Pool, result.Device)
		for _, name := range slices.Sorted(maps.Keys(result.ConsumedCapacity)) {
			use += fmt.Sprintln(name, new(result.ConsumedCapacity[name]))
		}
		uses = append(uses, use)
	}
	slices.Sort(uses)
	for _, use := range uses {
		key = append(key, use...)
	}
	return key
}
