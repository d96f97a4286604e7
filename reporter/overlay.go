package reporter

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// relayedAnnotation lists what we wrote for plugins under names that are not ours. Without it, an
// agent that restarts could not tell those entries from other writers', and remove them in time.
const relayedAnnotation = kubelet.KeyPrefix + "relayed"

// relayed is a sorted list of entries, each as "field:name".
type relayed []string

func relayedIn(object *cnr.CustomNodeResource) (entries relayed) {
	_ = json.Unmarshal([]byte(object.Annotations[relayedAnnotation]), &entries) // absent or damaged: nothing is ours
	return entries
}

func (r relayed) recordIn(object *cnr.CustomNodeResource) {
	if slices.Sort(r); len(r) > 0 {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, relayedAnnotation, string(kubelet.JSON(slices.Compact(r))))
	}
}

// overlay returns the stored object with what is wanted laid over it, zones apart. What we wrote
// and no longer want goes; what other writers set stays.
func overlay(stored, wanted *cnr.CustomNodeResource, now metav1.Time) *cnr.CustomNodeResource {
	o := overlayer{before: relayedIn(stored)}
	target := stored.DeepCopy()
	target.Labels = overlayMap(&o, "label", target.Labels, wanted.Labels)
	target.Annotations = overlayMap(&o, "annotation", target.Annotations, wanted.Annotations)
	o.overlaySpec(&target.Spec, wanted.Spec, now)
	o.overlayStatus(&target.Status, wanted.Status, now)
	o.after.recordIn(target)
	return target
}

type overlayer struct{ before, after relayed }

// claim notes that we write the entry.
func (o *overlayer) claim(field, name string) {
	if !isOurName(field, name) {
		o.after = append(o.after, field+":"+name)
	}
}

// wrote reports whether a stored entry is ours to remove.
func (o *overlayer) wrote(field, name string) bool {
	return isOurName(field, name) || slices.Contains(o.before, field+":"+name)
}

func isOurName(field, name string) bool {
	switch field {
	case "condition":
		return slices.Contains(kubelet.ConditionTypes(), kubelet.ConditionType(name))
	case "property":
		return slices.Contains(codec.PropertyNames(), name)
	default:
		return strings.HasPrefix(name, kubelet.KeyPrefix)
	}
}

func overlayMap[M ~map[K]V, K ~string, V any](o *overlayer, field string, stored, wanted M) M {
	maps.DeleteFunc(stored, func(name K, _ V) bool { return o.wrote(field, string(name)) })
	for name, value := range wanted {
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

// withdraw claims the wanted entries, and returns the stored ones of ours that are not among them.
func withdraw[T any](o *overlayer, field string, stored, wanted []T, nameOf func(T) string) (gone []T) {
	names := make(map[string]bool, len(wanted))
	for _, entry := range wanted {
		names[nameOf(entry)] = true
		o.claim(field, nameOf(entry))
	}
	for _, entry := range stored {
		if !names[nameOf(entry)] && o.wrote(field, nameOf(entry)) {
			gone = append(gone, entry)
		}
	}
	return gone
}

// overlayList keeps each entry where it is, so that equal state gives equal bytes.
func overlayList[T any](o *overlayer, field string, stored, wanted []T, nameOf func(T) string) []T {
	sameName := func(a T) func(T) bool { return func(b T) bool { return nameOf(a) == nameOf(b) } }
	for _, entry := range withdraw(o, field, stored, wanted, nameOf) {
		stored = slices.DeleteFunc(stored, sameName(entry))
	}
	for _, entry := range wanted {
		if i := slices.IndexFunc(stored, sameName(entry)); i >= 0 {
			stored[i] = entry
		} else {
			stored = append(stored, entry)
		}
	}
	return stored
}

func (o *overlayer) overlaySpec(spec *cnr.Spec, wanted cnr.Spec, now metav1.Time) {
	spec.NodeResourceProperties = overlayList(o, "property", spec.NodeResourceProperties, wanted.NodeResourceProperties,
		func(p cnr.Property) string { return p.PropertyName })
	for _, taint := range withdraw(o, "taint", spec.Taints, wanted.Taints,
		func(t cnr.Taint) string { return t.Key + ":" + string(t.Effect) + ":" + string(t.QoSLevel) }) {
		spec.RemoveTaint(taint)
	}
	for _, taint := range wanted.Taints {
		spec.SetTaint(taint, now)
	}
}

func (o *overlayer) overlayStatus(status *cnr.Status, wanted cnr.Status, now metav1.Time) {
	status.TopologyPolicy = wanted.TopologyPolicy
	for _, condition := range withdraw(o, "condition", status.Conditions, wanted.Conditions, func(c cnr.Condition) string { return c.Type }) {
		status.RemoveCondition(condition.Type)
	}
	for _, condition := range wanted.Conditions {
		status.SetCondition(condition, now)
	}

	resources := &status.Resources
	resources.Allocatable = overlayMap(o, "allocatable", resources.Allocatable, wanted.Resources.Allocatable)
	resources.Capacity = overlayMap(o, "capacity", resources.Capacity, wanted.Resources.Capacity)
	resources.ResourcePackages = overlayList(o, "package", resources.ResourcePackages, wanted.Resources.ResourcePackages,
		func(p cnr.ResourcePackage) string { return p.PackageName })
	resources.ResourcePools = overlayList(o, "pool", resources.ResourcePools, wanted.Resources.ResourcePools,
		func(p cnr.ResourcePool) string { return p.PoolName })

	if wanted.NodeMetricStatus != nil {
		o.claim("status", "nodeMetricStatus")
	}
	if wanted.NodeMetricStatus != nil || o.wrote("status", "nodeMetricStatus") {
		status.NodeMetricStatus = wanted.NodeMetricStatus
	}
}
