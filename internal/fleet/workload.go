package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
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
	Controller
	// Forbidden says why the API server would refuse the pods. AsCreated sets it.
	Forbidden string

	// template is the pod as the user wrote it, and manifest is the pod as the API server would create it.
	template   corev1.PodTemplateSpec
	manifest   *corev1.Pod
	hasVolumes bool
}

// MaxReplicas is several times the pods that Kubernetes supports in one cluster.
const MaxReplicas = 1_000_000

// Controller is how a workload's pods are made and replaced.
type Controller struct {
	// OnePerNode is set for a DaemonSet.
	OnePerNode bool
	// CountUnknown is set for a kind whose number of pods is not known. Replicas is then 1.
	CountUnknown bool
	// The pods that the workload replaces have Owner, as KIND/NAME, among their owners, or else have OwnerLabels.
	Owner       string
	OwnerLabels labels.Set
	// OwnPods, if set, names those pods outright.
	OwnPods sets.Set[string]
	// Rolling is nil if the old pods may all end before the new ones start.
	Rolling *RollingUpdate
	// Staged is set if the pods start only once those of another workload have completed.
	Staged bool
	Update
}

// RollingUpdate is an update strategy in numbers of pods.
type RollingUpdate struct{ MaxSurge, MaxUnavailable int }

// Replaces reports whether the pod is one of the workload's own, which an update would replace.
func (w *Workload) Replaces(pod *Pod) bool {
	if w.Kept.Has(pod.Ref.PodName) {
		return false
	}
	if w.Owner == "" || !pod.Active() || pod.Ref.Namespace != cmp.Or(w.Namespace, metav1.NamespaceDefault) {
		return false
	}
	if w.OwnPods != nil {
		return w.OwnPods.Has(pod.Ref.Name)
	}
	if w.OwnerLabels != nil && pod.template != nil {
		return labels.ValidatedSetSelector(w.OwnerLabels).Matches(labels.Set(pod.template.Labels))
	}
	return slices.Contains(pod.Owners, w.Owner)
}

// OnAnyNode returns the workload without its affinity.
func (w Workload) OnAnyNode() Workload {
	pod := *w.manifest
	pod.Spec.Affinity = nil
	w.setPod(&pod)
	return w
}

// LikePod returns the workload with those parts of a pod's spec to which admission webhooks commonly add, as if
// the user had written them.
func (w Workload) LikePod(spec *corev1.PodSpec) Workload {
	w.template.Spec.NodeSelector = spec.NodeSelector
	w.template.Spec.Tolerations = spec.Tolerations
	w.template.Spec.InitContainers = spec.InitContainers
	w.template.Spec.Containers = spec.Containers
	w.setPod(&corev1.Pod{ObjectMeta: w.template.ObjectMeta, Spec: w.template.Spec})
	return w
}

// Labels returns the pod's labels.
func (w Workload) Labels() map[string]string { return w.manifest.Labels }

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

// AsCreated returns the workload with what its namespace's LimitRanges and its RuntimeClass add to each pod.
// It warns of a class that is missing.
func (f *Fleet) AsCreated(w Workload) (created Workload, warnings []string) {
	pod := (&corev1.Pod{ObjectMeta: w.template.ObjectMeta, Spec: w.template.Spec}).DeepCopy()
	w.Forbidden = f.applyLimitRanges(pod, w.Namespace)
	name := pod.Spec.PriorityClassName
	isNamed := func(c PriorityClass) bool { return c.Name == name }
	if name != "" && len(f.PriorityClasses) > 0 && !slices.ContainsFunc(f.PriorityClasses, isNamed) {
		const missing = "the cluster has no PriorityClass %q, so the API server would refuse the pod"
		warnings = append(warnings, fmt.Sprintf(missing, name))
	}
	i := slices.IndexFunc(f.RuntimeClasses, func(c RuntimeClass) bool { return c.Name == w.runtimeClass() })
	if i >= 0 {
		class := f.RuntimeClasses[i]
		if labels.Conflicts(class.NodeSelector, pod.Spec.NodeSelector) {
			w.Forbidden = fmt.Sprintf("its node selector conflicts with that of the RuntimeClass %q", class.Name)
		}
		pod.Spec.Overhead = maps.Clone(class.Overhead)
		pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, class.NodeSelector)
		pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, class.Tolerations)
	} else if w.runtimeClass() != "" {
		const notRead = "no RuntimeClass %q was read, so its overhead and node selector are not counted"
		warnings = append(warnings, fmt.Sprintf(notRead, w.runtimeClass()))
	}
	w.setPod(pod)
	return w, warnings
}

// applyLimitRanges fills in the defaults, and says why the API server would then refuse the pod.
func (f *Fleet) applyLimitRanges(pod *corev1.Pod, namespace string) (violation string) {
	isElsewhere := func(r LimitRange) bool { return r.Namespace != namespace }
	ranges := slices.DeleteFunc(slices.Clone(f.LimitRanges), isElsewhere)
	if len(ranges) == 0 {
		return ""
	}
	// The API server takes a missing request from the pod's own limit before it looks at any LimitRange.
	for container := range kubelet.ContainersOf(&pod.Spec) {
		container.Resources.Requests = withDefaults(container.Resources.Requests, container.Resources.Limits)
	}
	for _, r := range ranges {
		r.applyDefaults(pod)
	}
	for _, r := range ranges {
		violation = cmp.Or(violation, r.violation(pod))
	}
	return violation
}
