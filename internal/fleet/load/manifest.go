package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	strictjson "sigs.k8s.io/json"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/fleet"
)

// MaxManifestBytes bounds a file of workloads.
const MaxManifestBytes = 16 << 20

const workloadKinds = "Pod, Deployment, StatefulSet, DaemonSet, ReplicaSet, Job or CronJob"

// Workloads reads a manifest's workloads, and passes over its other objects.
func Workloads(in Input) (workloads []fleet.Workload, err error) {
	var others []string
	err = eachObject(in, MaxManifestBytes, func(o object) error {
		name := strings.ToLower(o.Kind) + "/" + cmp.Or(o.Metadata.Name, o.Metadata.GenerateName)
		t, err := templateOf(o)
		if err == nil && t.pod != nil {
			err = validate(&t.pod.Spec, t.path)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if t.pod == nil {
			others = append(others, o.Kind)
			return nil
		}
		if o.Kind == "DaemonSet" {
			addDaemonTolerations(&t.pod.Spec)
		}
		w := fleet.WorkloadOf(name, *t.pod)
		w.Replicas = int(ptr.Deref(t.replicas, 1))
		w.OnePerNode = o.Kind == "DaemonSet"
		workloads = append(workloads, w)
		return nil
	})
	if err == nil && workloads == nil {
		slices.Sort(others)
		found := cmp.Or(strings.Join(slices.Compact(others), ", "), "nothing")
		err = fmt.Errorf("reading %s: it has no %s (found %.200s)", in.Name, workloadKinds, found)
	}
	return workloads, err
}

// template is a workload's pod. Its pod is nil for any other kind of object.
type template struct {
	pod      *corev1.PodTemplateSpec
	path     string
	replicas *int32
}

func templateOf(o object) (template, error) {
	const usual = "spec.template.spec"
	if !slices.Contains([]string{corev1.GroupName, appsv1.GroupName, batchv1.GroupName, "extensions"}, o.group()) {
		return template{}, nil
	}
	switch o.Kind {
	case "Pod":
		w, err := decodeStrictly[corev1.Pod](o)
		return template{&corev1.PodTemplateSpec{ObjectMeta: w.ObjectMeta, Spec: w.Spec}, "spec", nil}, err
	case "Deployment":
		w, err := decodeStrictly[appsv1.Deployment](o)
		return template{&w.Spec.Template, usual, w.Spec.Replicas}, err
	case "StatefulSet":
		w, err := decodeStrictly[appsv1.StatefulSet](o)
		return template{&w.Spec.Template, usual, w.Spec.Replicas}, err
	case "DaemonSet":
		w, err := decodeStrictly[appsv1.DaemonSet](o)
		return template{&w.Spec.Template, usual, nil}, err
	case "ReplicaSet":
		w, err := decodeStrictly[appsv1.ReplicaSet](o)
		return template{&w.Spec.Template, usual, w.Spec.Replicas}, err
	case "Job":
		w, err := decodeStrictly[batchv1.Job](o)
		return template{&w.Spec.Template, usual, w.Spec.Parallelism}, err
	case "CronJob":
		w, err := decodeStrictly[batchv1.CronJob](o)
		job := &w.Spec.JobTemplate.Spec
		return template{&job.Template, "spec.jobTemplate." + usual, job.Parallelism}, err
	}
	// These API groups have few other kinds, so an unknown kind is a typing mistake and is not skipped.
	inWorkloadGroup := o.group() == batchv1.GroupName || o.group() == appsv1.GroupName && o.Kind != "ControllerRevision"
	if inWorkloadGroup || strings.EqualFold(o.Kind, "Pod") {
		return template{}, fmt.Errorf("kind: %q is not one of %s", o.Kind, workloadKinds)
	}
	return template{}, nil
}

func decodeStrictly[T any](o object) (*T, error) {
	decoded := new(T)
	if err := quantity.Check[T](o.raw, quantity.MaxLength); err != nil {
		return decoded, err
	}
	faults, err := strictjson.UnmarshalStrict(o.raw, decoded)
	if err == nil && len(faults) > 0 {
		err = errors.New(faults[0].Error() + ": check its spelling and indentation")
	}
	return decoded, err
}

// addDaemonTolerations adds what the DaemonSet controller gives each of its pods.
func addDaemonTolerations(spec *corev1.PodSpec) {
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
				Key:      key,
				Operator: corev1.TolerationOpExists,
				Effect:   effect,
			})
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(
		corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure,
		corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure,
		corev1.TaintNodeUnschedulable,
	)
	if spec.HostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
}
