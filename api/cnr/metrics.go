package cnr

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeMetricStatus is measured use of CPU and memory.
type NodeMetricStatus struct {
	UpdateTime  metav1.Time   `json:"updateTime"`
	NodeMetric  *Usage        `json:"nodeMetric,omitempty"`
	GroupMetric []GroupMetric `json:"groupMetric,omitempty"`
}

// Usage is use in all, and by NUMA node.
type Usage struct {
	GenericUsage corev1.ResourceList `json:"genericUsage,omitempty"`
	NUMAUsage    []NUMAUsage         `json:"numaUsage,omitempty"`
}

// NUMAUsage is use on one NUMA node.
type NUMAUsage struct {
	NUMAID int                 `json:"numaId"`
	Usage  corev1.ResourceList `json:"usage"`
}

// GroupMetric is use by one class of pod.
type GroupMetric struct {
	QoSLevel QoSLevel `json:"QoSLevel"`
	Usage    `json:",inline"`
	// PodList has namespace/name of each pod that was measured.
	PodList []string `json:"podList,omitempty"`
}
