package fleet

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/kubelet/admission"
)

// Workload is a pod that is to be run one or more times.
type Workload struct {
	// Name is such as deployment/web, and empty for a pod made of flags.
	Name string
	Pod  *admission.Pod
	// Replicas is what the manifest asks for.
	Replicas   int
	OnePerNode bool

	metadata metav1.ObjectMeta
	spec     corev1.PodSpec
}

// NewWorkload returns a workload of one replica.
func NewWorkload(name string, spec corev1.PodSpec) Workload {
	return WorkloadOf(name, corev1.PodTemplateSpec{Spec: spec})
}

// WorkloadOf is NewWorkload for a pod with labels and annotations, some of which the kubelet checks.
func WorkloadOf(name string, template corev1.PodTemplateSpec) Workload {
	pod := admission.NewPod(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	return Workload{Name: name, Pod: pod, Replicas: 1, metadata: template.ObjectMeta, spec: template.Spec}
}

func (w Workload) mostPerNode() int {
	if w.OnePerNode {
		return 1
	}
	return admission.MaxReplicas
}

// NodeFit is one node's answer for a workload.
type NodeFit struct {
	Workload string `json:"workload,omitempty"`
	Node     string `json:"node"`
	admission.Capacity
}

// Fit returns each node's answer, in the order of Nodes.
func (f *Fleet) Fit(w Workload) []NodeFit { return f.fill(w, w.mostPerNode()) }

func (f *Fleet) fill(w Workload, limit int) []NodeFit {
	fits := make([]NodeFit, len(f.Nodes))
	inParallel(len(fits), func(i int) {
		fits[i] = NodeFit{w.Name, f.Nodes[i].Name, f.Nodes[i].predictor.Capacity(w.Pod, limit)}
	})
	return fits
}

// Answer is the nodes that say the same of a pod.
type Answer struct {
	Outcome     admission.Outcome   `json:"verdict"`
	Reason      string              `json:"reason,omitempty"`
	RefusedBy   admission.Component `json:"refusedBy,omitempty"`
	Explanation string              `json:"explanation"`
	// Replicas is for each node.
	Replicas int      `json:"replicas"`
	AtLeast  bool     `json:"atLeast,omitempty"`
	NUMAOnly bool     `json:"numaOnly,omitempty"`
	Nodes    []string `json:"nodes"`
}

// GroupAnswers puts the most replicas first, and Unknown last.
func GroupAnswers(fits []NodeFit) (answers []Answer) {
	type key struct {
		reason, explanation string
		by                  admission.Component
		replicas            int
		atLeast, numaOnly   bool
	}
	index := map[key]int{}
	for _, fit := range fits {
		k := key{fit.Reason, fit.Explanation, fit.RejectedBy, fit.Replicas, fit.AtLeast, fit.NUMAOnly}
		if _, seen := index[k]; !seen {
			index[k] = len(answers)
			answers = append(answers, Answer{fit.Outcome, fit.Reason, fit.RejectedBy, fit.Explanation, fit.Replicas, fit.AtLeast, fit.NUMAOnly, nil})
		}
		answers[index[k]].Nodes = append(answers[index[k]].Nodes, fit.Node)
	}
	slices.SortStableFunc(answers, func(a, b Answer) int {
		return cmp.Or(cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(b.Replicas, a.Replicas), cmp.Compare(len(b.Nodes), len(a.Nodes)))
	})
	return answers
}

// strandedBy returns the node's free CPUs that are left once it takes no more of the workload.
func (n *Node) strandedBy(w Workload, replicas int) int64 {
	return max(n.predictor.FreeCPUs()-(int64(replicas)*w.Pod.Footprint.MilliCPU+999)/1000, 0)
}
