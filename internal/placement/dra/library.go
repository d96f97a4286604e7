//go:build !next

package dra

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// This file has the uses of k8s.io/dynamic-resource-allocation whose types change in Kubernetes 1.38.

// forAllocator returns the slices in the type that the structured allocator takes.
func forAllocator(slices []*resourcev1.ResourceSlice) ([]*resourcev1.ResourceSlice, error) {
	return slices, nil
}

// ForSelector returns a device of the slice in the type that a CEL selector takes.
func ForSelector(slice *resourcev1.ResourceSlice, device *resourcev1.Device) (cel.Device, error) {
	return cel.Device{
		Driver:                   slice.Spec.Driver,
		AllowMultipleAllocations: device.AllowMultipleAllocations,
		Attributes:               device.Attributes,
		Capacity:                 device.Capacity,
	}, nil
}

// NothingInUse returns a state in which no device is allocated.
func NothingInUse() *structured.AllocatedState {
	return &structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
}

// AddShare records that a claim holds one share of a device.
func AddShare(state *structured.AllocatedState, device structured.DeviceID, share *types.UID) {
	state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(device, share))
}
