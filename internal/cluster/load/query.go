package load

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/internal/workload"
)

// Query says which parts of a cluster a command needs.
type Query struct {
	// Node limits the read to one node.
	Node string
	// NodeSelector is a label selector. The nodes that it leaves out may or may not be read.
	NodeSelector string
	// Namespace is the namespace whose pods are read if the user may not list all pods.
	Namespace string
	// Parts asks for objects of cluster.Kinds. If Namespaces is set, it limits those that have a namespace, but for
	// PodDisruptionBudgets, ResourceClaims and CSIStorageCapacities, which bear on other namespaces' pods. DRA's kinds all
	// come with PartDeviceClasses.
	Parts      []cluster.Part
	Namespaces []string
	// Templates says whose labels and specs are needed.
	Templates Templates
	// LabelsEndedPods keeps the labels of the pods that have ended too.
	LabelsEndedPods bool
	// Pods, if set, marks the pods that the command is about. The nodes that have none of them may or may not be read. Such a
	// command still has something to say without CustomNodeResources, so it is no error if those are forbidden.
	Pods *cluster.PodSelection
	// PodNamespace and PodName limit the pods. Verdicts on such a cluster would be wrong.
	PodNamespace, PodName string
	// SkipTopology is for a command that can do without CustomNodeResources.
	SkipTopology bool
	// SkipNodes and SkipPods are for a command that only wants names.
	SkipNodes, SkipPods bool
	// Follow keeps the objects, so that Server.Follow need not read them again.
	Follow bool
	// Sizing, if set, is given the status of each pod. From files, it is also given the other objects that it holds.
	Sizing *inputs.Objects

	// hasSelectedPods is set once the pods of Pods have been read, so that only their neighbours are still wanted.
	hasSelectedPods bool
}

// Templates is a choice of pods. Each takes in the ones before it.
type Templates int

// The choices.
const (
	// OfPodsInFlight is enough to say what a node has free.
	OfPodsInFlight Templates = iota
	// OfRepellingPods adds those with an anti-affinity. That is enough to count a pod that has no rules of its own.
	OfRepellingPods
	// OfAllPods is what it takes to place pods by their own rules, to move them, or to add up a quota.
	OfAllPods
)

// Everything is what a snapshot holds.
func Everything() Query {
	q := Query{Templates: OfAllPods, LabelsEndedPods: true}
	for _, kind := range cluster.Kinds() {
		q.Parts = append(q.Parts, kind.Part)
	}
	return q
}

// For adds what it takes to judge the workloads, which must have their namespaces.
func (q Query) For(workloads ...*workload.Workload) Query {
	// Parts that were asked for already are wanted of the whole cluster.
	isWhole := slices.ContainsFunc(q.Parts, func(part cluster.Part) bool {
		return part != cluster.PartPDBs && part != cluster.PartDeviceClasses
	})
	for _, w := range workloads {
		q.Parts = append(slices.Clip(q.Parts), w.Needs()...)
		q.Templates = max(q.Templates, OfRepellingPods)
		if w.HasPlacementRules() || w.HasVolumes() {
			q.Templates = OfAllPods
		}
		if !isWhole && !slices.Contains(q.Namespaces, w.Namespace) {
			q.Namespaces = append(slices.Clip(q.Namespaces), w.Namespace)
		}
	}
	return q
}

func (q Query) newBuilder() *cluster.Builder {
	builder := cluster.NewBuilder()
	builder.LabelsEndedPods = q.LabelsEndedPods
	builder.Selection = q.Pods
	builder.NeedsTemplate = func(pod *corev1.Pod) bool {
		_, antiAffinity := cluster.AffinityTerms(&pod.Spec)
		return q.Templates == OfAllPods || q.Templates == OfRepellingPods && len(antiAffinity) > 0
	}
	return builder
}

func (q Query) add(builder *cluster.Builder, object cluster.Object) {
	pod, isPod := object.(*corev1.Pod)
	if isPod && q.hasSelectedPods && q.selects(pod) {
		return
	}
	builder.Add(object)
	if isPod && q.Sizing != nil {
		q.Sizing.AddPod(pod)
	}
}

// onNode returns the options that select the query's node by the given field.
func (q Query) onNode(field string) metav1.ListOptions {
	if q.Node == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(field, q.Node).String()}
}

// podsOnNode returns the options that select the pods of the query's node.
func (q Query) podsOnNode() metav1.ListOptions {
	options := q.onNode("spec.nodeName")
	if q.hasSelectedPods {
		// There may be hundreds of these lists. This version has each served from the API server's cache, which has an index
		// by node, as for a kubelet. With an old etcd, a list of the latest version would be a pass over all pods.
		options.ResourceVersion = "0"
	}
	return options
}
