package why

import (
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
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

// Explanation is why some pods with the same requests do not run.
type Explanation struct {
	Pods []kubelet.PodName `json:"pods"`
	// Workload is set in the place of Pods for pods that do not exist yet.
	Workload string `json:"workload,omitempty"`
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
	// MayBeOptedIn is set if the label of their namespace may give new pods that scheduler already.
	MayBeOptedIn bool `json:"mayBeOptedIn,omitempty"`
	// Answers is what each node says of pending pods.
	Answers []query.Answer `json:"answers,omitempty"`

	Basis  Basis                  `json:"basis"`
	Policy kubelet.TopologyPolicy `json:"policy,omitempty"`
	Scope  kubelet.TopologyScope  `json:"scope,omitempty"`
	// Verdict is the predictor's, on that basis.
	Verdict   admission.Verdict    `json:"prediction,omitzero"`
	Shortage  *admission.Shortage  `json:"shortage,omitempty"`
	Obstacles []admission.Obstacle `json:"obstacles,omitempty"`
	// Devices is set for pods that no node gives local DRA devices.
	Devices *planner.DeviceShortage `json:"devices,omitempty"`
	// NeverFits has Node if that lacks the resources for such a pod even when it is empty. It then also has the other
	// nodes that the pod may use, if none of them will ever have room.
	NeverFits []string `json:"neverFits,omitempty"`
	// Awaits is set if the pod will fit once some terminating pods have gone.
	Awaits *planner.Wait `json:"awaits,omitempty"`
	// Remedies hold for Node as it is now.
	Remedies []admission.Remedy `json:"remedies,omitempty"`
	// Moves is where the pods that a remedy takes off Node would go. It is empty if no place was found for them.
	Moves []cluster.PodLocation `json:"moves,omitempty"`
	// Scale is set if the workload has more replicas than fit.
	Scale *planner.Scale `json:"scale,omitempty"`
	// Rollout is set if the pods are the new ones of an update.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Gates is the scheduling gates of pending pods, and Unchecked what else they may be waiting for.
	Gates     []string `json:"gates,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"`
	// Containers counts the containers of one pod.
	Containers int `json:"-"`
	// FitsOn is the nodes that would admit such a pod now.
	FitsOn []string `json:"fitsOn"`
	// FitsByTotalsOn is set for pods that numascout's scheduler holds back. It is the nodes on which an autoscaler
	// sees room for them, so that it adds no node.
	FitsByTotalsOn []string `json:"fitsByTotalsOn,omitempty"`
	// UnknownOn counts the nodes whose verdict is Unknown.
	UnknownOn int `json:"unknownOn,omitempty"`
	// Unknown lists those nodes by cause.
	Unknown planner.Listings `json:"unknown,omitempty"`
	// Warnings lists the nodes of which it could not be checked that their data is current, those whose failed devices
	// such a pod could have used, and those where it would lack local memory.
	Warnings planner.Listings `json:"warnings,omitempty"`
}
