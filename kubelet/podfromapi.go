package kubelet

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// QoSAnnotation is where Katalyst keeps a pod's QoS group.
const QoSAnnotation = "katalyst.kubewharf.io/qos_level"

// RejectionPrefix starts the status message of a pod that the kubelet did not admit.
const RejectionPrefix = "Pod was rejected: "

// PodFromAPI keeps what the agent needs of a pod, as the API server stores it.
func PodFromAPI(api *corev1.Pod) Pod {
	pod := Pod{
		Ref:        PodRef{PodName{api.Namespace, api.Name}, string(api.UID)},
		KubeletUID: string(api.UID),
		Created:    api.CreationTimestamp.UTC(),
		Phase:      PodPhase(api.Status.Phase),
		Admitted:   len(api.Status.ContainerStatuses) > 0,
		Guaranteed: api.Status.QOSClass == corev1.PodQOSGuaranteed,
		QoSLevel:   api.Annotations[QoSAnnotation],
	}
	if uid := api.Annotations[corev1.MirrorPodAnnotationKey]; uid != "" {
		pod.KubeletUID = uid
	}
	if pod.Phase == PodFailed && strings.HasPrefix(api.Status.Message, RejectionPrefix) {
		pod.RejectionReason = api.Status.Reason
	}
	if whole := api.Spec.Resources; whole != nil {
		pod.PodLevelResources = len(whole.Requests)+len(whole.Limits) > 0
	}
	for i := range api.Spec.InitContainers {
		spec := &api.Spec.InitContainers[i]
		container := containerFromAPI(spec, api.Status.InitContainerStatuses)
		container.Sidecar = IsSidecar(spec)
		container.Init = !container.Sidecar
		pod.Containers = append(pod.Containers, container)
	}
	for i := range api.Spec.Containers {
		pod.Containers = append(pod.Containers, containerFromAPI(&api.Spec.Containers[i], api.Status.ContainerStatuses))
	}
	for _, spec := range api.Spec.EphemeralContainers {
		debugger := containerFromAPI(&corev1.Container{Name: spec.Name}, api.Status.EphemeralContainerStatuses)
		pod.Ephemeral = append(pod.Ephemeral, debugger)
	}
	return pod
}

func containerFromAPI(spec *corev1.Container, statuses []corev1.ContainerStatus) Container {
	container := Container{Name: spec.Name, MilliCPU: spec.Resources.Requests.Cpu().MilliValue()}
	for name, amount := range spec.Resources.Requests {
		if name == corev1.ResourceCPU || name == corev1.ResourceEphemeralStorage || amount.IsZero() {
			continue
		}
		if container.Requests == nil {
			container.Requests = Amounts{}
		}
		container.Requests[Resource(name)] = amount.Value()
	}
	for _, status := range statuses {
		if status.Name == spec.Name {
			_, container.ID, _ = strings.Cut(status.ContainerID, "://")
			container.Running = status.State.Running != nil
			container.Exited = status.State.Terminated != nil
		}
	}
	return container
}

// IsSidecar reports whether an init container runs for the life of its pod.
func IsSidecar(spec *corev1.Container) bool {
	return spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
