package cnr

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CustomNodeResource says what a node's hardware is and who holds it. It has the Node's name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=kcnr
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Policy,type=string,JSONPath=`.status.topologyPolicy`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="AgentReady")].status`
// +kubebuilder:printcolumn:name=Current,type=string,JSONPath=`.status.conditions[?(@.type=="AllocationsCurrent")].status`
// +kubebuilder:printcolumn:name=Enforced,type=string,JSONPath=`.status.conditions[?(@.type=="PinningEnforced")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type CustomNodeResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec   `json:"spec,omitempty"`
	Status Status `json:"status,omitempty"`
}

// CustomNodeResourceList is a list of CustomNodeResources.
//
// +kubebuilder:object:root=true
type CustomNodeResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CustomNodeResource `json:"items"`
}

// Spec holds the node's fixed facts and its taints.
type Spec struct {
	NodeResourceProperties []Property `json:"nodeResourceProperties,omitempty"`
	Taints                 []Taint    `json:"taints,omitempty"`
}

// Property is a named fact: a quantity or a list of words.
type Property struct {
	PropertyName     string             `json:"propertyName"`
	PropertyValues   []string           `json:"propertyValues,omitempty"`
	PropertyQuantity *resource.Quantity `json:"propertyQuantity,omitempty"`
}

// QoSLevel is one of Katalyst's classes of pod.
//
// +kubebuilder:validation:Enum=reclaimed_cores;shared_cores;dedicated_cores;system_cores
type QoSLevel string

// Katalyst's classes of pod.
const (
	ReclaimedCores QoSLevel = "reclaimed_cores"
	SharedCores    QoSLevel = "shared_cores"
	DedicatedCores QoSLevel = "dedicated_cores"
	SystemCores    QoSLevel = "system_cores"
)

// QoSLevels returns every class of pod.
func QoSLevels() []QoSLevel {
	return []QoSLevel{DedicatedCores, SharedCores, ReclaimedCores, SystemCores}
}

// Taint keeps one class of pod off the node.
type Taint struct {
	// The required fields are omitempty so that taints stored under the old CRD, which requires
	// none and has no qosLevel, are written back unchanged.

	// +required
	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`
	// +required
	Effect corev1.TaintEffect `json:"effect,omitempty"`
	// +required
	QoSLevel  QoSLevel     `json:"qosLevel,omitempty"`
	TimeAdded *metav1.Time `json:"timeAdded,omitempty"`
}

// Status holds what changes as pods come and go.
type Status struct {
	Resources    Resources `json:"resources,omitempty,omitzero"`
	TopologyZone []Zone    `json:"topologyZone,omitempty"`
	// TopologyPolicy is the kubelet's topology policy and scope, or Unknown.
	//
	// +kubebuilder:default=none
	TopologyPolicy   TopologyPolicy    `json:"topologyPolicy"`
	Conditions       []Condition       `json:"conditions,omitempty"`
	NodeMetricStatus *NodeMetricStatus `json:"nodeMetricStatus,omitempty"`
}

// TopologyPolicy joins a policy and a scope, as in SingleNUMANodeContainerLevel.
type TopologyPolicy string

// The policies that have no scope. The CRD's default is "none", which also means None.
const (
	PolicyNone    TopologyPolicy = "None"
	PolicyUnknown TopologyPolicy = "Unknown"
)

// Condition says how far to trust the object.
type Condition struct {
	Type   string                 `json:"type"`
	Status corev1.ConditionStatus `json:"status"`
	// LastHeartbeatTime is when the status, reason or message last changed.
	LastHeartbeatTime metav1.Time `json:"lastHeartbeatTime,omitempty,omitzero"`
	Reason            string      `json:"reason,omitempty"`
	Message           string      `json:"message,omitempty"`
}
