package planner

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/internal/planner/devices"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Node is a node, and how further pods will find it.
type Node struct {
	*cluster.Node
	outlook *outlook
	trust   Trust
	caveat  string
}

// Trust says in one word how far a node's data can be relied on.
type Trust string

// The degrees of trust. Only the first three allow a prediction.
const (
	TrustOK Trust = "ok"
	// TrustUnchecked means that nothing is known to be wrong, but the agent's pod could not be read.
	TrustUnchecked Trust = "unchecked"
	TrustDrift     Trust = "drift"
	TrustPartial   Trust = "partial"
	TrustStale     Trust = "stale"
	TrustForeign   Trust = "foreign"
	TrustNone      Trust = "none"
)

// AllowsPrediction reports whether a node of this trust gives verdicts other than Unknown.
func (t Trust) AllowsPrediction() bool { return t == TrustOK || t == TrustUnchecked || t == TrustDrift }

// Trust returns the word, and its cause if the word allows no prediction.
func (n *Node) Trust() (word Trust, cause string) { return n.trust, n.likely().UnknownReason() }

// Caveat says why it could not be checked that the node's data is current. It is empty otherwise.
func (n *Node) Caveat() string { return n.caveat }

func (n *Node) likely() *admission.Node { return n.outlook.Likely() }

// newNode gives package placement the same facts as the scheduler does, with an empty history.
func (c *Cluster) newNode(node *cluster.Node, devices *devices.Node, clusterHasAgents bool) *Node {
	var report *placement.Report
	if node.CNR != nil {
		report = placement.NewReport(node.CNR.Node, node.CNR.Owner, node.CNR.Problem)
	}
	podsUnknown := c.Lacks(cluster.PartPods)
	snapshot := c.snapshotOf(node.Object, kubelet.Node{Name: node.Name})
	facts := placement.Facts{
		Object:      node.Object,
		Report:      report,
		Published:   placement.Publish(snapshot, report, report),
		PodsUnknown: podsUnknown,
		Evidence: admission.Evidence{
			Now:              c.Source.ReadAt,
			AgentHidden:      podsUnknown && !slices.Contains(c.Source.PodNamespaces, node.Topology().Agent.Namespace),
			ClusterHasAgents: clusterHasAgents,
		},
	}
	bound := make([]admission.BoundPod, 0, len(node.Pods))
	for i := range node.Pods {
		pod := &node.Pods[i]
		if !pod.Active() {
			continue
		}
		bound = append(bound, admission.BoundPod{Pod: pod.Ref.PodName, Footprint: pod.Footprint, Fixed: pod.BelongsToItsNode()})
		if pod.Agent || pod.Pinned != nil || node.CNR != nil && pod.Ref == node.CNR.Agent {
			evidence := admission.PodEvidence{Ref: pod.Ref, Agent: pod.Agent, Ready: pod.Ready, Pinned: pod.Pinned}
			facts.Evidence.Pods = append(facts.Evidence.Pods, evidence)
		}
		if known := c.factsOf(pod, node, report); known.Listed || known.Shape != nil {
			facts.Pods = append(facts.Pods, known)
		}
	}
	state := placement.NewState(facts)
	n := &Node{Node: node, outlook: &outlook{state.Outlook(bound), devices}, caveat: state.Caveat}
	n.trust = n.judge(state)
	return n
}

func (c *Cluster) factsOf(pod *cluster.Pod, node *cluster.Node, report *placement.Report) placement.Pod {
	known := placement.Pod{
		Ref:         pod.Ref,
		IsMirror:    pod.IsMirror(),
		Terminating: pod.Terminating,
		Started:     pod.Phase == corev1.PodRunning,
		Overdue:     pod.Pinned != nil && c.Source.ReadAt.Sub(pod.Pinned.Since) >= admission.MissingPodGrace,
	}
	if known.IsMirror && node.Topology().Allocations != nil {
		// A mirror pod has the name of its static pod.
		for _, holder := range node.CNR.Allocations.Pods {
			if holder.Pod.PodName == pod.Ref.PodName {
				known.StaticUID = holder.Pod.UID
			}
		}
	}
	known.Listed = report.Lists(pod.Ref, known.StaticUID)
	mayBePinned := pod.QoS == corev1.PodQOSGuaranteed || slices.ContainsFunc(pod.Other.Resources(), kubelet.Resource.IsExtended)
	if !known.Listed && mayBePinned && pod.Template != nil {
		known.Shape = c.shared.shapes.Of(pod.API())
	}
	return known
}

