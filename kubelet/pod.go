package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// UnknownUID stands in for the UID of a holder that no source identifies.
const UnknownUID = "unknown"

// PodName is a pod's namespace and name, which is all that PodResources tells.
type PodName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (n PodName) String() string { return n.Namespace + "/" + n.Name }

// PodRef identifies a pod by its API UID. In JSON it is the consumer key, namespace/name/uid.
type PodRef struct {
	PodName
	UID string
}

func (r PodRef) String() string { return r.Namespace + "/" + r.Name + "/" + r.UID }

// ComparePodRefs orders pods by namespace, name and UID.
func ComparePodRefs(a, b PodRef) int {
	switch {
	case a.Namespace != b.Namespace:
		return strings.Compare(a.Namespace, b.Namespace)
	case a.Name != b.Name:
		return strings.Compare(a.Name, b.Name)
	default:
		return strings.Compare(a.UID, b.UID)
	}
}

// MarshalText implements encoding.TextMarshaler.
func (r PodRef) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *PodRef) UnmarshalText(text []byte) error {
	parts := strings.Split(string(text), "/")
	if len(parts) != 3 {
		return fmt.Errorf("%.80q is not namespace/name/uid", text)
	}
	*r = PodRef{PodName{parts[0], parts[1]}, parts[2]}
	return nil
}

// PodPhase is a pod's status.phase.
type PodPhase string

// The phases that matter here.
const (
	PodPending   PodPhase = "Pending"
	PodRunning   PodPhase = "Running"
	PodSucceeded PodPhase = "Succeeded"
	PodFailed    PodPhase = "Failed"
)

// Pod is what the agent keeps of one of its node's pods in the API server.
type Pod struct {
	Ref PodRef `json:"ref"`
	// KubeletUID is the UID in checkpoints and cgroups. For a static pod it is not the API's.
	KubeletUID string    `json:"kubeletUID"`
	Created    time.Time `json:"created"`
	Phase      PodPhase  `json:"phase"`
	// Admitted is set once the kubelet has reported on the pod's containers.
	Admitted bool `json:"admitted,omitempty"`
	// RejectionReason is the kubelet's reason, if it rejected the pod at admission.
	RejectionReason string `json:"refusal,omitempty"`
	// ManagerRanOut is set if that reason is OutOfcpu or OutOfmemory, and a resource manager gave it.
	ManagerRanOut bool `json:"managerRanOut,omitempty"`
	// Workload is set for a rejected pod. It is the pod's outermost owner as kind/name, or else the pod.
	Workload string `json:"workload,omitempty"`
	// Deleted marks a rejected pod that left the API server before the agent's loop had seen it.
	Deleted    bool `json:"deleted,omitempty"`
	Guaranteed bool `json:"guaranteed,omitempty"`
	// PodLevelResources is set when the pod has spec.resources, and PodLevel then has its requests.
	PodLevelResources bool      `json:"podLevelResources,omitempty"`
	PodLevel          Resources `json:"budget,omitzero"`
	// GrantedMilliCPU is like a Container's, for the PodLevel.
	GrantedMilliCPU int64 `json:"grantedMilliCPU,omitempty"`
	// QoSLevel is Katalyst's annotation, if there is one.
	QoSLevel string `json:"qosLevel,omitempty"`
	// Runtime is what the pod asks of the container runtime.
	Runtime PodRuntime `json:"runtime,omitzero"`
	// Containers has init containers first, in spec order.
	Containers []Container `json:"containers"`
	// Ephemeral is the debug containers, which request nothing.
	Ephemeral []Container `json:"ephemeral,omitempty"`
}

// Ended reports whether the pod is terminal, so that the kubelet will release what it held.
func (p Pod) Ended() bool { return p.Phase == PodSucceeded || p.Phase == PodFailed }

// AsGranted returns the pod with the CPU requests that the kubelet has granted, in place of the spec's.
func (p Pod) AsGranted() Pod {
	p.PodLevel.MilliCPU = cmp.Or(p.GrantedMilliCPU, p.PodLevel.MilliCPU)
	p.Containers = slices.Clone(p.Containers)
	for i := range p.Containers {
		container := &p.Containers[i]
		container.MilliCPU = cmp.Or(container.GrantedMilliCPU, container.MilliCPU)
	}
	return p
}

// Container is a container's requests and state.
type Container struct {
	Name string `json:"name"`
	// Init marks a plain init container, and Sidecar a restartable one.
	Init    bool `json:"init,omitempty"`
	Sidecar bool `json:"sidecar,omitempty"`
	Resources
	// Guaranteed is set if the container's own CPU and memory requests equal its limits. It is kept
	// only in a pod with PodLevelResources, where it decides whether the container is pinned.
	Guaranteed bool `json:"guaranteed,omitempty"`
	// GrantedMilliCPU is set while the spec asks for a resize that the kubelet has not granted.
	GrantedMilliCPU int64    `json:"grantedMilliCPU,omitempty"`
	Claims          ClaimUse `json:"claims,omitempty"`
	// ID is the runtime's id of the latest instance, without its scheme.
	ID      string `json:"id,omitempty"`
	Running bool   `json:"running,omitempty"`
	Exited  bool   `json:"exited,omitempty"`
}

// Resources is the requests of a container, or of a pod as a whole.
type Resources struct {
	MilliCPU int64 `json:"milliCPU,omitempty"`
	// Requests has memory, hugepages and extended resources. Those that are 0 are in ZeroRequests.
	Requests     Amounts    `json:"requests,omitempty"`
	ZeroRequests []Resource `json:"zeroRequests,omitempty"`
	// FractionalBytes is set if an amount of memory was rounded up to a whole number of bytes.
	FractionalBytes bool `json:"fractionalBytes,omitempty"`
}
