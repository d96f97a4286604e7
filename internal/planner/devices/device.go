package devices

import (
	"context"
	"iter"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/placement/dra"
)

// device is one device of a slice.
type device struct {
	*resourcev1.Device
	slice *resourcev1.ResourceSlice
}

func devicesIn(all []*resourcev1.ResourceSlice) iter.Seq[device] {
	return func(yield func(device) bool) {
		for _, slice := range all {
			for i := range slice.Spec.Devices {
				if !yield(device{&slice.Spec.Devices[i], slice}) {
					return
				}
			}
		}
	}
}

func (d device) id() structured.DeviceID {
	return structured.MakeDeviceID(d.slice.Spec.Driver, d.slice.Spec.Pool.Name, d.Name)
}

// nodeName is empty for a device that several nodes may reach.
func (d device) nodeName() string { return ptr.Deref(d.slice.Spec.NodeName, ptr.Deref(d.NodeName, "")) }

func (d device) isShareable() bool { return ptr.Deref(d.AllowMultipleAllocations, false) }

func (d device) hasTaintBeyond(tolerations []resourcev1.DeviceToleration) bool {
	return slices.ContainsFunc(d.Taints, func(taint resourcev1.DeviceTaint) bool {
		repels := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		return repels && !slices.ContainsFunc(tolerations, func(toleration resourcev1.DeviceToleration) bool {
			return resourceclaim.ToleratesTaint(toleration, taint)
		})
	})
}

// selection is the devices that a class or a request is about.
type selection struct {
	class string
	// selectors has the class's, and then any of the request's.
	selectors   []resourcev1.DeviceSelector
	tolerations []resourcev1.DeviceToleration
}

// selects is false where a selector fails. It is only for counting: the allocator reports such a failure.
func (index *Index) selects(s selection, d device) bool {
	input, err := dra.ForSelector(d.slice, d.Device)
	if err != nil {
		return false
	}
	for _, selector := range s.selectors {
		if selector.CEL == nil {
			return false
		}
		compiled := index.allocator.Expressions().GetOrCompile(selector.CEL.Expression)
		if compiled.Error != nil {
			return false
		}
		if matches, _, err := compiled.DeviceMatches(context.Background(), input); err != nil || !matches {
			return false
		}
	}
	return true
}
