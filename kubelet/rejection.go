package kubelet

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
)

// The reasons with which the resource managers reject a pod (cm/admission/errors.go,
// cm/topologymanager/topology_manager.go and cm/cpumanager/policy_static.go).
const (
	EmptyPodSharedPoolError  = "EmptyPodSharedPoolError"
	SMTAlignmentError        = "SMTAlignmentError"
	TopologyAffinityError    = "TopologyAffinityError"
	UnexpectedAdmissionError = "UnexpectedAdmissionError"
)

// OutOfResourcePrefix starts the reason if the node as a whole lacks a resource (lifecycle/predicate.go).
const OutOfResourcePrefix = "OutOf"

// ManagersReasons returns, sorted, the reasons with which the resource managers reject a pod.
func ManagersReasons() []string {
	return []string{EmptyPodSharedPoolError, SMTAlignmentError, TopologyAffinityError, UnexpectedAdmissionError}
}

// IsManagersReason reports whether a reason for a rejection is one of the resource managers'.
func IsManagersReason(reason string) bool { return slices.Contains(ManagersReasons(), reason) }

// Rejection is the state of the node just before the kubelet rejected a pod. It also stands for
// later pods of the same shape, until the next Rejection of that shape.
type Rejection struct {
	Pod PodRef `json:"pod"`
	// Created is the pod's creationTimestamp.
	Created     time.Time   `json:"created"`
	Shape       string      `json:"shape"`
	Reason      string      `json:"reason"`
	Config      Config      `json:"settings"`
	Allocations Allocations `json:"books"`
}

// Shape is a digest of all that the kubelet's resource managers see of the pod.
func (p Pod) Shape() string {
	text := fmt.Append(nil, p.Guaranteed, p.PodLevelResources)
	for _, c := range p.Containers {
		text = fmt.Append(text, "|", c.Name, c.Init, c.Sidecar, c.MilliCPU, map[Resource]int64(c.Requests))
	}
	// The digest is stored, so the text above must never change. A budget only adds to it.
	if p.PodLevelResources {
		text = fmt.Append(text, "|", p.Budget.MilliCPU, map[Resource]int64(p.Budget.Requests))
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// RejectionOf returns the recorded state that stands for the rejected pod, if there is one.
func (n Node) RejectionOf(pod Pod) (rejection Rejection, found bool) {
	shape := pod.Shape()
	for _, candidate := range n.Rejections {
		if candidate.Pod == pod.Ref {
			return candidate, true
		}
		isAlike := candidate.Shape == shape && candidate.Reason == pod.RejectionReason
		if isAlike && !candidate.Created.After(pod.Created) {
			rejection, found = candidate, true
		}
	}
	return rejection, found
}
