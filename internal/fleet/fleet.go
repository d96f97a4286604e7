// Package fleet holds a cluster's nodes and pods as they were at one moment, and answers the simple
// questions about them: what is free, where a pod fits, and what has changed.
//
// It does no I/O. Package load fills a Fleet from a cluster or from files, package advice explains
// why pods do not run, and package plan answers questions about future capacity.
package fleet

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/numascout/numascout/kubelet"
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
	PartLimitRanges     Part = "limitranges"
	PartBudgets         Part = "poddisruptionbudgets"
)

// Fleet is a cluster at one moment, trimmed to what the commands use.
//
// Its JSON is the body of a snapshot, and is hashed. A new field, here or in any type below, must be
// left out of the JSON when it is empty, or the hashes of stored snapshots would no longer match.
type Fleet struct {
	// ReadAt is when the pods were read. A snapshot stores it in its header.
	ReadAt time.Time `json:"-"`
	// Notes says what was passed over in the input.
	Notes []string `json:"-"`
	// Missing is the parts that could not be read, or not completely.
	Missing []Part `json:"missing,omitempty"`
	// PodNamespaces is the namespaces whose pods were read although PartPods is missing.
	PodNamespaces   []string        `json:"podNamespaces,omitempty"`
	Quotas          []Quota         `json:"quotas,omitempty"`
	PriorityClasses []PriorityClass `json:"priorityClasses,omitempty"`
	RuntimeClasses  []RuntimeClass  `json:"runtimeClasses,omitempty"`
	DeviceClasses   []DeviceClass   `json:"deviceClasses,omitempty"`
	Scheduling
	// Unplaced is the pods that are on none of Nodes.
	Unplaced []Pod `json:"unplacedPods,omitempty"`
	// Nodes is sorted by name.
	Nodes []*Node `json:"nodes,omitempty"`
	// Displaced is the pods of the nodes that a what-if has taken away. They need other nodes.
	Displaced []*Pod `json:"-"`

	unselected []*Node
}

// Scheduling is what it takes to place pods together, or to move them.
type Scheduling struct {
	// FromVersion1 is set if the data comes from a snapshot of version 1, which has none of the rest.
	FromVersion1 bool                 `json:"fromVersion1,omitempty"`
	Templates    map[string]*Template `json:"templates,omitempty"`
	LimitRanges  []LimitRange         `json:"limitRanges,omitempty"`
	Budgets      []Budget             `json:"budgets,omitempty"`
}

// Quota is a ResourceQuota.
type Quota struct {
	kubelet.PodName
	Hard corev1.ResourceList `json:"hard"`
	// Scoped is set if the quota covers only some of the namespace's pods.
	Scoped bool `json:"scoped,omitempty"`
}

// Lacks reports whether the part is missing, wholly or partly.
func (f *Fleet) Lacks(part Part) bool { return slices.Contains(f.Missing, part) }

// Node returns the node of that name, or nil.
func (f *Fleet) Node(name string) *Node {
	i, found := slices.BinarySearchFunc(f.Nodes, name, func(node *Node, name string) int {
		return cmp.Compare(node.Name, name)
	})
	if !found {
		return nil
	}
	return f.Nodes[i]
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
	selected.unselected = slices.Concat(f.unselected, slices.DeleteFunc(slices.Clone(f.Nodes), keep))
	return &selected
}

// inParallel calls work for each index below count, on every processor.
func inParallel(count int, work func(i int)) {
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), count, work)
}
