package codec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// ManagedLabel marks the objects that numascout keeps. Its value is "true".
const ManagedLabel = kubelet.KeyPrefix + "managed"

// The properties that the agent publishes, named as Katalyst names them.
const (
	propertyNUMA            = "numa"
	propertyCPU             = "cpu"
	propertyMemory          = "memory"
	propertyInstructionSets = "cis"
)

// PropertyNames returns the properties that ToCNR publishes.
func PropertyNames() []string {
	return []string{propertyNUMA, propertyCPU, propertyMemory, propertyInstructionSets}
}

// ToCNR returns the node's object, without times or an owner: those are set as it is written.
func ToCNR(node kubelet.Node) *cnr.CustomNodeResource {
	totals, unplaced := node.ZoneTotals()
	return new(Encoder).ToCNR(node, totals, unplaced)
}

// ToCNR gives what the function of that name does, for a caller that already has the node's ZoneTotals.
func (e *Encoder) ToCNR(node kubelet.Node, totals []kubelet.ZoneTotals, unplaced kubelet.ZoneTotals) *cnr.CustomNodeResource {
	object := &cnr.CustomNodeResource{
		TypeMeta:   metav1.TypeMeta{APIVersion: cnr.APIVersion, Kind: cnr.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{ManagedLabel: "true"}},
		Spec:       cnr.Spec{NodeResourceProperties: properties(node.Machine)},
		Status:     cnr.Status{TopologyZone: e.zones(node, totals, unplaced), TopologyPolicy: PolicyName(node.Config)},
	}
	if len(node.Rejections) > 0 {
		object.Annotations = map[string]string{RejectionsAnnotation: jsonText(node.Rejections)}
	}
	for _, key := range node.Taints {
		object.Spec.Taints = append(object.Spec.Taints, cnr.Taint{
			Key: string(key), Effect: corev1.TaintEffectNoSchedule, QoSLevel: cnr.DedicatedCores,
		})
	}
	for _, c := range node.Conditions {
		object.Status.Conditions = append(object.Status.Conditions, Condition(c))
	}
	return object
}

// Condition returns a condition in the object's form, without its time.
func Condition(c kubelet.Condition) cnr.Condition {
	return cnr.Condition{
		Type:    string(c.Type),
		Status:  corev1.ConditionStatus(c.Status),
		Reason:  c.Reason,
		Message: c.Message,
	}
}

func properties(machine kubelet.Machine) []cnr.Property {
	quantity := func(name string, amount resource.Quantity) cnr.Property {
		return cnr.Property{PropertyName: name, PropertyQuantity: &amount}
	}
	list := []cnr.Property{
		quantity(propertyNUMA, *resource.NewQuantity(int64(len(machine.NUMA)), resource.DecimalSI)),
		quantity(propertyCPU, kubelet.CPU.Quantity(int64(machine.CPUs().Size()))),
	}
	var memory int64
	for _, numa := range machine.NUMA {
		memory += numa.Memory[kubelet.Memory]
	}
	if memory > 0 {
		list = append(list, quantity(propertyMemory, kubelet.Memory.Quantity(memory)))
	}
	return append(list, cnr.Property{PropertyName: propertyInstructionSets, PropertyValues: machine.InstructionSets})
}

// PolicyName spells a policy and scope as Katalyst does.
func PolicyName(settings kubelet.Config) cnr.TopologyPolicy {
	var name cnr.TopologyPolicy
	switch settings.Policy {
	case kubelet.PolicyNone:
		return cnr.PolicyNone
	case kubelet.PolicyBestEffort:
		name = "BestEffort"
	case kubelet.PolicyRestricted:
		name = "Restricted"
	case kubelet.PolicySingleNUMANode:
		name = "SingleNUMANode"
	default:
		return cnr.PolicyUnknown
	}
	switch settings.Scope {
	case kubelet.ScopeContainer:
		return name + "ContainerLevel"
	case kubelet.ScopePod:
		return name + "PodLevel"
	default:
		return cnr.PolicyUnknown
	}
}
