package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/configchange"
)

// This file makes a cluster's kubelets ready for trying configurations on them.

// Kubelets is a cluster's kubelets, made ready for trying configurations on them.
type Kubelets struct {
	cluster *Cluster
	// nodes has an entry for each of the cluster's Nodes.
	nodes []runningNode
	// firstOf has the node that stands for each class, so that no answer depends on which goroutine comes first.
	firstOf map[string]*runningNode
	// unaligned has each class's start with its managers on and no topology policy. Most policies need no more than that.
	unaligned memo[managersOn, *start]
}

type managersOn struct {
	class      string
	pinsMemory bool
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
	// hasPinnedInit is set if a pod with an assignment has an init container that is not a sidecar.
	hasPinnedInit bool
}

// Kubelets needs the templates of all pods.
func (c *Cluster) Kubelets() *Kubelets {
	k := &Kubelets{cluster: c, nodes: make([]runningNode, len(c.Nodes)), firstOf: map[string]*runningNode{}}
	var gates kubelet.GateCache
	var setups memo[kubelet.EncodedSetup, *decodedSetup]
	var models memo[*corev1.PodTemplateSpec, *admission.Pod]
	cluster.InParallel(len(k.nodes), func(i int) {
		n := &k.nodes[i]
		n.Node = c.Nodes[i]
		if err := c.whyNothingCanBeTried(n.Node); err != nil {
			n.unknown = err.Error()
		} else if err := cmp.Or(n.readKubelet(&setups, &gates), n.readPods(&models)); err != nil {
			n.unknown = err.Error()
		}
	})
	for i := range slices.Backward(k.nodes) {
		k.firstOf[k.nodes[i].class] = &k.nodes[i]
	}
	return k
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

func (n *runningNode) readKubelet(setups *memo[kubelet.EncodedSetup, *decodedSetup], gates *kubelet.GateCache) error {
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
		GateCache: gates,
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
