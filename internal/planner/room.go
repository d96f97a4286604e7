package planner

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner/affinity"
	"github.com/numascout/numascout/internal/planner/volumes"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Room is how many replicas of one workload fit, by every rule.
type Room struct {
	// Nodes has the answer of each of the cluster's Nodes, in their order.
	Nodes []NodeRoom
	// OnNodes is how many the nodes take together. Affinity and spread can make that less than the sum.
	OnNodes int
	// Quota is nil unless a ResourceQuota limits the workload's pods.
	Quota *QuotaLimit
	// Unchecked is what could change the counts. Check has it in its verdict instead.
	Unchecked []kinds.Unchecked
}

// NodeRoom is one node's answer for a workload.
type NodeRoom struct {
	Workload string `json:"workload,omitempty"`
	Node     string `json:"node"`
	admission.Capacity
	// Foreseen is those of the Warnings that follow from the node's findings and hardware.
	Foreseen []string `json:"-"`
	// Devices is the DRA devices of the first replica, and deviceNUMA has the NUMA nodes of each replica's.
	Devices    []Device `json:"devices,omitempty"`
	deviceNUMA [][]int
	// hasRemoteDevices is set if the first replica is sure to get one away from its CPUs.
	hasRemoteDevices bool
	// isCapped is set where a rule or DRA, and not the node's resources, limits the count.
	isCapped bool
}

func (r *NodeRoom) replace(answer admission.Capacity) {
	*r = NodeRoom{Workload: r.Workload, Node: r.Node, Capacity: answer}
}

// Replicas returns how many are sure to fit.
func (r *Room) Replicas() int {
	if r.Quota != nil {
		return min(r.OnNodes, r.Quota.Replicas)
	}
	return r.OnNodes
}

// IsExact reports whether every node's answer is known.
func (r *Room) IsExact() bool {
	return !slices.ContainsFunc(r.Nodes, func(n NodeRoom) bool { return n.AtLeast || n.Outcome == admission.Unknown })
}

// Room counts further replicas of the workload, beside the pods that the cluster has.
func (c *Cluster) Room(w *workload.Workload) Room {
	p := c.newProblem([]workload.Workload{*w})
	room := p.room(0, admission.MaxReplicas)
	var verdict Verdict
	placement := p.volumesOfCounts(func(node int) int { return room.Nodes[node].Replicas })
	p.noteUnchecked(&verdict, placement, slices.ContainsFunc(room.Nodes, func(n NodeRoom) bool { return n.NUMAOnly && n.Replicas > 0 }))
	room.Unchecked = verdict.Unchecked
	return room
}

// RoomForNext is each node's answer for the one pod that would be scheduled next. A spread constraint can keep that
// pod off a node that a later one could take. It fills in only Nodes and Unchecked.
func (c *Cluster) RoomForNext(w *workload.Workload) Room {
	p := c.newProblem([]workload.Workload{*w})
	rooms := p.nodeRooms(0, 1)
	for node := range rooms {
		filter := p.rules.Objection(0, node)
		if filter != "" && p.nodes[node].likely().IsSelectedBy(w.Pod) {
			rooms[node].replace(p.rejectionBy(filter))
		}
	}
	var verdict Verdict
	verdict.Note(slices.Concat(w.Unchecked(), p.unchecked, p.uncheckedOfDevices())...)
	return Room{Nodes: rooms, Unchecked: verdict.Unchecked}
}

// room counts up to the limit on each node. No new pod may be counted in the rules.
func (p *problem) room(index, limit int) Room {
	room := Room{Nodes: p.nodeRooms(index, limit), Quota: p.quotas.limitOf(p.partsOf[index][0])}
	counts := make([]int, len(p.nodes))
	for node := range room.Nodes {
		counts[node] = room.Nodes[node].Replicas
		room.OnNodes += counts[node]
	}
	if p.partsOf[index][0].ties() != nil && p.open > 0 {
		room.OnNodes = slices.Max(counts)
	}
	if parts := p.partsOf[index]; len(parts) > 1 || parts[0].volumes.IsBound {
		room.OnNodes = min(room.OnNodes, p.workloads[index].Replicas)
	}
	if parts := p.partsOf[index]; len(parts) == 1 {
		room.OnNodes = min(room.OnNodes, p.rules.Fill(parts[0].index, counts))
	}
	return room
}

