//go:build linux && !next

package oracle

import (
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	appLabel           = "app"
	revisionAnnotation = "example.com/revision"
	mainContainer      = "app"
)

type appKind string

const (
	deployment  appKind = "Deployment"
	statefulSet appKind = "StatefulSet"
	daemonSet   appKind = "DaemonSet"
	job         appKind = "Job"
)

func (k appKind) resource() schema.GroupVersionResource {
	if k == job {
		return batchv1.SchemeGroupVersion.WithResource("jobs")
	}
	return appsv1.SchemeGroupVersion.WithResource(strings.ToLower(string(k)) + "s")
}

// app is a workload as its user wants it.
type app struct {
	Kind appKind
	Name string
	// Replicas is a Job's parallelism. A DaemonSet has none.
	Replicas int `json:",omitempty"`
	// OmitsReplicas leaves the count out of the manifest, as under an autoscaler.
	OmitsReplicas bool `json:",omitempty"`
	// Revision is in the pod template, and rises with each change to it.
	Revision int
	Pod      appPod

	// MaxSurge and MaxUnavailable are both empty for the kind's default strategy.
	MaxSurge, MaxUnavailable string `json:",omitempty"`
	Recreate                 bool   `json:",omitempty"`
	// OnDelete is a StatefulSet's strategy while advice is followed.
	OnDelete bool `json:",omitempty"`
	// Parallel is a StatefulSet's podManagementPolicy. With HasVolume, each of its pods claims a local volume.
	Parallel, HasVolume bool `json:",omitempty"`
}

type appPod struct {
	// MilliCPU is 0 for a container that names no resources, and so gets a LimitRange's defaults.
	MilliCPU  int   `json:",omitempty"`
	MemoryMiB int64 `json:",omitempty"`
	// Burstable gives requests and no limits.
	Burstable bool `json:",omitempty"`
	GPUs      int  `json:",omitempty"`
	// SecondMilliCPU adds a second container.
	SecondMilliCPU int    `json:",omitempty"`
	PriorityClass  string `json:",omitempty"`
	Zone           string `json:",omitempty"`
	// Avoids is the workload to which the pod has an anti-affinity, which is mostly its own, under the key AvoidsBy.
	Avoids, AvoidsBy string `json:",omitempty"`
	// SpreadBy is the key of a topology spread constraint. With SpreadsEachRevision it has matchLabelKeys.
	SpreadBy            string `json:",omitempty"`
	SpreadsEachRevision bool   `json:",omitempty"`
}

func (a app) String() string { return strings.ReplaceAll(string(toJSON(a)), `"`, "") }

func (a app) owns(pod *corev1.Pod) bool { return pod.Labels[appLabel] == a.Name }

func (a app) isCurrent(pod *corev1.Pod) bool {
	return pod.Annotations[revisionAnnotation] == strconv.Itoa(a.Revision)
}

func selectorOf(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: app}}
}

// plainPods returns a template for pods with that label, which ask for nothing and end at once.
func plainPods(label, value string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{label: value}
	return &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: corev1.PodSpec{
			SchedulerName:                 schedulerName,
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers:                    []corev1.Container{{Name: mainContainer, Image: "example.com/image"}},
		},
	}
}

func (a app) template() corev1.PodTemplateSpec {
	_, template := plainPods(appLabel, a.Name)
	template.Annotations = map[string]string{revisionAnnotation: strconv.Itoa(a.Revision)}
	pod, spec := a.Pod, &template.Spec
	spec.PriorityClassName = pod.PriorityClass
	if pod.MilliCPU > 0 {
		spec.Containers = pod.containers()
	}
	if pod.Zone != "" {
		spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: pod.Zone}
	}
	if pod.Avoids != "" {
		terms := []corev1.PodAffinityTerm{{LabelSelector: selectorOf(pod.Avoids), TopologyKey: pod.AvoidsBy}}
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
	if pod.SpreadBy != "" {
		constraint := corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: pod.SpreadBy, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selectorOf(a.Name),
		}
		if pod.SpreadsEachRevision {
			constraint.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
		}
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{constraint}
	}
	return template
}

func (p appPod) containers() []corev1.Container {
	main := guaranteed(mainContainer, p.MilliCPU, p.MemoryMiB*mebibyte)
	if p.Burstable {
		main.Resources = corev1.ResourceRequirements{Requests: main.Resources.Limits, Limits: corev1.ResourceList{}}
	}
	if p.GPUs > 0 {
		main.Resources.Limits[gpu] = countQuantity(p.GPUs)
	}
	if p.SecondMilliCPU > 0 {
		return []corev1.Container{main, guaranteed("second", p.SecondMilliCPU, 64*mebibyte)}
	}
	return []corev1.Container{main}
}

// manifest returns the object as its user would write it.
func (a app) manifest(namespace string) runtime.Object {
	kind := metav1.TypeMeta{APIVersion: a.Kind.resource().GroupVersion().String(), Kind: string(a.Kind)}
	meta := metav1.ObjectMeta{Namespace: namespace, Name: a.Name}
	selector, template, replicas := selectorOf(a.Name), a.template(), new(int32(a.Replicas))
	if a.OmitsReplicas {
		replicas = nil
	}
	maxSurge, maxUnavailable := new(intstr.Parse(a.MaxSurge)), new(intstr.Parse(a.MaxUnavailable))
	switch a.Kind {
	case deployment:
		spec := appsv1.DeploymentSpec{Replicas: replicas, Selector: selector, Template: template}
		if a.Recreate {
			spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		} else if a.MaxSurge != "" {
			spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: maxSurge, MaxUnavailable: maxUnavailable}
		}
		return &appsv1.Deployment{TypeMeta: kind, ObjectMeta: meta, Spec: spec}
	case statefulSet:
		spec := appsv1.StatefulSetSpec{Replicas: replicas, Selector: selector, Template: template, ServiceName: a.Name}
		if a.OnDelete {
			spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
		}
		if a.Parallel {
			spec.PodManagementPolicy = appsv1.ParallelPodManagement
		}
		if a.HasVolume {
			spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{localClaim()}
		}
		return &appsv1.StatefulSet{TypeMeta: kind, ObjectMeta: meta, Spec: spec}
	case daemonSet:
		spec := appsv1.DaemonSetSpec{Selector: selector, Template: template}
		if a.MaxSurge != "" {
			spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: maxSurge, MaxUnavailable: maxUnavailable}
		}
		return &appsv1.DaemonSet{TypeMeta: kind, ObjectMeta: meta, Spec: spec}
	case job:
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		spec := batchv1.JobSpec{Parallelism: replicas, BackoffLimit: new(int32(1000)), Template: template}
		return &batchv1.Job{TypeMeta: kind, ObjectMeta: meta, Spec: spec}
	}
	panic(fmt.Sprint("no such kind: ", a.Kind))
}

func volumeSize() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: byteQuantity(gibibyte)}
}

func localClaim() corev1.PersistentVolumeClaim {
	return corev1.PersistentVolumeClaim{ObjectMeta: named("data"), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(localClass),
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: volumeSize()},
	}}
}

func localVolume(name, node string) *corev1.PersistentVolume {
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	return &corev1.PersistentVolume{ObjectMeta: named(name), Spec: corev1.PersistentVolumeSpec{
		StorageClassName:       localClass,
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Capacity:               volumeSize(),
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/" + name}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
		}},
	}}
}
