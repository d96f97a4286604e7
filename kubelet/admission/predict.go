package admission

import (
	"fmt"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// DriftWarning stands beside the verdict of a node that has the drift taint.
const DriftWarning = "its cgroups have drifted from the kubelet's books"

// Predict returns what becomes of the pod on this node.
func (n *Node) Predict(p *Pod) Verdict {
	verdict, _ := n.predict(p)
	return verdict
}

// PredictBound is Predict for a pod that is past the scheduler.
func (n *Node) PredictBound(p *Pod) Verdict {
	verdict, _ := n.askKubelet(p)
	return verdict
}

func (n *Node) predict(p *Pod) (Verdict, *trial) {
	verdict, t := n.askKubelet(p)
	if verdict.Outcome != Reject {
		if refusal, found := n.askScheduler(p); found {
			verdict = refusal
		}
	}
	verdict.NUMAOnly = n.facts.Object == nil || n.facts.PodsUnknown
	if slices.Contains(n.facts.Topology.Taints, kubelet.TaintDrift) {
		verdict.Warnings = append(verdict.Warnings, DriftWarning)
	}
	if n.rules.minor > newestMinor {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("its kubelet is newer than 1.%d, whose rules were used", newestMinor))
	}
	return verdict, t
}

// askKubelet runs the kubelet's checks in its order.
func (n *Node) askKubelet(p *Pod) (Verdict, *trial) {
	if refusal, found := n.checkPressure(p); found {
		return refusal, nil
	}
	if doubt := n.doubtAbout(p); doubt != "" {
		return unknown(doubt), nil
	}
	t := n.newTrial(p)
	admitted := t.offer(p)
	verdict := t.verdict(p)
	if !admitted {
		return verdict, t
	}
	if room, short := n.room(p); room == 0 && p.isCritical() {
		return unknown("the kubelet may evict other pods to admit this critical one"), t
	} else if room == 0 {
		return refused(Kubelet, "OutOf"+string(short), fmt.Sprintf("not enough of the Node's allocatable %s is left", short)), t
	}
	if refusal, found := n.checkSelection(p, Kubelet); found {
		return refusal, t
	}
	return verdict, t
}

// Capacity is the result of admitting copies of a pod one after another, before any of them starts.
type Capacity struct {
	// Verdict is the first copy's.
	Verdict
	Replicas int `json:"replicas"`
	// AtLeast is set when it is not known whether one more would be admitted.
	AtLeast bool `json:"atLeast,omitempty"`

	layout *layout
	nodes  []mask
}

// NUMA returns the nodes that a replica, counted from 0, is pinned to. Where that is left to
// chance, it returns all that are possible.
func (f *Capacity) NUMA(replica int) []int {
	return f.layout.idsOf(f.nodes[min(replica, len(f.nodes)-1)])
}

// MaxReplicas bounds the count for one node.
const MaxReplicas = 4096

// Capacity counts the copies of the pod that the node takes, up to the limit.
func (n *Node) Capacity(p *Pod, limit int) Capacity {
	verdict, t := n.predict(p)
	f := Capacity{Verdict: verdict, layout: n.layout}
	if verdict.Outcome != Admit {
		return f
	}
	room, _ := n.room(p)
	if len(p.Footprint.Ports) > 0 {
		room = 1
	}
	room = min(room, limit, MaxReplicas)
	f.Replicas, f.nodes = 1, []mask{t.nodesUsed()}
	if f.nodes[0] == 0 && len(p.whole.devices) == 0 {
		f.Replicas = room
	}
	for ; f.Replicas < room; f.Replicas++ {
		if !t.offer(p) {
			f.AtLeast = t.doubt != "" || slices.ContainsFunc(t.states, func(s *state) bool { return s.shortage == nil })
			break
		}
		f.nodes = append(f.nodes, t.nodesUsed())
	}
	return f
}
