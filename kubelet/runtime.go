package kubelet

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// PodRuntime is what a pod asks of the container runtime, beyond what the kubelet assigns to it.
type PodRuntime struct {
	// Class is the pod's runtimeClassName.
	Class string `json:"class,omitempty"`
	// AsksIsolation is set if an annotation asks CRI-O to keep interrupts or other tasks off the pod's CPUs.
	AsksIsolation bool `json:"asksIsolation,omitempty"`
	// SharedCPUs names, in order, the containers to whose cpuset CRI-O adds the node's shared CPUs.
	SharedCPUs []string `json:"sharedCPUs,omitempty"`
}

// The annotations that CRI-O's internal/runtimehandlerhooks/high_performance_hooks_linux.go reads. A slash
// and the name of a container may follow.
const (
	crioIRQBalancing = "irq-load-balancing.crio.io"
	crioCPUBalancing = "cpu-load-balancing.crio.io"
	crioSharedCPUs   = "cpu-shared.crio.io"
)

func runtimeFromAPI(api *corev1.Pod) PodRuntime {
	runtime := PodRuntime{Class: ptr.Deref(api.Spec.RuntimeClassName, "")}
	for key, value := range api.Annotations {
		// "true" is the older spelling of "disable", and "housekeeping" leaves interrupts on the first core.
		turnsOff := value == "disable" || value == "true" || value == "housekeeping"
		name, container, _ := strings.Cut(key, "/")
		if turnsOff && (name == crioIRQBalancing || name == crioCPUBalancing) {
			runtime.AsksIsolation = true
		}
		if name == crioSharedCPUs && value == "enable" {
			runtime.SharedCPUs = append(runtime.SharedCPUs, container)
		}
	}
	slices.Sort(runtime.SharedCPUs)
	return runtime
}
