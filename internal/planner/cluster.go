// Package planner says what fits on many nodes.
//
// Room counts a workload's replicas, and always applies every rule: the kubelet's, the scheduler's filters, affinity,
// spread, volumes, DRA devices and quotas. Check places workloads together and plays their rollouts. Every command and all advice
// go through those two. They alone ask package placement, which knows one node at a time.
package planner

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/planner/devices"
	"github.com/numascout/numascout/internal/planner/volumes"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Cluster is a cluster whose nodes are ready for questions. It never changes: a what-if makes a copy.
type Cluster struct {
	cluster.Objects
	// Source is the cluster as it was read, before any selection or what-if.
	Source *cluster.Cluster
	// Nodes may take pods. They are sorted by name.
	Nodes []*Node
	// Displaced is the pods of the nodes that a what-if has taken away. They need other nodes.
	Displaced []*cluster.Pod

	// unselected take no pod, but their pods count toward other pods' affinity and spread.
	unselected []*Node
	// gone is the pods of Source that a what-if has ended, which gives back their quota and their claims.
	gone []*cluster.Pod
	// remoteDevices is how our scheduler is set.
	remoteDevices cluster.RemoteDevices
	shared        *shared
}

// shared is what all copies of a cluster have in common.
type shared struct {
	hasAgents     bool
	deviceClasses map[kubelet.Resource]string
	devices       *devices.Index
	shapes        *placement.Shapes
	cpuCache      *admission.CPUCache
	// simulators has an *admission.Simulator for each goroutine, so that its buffers serve many nodes.
	simulators sync.Pool
	// The rest is made at its first use.
	activePods func() map[string][]*cluster.Pod
	quotaUse   memo[*corev1.ResourceQuota, corev1.ResourceList]
	volumes    func() *volumes.Index
}

// New joins each node's objects. The manifest's objects may have been applied to those of the source.
func New(source *cluster.Cluster, objects cluster.Objects) *Cluster {
	c := &Cluster{Objects: objects, Source: source, Nodes: make([]*Node, len(source.Nodes)), remoteDevices: source.RemoteDevices()}
	c.shared = &shared{
		deviceClasses: classesByResource(objects.DeviceClasses),
		devices:       devices.NewIndex(&c.Objects, source),
		shapes:        placement.NewShapes(),
		cpuCache:      admission.NewCPUCache(),
		simulators:    sync.Pool{New: func() any { return &admission.Simulator{} }},
		activePods:    sync.OnceValue(func() map[string][]*cluster.Pod { return activePodsByNamespace(source) }),
		volumes:       sync.OnceValue(func() *volumes.Index { return volumes.NewIndex(&c.Objects, source) }),
	}
	for pod := range source.Pods {
		c.shared.hasAgents = c.shared.hasAgents || pod.Agent && pod.Node != ""
	}
	cluster.InParallel(len(c.Nodes), func(i int) {
		node := source.Nodes[i]
		c.Nodes[i] = c.newNode(node, c.shared.devices.NodeOf(node), c.shared.hasAgents)
	})
	return c
}

func activePodsByNamespace(source *cluster.Cluster) map[string][]*cluster.Pod {
	pods := map[string][]*cluster.Pod{}
	for pod := range source.Pods {
		if pod.Active() {
			pods[pod.Ref.Namespace] = append(pods[pod.Ref.Namespace], pod)
		}
	}
	return pods
}

// GeneratedClaimsKey tells apart replicas whose own DRA claims differ. The pod must have a Template.
func (c *Cluster) GeneratedClaimsKey(pod *cluster.Pod) string {
	return c.shared.devices.GeneratedClaimsKey(pod)
}

// classesByResource names the class that serves each extended resource. Every class also serves
// an implicit resource, which is named after it.
func classesByResource(classes []*resourcev1.DeviceClass) map[kubelet.Resource]string {
	byResource := map[kubelet.Resource]string{}
	for _, class := range classes {
		byResource[kubelet.Resource(resourcev1.ResourceDeviceClassPrefix+class.Name)] = class.Name
		if name := ptr.Deref(class.Spec.ExtendedResourceName, ""); name != "" {
			byResource[kubelet.Resource(name)] = class.Name
		}
	}
	return byResource
}

