package fleet

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Basis is the state that an explanation speaks of.
type Basis string

// The states.
const (
	// BasisRecord is the agent's record of the node just before the refusal.
	BasisRecord Basis = "record"
	// BasisPresent is the node as it is now.
	BasisPresent Basis = "present"
)

// Explanation is why some pods with the same requests met the same fate.
type Explanation struct {
	Pods []kubelet.PodName `json:"pods"`
	// Node refused them, for Reason. For pods without a node, it is where a small change would do.
	Node    string `json:"node,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Pending bool   `json:"pending,omitempty"`
	// Answers is what each node says of pending pods.
	Answers []Answer `json:"answers,omitempty"`

	Basis  Basis                  `json:"basis"`
	Policy kubelet.TopologyPolicy `json:"policy,omitempty"`
	Scope  kubelet.TopologyScope  `json:"scope,omitempty"`
	// Verdict is the predictor's, on that basis.
	Verdict   admission.Verdict    `json:"prediction,omitzero"`
	Shortage  *admission.Shortage  `json:"shortage,omitempty"`
	Obstacles []admission.Obstacle `json:"obstacles,omitempty"`
	// Remedies hold for Node as it is now.
	Remedies   []admission.Remedy `json:"remedies,omitempty"`
	Containers int                `json:"-"`
	FitsOn     []string           `json:"fitsOn"`
	// UnknownOn counts the nodes of which that is not known.
	UnknownOn int `json:"unknownOn,omitempty"`
	// Warnings lists the nodes of which it could not be checked that their data is current.
	Warnings []Listing `json:"warnings,omitempty"`
}

// Why explains those of the pods that are stuck. Identical failures are told once, the commonest first.
func (f *Fleet) Why(pods []*Pod) []Explanation {
	type fate struct{ spec, node, reason string }
	var fates []fate
	alike := map[fate][]*Pod{}
	for _, pod := range pods {
		if pod.Stuck == nil {
			continue
		}
		key := fate{string(kubelet.JSON(pod.Stuck.Spec)), pod.Node, pod.Stuck.Reason}
		if alike[key] == nil {
			fates = append(fates, key)
		}
		alike[key] = append(alike[key], pod)
	}
	slices.SortStableFunc(fates, func(a, b fate) int { return cmp.Compare(len(alike[b]), len(alike[a])) })

	explanations, fitsBySpec := make([]Explanation, len(fates)), map[string][]NodeFit{}
	for i, key := range fates {
		latest := slices.MaxFunc(alike[key], func(a, b *Pod) int { return a.Stuck.Created.Compare(b.Stuck.Created) })
		workload := Workload{Pod: admission.NewPod(latest.stuckPod())}
		if fitsBySpec[key.spec] == nil {
			fitsBySpec[key.spec] = f.fill(workload, 1)
		}
		explanations[i] = f.explain(latest, workload.Pod, fitsBySpec[key.spec])
		for _, pod := range alike[key] {
			explanations[i].Pods = append(explanations[i].Pods, pod.Ref.PodName)
		}
	}
	return explanations
}

func (f *Fleet) explain(pod *Pod, p *admission.Pod, fits []NodeFit) Explanation {
	spec := &pod.Stuck.Spec
	e := Explanation{
		Node: pod.Node, Reason: pod.Stuck.Reason, Pending: pod.Node == "", Basis: BasisPresent,
		FitsOn: []string{}, Containers: len(spec.InitContainers) + len(spec.Containers),
	}
	for i, fit := range fits {
		if caveat := f.Nodes[i].Caveat(); caveat != "" {
			e.Warnings = list(e.Warnings, caveat, fit.Node)
		}
		switch fit.Outcome {
		case admission.Admit:
			e.FitsOn = append(e.FitsOn, fit.Node)
		case admission.Unknown:
			e.UnknownOn++
		}
	}
	if e.Pending {
		if e.Answers = GroupAnswers(fits); len(e.FitsOn) == 0 {
			e.Node = f.nearestMiss(p, fits)
		}
	}
	node := f.Node(e.Node)
	if node == nil {
		if !e.Pending {
			e.Verdict = admission.Verdict{Outcome: admission.Unknown, Explanation: "the node is gone"}
		}
		return e
	}
	state, settings := node.predictor, node.Topology().Config
	// The record is trusted only if it leads to the refusal that happened.
	if refusal, found := node.refusalOf(pod); found {
		if past := state.AsRejected(refusal); past.PredictBound(p).Reason == e.Reason {
			state, settings, e.Basis = past, refusal.Config, BasisRecord
		}
	}
	e.Policy, e.Scope, e.Verdict = settings.Policy, settings.Scope, state.PredictBound(p)
	if e.Shortage = e.Verdict.Shortage; e.Shortage != nil {
		e.Obstacles = state.Obstacles(e.Shortage)
	}
	e.Remedies = node.predictor.Remedies(p)
	return e
}

func (n *Node) refusalOf(pod *Pod) (kubelet.Rejection, bool) {
	if pod.Phase != corev1.PodFailed {
		return kubelet.Rejection{}, false
	}
	seen := kubelet.PodFromAPI(pod.stuckPod())
	seen.Ref, seen.Created, seen.RejectionReason = pod.Ref, pod.Stuck.Created, pod.Stuck.Reason
	return n.Topology().RejectionOf(seen)
}

// nearestMiss returns the node with the most free CPUs among those that lack only resources.
func (f *Fleet) nearestMiss(p *admission.Pod, fits []NodeFit) (name string) {
	most := int64(-1)
	for i, node := range f.Nodes {
		if free := node.predictor.FreeCPUs(); free > most && fits[i].RejectedBy == admission.Kubelet && node.predictor.Schedulable(p) {
			name, most = node.Name, free
		}
	}
	return name
}
