package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/configchange"
)

// This file says how each kubelet would start with another configuration. reconfigurepods.go says what becomes of its pods.

// Kubelets is a cluster's kubelets, made ready for trying configurations on them.
type Kubelets struct {
	cluster *Cluster
	// nodes has an entry for each of the cluster's Nodes.
	nodes []runningNode
}

// runningNode is what is the same for every configuration that is tried on a node.
type runningNode struct {
	*Node
	// unknown says why nothing can be tried on the node. The rest is set only if it is empty.
	unknown string
	kubelet configchange.Kubelet
	minor   int
	// config is what the kubelet runs with now.
	config kubelet.Config
	// class is equal for nodes that differ in nothing that a kubelet's start depends on, but for small amounts of memory.
	class string
	// freeDevices is the allocations of the emptied node, but for CPUs and memory.
	freeDevices kubelet.Allocations
	pods        []returningPod
}

// Reconfigured is one node's answer for a change of its kubelet's configuration.
type Reconfigured struct {
	Node *Node
	// Unknown says why there is no answer.
	Unknown string
	// Setup is what the kubelet runs with now.
	Setup *kubelet.Setup
	// Attempt is nil only beside Unknown. The rest is set only if it has no errors, and Unknown is empty.
	*configchange.Attempt
	Change configchange.Change
	// Unmodelled is the fields that change, and of whose new values it is not known whether the kubelet starts with them.
	Unmodelled []kubelet.UnmodelledField
	Needs  kubelet.Needs
	// Status has the Node's new capacity and allocatable.
	Status corev1.NodeStatus
	// Pods is ordered by name.
	Pods []PodFate

	minor int
	// emptied is the node as the kubelet starts without checkpoints, and empty is its model.
	emptied kubelet.Node
	empty   *admission.Node
}

// Starts reports whether the kubelet is known to start.
func (r *Reconfigured) Starts() bool { return r.empty != nil }

// IsNewerThanModelled reports whether the kubelet may have rules that are not known here.
func (r *Reconfigured) IsNewerThanModelled() bool { return r.minor > kubelet.NewestMinor }

// Kubelets needs the templates of all pods.
func (c *Cluster) Kubelets() *Kubelets {
	k := &Kubelets{cluster: c, nodes: make([]runningNode, len(c.Nodes))}
	var setups memo[kubelet.EncodedSetup, *decodedSetup]
	var models memo[*corev1.PodTemplateSpec, *admission.Pod]
	cluster.InParallel(len(k.nodes), func(i int) {
		n := &k.nodes[i]
		n.Node = c.Nodes[i]
		if err := c.whyNothingCanBeTried(n.Node); err != nil {
			n.unknown = err.Error()
		} else if err := cmp.Or(n.readKubelet(&setups), n.readPods(&models)); err != nil {
			n.unknown = err.Error()
		}
	})
	return k
}

// memo works out each key's value once. It is safe for concurrent use.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, workOut func() V) V {
	value, found := m.values.Load(key)
	if !found {
		value, _ = m.values.LoadOrStore(key, sync.OnceValue(workOut))
	}
	return value.(func() V)()
}

func (c *Cluster) whyNothingCanBeTried(n *Node) error {
	trust, cause := n.Trust()
	switch {
	case !trust.AllowsPrediction():
		return errors.New(cmp.Or(cause, "its data is "+string(trust)))
	case n.Object == nil:
		return errors.New("its Node is missing")
	case c.Lacks(cluster.PartPods):
		return errors.New("its pods could not all be read")
	case n.CNR.Setup != "":
		return nil
	case n.CNR.Config.UnknownSettings() != nil:
		return errors.New("its agent cannot read the kubelet's configuration, or is older than v0.3.0: see its condition PolicyKnown")
	default:
		return errors.New("its agent does not publish the kubelet's reservations: upgrade it to v0.3.0 or later")
	}
}

// decodedSetup is shared by the nodes that have published the same.
type decodedSetup struct {
	kubelet.Setup
	// class leaves out the digests, since some pools give each kubelet its own address.
	class kubelet.EncodedSetup
}

// decodeSetup returns nil for one that is damaged.
func decodeSetup(encoded kubelet.EncodedSetup) *decodedSetup {
	setup, err := encoded.Decode()
	if err != nil {
		return nil
	}
	shared := setup
	shared.Digests = nil
	return &decodedSetup{Setup: setup, class: kubelet.EncodedSetup(plainjson.Encode(shared))}
}

