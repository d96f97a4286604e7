// Package workload turns manifests into the pods that they ask for, as the API server would create them.
//
// Package kinds knows what each controller makes of its object. A Completer then has the API server complete each
// pod by a dry run, or else uses a model of it. Nothing here looks at a node.
package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// SchedulerName is the spec.schedulerName of numascout's scheduler.
const SchedulerName = "numascout"

// OptInLabel is the label of a namespace whose pods the chart's admission policy gives to that scheduler.
const OptInLabel = "numascout.dev/scheduler"

// Workload is a pod that is to be run one or more times.
type Workload struct {
	// Name is KIND/NAME, such as deployment/web. It is empty for a pod that was given by its size.
	Name string
	// Namespace is empty until the command line has supplied the default.
	Namespace string
	// Pending names the pod without a node that the workload is like, if there is one. Its claims exist already.
	Pending string
	// Replicas is how many pods need room.
	Replicas int
	kinds.Controller
	Update
	// Pod is the pod as the API server would create it, made ready for predictions.
	Pod *admission.Pod
	// Forbidden says why the API server would refuse the pods.
	Forbidden string
	// MayTolerate has the tolerations that some API servers would add, where ours was not asked.
	MayTolerate []corev1.Toleration

	// written is the pod as its controller sends it, and created is the pod as the API server would create it.
	written corev1.PodTemplateSpec
	created *corev1.Pod
	// uncheckedAsWritten and uncheckedAsCreated are what Unchecked says of each.
	uncheckedAsWritten, uncheckedAsCreated []kinds.Unchecked
	// isByServer is set if the API server made created, by a dry run.
	isByServer bool
	// hasUnknownField is set if written lacks a field that the manifest has.
	hasUnknownField bool
}

// New returns a workload of one replica.
func New(name string, template corev1.PodTemplateSpec) Workload {
	w := Workload{Name: name, Replicas: 1, written: template}
	w.setPod(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	return w
}

// Like returns a workload of one pod like one that exists. If the pod has no template, one container stands for all.
func Like(pod *cluster.Pod) Workload {
	w := Workload{Name: cmp.Or(pod.Controller(), "pod/"+pod.Ref.Name), Namespace: pod.Ref.Namespace, Replicas: 1}
	if pod.Node == "" {
		w.Pending = pod.Ref.Name
	}
	if pod.Template == nil {
		summed := *pod
		summed.Template = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{summedContainer(pod)}}}
		pod = &summed
	}
	w.written = *pod.Template
	w.uncheckedAsWritten = kinds.UncheckedInSpec(w.Name, w.Name, &pod.Template.Spec)
	w.setPod(pod.API())
	return w
}

func summedContainer(p *cluster.Pod) corev1.Container {
	amounts := p.Other.ResourceList()
	amounts[corev1.ResourceCPU] = *resource.NewMilliQuantity(p.MilliCPU, resource.DecimalSI)
	amounts[corev1.ResourceMemory] = kubelet.Memory.Quantity(p.Memory)
	return corev1.Container{Name: "app", Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts}}
}

func (w *Workload) setPod(pod *corev1.Pod) {
	w.created = pod
	w.Pod = admission.NewPod(pod)
}

// Title is the name for a sentence.
func (w *Workload) Title() string { return cmp.Or(w.Name, "the pod") }

// IsOnePod reports whether the workload's name is that of a pod, or whether it has none.
func (w *Workload) IsOnePod() bool { return w.Name == "" || strings.HasPrefix(w.Name, "pod/") }

// Refusal puts Forbidden into a sentence.
func (w *Workload) Refusal() string {
	if w.IsOnePod() {
		return "the API server would refuse " + w.Title() + ": " + w.Forbidden
	}
	return "the API server would refuse the pods of " + w.Name + ": " + w.Forbidden
}

// Created returns the pod as the API server would create it. It must not be changed, nor must the next two.
func (w *Workload) Created() *corev1.Pod { return w.created }

// Spec returns that pod's spec.
func (w *Workload) Spec() *corev1.PodSpec { return &w.created.Spec }

// Labels returns that pod's labels.
func (w *Workload) Labels() labels.Set { return w.created.Labels }

// Unchecked returns what the workload uses that no answer takes into account.
func (w *Workload) Unchecked() []kinds.Unchecked {
	return slices.Concat(w.uncheckedAsWritten, w.uncheckedAsCreated)
}

// SetReplicas is for a count that the user gives, which is then known.
func (w *Workload) SetReplicas(replicas int) {
	w.Replicas = replicas
	isCount := func(unchecked kinds.Unchecked) bool { return unchecked == kinds.UnknownCount(w.object(), w.Name) }
	w.uncheckedAsWritten = slices.DeleteFunc(slices.Clone(w.uncheckedAsWritten), isCount)
}

