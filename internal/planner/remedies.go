package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file finds the changes that would let a pod onto one node. None breaks a rule that Room applies.

// Rejection is why a node's kubelet turns a pod away.
type Rejection struct {
	// IsOnRecord is set if the rest speaks of the agent's record of the node at that time, and not of the present.
	IsOnRecord bool
	Config     kubelet.Config
	Verdict    admission.Verdict
	Obstacles  []admission.Obstacle
}

// Explain plays the workload's pod on the node. rejected is nil, or a pod of the workload that the node has rejected.
func (n *Node) Explain(w *workload.Workload, rejected *cluster.Pod) Rejection {
	state := n.likely()
	rejection := Rejection{Config: n.Topology().Config}
	// The record is trusted only if it leads to the rejection that happened.
	if record, found := n.recordOf(rejected); found {
		if past := state.AsRejected(record); past.PredictBound(w.Pod).Reason == rejected.Stuck.Reason {
			state = past
			rejection = Rejection{IsOnRecord: true, Config: record.Config}
		}
	}
	rejection.Verdict = state.PredictBound(w.Pod)
	if rejection.Verdict.Shortage != nil {
		rejection.Obstacles = state.Obstacles(rejection.Verdict.Shortage)
	}
	return rejection
}

// recordOf finds the agent's record of the node just before it rejected the pod.
func (n *Node) recordOf(pod *cluster.Pod) (kubelet.Rejection, bool) {
	if pod == nil || pod.Phase != corev1.PodFailed {
		return kubelet.Rejection{}, false
	}
	seen := kubelet.PodFromAPI(pod.API())
	seen.Ref = pod.Ref
	seen.Created = pod.Stuck.Created
	seen.RejectionReason = pod.Stuck.Reason
	return n.Topology().RejectionOf(seen)
}

// FitsByTotals reports whether the stock scheduler's filters are known to pass the pod here. Autoscalers go by them.
func (n *Node) FitsByTotals(w *workload.Workload) bool { return n.likely().FitsByTotals(w.Pod) }

// NearestMiss returns the node with the most free CPUs among those that lack only resources, or nil. It takes a node
// that can never fit the pod only if all of them are such, and then returns their names too.
func (c *Cluster) NearestMiss(w *workload.Workload, rooms []NodeRoom) (nearest *Node, neverFits []string) {
	var misses []*Node
	for _, room := range rooms {
		if node := c.Node(room.Node); room.RejectedBy == admission.Kubelet && node.likely().Schedulable(w.Pod) {
			misses = append(misses, node)
		}
	}
	if misses == nil {
		return nil, nil
	}
	byFreeCPUs := func(a, b *Node) int { return cmp.Compare(a.FreeCPUs(), b.FreeCPUs()) }
	if nearest = slices.MaxFunc(misses, byFreeCPUs); !nearest.NeverFits(w) {
		return nearest, nil
	}
	isNever := make([]bool, len(misses))
	cluster.InParallel(len(misses), func(i int) { isNever[i] = misses[i].NeverFits(w) })
	var possible []*Node
	for i, node := range misses {
		neverFits = append(neverFits, node.Name)
		if !isNever[i] {
			possible = append(possible, node)
		}
	}
	if possible != nil {
		return slices.MaxFunc(possible, byFreeCPUs), nil
	}
	return nearest, neverFits
}

// NeverFits reports whether the node lacks the resources for the workload's pod, whatever other pods come or go.
func (n *Node) NeverFits(w *workload.Workload) bool { return n.likely().NeverAdmits(w.Pod) }

// Wait is a node that will take a pod once some pods that are terminating there have gone.
type Wait struct {
	Node string            `json:"node"`
	Pods []kubelet.PodName `json:"pods"`
}

// AwaitedPods is for a pod that fits nowhere now. It returns nil unless terminating pods have the room that it needs.
func (c *Cluster) AwaitedPods(w *workload.Workload) *Wait {
	later := c.without(func(pod *cluster.Pod) bool { return pod.Terminating })
	if len(later.gone) == len(c.gone) {
		return nil
	}
	for _, room := range later.RoomForNext(w).Nodes {
		if room.Outcome != admission.Admit {
			continue
		}
		wait := &Wait{Node: room.Node}
		for _, pod := range later.gone {
			if pod.Terminating && pod.Node == room.Node {
				wait.Pods = append(wait.Pods, pod.Ref.PodName)
			}
		}
		if wait.Pods != nil {
			return wait
		}
	}
	return nil
}

