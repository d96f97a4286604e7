package kubelet

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// cronJobSuffixDigits is the length of the minutes since the epoch, which end the name of a CronJob's Job.
const cronJobSuffixDigits = 8

// OwnersOf returns the pod's controller as kind/name, and then the Deployment or CronJob above it. That is
// inferred from the controller's name, so that none of these kinds has to be listed.
func OwnersOf(api *corev1.Pod) []string {
	owner := metav1.GetControllerOfNoCopy(api)
	if owner == nil {
		return nil
	}
	owners := []string{strings.ToLower(owner.Kind) + "/" + owner.Name}
	cut := strings.LastIndexByte(owner.Name, '-')
	if cut <= 0 {
		return owners
	}
	parent, suffix := owner.Name[:cut], owner.Name[cut+1:]
	switch {
	case owner.Kind == "ReplicaSet" && suffix == api.Labels[appsv1.DefaultDeploymentUniqueLabelKey]:
		owners = append(owners, "deployment/"+parent)
	case owner.Kind == "Job" && len(suffix) == cronJobSuffixDigits && strings.Trim(suffix, "0123456789") == "":
		owners = append(owners, "cronjob/"+parent)
	}
	return owners
}

// workloadOf returns the pod's outermost owner, or else the pod itself, as kind/name. The owner of a
// static pod is its Node, which is no workload.
func workloadOf(api *corev1.Pod) string {
	owners := OwnersOf(api)
	if len(owners) == 0 || api.Annotations[corev1.MirrorPodAnnotationKey] != "" {
		return "pod/" + api.Name
	}
	return owners[len(owners)-1]
}
