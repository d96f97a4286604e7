package reporter

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// This file says which entries of a shared object the agent wrote.

// Field is a part of a CustomNodeResource that has named entries. Its values are stored in an annotation.
type Field string

// The fields. The one entry of FieldStatus is NodeMetricStatus.
const (
	FieldLabel       Field = "label"
	FieldAnnotation  Field = "annotation"
	FieldProperty    Field = "property"
	FieldTaint       Field = "taint"
	FieldCondition   Field = "condition"
	FieldAllocatable Field = "allocatable"
	FieldCapacity    Field = "capacity"
	FieldPackage     Field = "package"
	FieldPool        Field = "pool"
	FieldStatus      Field = "status"
)

// NodeMetricStatus names the usage in a status.
const NodeMetricStatus = "nodeMetricStatus"

// TaintName is a taint's name as an entry.
func TaintName(t cnr.Taint) string { return t.Key + ":" + string(t.Effect) + ":" + string(t.QoSLevel) }

// relayedAnnotation lists the entries that we wrote for plugins, under names that are not ours.
// Without it, a restarted agent could not tell them from other managers' entries, and so could
// never remove them.
const relayedAnnotation = kubelet.KeyPrefix + "relayed"

// Relayed is a sorted list of those entries, each as "field:name".
type Relayed []string

// RelayedIn reads an object's annotations.
func RelayedIn(annotations map[string]string) (entries Relayed) {
	// If the annotation is absent or damaged, no entry counts as ours.
	_ = json.Unmarshal([]byte(annotations[relayedAnnotation]), &entries)
	return entries
}

// Owns reports whether a stored entry is the agent's to remove: it has a name of ours, or was relayed.
func (r Relayed) Owns(field Field, name string) bool {
	return isOurName(field, name) || slices.Contains(r, entryOf(field, name))
}

func entryOf(field Field, name string) string { return string(field) + ":" + name }

func isOurName(field Field, name string) bool {
	switch field {
	case FieldCondition:
		return slices.Contains(kubelet.ConditionTypes(), kubelet.ConditionType(name))
	case FieldProperty:
		return slices.Contains(codec.PropertyNames(), name)
	default:
		return strings.HasPrefix(name, kubelet.KeyPrefix)
	}
}
