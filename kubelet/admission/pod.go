package admission

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/numascout/numascout/kubelet"
)

// Pod is a pod made ready for many predictions. It is safe for concurrent use.
type Pod struct {
	Footprint Footprint

	// manifest has the defaults that are the same in every version.
	manifest *corev1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	// neededFeatures is what a Node must have in status.declaredFeatures.
	neededFeatures []string
	// view serves every kubelet, unless the pod has spec.resources. Then views has a *podView for
	// each kubelet.Features that it has met.
	view  *podView
	views sync.Map
	// mayAskManagers is set for a pod with spec.resources at which a manager looks if that field counts,
	// or if it does not.
	mayAskManagers bool
	// parts is made at the first call of runningContainers.
	parts     []*Pod
	splitOnce sync.Once
}

// podView is a pod as a kubelet with certain features sees it.
type podView struct {
	pod        *corev1.Pod
	request    kubelet.PodRequest
	pinsMemory bool
	// asksManagers is false if no resource manager looks at the pod, however the kubelet is configured.
	asksManagers bool
}

// NewPod takes a manifest or a stored pod, and does not change it. Of its status, only the QoS class counts.
func NewPod(api *corev1.Pod) *Pod {
	manifest := api.DeepCopy()
	manifest.Status = corev1.PodStatus{QOSClass: api.Status.QOSClass}
	kubelet.SetDefaultRequests(manifest)
	p := &Pod{
		Footprint:      FootprintOf(manifest),
		manifest:       manifest,
		neededFeatures: neededFeatures(manifest),
		affinity:       nodeaffinity.GetRequiredNodeAffinity(manifest),
	}
	if manifest.Spec.Resources == nil {
		p.view = p.newView(0)
	} else {
		p.mayAskManagers = p.newView(0).asksManagers || p.newView(^kubelet.Features(0)).asksManagers
	}
	return p
}

func (p *Pod) newView(features kubelet.Features) *podView {
	pod := p.manifest.DeepCopy()
	kubelet.SetDefaults(pod, features)
	return viewOf(pod, features)
}

// viewOf takes a pod that has its defaults.
func viewOf(pod *corev1.Pod, features kubelet.Features) *podView {
	view := &podView{pod: pod, request: kubelet.PodFromAPI(pod).Request(features)}
	hasMemory := func(request kubelet.Request) bool { return len(request.Memory) > 0 }
	view.pinsMemory = hasMemory(view.request.Pod) || slices.ContainsFunc(view.request.Containers, hasMemory)
	asks := func(request kubelet.Request) bool { return request.CPUs > 0 || len(request.Devices) > 0 }
	view.asksManagers = view.pinsMemory || asks(view.request.Pod) || slices.ContainsFunc(view.request.Containers, asks)
	return view
}

func (p *Pod) viewOn(n *Node) *podView {
	if p.view != nil {
		return p.view
	}
	view, found := p.views.Load(n.rules.possibly)
	if !found {
		view, _ = p.views.LoadOrStore(n.rules.possibly, p.newView(n.rules.possibly))
	}
	return view.(*podView)
}

// whyNothingIsPinned says why no container gets CPUs or memory of its own, or is empty.
func (v *podView) whyNothingIsPinned() string {
	hasOwnResources := resourcehelper.IsPodLevelResourcesSet(v.pod)
	switch {
	case hasOwnResources && !v.request.IsPodLevel:
		return "the pod sets spec.resources"
	case v.pod.Status.QOSClass == corev1.PodQOSGuaranteed:
		return ""
	case hasOwnResources:
		return "the pod is not Guaranteed, as its spec.resources " + whyNotGuaranteed(v.pod.Spec.Resources)
	}
	for container := range kubelet.ContainersOf(&v.pod.Spec) {
		if cause := whyNotGuaranteed(&container.Resources); cause != "" {
			return fmt.Sprintf("the pod is not Guaranteed, as container %q %s", container.Name, cause)
		}
	}
	if v.pod.Spec.Resources != nil {
		return "before Kubernetes 1.37, an empty spec.resources makes the pod BestEffort"
	}
	return "the pod is not Guaranteed"
}

func whyNotGuaranteed(resources *corev1.ResourceRequirements) string {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		limit := resources.Limits[name]
		if limit.IsZero() {
			return fmt.Sprintf("has no %s limit", name)
		}
		if !limit.Equal(resources.Requests[name]) {
			return fmt.Sprintf("requests less %s than its limit", name)
		}
	}
	return ""
}

// whyNoOwnCPUs says why a container of a Guaranteed pod has no exclusive CPUs.
func (v *podView) whyNoOwnCPUs(index int) string {
	container := slices.Collect(kubelet.ContainersOf(&v.pod.Spec))[index]
	if cause := whyNotGuaranteed(&container.Resources); cause != "" {
		return fmt.Sprintf("container %q %s", container.Name, cause)
	}
	return fmt.Sprintf("container %q asks for a fractional CPU (%s)", container.Name, container.Resources.Requests.Cpu())
}

// isCritical is IsCriticalPod in types/pod_update.go: the kubelet would evict others to admit the pod.
func (p *Pod) isCritical() bool {
	const systemCritical = 2_000_000_000
	spec := &p.manifest.Spec
	if spec.Priority != nil && *spec.Priority >= systemCritical {
		return true
	}
	return spec.PriorityClassName == "system-node-critical" || spec.PriorityClassName == "system-cluster-critical"
}

// isBound reports whether the pod names its node, and so meets no scheduler.
func (p *Pod) isBound() bool { return p.manifest.Spec.NodeName != "" }