// Remedies returns the changes that would get the workload's pod onto the node, and where the pods would go that one
// of them takes off the node. stuck is nil, or the pod of the cluster whose place a changed one would take.
func (c *Cluster) Remedies(
	node *Node,
	w *workload.Workload,
	stuck *cluster.Pod,
) (remedies []admission.Remedy, moves []cluster.PodLocation) {
	state := node.likely()
	if state.UnknownReason() != "" || state.PredictBound(w.Pod).Outcome != admission.Reject {
		return nil, nil
	}
	here := c.Select(func(other *Node) bool { return other == node })
	if stuck != nil && stuck.Active() {
		here.gone = append(slices.Clip(here.gone), stuck)
	}
	gone, moves := c.chooseMove(node, w)
	isAllowed := func(remedy admission.Remedy) bool {
		p := here.newProblem([]workload.Workload{w.Resized(&c.Objects, remedy.Container, remedy.Requests)})
		quota := p.quotas.limitOf(p.parts[0])
		return p.parts[0].Forbidden == "" && (quota == nil || quota.Replicas > 0)
	}
	// No change of size or policy helps where the pod's own rules keep it off the node.
	p := here.newProblem([]workload.Workload{*w})
	if most, _ := p.limitOn(p.parts[0], 0); most == 0 {
		return nil, nil
	}
	// Nor does one help where it lacks devices.
	if room := node.outlook.Room(&p.sim, p.parts[0].candidate, 1); room.lacksDevices() {
		return nil, nil
	}
	return state.Remedies(w.Pod, gone, isAllowed), moves
}

// maxMovesTried bounds the sets of pods for which the cluster is searched for another place.
const maxMovesTried = 6

// chooseMove returns the pods of the lowest priority whose leaving makes room, and where they would go. If no
// such pods have anywhere to go, it returns those that would be missed least, and no destinations.
func (c *Cluster) chooseMove(node *Node, w *workload.Workload) ([]kubelet.PodName, []cluster.PodLocation) {
	byName := map[kubelet.PodName]*cluster.Pod{}
	var priorities []int32
	for i := range node.Pods {
		if pod := &node.Pods[i]; pod.Active() {
			byName[pod.Ref.PodName] = pod
			priorities = append(priorities, pod.Priority())
		}
	}
	slices.Sort(priorities)
	if len(priorities) == 0 {
		priorities = []int32{0}
	}
	pdbs := c.IndexPDBs()
	var tried [][]kubelet.PodName
	for _, highest := range slices.Compact(priorities) {
		mayMove := func(name kubelet.PodName) bool {
			pod := byName[name]
			// Another replica would only take the place of the one that is missing.
			return pod == nil || pod.Priority() <= highest && !w.Replaces(pod) && pdbs.MayEvict(pod)
		}
		for names := range node.likely().WaysToMakeRoom(w.Pod, mayMove) {
			pods := podsNamed(byName, names)
			isNew := !slices.ContainsFunc(tried, func(old []kubelet.PodName) bool { return slices.Equal(old, names) })
			if !isNew || !pdbs.MayEvict(pods...) {
				continue
			}
			if len(tried) == maxMovesTried {
				return tried[0], nil
			}
			tried = append(tried, names)
			destinations := c.destinationsOf(node, pods, w)
			if len(destinations) == len(names) {
				return names, destinations
			}
		}
	}
	if tried == nil {
		return nil, nil
	}
	return tried[0], nil
}

// podsNamed leaves out the holders whose pods could not be read.
func podsNamed(byName map[kubelet.PodName]*cluster.Pod, names []kubelet.PodName) (pods []*cluster.Pod) {
	for _, name := range names {
		if byName[name] != nil {
			pods = append(pods, byName[name])
		}
	}
	return pods
}

// destinationsOf finds room for the pods once the workload's pod has taken their place on the node.
func (c *Cluster) destinationsOf(node *Node, pods []*cluster.Pod, w *workload.Workload) (to []cluster.PodLocation) {
	vacated, _ := node.without(func(pod *cluster.Pod) bool { return slices.Contains(pods, pod) })
	// No real pod has an empty name.
	taken, _, _ := vacated.outlook.Admit(&admission.Simulator{}, c.candidateOf(w), kubelet.PodRef{UID: "advised"})
	changed := *c
	changed.Displaced = pods
	changed.Nodes = slices.Clone(c.Nodes)
	// If the scheduler would not send the pod there as things are, the node takes none of the others either.
	changed.Nodes[slices.Index(c.Nodes, node)] = vacated.with(cmp.Or(taken, vacated.outlook.Cordoned()))
	_, moves := changed.Resettle()
	for _, move := range moves {
		if move.To != "" {
			to = append(to, move.Destination())
		}
	}
	return to
}