func (p *problem) nodeRooms(index, limit int) []NodeRoom {
	w := &p.workloads[index]
	if w.OnePerNode {
		limit = 1
	}
	first := p.partsOf[index][0]
	rooms := eachNode(p, first, func(sim *admission.Simulator, node *Node) NodeRoom {
		if first.Forbidden != "" {
			return NodeRoom{Capacity: admission.NoCapacity("", string(metav1.StatusReasonForbidden), "the API server would refuse the pod")}
		}
		return node.outlook.Room(sim, first.candidate, limit)
	})
	for node := range rooms {
		room := &rooms[node]
		room.Workload, room.Node = w.Name, p.nodes[node].Name
		if room.Outcome != admission.Reject {
			p.applyRules(index, node, room)
		}
		room.Foreseen = p.nodes[node].warnings(w, &room.Capacity)
		room.Warnings = slices.Concat(room.Warnings, room.Foreseen)
	}
	return rooms
}

// applyRules lowers a node's answer to what affinity, spread and volumes allow there, wherever other new pods go.
func (p *problem) applyRules(index, node int, room *NodeRoom) {
	allowed, filter := 0, ""
	for _, part := range p.partsOf[index] {
		most, objection := p.limitOn(part, node)
		filter = cmp.Or(filter, objection)
		if len(p.partsOf[index]) > 1 {
			most = min(most, part.Replicas)
		}
		if most > 0 && p.rules.RepelsItself(part.index, node) {
			allowed = 1
			break
		}
		allowed += most
	}
	switch {
	case allowed == 0:
		room.replace(p.rejectionBy(filter))
	case allowed <= room.Replicas:
		room.isCapped = true
		room.Replicas = allowed
		room.AtLeast, room.AtLeastBecause = false, ""
	}
}

// limitOn returns how many of the part's pods its rules allow on the node. If none, it names the scheduler's filter.
func (p *problem) limitOn(part *part, node int) (most int, filter string) {
	if filter := p.rules.AlwaysRejects(part.index, node); filter != "" {
		return 0, filter
	}
	return part.volumes.LimitOn(p.nodes[node].Object)
}

func (p *problem) rejectionBy(filter string) admission.Capacity {
	explanation := "a volume of the pod cannot be had on the node"
	switch {
	case filter == volumes.Binding || filter == volumes.Zone:
	case filter == volumes.Limits:
		explanation = "the node lacks the CSI driver of a volume, or can attach no more of its volumes"
	case p.rules.MayBeTooStrict:
		return admission.UnknownCapacity(p.rules.IncompleteReason)
	case filter == affinity.InterPodAffinity:
		explanation = "a required pod affinity or anti-affinity keeps the pod off the node"
	default:
		explanation = "a topology spread constraint keeps the pod off the node"
	}
	return admission.NoCapacity(admission.Scheduler, filter, explanation)
}

// eachNode asks each open node. The nodes whose answer is quick give it in parallel. The others then draw, in their
// order, on the allowance of the whole question, and equal ones share an answer.
func eachNode[T any](p *problem, part *part, ask func(*admission.Simulator, *Node) T) []T {
	answers := make([]T, p.open)
	isSlow := make([]bool, p.open)
	cluster.InParallel(p.open, func(node int) {
		var none kubelet.Steps
		p.simulate(&none, func(sim *admission.Simulator) { answers[node] = ask(sim, p.nodes[node]) })
		isSlow[node] = none < 0
	})
	byIdentity := map[string]T{}
	for node := range answers {
		if !isSlow[node] {
			continue
		}
		identity := p.nodes[node].outlook.Identity(part.candidate)
		answer, isKnown := byIdentity[identity]
		if !isKnown {
			answer = ask(&p.sim, p.nodes[node])
		}
		if identity != "" {
			byIdentity[identity] = answer
		}
		answers[node] = answer
	}
	return answers
}

// RefusalRisks returns the nodes to which the stock scheduler may send a replica that the kubelet refuses.
func (c *Cluster) RefusalRisks(w *workload.Workload, rooms []NodeRoom) (nodes []string) {
	isForbidden := len(rooms) > 0 && rooms[0].Reason == string(metav1.StatusReasonForbidden)
	if !w.HasStockScheduler() || isForbidden || w.OnePerNode {
		return nil
	}
	for i, room := range rooms {
		isCertain := room.Outcome != admission.Unknown && !room.AtLeast && room.RejectedBy != admission.Scheduler
		if isCertain && room.Replicas < w.Replicas && !room.isCapped && room.Replicas < c.Nodes[i].likely().RoomByTotals(w.Pod) {
			nodes = append(nodes, room.Node)
		}
	}
	return nodes
}
