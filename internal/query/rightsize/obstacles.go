package rightsize

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file finds what keeps a workload from getting any advice.

// whatIsMissing names something that the advice must obey, and that could not be read.
func (s *subject) whatIsMissing() string {
	lacksStatus := func(pod *cluster.Pod) bool { return pod.Template == nil || s.Objects.Pod(pod.Ref.PodName) == nil }
	isOwn := func(kind string) bool { return !hasTemplate(kindOf(kind)) || kindOf(kind) == s.Kind() }
	forbidden := slices.DeleteFunc(slices.Clone(s.Objects.Forbidden), func(kind string) bool { return !isOwn(kind) })
	switch {
	case slices.ContainsFunc(s.pods, lacksStatus):
		return lackOfSnapshots
	case len(s.advice.Containers) == 0:
		return "its pods have no container"
	case s.Cluster.Lacks(cluster.PartPods) || s.Cluster.Lacks(cluster.PartNodes):
		return "the cluster's Nodes or pods" + mayNotBeListed
	case s.Cluster.Lacks(cluster.PartLimitRanges):
		return "LimitRanges" + mayNotBeListed
	case len(forbidden) > 0:
		return admission.JoinWords(forbidden) + mayNotBeListed
	case s.controller == nil && hasTemplate(s.Kind()):
		return "its pods were read, but not " + s.Workload + " itself"
	case s.controller != nil && s.controller.Problem != "":
		return "it cannot be read: " + s.controller.Problem
	case s.vpa != nil && s.vpa.Problem != "":
		return fmt.Sprintf("the VerticalPodAutoscaler %s cannot be read: %s", s.vpa.Name, s.vpa.Problem)
	case s.spd != nil && s.spd.Problem != "":
		return s.faultOfSPD()
	}
	return ""
}

// kindOf turns Deployments into deployment.
func kindOf(plural string) string { return strings.TrimSuffix(strings.ToLower(plural), "s") }

// whatIsUnsettled says why the workload has no one size to start from.
func (s *subject) whatIsUnsettled() string {
	if resourcehelper.IsPodLevelResourcesSet(&corev1.Pod{Spec: *s.modelSpec()}) {
		return "its pods set spec.resources, and only containers are sized"
	}
	if resize := s.checkResizes(); resize != "" {
		return resize
	}
	cause := "as during a rollout"
	if s.vpa != nil && s.vpa.SetsRequests() {
		cause = fmt.Sprintf("since the VerticalPodAutoscaler %s sets them", s.vpa.Name)
	} else if s.controller == nil {
		cause = "so name one of them as pod/NAME"
	}
	for _, pod := range s.changing {
		spec := pod.HeldSpec()
		if pod.QoS != s.model.QoS || !hasSizesOf(spec, s.modelSpec()) || !hasSizesOf(s.modelSpec(), spec) {
			return "its pods have different sizes, " + cause
		}
	}
	if s.controller != nil && s.advice.BaselinePods == nil && !hasSizesOf(s.modelSpec(), s.controller.Workload.Spec()) {
		return "its pods have other sizes than its template, " + cause
	}
	return ""
}

// checkResizes names a resize that may yet happen. One that the kubelet has refused for good gets only a note.
func (s *subject) checkResizes() string {
	var refused []string
	for _, pod := range s.changing {
		switch resize := pod.Resize; {
		case resize == nil:
		case resize.IsInfeasible():
			refused = append(refused, pod.Ref.Name)
		default:
			return "a resize of pod " + pod.Ref.Name + " is not finished, so what it holds may change at any time"
		}
	}
	if refused != nil {
		s.note("the kubelet has refused a resize of %s: the figures are what is held, and not what the spec asks for. "+
			"Set the spec back before you resize in place again", words.FirstFew(refused, query.ShortList))
	}
	return ""
}

// hasSizesOf reports whether the spec has each container of the other, with the CPU and memory that the other states.
func hasSizesOf(spec, other *corev1.PodSpec) bool {
	for want := range kubelet.ContainersOf(other) {
		got := containerNamed(spec, want.Name)
		if got == nil {
			return false
		}
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			differs := func(got, want corev1.ResourceList) bool {
				return amountOf(want, name) != 0 && amountOf(want, name) != amountOf(got, name)
			}
			if differs(got.Resources.Requests, want.Resources.Requests) ||
				differs(got.Resources.Limits, want.Resources.Limits) {
				return false
			}
		}
	}
	return true
}
