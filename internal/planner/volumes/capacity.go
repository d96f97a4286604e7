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

// pool is a CSIStorageCapacity.
type pool struct {
	selector labels.Selector
	// largest is the size of the largest volume that it can make. free is -1 if the driver reports only that.
	largest, free int64
}

// pools is those of one StorageClass. A driver of local disks has one for each node, so they are looked up by a label.
type pools struct {
	byLabel map[label][]*pool
	others  []*pool
}

type label struct{ key, value string }

func (p *pools) add(capacity *storagev1.CSIStorageCapacity) {
	selector, err := metav1.LabelSelectorAsSelector(capacity.NodeTopology)
	largest := cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity)
	if err != nil || capacity.NodeTopology == nil || largest == nil {
		return
	}
	added := &pool{selector: selector, largest: largest.Value(), free: -1}
	if capacity.Capacity != nil {
		added.free = capacity.Capacity.Value()
	}
	// A node has all of the selector's labels, so any one will do. The one with the fewest pools keeps the lists short.
	var rarest *label
	for key, value := range capacity.NodeTopology.MatchLabels {
		if each := (label{key, value}); rarest == nil || len(p.byLabel[each]) < len(p.byLabel[*rarest]) {
			rarest = &each
		}
	}
	if rarest == nil {
		p.others = append(p.others, added)
		return
	}
	p.byLabel[*rarest] = append(p.byLabel[*rarest], added)
}

// roomiest returns the pool with the most free of those that the node reaches and that can make such a volume, or nil.
func (p *pools) roomiest(node *corev1.Node, size int64) (best *pool) {
	consider := func(candidates []*pool) {
		for _, each := range candidates {
			if each.largest >= size && each.selector.Matches(labels.Set(node.Labels)) && (best == nil || each.free > best.free) {
				best = each
			}
		}
	}
	consider(p.others)
	for key, value := range node.Labels {
		consider(p.byLabel[label{key, value}])
	}
	return best
}

// space is what a pod's new volumes of one StorageClass take of its pools.
type space struct {
	class string
	pools *pools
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
		r.spaces = append(r.spaces, &space{class: class.Name, pools: cmp.Or(r.pools[class.Name], &pools{})})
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
	best := s.pools.roomiest(node, s.largest)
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
