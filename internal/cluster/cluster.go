// Package cluster holds a cluster's objects as they were at one moment, trimmed to the fields that kubectl numa uses.
//
// It does no I/O and gives no verdict. Package load fills a Cluster from a server or from files, package snapshot is
// its file format, and package planner says what fits.
package cluster

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/numascout/numascout/api/cnr"
)

// Part is a kind of object, or of fact, that a Cluster may lack.
type Part string

// The parts that a reader may be forbidden to list. Each is the name of its API resource.
const (
	PartCNRs            Part = cnr.Plural
	PartNodes           Part = "nodes"
	PartPods            Part = "pods"
	PartQuotas          Part = "resourcequotas"
	PartPriorityClasses Part = "priorityclasses"
	PartRuntimeClasses  Part = "runtimeclasses"
	PartDeviceClasses   Part = "deviceclasses"
	PartLimitRanges     Part = "limitranges"
	PartPDBs            Part = "poddisruptionbudgets"
	PartNamespaces      Part = "namespaces"
	PartClaims          Part = "persistentvolumeclaims"
	PartVolumes         Part = "persistentvolumes"
	PartStorageClasses  Part = "storageclasses"

	PartCSIDrivers        Part = "csidrivers"
	PartCSINodes          Part = "csinodes"
	PartStorageCapacities Part = "csistoragecapacities"
	PartAttachments       Part = "volumeattachments"

	PartResourceSlices Part = "resourceslices"
	PartResourceClaims Part = "resourceclaims"
	PartClaimTemplates Part = "resourceclaimtemplates"
	PartTaintRules     Part = "devicetaintrules"
)

// The parts that only an old snapshot lacks.
const (
	// PartNodeFeatures is what a Node says that its kubelet, runtime and kernel can do.
	PartNodeFeatures Part = "node features"
	// PartPodSpecs is the labels and specs of the pods that run.
	PartPodSpecs Part = "pod specs"
	// PartPodDetails is the pods' volumes, and the fields by which a scoped ResourceQuota selects pods.
	PartPodDetails Part = "pod details"
)

// Cluster is a cluster at one moment.
type Cluster struct {
	Objects
	// ReadAt is when the pods were read.
	ReadAt time.Time
	// Notes says what was passed over in the input.
	Notes []string
	// PodNamespaces is the namespaces whose pods were read although PartPods is missing.
	PodNamespaces []string
	// Unplaced is the pods that are on none of Nodes.
	Unplaced []Pod
	// Nodes is sorted by name.
	Nodes []*Node
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	i, found := slices.BinarySearchFunc(c.Nodes, name, func(node *Node, name string) int {
		return cmp.Compare(node.Name, name)
	})
	if !found {
		return nil
	}
	return c.Nodes[i]
}

// HasPodsOf reports whether the pods of the namespace could be read. The empty namespace means the cluster.
func (c *Cluster) HasPodsOf(namespace string) bool {
	return !c.Lacks(PartPods) || slices.Contains(c.PodNamespaces, namespace)
}

// Pods visits every pod.
func (c *Cluster) Pods(yield func(*Pod) bool) {
	for i := range c.Unplaced {
		if !yield(&c.Unplaced[i]) {
			return
		}
	}
	for _, node := range c.Nodes {
		for i := range node.Pods {
			if !yield(&node.Pods[i]) {
				return
			}
		}
	}
}

// InParallel calls work for each index below count, on every processor.
func InParallel(count int, work func(i int)) {
	if count == 1 {
		work(0)
		return
	}
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), count, work)
}
