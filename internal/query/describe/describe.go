// Package describe shows one node, what one pod holds, or how a workload's pods stand.
package describe

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/snapshot"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/kubelet"
)

// Node is the answer for a node. Its JSON is what a snapshot stores of it.
type Node struct {
	snapshot.NodeRecord
	node *planner.Node
}

// NodeOf describes the node.
func NodeOf(node *planner.Node) Node { return Node{snapshot.RecordOf(node.Node), node} }

// PodAssignments is all that the kubelet has assigned to one pod.
type PodAssignments struct {
	Pod   kubelet.PodName    `json:"pod"`
	Node  string             `json:"node,omitempty"`
	Phase corev1.PodPhase    `json:"phase,omitempty"`
	QoS   corev1.PodQOSClass `json:"qos,omitempty"`
	pods.Judgement
	Containers []cluster.LocatedAssignment `json:"containers"`
	Findings   []kubelet.Finding           `json:"findings,omitempty"`
	// Isolation has a check of each kind if the pod has exclusive CPUs.
	Isolation []IsolationCheck `json:"isolation,omitempty"`
	// Cpusets has the containers whose cpuset something other than the kubelet has set.
	Cpusets []kubelet.ContainerCoverage `json:"cpusets,omitempty"`
	// NotPinned says why the pod, or one of its containers, has no CPUs of its own.
	NotPinned string `json:"notPinned,omitempty"`
	// UnknownReason says why the containers may be incomplete or out of date.
	UnknownReason string `json:"doubt,omitempty"`
	// Warning says why it could not be checked that the data is current.
	Warning string `json:"warning,omitempty"`

	row *pods.Pod
	// node is nil if the pod has none, or nothing is known of it.
	node *planner.Node
}

// PodOf finds a pod among the pods or, if those are missing, in the nodes' allocations.
func PodOf(c *planner.Cluster, name kubelet.PodName) (h PodAssignments, found bool) {
	pod := findPod(c, name)
	if pod == nil {
		return h, false
	}
	row := pods.Judge(c, pod)
	h = PodAssignments{
		Pod:           name,
		Node:          row.Node,
		Phase:         row.Phase,
		QoS:           row.QoS,
		Judgement:     row.Judgement,
		Containers:    append([]cluster.LocatedAssignment{}, row.Held.Containers...),
		Findings:      row.Held.Findings,
		Cpusets:       row.Held.Cpusets,
		NotPinned:     c.WhyNotPinned(pod),
		UnknownReason: row.Doubt,
		Warning:       row.Warning,
		row:           row,
		node:          c.Node(pod.Node),
	}
	if h.node != nil {
		h.Isolation = isolationOf(h.node.Node, row, pod, c.Source.ReadAt)
	}
	return h, true
}

// findPod makes up a pod with only a name and a node if just a node's object speaks of it.
func findPod(c *planner.Cluster, name kubelet.PodName) *cluster.Pod {
	for pod := range c.Source.Pods {
		if pod.Ref.PodName == name {
			return pod
		}
	}
	for _, node := range c.Nodes {
		if node.Holdings().Mentions(name) {
			return &cluster.Pod{Ref: kubelet.PodRef{PodName: name}, Node: node.Name}
		}
	}
	return nil
}
