package planner

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/configchange"
)

// This file says how each kubelet would start with another configuration. reconfigurepods.go says what becomes of its pods.

// Reconfigured is one node's answer for a change of its kubelet's configuration.
type Reconfigured struct {
	Node *Node
	// Unknown says why there is no answer.
	Unknown string
	// Setup is what the kubelet runs with now.
	Setup *kubelet.Setup
	// Attempt is nil only beside Unknown. The rest is set only if it has no errors, and Unknown is empty.
	*configchange.Attempt
	// Change is what was tried. TryPinning may leave its topology policy and scope for Change.Under to set.
	Change configchange.Change
	// Unmodelled is the fields that change, and of whose new values it is not known whether the kubelet starts with them.
	Unmodelled []kubelet.UnmodelledField
	Needs      kubelet.Needs
	// Status has the Node's new capacity and allocatable.
	Status corev1.NodeStatus
	// Pods is ordered by name.
	Pods []PodFate

	minor int
	// emptied is the node as the kubelet starts without checkpoints, and empty is its model.
	emptied kubelet.Node
	empty   *admission.Node
	search  nodeSearch
}

// Starts reports whether the kubelet is known to start.
func (r *Reconfigured) Starts() bool { return r.empty != nil }

// IsNewerThanModelled reports whether the kubelet may have rules that are not known here.
func (r *Reconfigured) IsNewerThanModelled() bool { return r.minor > kubelet.NewestMinor }

// start is how the kubelets of one class start.
type start struct {
	change  configchange.Change
	attempt configchange.Attempt
	// memory is the capacity of the machine on which it was worked out.
	memory int64

	// The rest is set only if the attempt has no errors.
	config   kubelet.Config
	features kubelet.Features
	cpus     kubelet.IDSet
	problem  string
	// turnsGateOff is set if the Node may declare fewer features afterwards.
	turnsGateOff bool
}

func newStart(k *configchange.Kubelet, change configchange.Change) *start {
	s := &start{change: change, attempt: k.Try(change), memory: k.Host.Machine.MemoryCapacity()}
	if len(s.attempt.Errors) > 0 {
		return s
	}
	settings := &s.attempt.Settings
	s.config = settings.Config(k.Host.Version)
	s.features = s.config.Features()
	reserved := kubelet.Value(settings.Reservation(kubelet.CPU, 0, s.features))
	s.cpus, s.problem = admission.CPUsAtStart(k.Host.Machine, s.config, int(reserved))
	minor, _ := s.config.MinorVersion()
	s.turnsGateOff = settings.TurnsGateOff(&k.Settings, minor)
	return s
}

// under returns the start with another topology policy and scope, or nil if those need further changes.
func (s *start) under(k *configchange.Kubelet, pinning configchange.Pinning) *start {
	attempt, starts := k.StartsUnder(pinning, s.attempt)
	if !starts {
		return nil
	}
	aligned := *s
	aligned.attempt = attempt
	aligned.config.Policy, aligned.config.Scope = pinning.Policy, pinning.Scope
	return &aligned
}

// Try answers for each node, in the order of the cluster's Nodes.
func (k *Kubelets) Try(change configchange.Change) []Reconfigured {
	startOf := func(n *runningNode) *start { return newStart(&n.kubelet, change) }
	allowance := allowanceOfOrders + allowanceOfOrdersOfNode*kubelet.Steps(len(k.nodes))
	return k.try(configQuestion{startOfClass: startOf, startOfNode: startOf, allowance: allowance})
}

// TryPinning is Try for the change that takes each kubelet to those policies. The question is one of so many, among
// which the allowance of work is divided. otherScope is optional: it is the answers for the same but the scope.
func (k *Kubelets) TryPinning(pinning configchange.Pinning, questions int, otherScope []Reconfigured) []Reconfigured {
	startOfNode := func(n *runningNode) *start { return newStart(&n.kubelet, n.kubelet.ChangeTo(pinning)) }
	startOfClass := func(n *runningNode) *start {
		unaligned := k.unaligned.get(managersOn{n.class, pinning.PinsMemory}, func() *start {
			noPolicy := configchange.Pinning{Policy: kubelet.PolicyNone, Scope: kubelet.ScopeContainer, PinsMemory: pinning.PinsMemory}
			return newStart(&n.kubelet, n.kubelet.ChangeTo(noPolicy))
		})
		if aligned := unaligned.under(&n.kubelet, pinning); aligned != nil {
			return aligned
		}
		return startOfNode(n)
	}
	allowance := allowanceOfOrders / kubelet.Steps(questions)
	return k.try(configQuestion{startOfClass: startOfClass, startOfNode: startOfNode, allowance: allowance, otherScope: otherScope})
}

