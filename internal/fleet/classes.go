package fleet

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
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
	return RuntimeClass{api.Name, canonical(ptr.Deref(api.Overhead, nodev1.Overhead{}).PodFixed), scheduling.NodeSelector, scheduling.Tolerations}
}

// DeviceClass is a class of DRA devices, and the extended resource that it serves, if it names one.
type DeviceClass struct {
	Name             string           `json:"name"`
	ExtendedResource kubelet.Resource `json:"extendedResource,omitempty"`
}

// classesByResource also has the name that every class serves without declaring it.
func classesByResource(classes []DeviceClass) map[kubelet.Resource]string {
	byResource := map[kubelet.Resource]string{}
	for _, class := range classes {
		byResource[kubelet.Resource(resourcev1.ResourceDeviceClassPrefix+class.Name)] = class.Name
		if class.ExtendedResource != "" {
			byResource[class.ExtendedResource] = class.Name
		}
	}
	return byResource
}

// NeedsClasses reports whether the workload's verdict can depend on one of the cluster's classes.
func (w Workload) NeedsClasses() bool {
	extended := slices.ContainsFunc(w.Pod.Footprint.Other.Resources(), kubelet.Resource.IsExtended)
	return extended || w.spec.PriorityClassName != "" || w.runtimeClass() != ""
}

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
	w.Pod = admission.NewPod(&corev1.Pod{ObjectMeta: w.metadata, Spec: spec})
	return w, warnings
}
