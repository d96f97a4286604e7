package kubelet

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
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

// From Kubernetes 1.38, the CPU and memory managers also give these two reasons, for a shortage of what
// they can pin (OutOfResourceError in cm/admission/errors.go).
const (
	OutOfCPU    = OutOfResourcePrefix + string(CPU)
	OutOfMemory = OutOfResourcePrefix + string(Memory)
)

// The reasons with which the kubelet rejects a pod that needs something which the node does not support or
// allow (NewMainKubelet and SyncPod in kubelet.go, and the handlers in lifecycle/).
const (
	AppArmorNotEnabled                   = "AppArmor"
	InitContainerRestartPolicyForbidden  = "InitContainerRestartPolicyForbidden"
	PodFeatureUnsupported                = "PodFeatureUnsupported"
	PodLevelResourcesNotSupported        = "PodLevelResourcesNotSupported"
	PodOSNotSupported                    = "PodOSNotSupported"
	PodOSSelectorNodeLabelDoesNotMatch   = "PodOSSelectorNodeLabelDoesNotMatch"
	SupplementalGroupsPolicyNotSupported = "SupplementalGroupsPolicyNotSupported"
	SysctlForbidden                      = "SysctlForbidden"
	VolumeAttachmentLimitExceeded        = "VolumeAttachmentLimitExceeded"
)

// ManagersReasons returns, sorted, the reasons with which the resource managers reject a pod.
func ManagersReasons() []string {
	return []string{EmptyPodSharedPoolError, SMTAlignmentError, TopologyAffinityError, UnexpectedAdmissionError}
}

// RecurringReasons returns the reasons for which the pod's replacement is rejected too, because the stock
// scheduler can send it to the same node. They are the resource managers' reasons, and those of a node that does
// not support the pod. The kubelet's other reasons, such as NodeAffinity, Evicted and NodeShutdown, only follow
// a change of the Node that the scheduler had not yet seen.
func RecurringReasons() []string {
	return append(ManagersReasons(),
		AppArmorNotEnabled,
		InitContainerRestartPolicyForbidden,
		PodFeatureUnsupported,
		PodLevelResourcesNotSupported,
		PodOSNotSupported,
		PodOSSelectorNodeLabelDoesNotMatch,
		SupplementalGroupsPolicyNotSupported,
		SysctlForbidden,
		VolumeAttachmentLimitExceeded,
	)
}

// RejectionRecurs reports whether the pod was rejected, and the stock scheduler would not prevent it next time.
func (p Pod) RejectionRecurs() bool {
	return p.ManagerRanOut || slices.Contains(RecurringReasons(), p.RejectionReason)
}

// managerRanOut tells a resource manager's OutOfcpu or OutOfmemory from that of the check of the Node's
// allocatable. Only the message differs (InsufficientResourceError in lifecycle/predicate.go).
func managerRanOut(reason, message string) bool {
	hasSharedReason := reason == OutOfCPU || reason == OutOfMemory
	return hasSharedReason && !strings.Contains(message, "Node didn't have enough resource")
}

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
	// The digest is stored, so the text above must never change. Pod-level resources only add to it.
	if p.PodLevelResources {
		text = fmt.Append(text, "|", p.PodLevel.MilliCPU, map[Resource]int64(p.PodLevel.Requests))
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
