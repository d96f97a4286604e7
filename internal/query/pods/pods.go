// Package pods says of each pod whether it is pinned and aligned, and if not, why not.
package pods

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/kubelet"
)

// Verdict says in one word how a pod stands.
type Verdict string

// The verdicts. A pod is pinned if one of the containers that keep running has exclusive CPUs.
const (
	// Aligned is for a pinned pod of which every container with exclusive CPUs or devices is aligned.
	Aligned Verdict = "Aligned"
	// Pinned is for a pinned pod that is not known to be aligned.
	Pinned Verdict = "Pinned"
	// Misaligned is for a pod with a container that is not aligned, whether or not the pod is pinned.
	Misaligned Verdict = "Misaligned"
	NotPinned  Verdict = "NotPinned"
	// PinnedByOthers is for a pod whose cpuset the runtime or an NRI plugin has set, and that the kubelet has not pinned.
	PinnedByOthers Verdict = "PinnedByOthers"
	// Pending is for a pod without a node, and for one that has yet to be given what it asks for there.
	Pending Verdict = "Pending"
	Refused Verdict = "Refused"
	Ended   Verdict = "Ended"
	Unknown Verdict = "Unknown"
)

// Protection says whether a pod's scheduler keeps it from the nodes whose kubelet would refuse it.
type Protection string

// The degrees of protection.
const (
	Protected   Protection = "Protected"
	Unprotected Protection = "Unprotected"
	// ProtectionNotNeeded is for a pod that has ended, or at which no resource manager looks.
	ProtectionNotNeeded Protection = "NotNeeded"
	// ProtectionUnknown is for a pod whose spec could not be read.
	ProtectionUnknown Protection = "Unknown"
)

// Judgement is what pods and describe both say of a pod.
type Judgement struct {
	Verdict Verdict `json:"verdict"`
	// Reason explains the verdict. It is empty only for an aligned pod of which every container is pinned.
	Reason string `json:"reason,omitempty"`
	// Message is the kubelet's own for a refused pod, and the scheduler's for one without a node.
	Message string `json:"message,omitempty"`
	// Suspicion says why an error or a warning may concern the pod, although none names it.
	Suspicion string `json:"suspicion,omitempty"`
	// StuckResize says why the pod does not have the size that its spec asks for. The verdict is about the size that it has.
	StuckResize string `json:"stuckResize,omitempty"`
	// Problem is set if the verdict, a finding, a suspicion or a stuck resize calls for attention.
	Problem    bool       `json:"problem"`
	Protection Protection `json:"protection"`
}

// Pod is one pod's row. It has a name and labels where a Kubernetes object has them, for the sake of kubectl's templates.
type Pod struct {
	Metadata Metadata           `json:"metadata"`
	Workload string             `json:"workload,omitempty"`
	Node     string             `json:"node,omitempty"`
	Phase    corev1.PodPhase    `json:"phase,omitempty"`
	QoS      corev1.PodQOSClass `json:"qos,omitempty"`
	// Scheduler is empty for a static pod, and if the pod's spec could not be read.
	Scheduler string `json:"scheduler,omitempty"`
	Judgement
	// Pinned and Aligned are nil where that is not known, or the pod does not run.
	Pinned  *bool `json:"pinned,omitempty"`
	Aligned *bool `json:"aligned,omitempty"`
	Resources
	// Finding is the worst of the pod's findings. FindingsUnknown is set if it may have a worse one, or any.
	Finding         *kubelet.Finding `json:"finding,omitempty"`
	FindingsUnknown bool             `json:"findingsUnknown,omitempty"`
	// Warning says why it could not be checked that the node's data is current.
	Warning string `json:"warning,omitempty"`

	// Held is what the node's object says, even if Doubt says why that may be out of date.
	Held  cluster.Held `json:"-"`
	Doubt string       `json:"-"`
}

// Metadata identifies a pod.
type Metadata struct {
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	UID       string            `json:"uid,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
}

// Name returns the pod's namespace and name.
func (p *Pod) Name() kubelet.PodName {
	return kubelet.PodName{Namespace: p.Metadata.Namespace, Name: p.Metadata.Name}
}

// Selected judges the selected pods, and sorts them by namespace and name.
func Selected(c *planner.Cluster) []*Pod {
	byNode := make([][]*Pod, len(c.Nodes), len(c.Nodes)+1)
	cluster.InParallel(len(c.Nodes), func(i int) { byNode[i] = selectedOn(c, c.Nodes[i], c.Nodes[i].Pods) })
	all := slices.Concat(append(byNode, selectedOn(c, nil, c.Source.Unplaced))...)
	slices.SortFunc(all, func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(a.Metadata.Namespace, b.Metadata.Namespace), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	return all
}

func selectedOn(c *planner.Cluster, node *planner.Node, pods []cluster.Pod) (selected []*Pod) {
	var on *site
	for i := range pods {
		if !pods[i].Selected {
			continue
		}
		if on == nil {
			on = newSite(c, node)
		}
		selected = append(selected, on.judge(&pods[i]))
	}
	return selected
}

// Judge is for a single pod, which need not be among the cluster's.
func Judge(c *planner.Cluster, pod *cluster.Pod) *Pod { return newSite(c, c.Node(pod.Node)).judge(pod) }

// WithProblems returns those of the pods that have a problem.
func WithProblems(pods []*Pod) []*Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool { return !pod.Problem })
}
