//go:build next

package dra

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	draapi "k8s.io/dynamic-resource-allocation/api"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// This file is the twin of library.go for `make oracle-next`, which links the planner with Kubernetes 1.38.
// It takes that file's place when go.mod moves to 1.38.

func forAllocator(slices []*resourcev1.ResourceSlice) ([]*draapi.ResourceSlice, error) {
	converted := make([]*draapi.ResourceSlice, len(slices))
	for i, slice := range slices {
		converted[i] = &draapi.ResourceSlice{}
		if err := draapi.Convert_v1_ResourceSlice_To_api_ResourceSlice(slice, converted[i], nil); err != nil {
			return nil, fmt.Errorf("converting the ResourceSlice %s: %w", slice.Name, err)
		}
	}
	return converted, nil
}

// ForSelector returns a device of the slice in the type that a CEL selector takes.
func ForSelector(slice *resourcev1.ResourceSlice, device *resourcev1.Device) (cel.Device, error) {
	alone := *slice
	alone.Spec.Devices = []resourcev1.Device{*device}
	converted, err := forAllocator([]*resourcev1.ResourceSlice{&alone})
	if err != nil {
		return cel.Device{}, err
	}
	return cel.Device{
		Driver:                   slice.Spec.Driver,
		AllowMultipleAllocations: device.AllowMultipleAllocations,
		LookupUniqueString:       converted[0].LookupUniqueString,
		Attributes:               converted[0].Spec.Devices[0].Attributes,
		Capacity:                 converted[0].Spec.Devices[0].Capacity,
	}, nil
}

// NothingInUse returns a state in which no device is allocated.
func NothingInUse() *structured.AllocatedState {
	return &structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.DeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
}

// AddShare records that a claim holds one share of a device.
func AddShare(state *structured.AllocatedState, device structured.DeviceID, _ *types.UID) {
	state.AllocatedSharedDeviceIDs.Insert(device)
}
