package planner

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/planner/affinity"
	"github.com/numascout/numascout/internal/planner/volumes"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// The allowance for admissions that are not quick, in one question. A step takes about 7 ns, so that is a second and
// a half, and some more on a large cluster.
const (
	allowanceOfQuestion kubelet.Steps = 200_000_000
	allowanceOfNode     kubelet.Steps = 1_000_000
)

// problem is workloads that are to be placed together. Nodes and parts go by their indexes.
type problem struct {
	*Cluster
	// nodes has the open ones first. The others take no pod, but their pods count toward the rules.
	nodes []*Node
	open  int
	// workloads has the count of a DaemonSet filled in. partsOf has the parts of each, of which there is at least one.
	workloads []workload.Workload
	parts     []*part
	partsOf   [][]*part
	rules     *affinity.Rules
	quotas    *quotas
	// preemptor is the workload of the highest priority among those that may preempt at all, or nil.
	preemptor *workload.Workload
	// goneNames is made by isGone.
	goneNames sets.Set[kubelet.PodName]
	// storage is nil unless a workload has volumes.
	storage *volumes.View
	// unchecked is what the workloads' volumes and quotas add to the workloads' own.
	unchecked []kinds.Unchecked

	sim       admission.Simulator
	allowance kubelet.Steps
	// firstUnknown is set once some node could not say whether it admits a pod. It names that node, and says why.
	firstUnknown string
	// serial makes each made-up pod's name unique.
	serial int
}

// part is those of a workload's pods that are alike. The pods of a StatefulSet can differ in volumes and labels.
type part struct {
	workload.Workload
	// index is among the problem's parts, and parent among its workloads.
	index, parent int
	// indexes has the place of each pod among the workload's replicas, if the workload has several parts.
	indexes   []int
	volumes   volumes.Rule
	candidate *candidate
	// specKey is equal for two parts to which every node gives the same answer, their rules and volumes aside.
	specKey string
}

func (c *Cluster) newProblem(workloads []workload.Workload) *problem {
	p := &problem{Cluster: c, nodes: c.allNodes(), open: len(c.Nodes), workloads: slices.Clone(workloads)}
	p.allowance = allowanceOfQuestion + allowanceOfNode*kubelet.Steps(p.open)
	p.sim.Allowance = &p.allowance
	for i := range p.workloads {
		w := &p.workloads[i]
		w.Namespace = cmp.Or(w.Namespace, metav1.NamespaceDefault)
		if w.MayPreempt(math.MinInt32) && (p.preemptor == nil || w.Priority() > p.preemptor.Priority()) {
			p.preemptor = w
		}
		if w.OnePerNode {
			w.Replicas = 0
			for _, node := range c.Nodes {
				if node.IsMeantFor(w) {
					w.Replicas++
				}
			}
		}
	}
	for i := range p.workloads {
		p.addParts(i)
	}
	p.quotas = p.newQuotas()
	pods := make([]*workload.Workload, len(p.parts))
	for i, part := range p.parts {
		pods[i] = &part.Workload
	}
	nodes := make([]affinity.Node, len(p.nodes))
	for i, node := range p.nodes {
		nodes[i] = affinity.Node{Node: node.Node, Filters: node.likely(), IsDoomed: node.outlook.IsDoomed}
	}
	p.rules = affinity.New(&c.Objects, nodes, pods)
	return p
}

func (c *Cluster) candidateOf(w *workload.Workload) *candidate {
	wanted := c.shared.devices.WantedBy(w, c.hasEnded)
	if wanted != nil {
		wanted.RemoteDevices = c.remoteDevices
	}
	if !w.Waits() && !w.HasStockScheduler() {
		w = new(w.Edited(c.dropUnlistedResources))
	}
	// Trimmed as the cluster's pods are, a pod has the same shape as its replicas in flight, which spares a search work.
	trimmed := &corev1.Pod{Spec: cluster.TrimSpec(w.Spec()), Status: w.Created().Status}
	// The QoS class is part of the shape. Only with pod-level resources does it depend on the cluster's version.
	if trimmed.Spec.Resources == nil {
		kubelet.SetDefaults(trimmed, 0)
	}
	pod := &placement.Candidate{Pod: w.Pod, Shape: c.shared.shapes.Of(trimmed), Waits: w.Waits()}
	if w.MayTolerate != nil {
		tolerate := func(pod *corev1.Pod) { pod.Spec.Tolerations = append(pod.Spec.Tolerations, w.MayTolerate...) }
		pod.IfTolerated = w.Edited(tolerate).Pod
	}
	return &candidate{pod, w.Spec(), wanted}
}

// dropUnlistedResources is for a pod that meets another scheduler, or none. Such a scheduler can keep its own account
// of an extended resource that no Node lists, and the kubelet passes over that resource.
func (c *Cluster) dropUnlistedResources(pod *corev1.Pod) {
	isUnlisted := func(name corev1.ResourceName, _ resource.Quantity) bool {
		if _, isServed := c.shared.deviceClasses[kubelet.Resource(name)]; isServed {
			return false
		}
		return kubelet.Resource(name).IsExtended() && !slices.ContainsFunc(c.Source.Nodes, func(node *cluster.Node) bool {
			if node.Object == nil {
				return true
			}
			_, listed := node.Object.Status.Allocatable[name]
			return listed
		})
	}
	for container := range kubelet.ContainersOf(&pod.Spec) {
		maps.DeleteFunc(container.Resources.Requests, isUnlisted)
		maps.DeleteFunc(container.Resources.Limits, isUnlisted)
	}
}

func (p *problem) pods() (count int) {
	for _, part := range p.parts {
		count += part.Replicas
	}
	return count
}

// assignment is one pod on one node.
type assignment struct {
	part, node int
	pod        kubelet.PodRef
	// numa is where the pod is pinned, and deviceNUMA where its DRA devices are.
	numa, deviceNUMA []int
}

// offer returns the outlook once the node has admitted one more of the part's pods, or nil.
func (p *problem) offer(before *outlook, part *part, node int) (*outlook, assignment) {
	p.serial++
	// No real pod has an empty namespace.
	pod := kubelet.PodRef{PodName: kubelet.PodName{Name: strconv.Itoa(p.serial)}, UID: "planned"}
	next, deviceNUMA := p.offerAs(before, part, node, pod)
	if next == nil {
		return nil, assignment{}
	}
	return next, assignment{part.index, node, pod, p.sim.NUMAUsed(), deviceNUMA}
}

// offerAs is offer for a caller that names the pod.
func (p *problem) offerAs(before *outlook, part *part, node int, pod kubelet.PodRef) (next *outlook, deviceNUMA []int) {
	if part.Forbidden != "" {
		return nil, nil
	}
	next, deviceNUMA, doubt := before.Admit(&p.sim, part.candidate, pod)
	if doubt != "" && p.firstUnknown == "" {
		p.firstUnknown = "on " + p.nodes[node].Name + ", " + doubt
	}
	return next, deviceNUMA
}
