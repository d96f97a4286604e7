package dra

import (
	"context"
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
)

// Allocator is Kubernetes' structured allocator, with one cluster's features and classes. It is safe for concurrent use.
type Allocator struct {
	// Timeout limits one search among all of a node's devices. A search among the local devices gets a tenth of that.
	// Zero is no limit. It must be set before the first search.
	Timeout time.Duration

	features    structured.Features
	classes     structured.DeviceClassLister
	expressions *cel.Cache
}

// maxExpressions bounds the compiled selectors that are kept.
const maxExpressions = 100

// NewAllocator does no work yet.
func NewAllocator(features structured.Features, classes structured.DeviceClassLister) *Allocator {
	expressions := cel.NewCache(maxExpressions, cel.Features{
		EnableConsumableCapacity: features.ConsumableCapacity,
		EnableListTypeAttributes: features.ListTypeAttributes,
	})
	return &Allocator{features: features, classes: classes, expressions: expressions}
}

// Expressions returns the compiled selectors, for a caller that matches devices by itself.
func (a *Allocator) Expressions() *cel.Cache { return a.expressions }

// Place says where a pod's devices are, as seen from its home.
type Place uint8

// The places, from the best to the worst.
const (
	// Local means that each device is on a NUMA node of the home.
	Local Place = iota
	// NotLocated means that no device is known to be remote, but the home or some device's NUMA nodes are not known.
	NotLocated
	// Remote means that some device is away from the home.
	Remote
)

// Choice is the devices that a pod gets on one node. It is shared, and must not be changed.
type Choice struct {
	// Allocations has an entry for each of Request.ClaimsOn.
	Allocations []resourcev1.AllocationResult
	// Place also counts the claims that were allocated before.
	Place Place
	// IsSteered is false if this is what the stock scheduler would allocate.
	IsSteered bool
	// LacksLocalDevices is set if the devices are remote because of the pod's home or of what is in use, so that waiting
	// could help. It is not set if the claim itself rules out local devices, by allocationMode All or firstAvailable.
	LacksLocalDevices bool
	// Fallbacks adds up how far down each firstAvailable list the allocator had to go.
	Fallbacks int

	within reach
}

// choiceKey has all that a choice on one node depends on.
type choiceKey struct {
	request [32]byte
	home    string
	// taken has a byte for each of the node's devices.
	taken string
}

// Choose returns nil if the node lacks the devices, or cannot reach a claim that was allocated before. It takes devices in
// the home if it can, and otherwise those that the stock scheduler would. An empty home steers nothing.
func (a *Allocator) Choose(
	ctx context.Context, d *Devices, inUse *structured.AllocatedState, r *Request, home kubelet.IDSet,
) (*Choice, error) {
	if d.choices == nil {
		return a.choose(ctx, d, inUse, nil, r, home)
	}
	taken := make([]byte, len(d.own))
	for i, device := range d.own {
		if inUse.AllocatedDevices.Has(device.id) {
			taken[i] = 1
		}
	}
	key := choiceKey{r.key, home.String(), string(taken)}
	if known, found := d.choices.Get(key); found {
		return known.(*Choice), nil
	}
	choice, err := a.choose(ctx, d, inUse, nil, r, home)
	if err == nil {
		d.choices.Add(key, choice)
	}
	return choice, err
}

// ChooseOnceFreed is Choose for a time when the given devices are no longer in use.
func (a *Allocator) ChooseOnceFreed(
	ctx context.Context, d *Devices, inUse *structured.AllocatedState, freed []structured.DeviceID, r *Request, home kubelet.IDSet,
) (*Choice, error) {
	return a.choose(ctx, d, inUse, freed, r, home)
}

func (a *Allocator) choose(
	ctx context.Context, d *Devices, inUse *structured.AllocatedState, freed []structured.DeviceID, r *Request, home kubelet.IDSet,
) (*Choice, error) {
	for i := range r.held {
		canReach, err := a.Reaches(d, &r.held[i])
		if err != nil || !canReach {
			return nil, err
		}
	}
	var reaches []reach
	isSteerable := r.isSteerable && !home.IsEmpty()
	if isSteerable {
		reaches = append(reaches, reach{home: home})
		if slices.ContainsFunc(d.own, func(device ownDevice) bool { return !device.locality.Own.Equal(device.locality.Near) }) {
			reaches = append(reaches, reach{home: home, isLoose: true})
		}
	}
	claims := r.ClaimsOn(d.node)
	var best *Choice
	foundInReach := false
	for _, within := range append(reaches, reach{}) {
		allocations, err := a.allocateWithin(ctx, d, within, d.viewWithin(within, inUse, freed), claims)
		if err != nil {
			return nil, err
		}
		if len(allocations) != len(claims) {
			continue
		}
		choice := &Choice{
			Allocations: allocations,
			IsSteered:   !within.home.IsEmpty(),
			Fallbacks:   r.fallbacksIn(allocations),
			within:      within,
		}
		foundInReach = foundInReach || choice.IsSteered
		// The user chose the order of a firstAvailable list, so an earlier entry wins even if its devices are remote.
		if best == nil || choice.Fallbacks < best.Fallbacks {
			best = choice
		}
		if best.Fallbacks == 0 {
			break
		}
	}
	if best == nil {
		return nil, nil
	}
	heldPlace := d.placeOf(r.held, home)
	best.Place = max(d.placeOf(best.Allocations, home), heldPlace)
	best.LacksLocalDevices = isSteerable && best.Place == Remote && (!foundInReach || heldPlace == Remote)
	return best, nil
}

// Reaches reports whether a pod on the node can use a claim that is allocated already.
func (a *Allocator) Reaches(d *Devices, held *resourcev1.AllocationResult) (bool, error) {
	return structured.NodeMatches(a.features, d.node, "", held.NodeSelector == nil, held.NodeSelector)
}

// placeOf returns the place of the worst device.
func (d *Devices) placeOf(allocations []resourcev1.AllocationResult, home kubelet.IDSet) Place {
	place := Local
	for _, allocation := range allocations {
		for _, id := range DevicesOf(&allocation) {
			locality := d.LocalityOf(id)
			switch {
			case home.IsEmpty() || locality.Near.IsEmpty():
				place = NotLocated
			case reach{home: home, isLoose: true}.excludes(locality):
				return Remote
			}
		}
	}
	return place
}

// DevicesOf leaves out the devices that a claim only watches, with admin access.
func DevicesOf(allocation *resourcev1.AllocationResult) (ids []structured.DeviceID) {
	for _, result := range allocation.Devices.Results {
		if !ptr.Deref(result.AdminAccess, false) {
			ids = append(ids, structured.MakeDeviceID(result.Driver, result.Pool, result.Device))
		}
	}
	return ids
}

// CouldAlign reports whether the pod's devices could be in the home if none of the node's were in use.
func (a *Allocator) CouldAlign(ctx context.Context, d *Devices, r *Request, home kubelet.IDSet) (bool, error) {
	if home.IsEmpty() {
		return false, nil
	}
	choice, err := a.Choose(ctx, d, &structured.AllocatedState{}, r, home)
	return choice != nil && choice.Place != Remote, err
}
