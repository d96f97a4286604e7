package planner

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Pinning is what a pod has of its own.
type Pinning struct {
	CPUs   bool `json:"cpus"`
	Memory bool `json:"memory"`
	// Aligned is true if each running container with CPUs of its own is aligned, and false if any container is not.
	// It is nil where that is not known, as for a pod of which a part is not pinned.
	Aligned *bool `json:"aligned,omitempty"`
}

// PodFate is what becomes of a pod if the node's pods come back in any order.
type PodFate struct {
	Pod *cluster.Pod
	Now Pinning
	// Fate's events have indexes among the node's fates.
	admission.Fate
}

type returningPod struct {
	*cluster.Pod
	model *admission.Pod
	now   Pinning
}

// readPods keeps the pods that would come back.
func (n *runningNode) readPods(models *memo[*corev1.PodTemplateSpec, *admission.Pod]) error {
	pinnings := n.pinnings()
	n.pods = make([]returningPod, 0, len(n.Pods))
	for i := range n.Pods {
		pod := &n.Pods[i]
		if !pod.Active() || pod.Terminating || n.outlook.IsDoomed(pod.Ref.PodName) {
			continue
		}
		if pod.Template == nil {
			return errors.New("its pods' specs are not in the input")
		}
		model := models.get(pod.Template, func() *admission.Pod { return admission.NewRunningPod(pod.API()) })
		if pod.HasStuckResize() {
			// A restarted kubelet admits the pod at the size that it has, and a new pod does not inherit the resize.
			model = admission.NewRunningPod(pod.HeldAPI())
		}
		now, isAssigned := pinnings[pod.Ref.PodName]
		n.hasPinnedInit = n.hasPinnedInit || isAssigned && slices.ContainsFunc(pod.Template.Spec.InitContainers, runsToItsEnd)
		n.pods = append(n.pods, returningPod{pod, model, now})
	}
	return nil
}

func runsToItsEnd(initContainer corev1.Container) bool { return !kubelet.IsSidecar(&initContainer) }

func (n *runningNode) pinnings() map[kubelet.PodName]Pinning {
	holders := n.CNR.Allocations.Pods
	if len(holders) == 0 {
		return nil
	}
	locator := kubelet.NewLocator(n.CNR.Node)
	pinnings := make(map[kubelet.PodName]Pinning, len(holders))
	for _, holder := range holders {
		var pinning Pinning
		isMisaligned, isUndecided := false, false
		for _, container := range holder.Containers {
			alignment := locator.Alignment(locator.Locate(holder, container))
			isMisaligned = isMisaligned || alignment.IsMisaligned()
			if !container.Init {
				pinning.CPUs = pinning.CPUs || !container.CPUs.IsEmpty()
				pinning.Memory = pinning.Memory || len(container.Memory) > 0
				isUndecided = isUndecided || !container.CPUs.IsEmpty() && alignment.Known() == nil
			}
		}
		if isMisaligned || pinning.CPUs && !isUndecided {
			pinning.Aligned = new(!isMisaligned)
		}
		pinnings[holder.Pod.PodName] = pinning
	}
	return pinnings
}

// Pinnings returns what each pod has now, on the nodes on which a configuration can be tried.
func (k *Kubelets) Pinnings(yield func(Pinning) bool) {
	for i := range k.nodes {
		for _, pod := range k.nodes[i].pods {
			if k.nodes[i].unknown == "" && !yield(pod.now) {
				return
			}
		}
	}
}

func (n *runningNode) comeback(empty *admission.Node) *admission.Comeback {
	models := make([]*admission.Pod, len(n.pods))
	for i := range n.pods {
		models[i] = n.pods[i].model
	}
	return admission.NewComeback(empty, models)
}

// nodeSearch is zero for a node whose kubelet is not known to start.
type nodeSearch struct {
	*admission.Comeback
	class        string
	turnsGateOff bool
}

// These bound the search through the orders in which pods may come back. One run of try-config gets about a second of work.
// With a file, each node adds enough for one order of 30 pods. A comparison of policies does not get that addition, which
// would be too little for each policy to prove anything.
const (
	allowanceOfOrders       = 200_000 * admission.PlaySteps
	allowanceOfOrdersOfNode = 30 * admission.PlaySteps
)

// search spends the allowance first on whether any pod is refused, and then on each pod's fate. Nodes that are alike
// share one search.
func (k *Kubelets) search(nodes []nodeSearch, allowance kubelet.Steps) {
	keys := make([]string, len(nodes))
	cluster.InParallel(len(nodes), func(i int) {
		if nodes[i].Comeback != nil && !nodes[i].KnowsAll() {
			keys[i] = nodes[i].Key()
		}
	})
	type identity struct{ class, key string }
	leaders := map[identity]*admission.Comeback{}
	var distinct []*admission.Comeback
	for i, node := range nodes {
		if id := (identity{node.class, keys[i]}); id.key != "" && leaders[id] == nil {
			leaders[id] = node.Comeback
			distinct = append(distinct, node.Comeback)
		}
	}
	allowance = k.searchInRounds(distinct, (*admission.Comeback).KnowsVerdict, allowance)
	k.searchInRounds(distinct, (*admission.Comeback).KnowsAll, allowance)
	for i, node := range nodes {
		if keys[i] != "" {
			node.Adopt(leaders[identity{node.class, keys[i]}])
		}
	}
}

