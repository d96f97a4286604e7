package volumes

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
)

// This file follows hasEnoughCapacity in pkg/scheduler/framework/plugins/volumebinding. The scheduler compares one volume
// at a time with what a driver reports. The volumes are also added up here, since the driver has to make them all.

// capacity is a CSIStorageCapacity.
type capacity struct {
	selector labels.Selector
	// largest is the size of the largest volume that it can make. free is -1 if the driver reports only that.
	largest, free int64
}

// capacities belong to one StorageClass. A driver of local disks has one for each node, so they are looked up by a label.
type capacities struct {
	byLabel map[label][]*capacity
	others  []*capacity
}

type label struct{ key, value string }

func (c *capacities) add(object *storagev1.CSIStorageCapacity) {
	selector, err := metav1.LabelSelectorAsSelector(object.NodeTopology)
	largest := cmp.Or(object.MaximumVolumeSize, object.Capacity)
	if err != nil || object.NodeTopology == nil || largest == nil {
		return
	}
	added := &capacity{selector: selector, largest: largest.Value(), free: -1}
	if object.Capacity != nil {
		added.free = object.Capacity.Value()
	}
	// A node has all of the selector's labels, so any one will do. The one with the fewest capacities keeps the lists short.
	var rarest *label
	for key, value := range object.NodeTopology.MatchLabels {
		if each := (label{key, value}); rarest == nil || len(c.byLabel[each]) < len(c.byLabel[*rarest]) {
			rarest = &each
		}
	}
	if rarest == nil {
		c.others = append(c.others, added)
		return
	}
	c.byLabel[*rarest] = append(c.byLabel[*rarest], added)
}

// roomiest looks at the capacities that the node can reach and that can make a volume of that size. It returns the one
// with the most free bytes, or nil if there is none.
func (c *capacities) roomiest(node *corev1.Node, size int64) (best *capacity) {
	consider := func(candidates []*capacity) {
		for _, each := range candidates {
			if each.largest >= size && each.selector.Matches(labels.Set(node.Labels)) && (best == nil || each.free > best.free) {
				best = each
			}
		}
	}
	consider(c.others)
	for key, value := range node.Labels {
		consider(c.byLabel[label{key, value}])
	}
	return best
}

// space is what a pod's new volumes of one StorageClass take of its capacities.
type space struct {
	class      string
	capacities *capacities
	// largest is the size of the largest of them. own adds up those that are made for each pod, and named those that all
	// such pods share.
	largest, own, named int64
	// existing has a supply for each, since a volume that exists is taken before one is made.
	existing []*supply
}

func (r *reading) needSpace(claim *corev1.PersistentVolumeClaimSpec, class *storagev1.StorageClass, isOne bool) {
	driver := r.CSIDrivers.Get("", class.Provisioner)
	request, hasSize := claim.Resources.Requests[corev1.ResourceStorage]
	if driver == nil || !ptr.Deref(driver.Spec.StorageCapacity, false) || !hasSize {
		return
	}
	if !r.HasAll(cluster.PartStorageCapacities) {
		r.noteUnreadCSI()
		return
	}
	r.Tie = cmp.Or(r.Tie, fmt.Sprintf("the StorageClass %s has only so much capacity", class.Name))
	i := slices.IndexFunc(r.spaces, func(s *space) bool { return s.class == class.Name })
	if i < 0 {
		i = len(r.spaces)
		r.spaces = append(r.spaces, &space{class: class.Name, capacities: cmp.Or(r.capacities[class.Name], &capacities{})})
	}
	need := r.spaces[i]
	need.largest = max(need.largest, request.Value())
	need.existing = append(need.existing, r.supplyOf(claim, class.Name, isOne))
	if isOne {
		need.named += request.Value()
	} else {
		need.own += request.Value()
	}
}

// podsOn returns for how many such pods the volumes can be had on the node. It is an upper bound: Overdrawn does the rest.
func (s *space) podsOn(node *corev1.Node) int {
	served := 0
	for _, existing := range s.existing {
		served = max(served, existing.countOn(node))
	}
	best := s.capacities.roomiest(node, s.largest)
	switch {
	case best == nil:
		return served
	case best.free < 0 || s.own == 0:
		return NoLimit
	default:
		// The scheduler lets the first pod come even if its volumes do not fit together.
		made := max((best.free-s.named)/s.own, 1)
		return int(min(made+int64(served), NoLimit))
	}
}
