package codec

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// Contribution is what one reporter plugin adds to the object.
type Contribution struct {
	Plugin      string            `json:"plugin"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Spec        cnr.Spec          `json:"spec"`
	Status      cnr.Status        `json:"status"`
}

// IsPluginName reports whether a plugin may be called that. The name goes into messages and metrics.
func IsPluginName(name string) bool {
	return len(validation.IsQualifiedName(name)) == 0
}

func isOurCondition(conditionType string) bool {
	return slices.Contains(kubelet.ConditionTypes(), kubelet.ConditionType(conditionType))
}

func isOurProperty(name string) bool { return slices.Contains(PropertyNames(), name) || isOurKey(name) }

func isOurKey(key string) bool { return strings.HasPrefix(key, kubelet.KeyPrefix) }

// Merge lays the contributions under an object that ToCNR made. On a clash the object wins, then
// the earlier contribution. What only the agent may say is left out of them, without complaint:
// Katalyst's own plugins repeat much of it. The object shares no memory with them afterwards.
func Merge(object *cnr.CustomNodeResource, contributions []Contribution) {
	if len(contributions) == 0 {
		return
	}
	zones := newPluginZones(object.Status.TopologyZone)
	for _, c := range contributions {
		object.Labels = mergeMetadata(object.Labels, c.Labels)
		object.Annotations = mergeMetadata(object.Annotations, c.Annotations)
		mergeSpec(&object.Spec, c.Spec.DeepCopy())
		status := c.Status.DeepCopy()
		mergeStatus(&object.Status, status)
		zones.add(c.Plugin, status.TopologyZone)
	}
	object.Status.TopologyZone = zones.graft(object.Status.TopologyZone)
}

func mergeMetadata(dst, src map[string]string) map[string]string {
	if len(src) == 0 {
		return dst
	}
	merged := maps.Clone(src)
	maps.DeleteFunc(merged, func(key, _ string) bool { return isOurKey(key) })
	maps.Copy(merged, dst)
	return merged
}

func mergeSpec(dst, src *cnr.Spec) {
	properties := slices.DeleteFunc(
		src.NodeResourceProperties,
		func(p cnr.Property) bool { return isOurProperty(p.PropertyName) },
	)
	dst.NodeResourceProperties = mergeBy(
		dst.NodeResourceProperties,
		properties,
		func(p cnr.Property) string { return p.PropertyName },
		keepDst,
	)
	// Katalyst's health controller removes the unschedulable taint, whoever set it.
	taints := slices.DeleteFunc(
		src.Taints,
		func(t cnr.Taint) bool { return isOurKey(t.Key) || t.Key == corev1.TaintNodeUnschedulable },
	)
	dst.Taints = mergeBy(dst.Taints, MergeTaints(nil, taints), taintKey, keepDst)
}

func mergeStatus(dst, src *cnr.Status) {
	dst.Resources = MergeResources(dst.Resources, src.Resources)
	conditions := slices.DeleteFunc(
		src.Conditions,
		func(c cnr.Condition) bool { return isOurCondition(c.Type) || isOurKey(c.Type) },
	)
	dst.Conditions = mergeBy(dst.Conditions, conditions, func(c cnr.Condition) string { return c.Type }, keepDst)
	if dst.NodeMetricStatus == nil {
		dst.NodeMetricStatus = src.NodeMetricStatus
	}
}
