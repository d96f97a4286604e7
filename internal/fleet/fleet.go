package fleet

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Part is a kind of object that a Fleet may lack.
type Part string

// The parts that a reader may be forbidden to list.
const (
	PartNodes           Part = "nodes"
	PartPods            Part = "pods"
	PartQuotas          Part = "resourcequotas"
	PartPriorityClasses Part = "priorityclasses"
	PartRuntimeClasses  Part = "runtimeclasses"
	PartDeviceClasses   Part = "deviceclasses"
)

// Fleet is a cluster at one moment, trimmed to what the commands use. Its JSON is a snapshot's body.
type Fleet struct {
	// Missing is the parts that could not be read, or not whole.
	Missing         []Part          `json:"missing,omitempty"`
	Quotas          []Quota         `json:"quotas,omitempty"`
	PriorityClasses []PriorityClass `json:"priorityClasses,omitempty"`
	RuntimeClasses  []RuntimeClass  `json:"runtimeClasses,omitempty"`
	DeviceClasses   []DeviceClass   `json:"deviceClasses,omitempty"`
	// Unplaced is the pods that are on none of Nodes.
	Unplaced []Pod   `json:"unplacedPods,omitempty"`
	Nodes    []*Node `json:"nodes,omitempty"`
}

// Quota is a ResourceQuota.
type Quota struct {
	kubelet.PodName
	Hard corev1.ResourceList `json:"hard"`
	// Scoped is set if it covers only some of the namespace's pods.
	Scoped bool `json:"scoped,omitempty"`
}

// Lacks reports whether the part is missing, wholly or partly.
func (f *Fleet) Lacks(part Part) bool { return slices.Contains(f.Missing, part) }

// Node returns the node of that name, or nil.
func (f *Fleet) Node(name string) *Node {
	if i, found := slices.BinarySearchFunc(f.Nodes, name, func(n *Node, name string) int { return cmp.Compare(n.Name, name) }); found {
		return f.Nodes[i]
	}
	return nil
}

// Pods visits every pod.
func (f *Fleet) Pods(yield func(*Pod) bool) {
	for i := range f.Unplaced {
		if !yield(&f.Unplaced[i]) {
			return
		}
	}
	for _, node := range f.Nodes {
		for i := range node.Pods {
			if !yield(&node.Pods[i]) {
				return
			}
		}
	}
}

// Select returns the fleet with only the nodes that keep accepts.
func (f *Fleet) Select(keep func(*Node) bool) *Fleet {
	selected := *f
	selected.Nodes = slices.DeleteFunc(slices.Clone(f.Nodes), func(n *Node) bool { return !keep(n) })
	return &selected
}

// prepare makes every node ready for predictions.
func (f *Fleet) prepare() {
	agentsSeen := false
	for pod := range f.Pods {
		agentsSeen = agentsSeen || pod.Agent && pod.Node != ""
	}
	cluster := f.clusterSnapshot()
	inParallel(len(f.Nodes), func(i int) { f.Nodes[i].prepare(agentsSeen, cluster) })
}

// clusterSnapshot returns the part of a node's snapshot that is the same for every node.
func (f *Fleet) clusterSnapshot() admission.Snapshot {
	return admission.Snapshot{
		PodsUnknown:          f.Lacks(PartPods),
		DeviceClasses:        classesByResource(f.DeviceClasses),
		DeviceClassesUnknown: f.Lacks(PartDeviceClasses),
	}
}
