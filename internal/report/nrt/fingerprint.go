package nrt

import (
	"slices"
	"strings"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// The rules in this file are those of pkg/noderesourcetopology in scheduler-plugins v0.30.12 to
// v0.34.7. The scheduler resyncs its cache of a node only while its own fingerprint equals ours.

// InformerMode is cache.informerMode in the scheduler's NodeResourceTopologyMatchArgs.
type InformerMode string

// The scheduler's informers. Dedicated is its default.
const (
	InformerDedicated InformerMode = "Dedicated"
	InformerShared    InformerMode = "Shared"
)

// InformerModes returns every mode.
func InformerModes() []InformerMode { return []InformerMode{InformerDedicated, InformerShared} }

// includes models podprovider/podprovider.go.
func (m InformerMode) includes(phase kubelet.PodPhase) bool {
	if m == InformerShared {
		return phase == kubelet.PodRunning
	}
	return phase != kubelet.PodPending
}

// fingerprint covers the pods that the scheduler counts, which are not only the pods that are pinned.
func fingerprint(pods []kubelet.Pod, informer InformerMode) string {
	sum := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		if informer.includes(pod.Phase) && hasExclusiveResources(pod) {
			_ = sum.Add(pod.Ref.Namespace, pod.Ref.Name) // never fails
		}
	}
	return sum.Sign()
}

// hasExclusiveResources models resourcerequests/exclusive.go. Init containers count like any other,
// and an extended resource counts whatever its amount and whether or not it has a topology.
func hasExclusiveResources(pod kubelet.Pod) bool {
	return slices.ContainsFunc(pod.Containers, func(container kubelet.Container) bool {
		if slices.ContainsFunc(
			container.ZeroRequests,
			func(resource kubelet.Resource) bool { return !isNative(resource) },
		) {
			return true
		}
		for resource := range container.Requests {
			if !isNative(resource) || pod.Guaranteed && resource.IsMemory() {
				return true
			}
		}
		return pod.Guaranteed && container.MilliCPU > 0 && container.MilliCPU%1000 == 0
	})
}

// isNative models IsNativeResource in Kubernetes' pkg/apis/core/v1/helper/helpers.go.
func isNative(resource kubelet.Resource) bool {
	name := string(resource)
	return !strings.Contains(name, "/") || strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
}
