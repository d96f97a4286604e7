package rightsize

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/kubelet"
)

// This file foresees what a VerticalPodAutoscaler does to a workload's pinning. It follows that project's
// pkg/admission-controller/resource/pod/recommendation and pkg/utils/vpa/capping.go. In every updateMode but Off, its
// webhook sizes each new pod.

// warnOfAutoscaler notes each way in which the next pod will, or may, lose what its template would have pinned.
func (s *subject) warnOfAutoscaler() {
	if s.vpa == nil || s.vpa.Problem != "" || !s.vpa.SetsRequests() || s.model.Template == nil ||
		meta.IsStatusConditionTrue(s.vpa.Status.Conditions, "ConfigUnsupported") {
		return
	}
	// The autoscaler may have sized the running pods already.
	pod := &corev1.Pod{Spec: *s.modelSpec().DeepCopy()}
	if s.controller != nil && s.controller.Problem == "" {
		pod.Spec = *s.controller.Workload.Spec().DeepCopy()
	}
	config := s.configOf(s.model)
	kubelet.SetDefaults(pod, config.Features())
	request := kubelet.PodFromAPI(pod).Request(config.Features())
	pinsCPUs := slices.ContainsFunc(s.pods, s.mayHaveExclusiveCPUs)
	isPinned := func(container kubelet.Request) bool {
		return container.CPUs > 0 && pinsCPUs || len(container.Memory) > 0 && config.MemoryManager == kubelet.ManagerOn
	}
	if !slices.ContainsFunc(request.Containers, isPinned) {
		return
	}
	for _, container := range request.Containers {
		// The autoscaler sizes a sidecar only under a feature gate of its own, and then has a recommendation for it.
		if container.Init || !container.App && s.vpa.RecommendationOf(container.Name) == nil {
			continue
		}
		spec := containerNamed(&pod.Spec, container.Name)
		if s.vpa.PolicyOf(container.Name).KeepsLimits() {
			s.warnOfLostGuarantee(spec)
		} else if container.CPUs > 0 && pinsCPUs {
			s.warnOfFractionalCPU(spec)
		}
	}
}

// nextRequest returns what the autoscaler's webhook would give the container now. It reports false if there is no
// recommendation for the resource yet.
func (s *subject) nextRequest(container string, name corev1.ResourceName) (amount int64, isRecommended bool) {
	target := ptr.Deref(s.vpa.RecommendationOf(container), inputs.Recommendation{}).Target
	if _, isRecommended = target[name]; !isRecommended {
		return 0, false
	}
	amount = amountOf(target, name)
	clamp := func(least, most corev1.ResourceList) {
		amount = max(amount, amountOf(least, name))
		if bound := amountOf(most, name); bound > 0 {
			amount = min(amount, bound)
		}
	}
	for _, limits := range s.Cluster.LimitRanges.In(s.Namespace) {
		for _, item := range limits.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				clamp(item.Min, item.Max)
			}
		}
	}
	policy := s.vpa.PolicyOf(container)
	clamp(policy.MinAllowed, policy.MaxAllowed)
	return amount, true
}

// warnOfLostGuarantee is for a container whose limits stay. Its requests never rise above them.
func (s *subject) warnOfLostGuarantee(container *corev1.Container) {
	const outcome = "The pod is then Burstable, and nothing of it is pinned: set controlledValues: RequestsAndLimits, or updateMode: Off"
	policy := s.vpa.PolicyOf(container.Name)
	mayFall := false
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		limit := amountOf(container.Resources.Limits, name)
		if !policy.Controls(name) {
			continue
		}
		if next, isRecommended := s.nextRequest(container.Name, name); isRecommended && next < limit {
			s.warnOfUnpinning("%s will give container %q of the next pod a %s request of %s, below its limit. %s",
				s.activeAutoscaler(), container.Name, name, quantityOf(name, next), outcome)
			return
		}
		mayFall = mayFall || amountOf(policy.MinAllowed, name) < limit
	}
	if mayFall {
		s.note("%s may give container %q of a later pod a request below its limit. %s", s.activeAutoscaler(), container.Name, outcome)
	}
}

// warnOfFractionalCPU is for a container with exclusive CPUs whose limits move with its requests.
func (s *subject) warnOfFractionalCPU(container *corev1.Container) {
	policy := s.vpa.PolicyOf(container.Name)
	if !policy.Controls(corev1.ResourceCPU) {
		return
	}
	least, most := amountOf(policy.MinAllowed, corev1.ResourceCPU), amountOf(policy.MaxAllowed, corev1.ResourceCPU)
	annotation := inputs.IntegerCPUAnnotation(container.Name)
	// The recommender rounds before it applies the bounds, so a rounded recommendation can still be fractional.
	remedy := fmt.Sprintf("leave cpu out of its controlledResources, or annotate it with %s=true and run the recommender with %s",
		annotation, inputs.IntegerCPUFlag)
	isRounded := s.vpa.Annotations[annotation] == "true"
	hasWholeBounds := least%wholeCPU == 0 && most%wholeCPU == 0
	switch {
	case isRounded && !hasWholeBounds:
		remedy = "make its minAllowed and maxAllowed whole numbers of CPUs"
	case isRounded:
		remedy = "its annotation " + annotation + " works only if the recommender runs with " + inputs.IntegerCPUFlag
	}
	next, isRecommended := s.nextRequest(container.Name, corev1.ResourceCPU)
	step := s.multipleOfNodes(kubelet.Node.CPUStep)
	switch {
	case isRecommended && next%wholeCPU != 0:
		s.warnOfUnpinning("%s will give container %q of the next pod %s of CPU, and so no exclusive CPUs: %s",
			s.activeAutoscaler(), container.Name, quantityOf(corev1.ResourceCPU, next), remedy)
	case isRecommended && next/wholeCPU%step != 0:
		s.warnOfUnpinning("%s will give container %q of the next pod %s CPUs, which full-pcpus-only refuses: "+
			"leave cpu out of its controlledResources", s.activeAutoscaler(), container.Name, quantityOf(corev1.ResourceCPU, next))
	case least > 0 && least == most && hasWholeBounds:
	case !isRounded || !hasWholeBounds:
		s.note("%s may give container %q of a later pod a fractional CPU, and so no exclusive CPUs: %s",
			s.activeAutoscaler(), container.Name, remedy)
	}
}

func (s *subject) activeAutoscaler() string {
	return fmt.Sprintf("the VerticalPodAutoscaler %s is active (updateMode %s), and", s.vpa.Name, s.vpa.UpdateMode())
}

func (s *subject) warnOfUnpinning(format string, args ...any) {
	s.advice.AutoscalerUnpins = true
	s.note(format, args...)
}