// Node returns the one of Nodes that has the name, or nil.
func (c *Cluster) Node(name string) *Node {
	if i, found := c.indexOf(name); found {
		return c.Nodes[i]
	}
	return nil
}

func (c *Cluster) indexOf(name string) (index int, found bool) {
	return slices.BinarySearchFunc(c.Nodes, name, func(node *Node, name string) int { return cmp.Compare(node.Name, name) })
}

// ClusterNodes returns Nodes as package cluster has them.
func (c *Cluster) ClusterNodes() []*cluster.Node { return clusterNodes(c.Nodes) }

func clusterNodes(nodes []*Node) []*cluster.Node {
	plain := make([]*cluster.Node, len(nodes))
	for i, node := range nodes {
		plain[i] = node.Node
	}
	return plain
}

// allNodes returns Nodes, and after them those that Select left out.
func (c *Cluster) allNodes() []*Node { return slices.Concat(c.Nodes, c.unselected) }

// Select returns the cluster in which only the nodes that keep accepts take pods.
func (c *Cluster) Select(keep func(*Node) bool) *Cluster {
	selected := *c
	selected.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !keep(n) })
	selected.unselected = slices.Concat(c.unselected, slices.DeleteFunc(slices.Clone(c.Nodes), keep))
	return &selected
}

// without returns the cluster once the active pods for which leaves is true have ended.
func (c *Cluster) without(leaves func(*cluster.Pod) bool) *Cluster {
	changed := *c
	all := c.allNodes()
	left := make([][]*cluster.Pod, len(all), len(all)+2)
	cluster.InParallel(len(all), func(i int) { all[i], left[i] = all[i].without(leaves) })
	changed.Nodes, changed.unselected = all[:len(c.Nodes)], all[len(c.Nodes):]
	changed.Displaced = slices.DeleteFunc(slices.Clone(c.Displaced), leaves)
	var unplaced []*cluster.Pod
	for i := range c.Source.Unplaced {
		if pod := &c.Source.Unplaced[i]; pod.Active() && leaves(pod) {
			unplaced = append(unplaced, pod)
		}
	}
	changed.gone = slices.Concat(append(left, unplaced, c.gone)...)
	return &changed
}

// WithoutPod returns the cluster once the pod has ended.
func (c *Cluster) WithoutPod(pod *cluster.Pod) *Cluster {
	return c.without(func(other *cluster.Pod) bool { return other.Ref == pod.Ref })
}

// Vacated returns the cluster once the workloads' present pods have ended.
func (c *Cluster) Vacated(workloads ...workload.Workload) *Cluster {
	owners := slices.DeleteFunc(slices.Clone(workloads), func(w workload.Workload) bool { return w.Owner == "" })
	if len(owners) == 0 {
		return c
	}
	return c.without(func(pod *cluster.Pod) bool {
		for i := range owners {
			if owners[i].Replaces(pod) {
				return true
			}
		}
		return false
	})
}

// PresentPods returns the workload's pods that are not ending, whether or not they have a node.
func (c *Cluster) PresentPods(w *workload.Workload) (pods []*cluster.Pod) {
	if w.Owner == "" {
		return nil
	}
	for _, pod := range c.shared.activePods()[cmp.Or(w.Namespace, metav1.NamespaceDefault)] {
		if w.Replaces(pod) && !pod.Terminating {
			pods = append(pods, pod)
		}
	}
	return pods
}

// AsApplied returns the part of the workload that needs room once its manifest is applied.
func (c *Cluster) AsApplied(w workload.Workload) workload.Workload {
	return w.AsApplied(c.PresentPods(&w), func(pod *cluster.Pod) bool { return pod.Node != "" && !c.IsDoomed(pod) })
}

// IsDoomed reports whether the pod is bound to a node whose kubelet is about to reject it.
func (c *Cluster) IsDoomed(pod *cluster.Pod) bool {
	node := c.Node(pod.Node)
	return node != nil && node.outlook.IsDoomed(pod.Ref.PodName)
}

// simulate lends a simulator, which is held to the allowance.
func (c *Cluster) simulate(allowance *kubelet.Steps, use func(*admission.Simulator)) {
	sim := c.shared.simulators.Get().(*admission.Simulator)
	defer c.shared.simulators.Put(sim)
	sim.Allowance = allowance
	use(sim)
}
