// Package advice explains why pods do not run, and finds the changes that would let them.
package advice

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Why explains those of the pods that are stuck. Pods with the same spec, node and reason share
// one explanation, and the largest such group comes first.
func Why(f *fleet.Fleet, pods []*fleet.Pod) []fleet.Explanation {
	type failure struct{ spec, node, reason string }
	var failures []failure
	alike := map[failure][]*fleet.Pod{}
	for _, pod := range pods {
		if pod.Stuck == nil {
			continue
		}
		key := failure{string(plainjson.Encode(pod.Stuck.Spec)), pod.Node, pod.Stuck.Reason}
		if alike[key] == nil {
			failures = append(failures, key)
		}
		alike[key] = append(alike[key], pod)
	}
	slices.SortStableFunc(failures, func(a, b failure) int { return cmp.Compare(len(alike[b]), len(alike[a])) })

	explanations := make([]fleet.Explanation, len(failures))
	fitsBySpec := map[string][]fleet.NodeFit{}
	for i, key := range failures {
		latest := slices.MaxFunc(alike[key], func(a, b *fleet.Pod) int {
			return a.Stuck.Created.Compare(b.Stuck.Created)
		})
		workload, _ := latest.Replacement()
		if fitsBySpec[key.spec] == nil {
			fitsBySpec[key.spec] = f.FitAtMost(workload, 1)
		}
		explanations[i] = explain(f, latest, workload.Pod, fitsBySpec[key.spec])
		explanations[i].Message = latest.Stuck.Message
		explanations[i].Waits = workload.Waits()
		explanations[i].Preventable = !workload.Waits() && !latest.BelongsToItsNode() && latest.Node != "" &&
			explanations[i].Shortage != nil
		for _, pod := range alike[key] {
			explanations[i].Pods = append(explanations[i].Pods, pod.Ref.PodName)
		}
	}
	return explanations
}

func explain(f *fleet.Fleet, pod *fleet.Pod, p *admission.Pod, fits []fleet.NodeFit) fleet.Explanation {
	spec := &pod.Stuck.Spec
	e := fleet.Explanation{
		Node: pod.Node, Reason: pod.Stuck.Reason, Pending: pod.Node == "", Basis: fleet.BasisPresent,
		FitsOn: []string{}, Containers: len(spec.InitContainers) + len(spec.Containers),
	}
	for i, fit := range fits {
		if caveat := f.Nodes[i].Caveat(); caveat != "" {
			e.Warnings.Add(caveat, fit.Node)
		}
		switch fit.Outcome {
		case admission.Admit:
			e.FitsOn = append(e.FitsOn, fit.Node)
		case admission.Unknown:
			e.UnknownOn++
		}
	}
	if e.Pending {
		e.Answers = fleet.GroupAnswers(fits)
		if len(e.FitsOn) == 0 {
			e.Node = nearestMiss(f, p, fits)
		}
	}
	node := f.Node(e.Node)
	if node == nil {
		if !e.Pending {
			e.Verdict = admission.Verdict{Outcome: admission.Unknown, Explanation: "the node is gone"}
		}
		return e
	}
	state := node.Predictor()
	config := node.Topology().Config
	// The record is trusted only if it leads to the rejection that happened.
	if record, found := recordOf(node, pod); found {
		if past := state.AsRejected(record); past.PredictBound(p).Reason == e.Reason {
			state = past
			config = record.Config
			e.Basis = fleet.BasisRecord
		}
	}
	e.Policy = config.Policy
	e.Scope = config.Scope
	e.Verdict = state.PredictBound(p)
	e.Shortage = e.Verdict.Shortage
	if e.Shortage != nil {
		e.Obstacles = state.Obstacles(e.Shortage)
	}
	e.Remedies = node.Predictor().Remedies(p)
	return e
}

// recordOf finds the agent's record of the node just before it rejected the pod.
func recordOf(n *fleet.Node, pod *fleet.Pod) (kubelet.Rejection, bool) {
	if pod.Phase != corev1.PodFailed {
		return kubelet.Rejection{}, false
	}
	seen := kubelet.PodFromAPI(pod.StuckPod())
	seen.Ref = pod.Ref
	seen.Created = pod.Stuck.Created
	seen.RejectionReason = pod.Stuck.Reason
	return n.Topology().RejectionOf(seen)
}

// nearestMiss returns the node with the most free CPUs among those that lack only resources.
func nearestMiss(f *fleet.Fleet, p *admission.Pod, fits []fleet.NodeFit) (name string) {
	most := int64(-1)
	for i, node := range f.Nodes {
		if free := node.Predictor().FreeCPUs(); free > most && fits[i].RejectedBy == admission.Kubelet &&
			node.Predictor().Schedulable(p) {
			name = node.Name
			most = free
		}
	}
	return name
}
