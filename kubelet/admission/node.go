package admission

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// Snapshot is what is known of a node.
type Snapshot struct {
	Topology kubelet.Node
	// UnknownReason is a reason to distrust Topology that its own conditions do not show.
	UnknownReason string
	// Object is nil if the Node is missing.
	Object *corev1.Node
	// Pods is the active pods, of any QoS class. TenantsUnknown is set if some may be missing.
	Pods        []BoundPod
	PodsUnknown bool
}

// BoundPod is a pod that the node runs, or is about to.
type BoundPod struct {
	Pod kubelet.PodName
	Footprint
	// Fixed marks a pod that would come straight back, such as a DaemonSet's.
	Fixed bool
}

// Node is a node made ready for many predictions. It is safe for concurrent use.
type Node struct {
	facts Snapshot
	used  Footprint
	doubt string
	rules rules
	// layout and states are set only without a doubt.
	layout *layout
	states []*state
}

// NewNode never fails: facts that cannot be used make every prediction Unknown.
func NewNode(facts Snapshot) *Node {
	n := &Node{facts: facts, used: Footprint{Other: kubelet.Amounts{}}}
	for _, tenant := range facts.Pods {
		n.used.add(tenant.Footprint)
	}
	if n.doubt = cmp.Or(facts.UnknownReason, doubtOf(facts.Topology)); n.doubt == "" {
		n.doubt = n.prepare()
	}
	return n
}

// UnknownReason says why nothing can be predicted of the resource managers. It is empty for a sound node.
func (n *Node) UnknownReason() string { return n.doubt }

// neededConditions must all be True for a prediction.
func neededConditions() []kubelet.ConditionType {
	return []kubelet.ConditionType{kubelet.AgentReady, kubelet.AllocationsCurrent, kubelet.PolicyKnown}
}

func doubtOf(node kubelet.Node) string {
	for _, kind := range neededConditions() {
		if c := node.Condition(kind); c.Status != kubelet.True && c.Reason != "" {
			return fmt.Sprintf("%s is %s (%s)", kind, c.Status, c.Reason)
		} else if c.Status != kubelet.True {
			return fmt.Sprintf("%s is %s", kind, c.Status)
		}
	}
	switch {
	case slices.Contains(node.Taints, kubelet.TaintStale):
		return "its allocations are stale"
	case node.Allocations == nil:
		return "the kubelet's books are not published"
	}
	return ""
}

func (n *Node) prepare() (doubt string) {
	topology, books := n.facts.Topology, n.facts.Topology.Allocations
	if object := n.facts.Object; object != nil {
		topology.Config.Version = cmp.Or(topology.Config.Version, object.Status.NodeInfo.KubeletVersion)
	}
	if n.rules, doubt = newRules(topology.Config); doubt != "" {
		return doubt
	}
	l, doubt := newLayout(topology.Machine)
	if doubt != "" {
		return doubt
	} else if slices.Max(l.ids) >= maxNUMANodes && (n.rules.policy != kubelet.PolicyNone || n.rules.pinsMemory) {
		return "the kubelet cannot align to NUMA ids above 63"
	}
	start := &state{devices: l.addDevices(books, n.rules.policy != kubelet.PolicyNone)}
	if n.rules.pinsCPUs {
		if start.cpus, doubt = l.addCPUs(topology.Machine, books); doubt != "" {
			return doubt
		}
	}
	start.reusableCPUs, start.reusableDevices = make(cpuPool, len(start.cpus)), make([]int64, len(start.devices))
	states := []*state{start}
	if n.rules.pinsMemory {
		if doubt = l.addMemory(books.Memory); doubt != "" {
			return doubt
		}
		states = statesOfMemory(l, start, books)
	}
	if object := n.facts.Object; object != nil {
		for i, kind := range l.deviceKinds {
			l.deviceKinds[i].hidden = Value(object.Status.Capacity[corev1.ResourceName(kind.resource)]) > total(kind.counts)
		}
	}
	n.layout, n.states = l, states
	return ""
}

func statesOfMemory(l *layout, start *state, books *kubelet.Allocations) (states []*state) {
	if len(books.MemoryOutcomes) == 0 || len(books.MemoryOutcomes) > maxStates {
		return []*state{start.withMemory(l, books.Memory)}
	}
	for _, outcome := range books.MemoryOutcomes {
		states = append(states, start.withMemory(l, outcome))
	}
	return distinct(states)
}

// doubtAbout says why this pod cannot be played on the node.
func (n *Node) doubtAbout(p *Pod) string {
	if n.doubt != "" {
		return n.doubt
	}
	if books := n.facts.Topology.Allocations; n.rules.pinsMemory && len(p.whole.memory) > 0 && (books.MemoryUndetermined || len(books.MemoryOutcomes) > maxStates) {
		return "the kubelet has too many orders in which to release ended pods' memory"
	}
	if doubt := n.rules.podLevelDoubt(); p.podLevel && doubt != "" {
		return doubt
	}
	if p.unsafeSysctl != "" {
		return fmt.Sprintf("whether the kubelet allows the sysctl %s is not published", p.unsafeSysctl)
	}
	object := n.facts.Object
	if object == nil {
		return ""
	}
	if ready := conditionOf(object, corev1.NodeReady); ready != "" && ready != corev1.ConditionTrue {
		return "the Node is not ready"
	}
	for _, wanted := range p.whole.devices {
		name := corev1.ResourceName(wanted.resource)
		if n.layout.deviceKind(wanted.resource) == nil && Value(object.Status.Capacity[name]) > Value(object.Status.Allocatable[name]) {
			return fmt.Sprintf("no healthy %s device is published", name)
		}
	}
	return ""
}
