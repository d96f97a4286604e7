package admission

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/topology/model"
)

// Facts is what is known of a node.
type Facts struct {
	Topology model.Node
	// Doubt is a reason to distrust Topology that its own conditions do not show.
	Doubt string
	// Object is nil if the Node is missing.
	Object *corev1.Node
	// Tenants is the active pods, of any QoS class. TenantsUnknown is set if some may be missing.
	Tenants        []Tenant
	TenantsUnknown bool
}

// Tenant is a pod that the node runs, or is about to.
type Tenant struct {
	Pod model.PodName
	Footprint
	// Fixed marks a pod that would come straight back, such as a DaemonSet's.
	Fixed bool
}

// Node is a node made ready for many predictions. It is safe for concurrent use.
type Node struct {
	facts Facts
	used  Footprint
	doubt string
	rules rules
	// layout and states are set only without a doubt.
	layout *layout
	states []*state
}

// NewNode never fails: facts that cannot be used make every prediction Unknown.
func NewNode(facts Facts) *Node {
	n := &Node{facts: facts, used: Footprint{Other: model.Amounts{}}}
	for _, tenant := range facts.Tenants {
		n.used.add(tenant.Footprint)
	}
	if n.doubt = cmp.Or(facts.Doubt, doubtOf(facts.Topology)); n.doubt == "" {
		n.doubt = n.prepare()
	}
	return n
}

// Doubt says why nothing can be predicted of the resource managers. It is empty for a sound node.
func (n *Node) Doubt() string { return n.doubt }

// neededConditions must all be True for a prediction.
func neededConditions() []model.ConditionType {
	return []model.ConditionType{model.AgentReady, model.AllocationsCurrent, model.PolicyKnown}
}

func doubtOf(node model.Node) string {
	for _, kind := range neededConditions() {
		if c := node.Condition(kind); c.Status != model.True && c.Reason != "" {
			return fmt.Sprintf("%s is %s (%s)", kind, c.Status, c.Reason)
		} else if c.Status != model.True {
			return fmt.Sprintf("%s is %s", kind, c.Status)
		}
	}
	switch {
	case slices.Contains(node.Taints, model.TaintStale):
		return "its allocations are stale"
	case node.Books == nil:
		return "the kubelet's books are not published"
	}
	return ""
}

func (n *Node) prepare() (doubt string) {
	topology, books := n.facts.Topology, n.facts.Topology.Books
	if object := n.facts.Object; object != nil {
		topology.Settings.Version = cmp.Or(topology.Settings.Version, object.Status.NodeInfo.KubeletVersion)
	}
	if n.rules, doubt = newRules(topology.Settings); doubt != "" {
		return doubt
	}
	l, doubt := newLayout(topology.Machine)
	if doubt != "" {
		return doubt
	} else if slices.Max(l.ids) >= maxNUMANodes && (n.rules.policy != model.PolicyNone || n.rules.pinsMemory) {
		return "the kubelet cannot align to NUMA ids above 63"
	}
	start := &state{devices: l.addDevices(books, n.rules.policy != model.PolicyNone)}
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

func statesOfMemory(l *layout, start *state, books *model.Books) (states []*state) {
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
	if books := n.facts.Topology.Books; n.rules.pinsMemory && len(p.whole.memory) > 0 && (books.MemoryUndetermined || len(books.MemoryOutcomes) > maxStates) {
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