// object returns KIND/NAME, without any part.
func (w *Workload) object() string {
	names := strings.SplitN(w.Name, "/", 3)
	return strings.Join(names[:min(len(names), 2)], "/")
}

// Edited returns the workload with a change to the pod that the API server would create.
func (w *Workload) Edited(edit func(*corev1.Pod)) Workload {
	edited := *w
	pod := w.created.DeepCopy()
	edit(pod)
	edited.setPod(pod)
	return edited
}

// Resized returns the workload with other requests for one container. A limit that equals its request moves with it.
// Forbidden then says if the namespace's LimitRanges would refuse that size.
func (w *Workload) Resized(objects *cluster.Objects, name string, requests kubelet.Amounts) Workload {
	resized := w.Edited(func(pod *corev1.Pod) {
		kubelet.SetDefaultRequests(pod)
		for container := range kubelet.ContainersOf(&pod.Spec) {
			if container.Name == name {
				kubelet.Resize(&container.Resources, requests)
			}
		}
	})
	resized.Forbidden = cmp.Or(resized.Forbidden, violationOfRanges(objects.LimitRanges.In(w.Namespace), resized.created))
	return resized
}

// LikePod returns the workload with those parts of a pod's spec to which admission webhooks commonly add, as if
// the user had written them.
func (w Workload) LikePod(spec *corev1.PodSpec) Workload {
	w.written.Spec.NodeSelector = spec.NodeSelector
	w.written.Spec.Tolerations = spec.Tolerations
	w.written.Spec.InitContainers = spec.InitContainers
	w.written.Spec.Containers = spec.Containers
	w.written.Spec.SchedulerName = spec.SchedulerName
	w.setPod(&corev1.Pod{ObjectMeta: w.written.ObjectMeta, Spec: w.written.Spec})
	return w
}

// Waits reports whether the pod stays Pending where a kubelet would refuse it. A pod of another scheduler fails.
func (w *Workload) Waits() bool {
	return w.Spec().SchedulerName == SchedulerName && w.Spec().NodeName == ""
}

// HasStockScheduler reports whether the pod goes through Kubernetes' own scheduler.
func (w *Workload) HasStockScheduler() bool {
	return cmp.Or(w.Spec().SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName && w.Spec().NodeName == ""
}

// MayBeOptedIn reports whether the workload's next pod may get numascout's scheduler although its spec names none.
func (w *Workload) MayBeOptedIn(objects *cluster.Objects) bool {
	namespace := objects.Namespaces.Get("", w.Namespace)
	return !w.isByServer && namespace != nil && namespace.Labels[OptInLabel] == "true"
}

// MayPreempt reports whether a scheduler may evict the pod of that priority for one of the workload's.
func (w *Workload) MayPreempt(priority int32) bool {
	return w.Priority() > priority && ptr.Deref(w.Spec().PreemptionPolicy, "") != corev1.PreemptNever
}

// Priority returns that of the workload's pods.
func (w *Workload) Priority() int32 { return ptr.Deref(w.Spec().Priority, 0) }

// HasPlacementRules reports whether the workload has a required pod affinity, anti-affinity or topology spread.
func (w *Workload) HasPlacementRules() bool {
	affinity, antiAffinity := cluster.AffinityTerms(w.Spec())
	isRequired := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }
	return len(affinity)+len(antiAffinity) > 0 || slices.ContainsFunc(w.Spec().TopologySpreadConstraints, isRequired)
}

// HasVolumes reports whether the pods have a volume that may tie them to some nodes.
func (w *Workload) HasVolumes() bool {
	mayTie := func(volume corev1.Volume) bool { return volume.EmptyDir == nil }
	return len(w.ClaimTemplates) > 0 || slices.ContainsFunc(cluster.TrimVolumes(w.Spec().Volumes), mayTie)
}

// Needs returns the kinds of object on which an answer about the workload can depend. A webhook may give the pod
// a class or a device, so those are always among them.
func (w *Workload) Needs() []cluster.Part {
	parts := []cluster.Part{
		cluster.PartLimitRanges, cluster.PartQuotas, cluster.PartNamespaces,
		cluster.PartPriorityClasses, cluster.PartRuntimeClasses, cluster.PartDeviceClasses,
	}
	if w.HasVolumes() {
		parts = append(parts, cluster.PartClaims, cluster.PartVolumes, cluster.PartStorageClasses)
		parts = append(parts, cluster.CSIParts()...)
	}
	return parts
}