// judge only chooses the word. Whether there is a prediction is package placement's to say.
func (n *Node) judge(state *placement.State) Trust {
	switch topology := n.Topology(); {
	case n.CNR == nil:
		return TrustNone
	case n.CNR.Problem != "":
		return TrustForeign
	case state.Stale != "",
		slices.Contains(topology.Taints, kubelet.TaintStale),
		topology.Condition(kubelet.AgentReady).Status == kubelet.False,
		topology.Condition(kubelet.AllocationsCurrent).Status == kubelet.False:
		return TrustStale
	case n.likely().UnknownReason() != "":
		return TrustPartial
	case state.Drifted:
		return TrustDrift
	case state.Caveat != "":
		return TrustUnchecked
	default:
		return TrustOK
	}
}

// Headroom is nil if the node's data allows no prediction, or the node does not pin CPUs.
func (n *Node) Headroom() *admission.Headroom { return n.likely().Headroom() }

// LargestByNUMA returns the largest pod of each NUMA node. It is for a node that has a Headroom.
func (n *Node) LargestByNUMA() map[int]admission.Size { return n.likely().LargestByNUMA() }

// FreeCPUs counts the CPUs that could still be pinned.
func (n *Node) FreeCPUs() int64 { return n.likely().FreeCPUs() }

// Allocatable returns the Node's, with CPU in thousandths.
func (n *Node) Allocatable(resource kubelet.Resource) int64 { return n.likely().Allocatable(resource) }

// StrandedBy returns the node's free CPUs that are left once it has taken that many replicas.
func (n *Node) StrandedBy(w *workload.Workload, replicas int) int64 {
	taken := (int64(replicas)*w.Pod.Footprint.MilliCPU + 999) / 1000
	return max(n.FreeCPUs()-taken, 0)
}

// IsMeantFor reports whether the workload selects the node and tolerates its taints. It is NodeShouldRunDaemonPod in
// pkg/controller/daemon/daemon_controller.go.
func (n *Node) IsMeantFor(w *workload.Workload) bool {
	return n.likely().IsSelectedBy(w.Pod) && n.likely().IsToleratedBy(w.Pod)
}

// WhyNotPinned says why a running pod, or one of its containers, has no CPUs of its own. It is empty if they all
// have, and if the pod's spec is not known.
func (c *Cluster) WhyNotPinned(pod *cluster.Pod) string {
	node := c.Node(pod.Node)
	if node == nil || !pod.Active() || pod.Template == nil {
		return ""
	}
	return node.likely().WhyNotPinned(admission.NewPod(pod.HeldAPI()))
}

// without returns the node once the active pods for which leaves is true have ended, and those pods.
func (n *Node) without(leaves func(*cluster.Pod) bool) (changed *Node, left []*cluster.Pod) {
	var names []kubelet.PodName
	for i := range n.Pods {
		if pod := &n.Pods[i]; pod.Active() && leaves(pod) {
			left = append(left, pod)
			names = append(names, pod.Ref.PodName)
		}
	}
	if left == nil {
		return n, nil
	}
	changed = n.with(n.outlook.Without(names))
	gone := sets.New(names...)
	changed.Pods = slices.DeleteFunc(slices.Clone(n.Pods), func(pod cluster.Pod) bool { return gone.Has(pod.Ref.PodName) })
	return changed, left
}

// with returns a copy of the node that has the outlook, and any further pods.
func (n *Node) with(outlook *outlook, pods ...cluster.Pod) *Node {
	changed := *n
	changed.Node = new(*n.Node)
	changed.Pods = append(slices.Clip(n.Pods), pods...)
	changed.outlook = outlook
	return &changed
}

// hugepageWarnings names the hugepages that the kubelet would give a replica, and that the kernel may not have.
func (n *Node) hugepageWarnings(w *workload.Workload, capacity *admission.Capacity) (warnings []string) {
	if n.CNR == nil {
		return nil
	}
	for _, finding := range n.CNR.Findings {
		if finding.Kind != kubelet.HugepagesOverbooked || w.Pod.Footprint.Other[finding.Resource] == 0 {
			continue
		}
		for replica := range capacity.Replicas {
			nodes := capacity.NUMA(replica)
			if finding.NUMA.IsEmpty() || len(nodes) == 0 || slices.ContainsFunc(nodes, finding.NUMA.Contains) {
				warnings = append(warnings, fmt.Sprintf("the kernel has fewer free pages of %s than the kubelet "+
					"counts, so the pod may be admitted and then lack its hugepages", finding.Subject))
				break
			}
		}
	}
	return warnings
}

// KubeletModel is for the oracle, which compares it with the kubelet's own code. The linter keeps the commands from
// it, since a verdict of the kubelet alone passes over every other rule.
func (n *Node) KubeletModel() *admission.Node { return n.likely() }