// configQuestion is one configuration to try on every node.
type configQuestion struct {
	// startOfClass is asked once for each class, and startOfNode for each node whose exact memory makes a difference.
	startOfClass, startOfNode func(*runningNode) *start
	// allowance bounds the search through the orders of the pods, on all nodes together.
	allowance  kubelet.Steps
	otherScope []Reconfigured
}

func (k *Kubelets) try(q configQuestion) []Reconfigured {
	var starts memo[string, *start]
	answers := make([]Reconfigured, len(k.nodes))
	newSearches := make([]nodeSearch, len(k.nodes))
	cluster.InParallel(len(answers), func(i int) {
		n, r := &k.nodes[i], &answers[i]
		if n.unknown != "" {
			*r = Reconfigured{Node: n.Node, Unknown: n.unknown}
			return
		}
		s := starts.get(n.class, func() *start { return q.startOfClass(k.firstOf[n.class]) })
		if machine := n.kubelet.Host.Machine; machine.MemoryCapacity() != s.memory && !s.attempt.HoldsFor(machine) {
			s = q.startOfNode(n)
		}
		switch *r = k.restart(n, s); {
		case !r.Starts():
		case q.otherScope != nil && q.otherScope[i].Starts() && !q.otherScope[i].search.DependsOnScope():
			r.search = q.otherScope[i].search
		default:
			r.search = nodeSearch{n.comeback(r.empty), n.class, s.turnsGateOff}
			newSearches[i] = r.search
		}
	})
	k.search(newSearches, q.allowance)
	cluster.InParallel(len(answers), func(i int) {
		if answers[i].Starts() {
			k.nodes[i].addFates(&answers[i])
		}
	})
	return answers
}

// restart fills in all but the pods' fates.
func (k *Kubelets) restart(n *runningNode, s *start) Reconfigured {
	r := Reconfigured{Node: n.Node, Setup: &n.kubelet.Setup, Attempt: &s.attempt, Change: s.change, Unknown: s.problem, minor: n.minor}
	if len(s.attempt.Errors) > 0 || s.problem != "" {
		return r
	}
	present := n.CNR.Node
	allocations := n.freeDevices
	allocations.CPUs = s.cpus
	var err error
	allocations.Memory, err = s.config.MemoryAtStart(present.Machine)
	if err != nil {
		r.Unknown = err.Error()
		return r
	}
	r.emptied = kubelet.Node{Name: n.Name, Machine: present.Machine, Config: s.config, Allocations: &allocations}
	r.Status = r.Settings.NodeStatusAfter(&n.kubelet.Settings, n.Object.Status, s.features)
	empty := admission.NewNode(k.cluster.snapshotOf(r.object(), withSoundConditions(r.emptied)))
	if r.Unknown = empty.UnknownReason(); r.Unknown != "" {
		return r
	}
	r.empty = empty
	present.Config = n.config
	r.Needs = kubelet.NeedsOfChange(present, r.emptied, n.hasPinnedInit)
	r.Unmodelled = s.change.UnmodelledChanges(r.Setup)
	for _, unmodelled := range r.Unmodelled {
		if unmodelled.NeedsDrain {
			r.Needs.AddDrain(unmodelled.Field.String() + " changes")
		}
	}
	return r
}

// object returns the Node as it is after the change.
func (r *Reconfigured) object() *corev1.Node {
	object := *r.Node.Object
	object.Status = r.Status
	return &object
}

func (c *Cluster) snapshotOf(object *corev1.Node, topology kubelet.Node) admission.Snapshot {
	return admission.Snapshot{
		Topology:             topology,
		Object:               object,
		FeaturesUnknown:      c.Lacks(cluster.PartNodeFeatures),
		PodsUnknown:          c.Lacks(cluster.PartPods),
		DeviceClasses:        c.shared.deviceClasses,
		DeviceClassesUnknown: c.Lacks(cluster.PartDeviceClasses),
		CPUCache:             c.shared.cpuCache,
	}
}

func withSoundConditions(node kubelet.Node) kubelet.Node {
	node.Conditions = nil
	for _, kind := range []kubelet.ConditionType{kubelet.AgentReady, kubelet.AllocationsCurrent, kubelet.PolicyKnown} {
		node.Conditions = append(node.Conditions, kubelet.Condition{Type: kind, Status: kubelet.True})
	}
	return node
}
