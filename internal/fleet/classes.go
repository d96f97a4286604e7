package fleet

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet/admission"
)

// PriorityClass is a PriorityClass.
type PriorityClass struct {
	Name  string `json:"name"`
	Value int32  `json:"value"`
}

// RuntimeClass is what the API server adds to a pod that names it.
type RuntimeClass struct {
	Name         string              `json:"name"`
	Overhead     corev1.ResourceList `json:"overhead,omitempty"`
	NodeSelector labels.Set          `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
}

func trimRuntimeClass(api *nodev1.RuntimeClass) RuntimeClass {
	scheduling := ptr.Deref(api.Scheduling, nodev1.Scheduling{})
	return RuntimeClass{api.Name, respell(ptr.Deref(api.Overhead, nodev1.Overhead{}).PodFixed), scheduling.NodeSelector, scheduling.Tolerations}
}

// NamesAClass reports whether AsCreated needs the cluster's classes.
func (w Workload) NamesAClass() bool { return w.spec.PriorityClassName != "" || w.runtimeClass() != "" }

func (w Workload) runtimeClass() string { return ptr.Deref(w.spec.RuntimeClassName, "") }

// AsCreated returns the workload with what its RuntimeClass adds to each pod, and warns of a class
// for which the API server would refuse the pod.
func (f *Fleet) AsCreated(w Workload) (created Workload, warnings []string) {
	const refusal = ", so the API server would refuse the pod"
	if name := w.spec.PriorityClassName; name != "" && len(f.PriorityClasses) > 0 &&
		!slices.ContainsFunc(f.PriorityClasses, func(c PriorityClass) bool { return c.Name == name }) {
		warnings = append(warnings, fmt.Sprintf("the cluster has no PriorityClass %q", name)+refusal)
	}
	if w.runtimeClass() == "" {
		return w, warnings
	}
	i := slices.IndexFunc(f.RuntimeClasses, func(c RuntimeClass) bool { return c.Name == w.runtimeClass() })
	if i < 0 {
		return w, append(warnings, fmt.Sprintf("no RuntimeClass %q was read, so its overhead and node selector are not counted", w.runtimeClass()))
	}
	class, spec := f.RuntimeClasses[i], w.spec
	if labels.Conflicts(class.NodeSelector, spec.NodeSelector) {
		warnings = append(warnings, fmt.Sprintf("its node selector conflicts with that of the RuntimeClass %q", class.Name)+refusal)
	}
	spec.Overhead, spec.NodeSelector = maps.Clone(class.Overhead), labels.Merge(spec.NodeSelector, class.NodeSelector)
	spec.Tolerations = slices.Concat(spec.Tolerations, class.Tolerations)
	w.Pod = admission.NewPod(&corev1.Pod{Spec: spec})
	return w, warnings
}