func (n *runningNode) readKubelet(setups *memo[kubelet.EncodedSetup, *decodedSetup]) error {
	topology := &n.CNR.Node
	setup := setups.get(topology.Setup, func() *decodedSetup { return decodeSetup(topology.Setup) })
	version := cmp.Or(topology.Config.Version, n.Object.Status.NodeInfo.KubeletVersion)
	if setup == nil {
		return errors.New("what its CustomNodeResource says of the kubelet's configuration is damaged")
	}
	n.config = setup.Settings.Config(version)
	minor, known := n.config.MinorVersion()
	if !known {
		return errors.New("its kubelet's version is not known")
	}
	n.kubelet = configchange.Kubelet{Setup: setup.Setup, Host: kubelet.Host{
		Machine: topology.Machine, Version: version, CgroupV1: topology.Kernel.CgroupV1, SwapIsOn: topology.Kernel.SwapIsOn,
	}}
	n.minor = minor
	n.freeDevices = admission.DevicesAtStart(topology.Allocations)

	class := fmt.Append(nil, setup.class, version, topology.Kernel, admission.CPULayoutKey(topology.Machine))
	for _, numa := range topology.Machine.NUMA {
		class = strconv.AppendInt(append(class, ';'), int64(numa.ID), 10)
		for _, resource := range numa.Memory.Resources() {
			amount := numa.Memory[resource]
			if resource == kubelet.Memory {
				amount >>= 30 // The kernel's count differs by a few pages from one boot to the next.
			}
			class = strconv.AppendInt(append(class, resource...), amount, 10)
		}
	}
	n.class = string(class)
	if setup.FilesOnly {
		return n.checkFilesAgainstKubelet()
	}
	return nil
}

// checkFilesAgainstKubelet fails if what the kubelet does shows that flags override its files.
func (n *runningNode) checkFilesAgainstKubelet() error {
	settings, stated, running := &n.kubelet.Settings, n.config, n.CNR.Config
	implied := settings.NodeStatusAfter(settings, n.Object.Status, stated.Features()).Allocatable
	const remedy = ", so flags override them: move those flags into the file, or let the agent read /configz"
	if stated.CPUManager != running.CPUManager || stated.MemoryManager != running.MemoryManager {
		return errors.New("its kubelet runs other managers than its files name" + remedy)
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		if !implied[name].Equal(n.Object.Status.Allocatable[name]) {
			return fmt.Errorf("its kubelet's files do not give the Node's allocatable %s%s", name, remedy)
		}
	}
	return nil
}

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

// Try answers for each node, in the order of the cluster's Nodes. changeFor gives the change for a kubelet, and is
// asked once for all that are alike. The question is one of so many, among which the allowance of work is divided.
func (k *Kubelets) Try(changeFor func(*configchange.Kubelet) configchange.Change, questions int) []Reconfigured {
	// The first node of each class stands for it, so that the answer does not depend on which goroutine comes first.
	first := map[string]*runningNode{}
	for i := range slices.Backward(k.nodes) {
		first[k.nodes[i].class] = &k.nodes[i]
	}
	var starts memo[string, *start]
	answers := make([]Reconfigured, len(k.nodes))
	searches := make([]nodeSearch, len(k.nodes))
	cluster.InParallel(len(answers), func(i int) {
		n := &k.nodes[i]
		answers[i] = Reconfigured{Node: n.Node, Unknown: n.unknown}
		if n.unknown != "" {
			return
		}
		s := starts.get(n.class, func() *start { return newStart(&first[n.class].kubelet, changeFor(&first[n.class].kubelet)) })
		if machine := n.kubelet.Host.Machine; machine.MemoryCapacity() != s.memory && !s.attempt.HoldsFor(machine) {
			s = newStart(&n.kubelet, s.change)
		}
		answers[i] = k.restart(n, s)
		if answers[i].Starts() {
			searches[i] = nodeSearch{n.comeback(answers[i].empty), n.class, s.turnsGateOff}
		}
	})
	k.search(searches, questions)
	cluster.InParallel(len(answers), func(i int) {
		if answers[i].Starts() {
			k.nodes[i].addFates(&answers[i], searches[i])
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
	r.Needs = kubelet.NeedsOfChange(present, r.emptied)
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
