package fleet

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Workload is a pod that is to be run one or more times.
type Workload struct {
	// Name is KIND/NAME, such as deployment/web. It is empty for a pod that was given by its size.
	Name string
	// Namespace is empty until the command line has supplied the default.
	Namespace string
	Pod       *admission.Pod
	// Replicas is what the manifest asks for.
	Replicas int
	// OnePerNode is set for a DaemonSet.
	OnePerNode bool

	// template is the pod as the user wrote it, and manifest is the pod as the API server would create it.
	template   corev1.PodTemplateSpec
	manifest   *corev1.Pod
	hasVolumes bool
}

// NewWorkload returns a workload of one replica.
func NewWorkload(name string, spec corev1.PodSpec) Workload {
	return WorkloadOf(name, corev1.PodTemplateSpec{Spec: spec})
}

// WorkloadOf is NewWorkload for a pod with labels and annotations, some of which the kubelet checks.
func WorkloadOf(name string, template corev1.PodTemplateSpec) Workload {
	w := Workload{Name: name, Replicas: 1, template: template}
	w.hasVolumes = slices.ContainsFunc(template.Spec.Volumes, mayTieToNodes)
	w.setPod(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	return w
}

func (w *Workload) setPod(pod *corev1.Pod) {
	w.manifest = pod
	w.Pod = admission.NewPod(pod)
}

// Spec returns the pod's spec, which must not be changed.
func (w Workload) Spec() *corev1.PodSpec { return &w.manifest.Spec }

// Waits reports whether the pod stays Pending where a kubelet would refuse it. A pod of another scheduler fails.
func (w Workload) Waits() bool {
	return w.Spec().SchedulerName == SchedulerName && w.Spec().NodeName == ""
}

func (w Workload) mostPerNode() int {
	if w.OnePerNode {
		return 1
	}
	return admission.MaxReplicas
}

// NeedsClasses reports whether the workload's verdict can depend on one of the cluster's classes.
func (w Workload) NeedsClasses() bool {
	extended := slices.ContainsFunc(w.Pod.Footprint.Other.Resources(), kubelet.Resource.IsExtended)
	return extended || w.template.Spec.PriorityClassName != "" || w.runtimeClass() != ""
}

func (w Workload) runtimeClass() string { return ptr.Deref(w.template.Spec.RuntimeClassName, "") }

// AsCreated returns the workload with what its RuntimeClass adds to each pod, and warns of a class
// for which the API server would refuse the pod.
func (f *Fleet) AsCreated(w Workload) (created Workload, warnings []string) {
	const refusal = ", so the API server would refuse the pod"
	if name := w.template.Spec.PriorityClassName; name != "" && len(f.PriorityClasses) > 0 &&
		!slices.ContainsFunc(f.PriorityClasses, func(c PriorityClass) bool { return c.Name == name }) {
		warnings = append(warnings, fmt.Sprintf("the cluster has no PriorityClass %q", name)+refusal)
	}
	if w.runtimeClass() == "" {
		return w, warnings
	}
	i := slices.IndexFunc(f.RuntimeClasses, func(c RuntimeClass) bool { return c.Name == w.runtimeClass() })
	if i < 0 {
		const notRead = "no RuntimeClass %q was read, so its overhead and node selector are not counted"
		return w, append(warnings, fmt.Sprintf(notRead, w.runtimeClass()))
	}
	class := f.RuntimeClasses[i]
	spec := w.template.Spec
	if labels.Conflicts(class.NodeSelector, spec.NodeSelector) {
		warnings = append(
			warnings,
			fmt.Sprintf("its node selector conflicts with that of the RuntimeClass %q", class.Name)+refusal,
		)
	}
	spec.Overhead = maps.Clone(class.Overhead)
	spec.NodeSelector = labels.Merge(spec.NodeSelector, class.NodeSelector)
	spec.Tolerations = slices.Concat(spec.Tolerations, class.Tolerations)
	w.setPod(&corev1.Pod{ObjectMeta: w.template.ObjectMeta, Spec: spec})
	return w, warnings
}
