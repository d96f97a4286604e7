package fleet

import (
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Basis is the state that an explanation speaks of.
type Basis string

// The states.
const (
	// BasisRecord is the agent's record of the node just before the rejection.
	BasisRecord Basis = "record"
	// BasisPresent is the node as it is now.
	BasisPresent Basis = "present"
)

// Explanation is why some pods with the same requests do not run. Package advice makes it.
type Explanation struct {
	Pods []kubelet.PodName `json:"pods"`
	// Node is the node that rejected the pods, for Reason. For pending pods, it is the node that
	// comes nearest to admitting them.
	Node    string `json:"node,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Pending bool   `json:"pending,omitempty"`
	// Message is the kubelet's own, or for pending pods the scheduler's.
	Message string `json:"message,omitempty"`
	// Waits is set for pods of numascout's scheduler. Preventable is set where that scheduler would have helped.
	Waits       bool `json:"waits,omitempty"`
	Preventable bool `json:"preventable,omitempty"`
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
	Remedies []admission.Remedy `json:"remedies,omitempty"`
	// Containers counts the containers of one pod.
	Containers int `json:"-"`
	// FitsOn is the nodes that would admit such a pod now.
	FitsOn []string `json:"fitsOn"`
	// UnknownOn counts the nodes whose verdict is Unknown.
	UnknownOn int `json:"unknownOn,omitempty"`
	// Warnings lists the nodes of which it could not be checked that their data is current.
	Warnings Listings `json:"warnings,omitempty"`
}