// searchInRounds gives the open searches equal shares that grow fourfold, so that a hard node cannot starve the easy
// ones. It returns what is left of the allowance.
func (k *Kubelets) searchInRounds(all []*admission.Comeback, isDone func(*admission.Comeback) bool, left kubelet.Steps) kubelet.Steps {
	open := affordable(slices.DeleteFunc(slices.Clone(all), isDone), left)
	for last, wanted := kubelet.Steps(-1), 256*admission.PlaySteps; len(open) > 0; wanted *= 4 {
		share := min(wanted, max(left, 0)/kubelet.Steps(len(open)))
		if share <= last {
			break
		}
		spent := make([]kubelet.Steps, len(open))
		cluster.InParallel(len(open), func(i int) {
			k.cluster.simulate(nil, func(sim *admission.Simulator) { spent[i] = open[i].Search(sim, share) })
		})
		for _, steps := range spent {
			left -= steps
		}
		last, open = share, slices.DeleteFunc(open, isDone)
	}
	return left
}

// affordable returns as many of the searches as the allowance has one order for.
func affordable(searches []*admission.Comeback, allowance kubelet.Steps) []*admission.Comeback {
	for i, search := range searches {
		allowance -= search.StepsOfOneOrder()
		if allowance < 0 {
			return searches[:i]
		}
	}
	return searches
}

func (n *runningNode) addFates(r *Reconfigured) {
	search := r.search
	r.Pods = make([]PodFate, len(n.pods))
	for i, fate := range search.Fates() {
		pod := &n.pods[i]
		if fate.Aligned != nil && *fate.Aligned && len(pod.Template.Spec.ResourceClaims) > 0 {
			// DRA chooses the pod's devices, and the kubelet does not align to them.
			fate.Aligned = nil
		}
		if search.turnsGateOff && fate.Outcome == admission.Admit && pod.model.NeedsDeclaredFeature() {
			fate.Outcome, fate.Reason = admission.Unknown, "it needs a feature of the kubelet's, and a feature gate is turned off"
		}
		if fate.Outcome != admission.Admit && !r.Needs.Drain && r.changesOtherHandlers() {
			r.Needs.AddDrain("a restarted kubelet admits its running pods again, and ends those that it refuses")
		}
		r.Pods[i] = PodFate{Pod: pod.Pod, Now: pod.now, Fate: fate}
	}
}

// changesOtherHandlers reports whether the kubelet may refuse a running pod for other reasons than its managers'.
func (r *Reconfigured) changesOtherHandlers() bool {
	changesSysctls := !slices.Equal(r.Setup.Settings.AllowedUnsafeSysctls, r.Settings.AllowedUnsafeSysctls)
	return r.search.LacksAllocatable() || r.search.turnsGateOff || changesSysctls
}

// After returns the cluster once the changes are made. Only the nodes whose kubelets start take pods. Where a node is
// drained, its pods come back from large to small, and those that are refused stay away.
func (k *Kubelets) After(answers []Reconfigured) *Cluster {
	c := *k.cluster
	c.Nodes = slices.Clone(c.Nodes)
	cluster.InParallel(len(c.Nodes), func(i int) {
		switch r := &answers[i]; {
		case !r.Starts():
		case r.Needs.Drain:
			c.Nodes[i] = c.refilled(&k.nodes[i], r)
		default:
			c.Nodes[i] = c.restarted(r)
		}
	})
	return c.Select(func(n *Node) bool {
		i, _ := c.indexOf(n.Name)
		return answers[i].Starts()
	})
}

// restarted returns the node with its pods where they are.
func (c *Cluster) restarted(r *Reconfigured) *Node {
	node, report := *r.Node.Node, *r.Node.CNR
	allocations := *report.Allocations
	allocations.CPUs = r.emptied.Allocations.CPUs
	report.Config, report.Allocations = r.emptied.Config, &allocations
	report.Node = withSoundConditions(report.Node)
	node.Object, node.CNR = r.object(), &report
	return c.newNode(&node, r.Node.outlook.devices, c.shared.hasAgents)
}

func (c *Cluster) refilled(n *runningNode, r *Reconfigured) *Node {
	pods := slices.Clone(n.pods)
	slices.SortStableFunc(pods, func(a, b returningPod) int { return admission.CompareSize(b.model, a.model) })
	state := r.empty
	var bound []admission.BoundPod
	var none kubelet.Steps
	c.simulate(&none, func(sim *admission.Simulator) {
		for _, pod := range pods {
			if state.UnknownReason() == "" && state.Manages(pod.model) {
				result := sim.Admit(state, pod.model)
				switch result.Outcome {
				case admission.Reject:
					continue
				case admission.Unknown:
					state = state.WithUnknownManagers("it is not known where its pods would be: " + result.Verdict().Explanation)
				default:
					state = result.Apply(pod.Ref)
				}
				if state.ChangesAtStart(pod.model) {
					state = state.Start(pod.Ref)
				}
			}
			bound = append(bound, admission.BoundPod{Pod: pod.Ref.PodName, Footprint: pod.model.Footprint, Fixed: pod.BelongsToItsNode()})
		}
	})
	node := n.with(&outlook{placement.SettledOutlook(state.WithPods(bound)), n.outlook.devices})
	node.Object = r.object()
	return node
}
