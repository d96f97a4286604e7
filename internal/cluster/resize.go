package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// Resize is a change of a running pod's spec that its containers do not have yet.
type Resize struct {
	// Reason is the kubelet's: Infeasible, Deferred or Error. It is empty for a resize that is only under way.
	Reason  string
	Message string
	// Held has, by container, the CPU and memory that differ from those of the spec.
	Held map[string]corev1.ResourceRequirements
}

// IsInfeasible reports whether the kubelet has refused the change, and will not try again.
func (r *Resize) IsInfeasible() bool { return r.Reason == corev1.PodReasonInfeasible }

// HasStuckResize reports whether the kubelet has refused a resize of the pod, has put it off, or has failed at it.
func (p *Pod) HasStuckResize() bool {
	return p.Resize != nil && p.Resize.Reason != "" && !p.Terminating
}

// HeldSpec returns the pod's spec with the resources that its containers hold. The pod must have a Template.
func (p *Pod) HeldSpec() *corev1.PodSpec {
	if p.Resize == nil {
		return &p.Template.Spec
	}
	spec := p.Template.Spec.DeepCopy()
	for container := range kubelet.ContainersOf(spec) {
		held := p.Resize.Held[container.Name]
		container.Resources.Requests = WithDefaults(held.Requests, container.Resources.Requests)
		container.Resources.Limits = WithDefaults(held.Limits, container.Resources.Limits)
	}
	return spec
}

// HeldAPI is API with HeldSpec.
func (p *Pod) HeldAPI() *corev1.Pod {
	held := p.API()
	held.Spec = *p.HeldSpec()
	return held
}

func resizeOf(pod *corev1.Pod) *Resize {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	reason, message := whyResizeIsStuck(pod)
	held := heldOtherwise(pod)
	if reason == "" && held == nil {
		return nil
	}
	return &Resize{Reason: reason, Message: message, Held: held}
}

func whyResizeIsStuck(pod *corev1.Pod) (reason, message string) {
	// A pod that has both conditions is in the middle of one resize, and the pending one is the later.
	for _, kind := range [...]corev1.PodConditionType{corev1.PodResizePending, corev1.PodResizeInProgress} {
		for i := range pod.Status.Conditions {
			if condition := &pod.Status.Conditions[i]; condition.Type == kind && condition.Reason != "" {
				return condition.Reason, condition.Message
			}
		}
	}
	// Kubelets before 1.33 set a field where later ones set a condition.
	if status := pod.Status.Resize; status == corev1.PodResizeStatusInfeasible || status == corev1.PodResizeStatusDeferred {
		return string(status), ""
	}
	return "", ""
}

func heldOtherwise(pod *corev1.Pod) (held map[string]corev1.ResourceRequirements) {
	compare := func(containers []corev1.Container, statuses []corev1.ContainerStatus) {
		for i := range statuses {
			status := &statuses[i]
			if status.Resources == nil {
				continue
			}
			at := slices.IndexFunc(containers, func(container corev1.Container) bool { return container.Name == status.Name })
			if at < 0 {
				continue
			}
			asked := &containers[at].Resources
			requests, limits := differing(status.Resources.Requests, asked.Requests), differing(status.Resources.Limits, asked.Limits)
			if requests == nil && limits == nil {
				continue
			}
			if held == nil {
				held = map[string]corev1.ResourceRequirements{}
			}
			held[status.Name] = corev1.ResourceRequirements{Requests: canonical(requests), Limits: canonical(limits)}
		}
	}
	compare(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	compare(pod.Spec.Containers, pod.Status.ContainerStatuses)
	return held
}

// differing returns the CPU and memory that are held in another amount than is asked for, or nil.
func differing(held, asked corev1.ResourceList) (list corev1.ResourceList) {
	for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		has, isHeld := held[name]
		if wants, isAsked := asked[name]; isHeld && isAsked && !has.Equal(wants) {
			list = WithDefaults(list, corev1.ResourceList{name: has})
		}
	}
	return list
}
