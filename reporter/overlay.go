package reporter

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/plainjson"
)

func (r Relayed) recordIn(object *cnr.CustomNodeResource) {
	slices.Sort(r)
	if len(r) > 0 {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, relayedAnnotation, string(plainjson.Encode(slices.Compact(r))))
	}
}

// overlay returns a copy of the stored object with the desired entries applied, except for the zones.
// It removes entries that we wrote and no longer desire, and keeps those of other managers.
// Server-side apply cannot do this, because the CRD declares most of its lists as atomic.
func overlay(stored, desired *cnr.CustomNodeResource, now metav1.Time) *cnr.CustomNodeResource {
	o := overlayer{before: RelayedIn(stored.Annotations)}
	target := stored.DeepCopy()
	target.Labels = overlayMap(&o, FieldLabel, target.Labels, desired.Labels)
	target.Annotations = overlayMap(&o, FieldAnnotation, target.Annotations, desired.Annotations)
	o.overlaySpec(&target.Spec, desired.Spec, now)
	o.overlayStatus(&target.Status, desired.Status, now)
	o.after.recordIn(target)
	return target
}

// overlayer tracks the entries that we relay for plugins, before and after the overlay.
type overlayer struct{ before, after Relayed }

// claim records that we write the entry.
func (o *overlayer) claim(field Field, name string) {
	if !isOurName(field, name) {
		o.after = append(o.after, entryOf(field, name))
	}
}

func overlayMap[M ~map[K]V, K ~string, V any](o *overlayer, field Field, stored, desired M) M {
	maps.DeleteFunc(stored, func(name K, _ V) bool { return o.before.Owns(field, string(name)) })
	for name, value := range desired {
		if stored == nil {
			stored = M{}
		}
		o.claim(field, string(name))
		stored[name] = value
	}
	if len(stored) == 0 {
		return nil
	}
	return stored
}

// withdraw claims the desired entries. It returns the stored entries that we own and no longer desire.
func withdraw[T any](o *overlayer, field Field, stored, desired []T, nameOf func(T) string) (gone []T) {
	names := make(map[string]bool, len(desired))
	for _, entry := range desired {
		names[nameOf(entry)] = true
		o.claim(field, nameOf(entry))
	}
	for _, entry := range stored {
		if !names[nameOf(entry)] && o.before.Owns(field, nameOf(entry)) {
			gone = append(gone, entry)
		}
	}
	return gone
}

// overlayList keeps each entry where it is, so that equal state gives equal bytes.
func overlayList[T any](o *overlayer, field Field, stored, desired []T, nameOf func(T) string) []T {
	sameName := func(a T) func(T) bool { return func(b T) bool { return nameOf(a) == nameOf(b) } }
	for _, entry := range withdraw(o, field, stored, desired, nameOf) {
		stored = slices.DeleteFunc(stored, sameName(entry))
	}
	for _, entry := range desired {
		if i := slices.IndexFunc(stored, sameName(entry)); i >= 0 {
			stored[i] = entry
		} else {
			stored = append(stored, entry)
		}
	}
	return stored
}

func (o *overlayer) overlaySpec(spec *cnr.Spec, desired cnr.Spec, now metav1.Time) {
	spec.NodeResourceProperties = overlayList(o, FieldProperty,
		spec.NodeResourceProperties, desired.NodeResourceProperties,
		func(p cnr.Property) string { return p.PropertyName })
	for _, taint := range withdraw(o, FieldTaint, spec.Taints, desired.Taints, TaintName) {
		spec.RemoveTaint(taint)
	}
	for _, taint := range desired.Taints {
		spec.SetTaint(taint, now)
	}
}

func (o *overlayer) overlayStatus(status *cnr.Status, desired cnr.Status, now metav1.Time) {
	status.TopologyPolicy = desired.TopologyPolicy
	conditionName := func(c cnr.Condition) string { return c.Type }
	for _, condition := range withdraw(o, FieldCondition, status.Conditions, desired.Conditions, conditionName) {
		status.RemoveCondition(condition.Type)
	}
	for _, condition := range desired.Conditions {
		status.SetCondition(condition, now)
	}

	resources := &status.Resources
	resources.Allocatable = overlayMap(o, FieldAllocatable, resources.Allocatable, desired.Resources.Allocatable)
	resources.Capacity = overlayMap(o, FieldCapacity, resources.Capacity, desired.Resources.Capacity)
	resources.ResourcePackages = overlayList(o, FieldPackage,
		resources.ResourcePackages, desired.Resources.ResourcePackages,
		func(p cnr.ResourcePackage) string { return p.PackageName })
	resources.ResourcePools = overlayList(o, FieldPool, resources.ResourcePools, desired.Resources.ResourcePools,
		func(p cnr.ResourcePool) string { return p.PoolName })

	if desired.NodeMetricStatus != nil {
		o.claim(FieldStatus, NodeMetricStatus)
	}
	if desired.NodeMetricStatus != nil || o.before.Owns(FieldStatus, NodeMetricStatus) {
		status.NodeMetricStatus = desired.NodeMetricStatus
	}
}
