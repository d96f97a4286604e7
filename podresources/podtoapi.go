package podresources

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/kubelet"
)

// podToAPI is the inverse of kubelet.PodFromAPI.
func podToAPI(pod kubelet.Pod, node string) corev1.Pod {
	api := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Ref.Namespace, Name: pod.Ref.Name, UID: types.UID(pod.Ref.UID), CreationTimestamp: metav1.NewTime(pod.Created),
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Phase: corev1.PodPhase(pod.Phase), Reason: pod.RejectionReason},
	}
	if pod.KubeletUID != pod.Ref.UID {
		metav1.SetMetaDataAnnotation(&api.ObjectMeta, corev1.MirrorPodAnnotationKey, pod.KubeletUID)
	}
	if pod.QoSLevel != "" {
		metav1.SetMetaDataAnnotation(&api.ObjectMeta, kubelet.QoSAnnotation, pod.QoSLevel)
	}
	if pod.RejectionReason != "" {
		api.Status.Message = kubelet.RejectionPrefix
	}
	if pod.Guaranteed {
		api.Status.QOSClass = corev1.PodQOSGuaranteed
	}
	if pod.PodLevelResources { // only their presence is known
		api.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: {}}}
	}
	for _, container := range pod.Containers {
		specs, statuses := &api.Spec.Containers, &api.Status.ContainerStatuses
		if container.Init || container.Sidecar {
			specs, statuses = &api.Spec.InitContainers, &api.Status.InitContainerStatuses
		}
		*specs = append(*specs, containerToAPI(container))
		if pod.Admitted {
			*statuses = append(*statuses, statusToAPI(container))
		}
	}
	for _, container := range pod.Ephemeral {
		api.Spec.EphemeralContainers = append(api.Spec.EphemeralContainers,
			corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: container.Name}})
		api.Status.EphemeralContainerStatuses = append(api.Status.EphemeralContainerStatuses, statusToAPI(container))
	}
	return api
}

func containerToAPI(container kubelet.Container) corev1.Container {
	requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(container.MilliCPU, resource.DecimalSI)}
	for name, amount := range container.Requests {
		requests[corev1.ResourceName(name)] = name.Quantity(amount)
	}
	spec := corev1.Container{Name: container.Name, Resources: corev1.ResourceRequirements{Requests: requests}}
	if container.Sidecar {
		spec.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	return spec
}

func statusToAPI(container kubelet.Container) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: container.Name}
	if container.ID != "" {
		status.ContainerID = "runtime://" + container.ID
	}
	if container.Running {
		status.State.Running = &corev1.ContainerStateRunning{}
	} else if container.Exited {
		status.State.Terminated = &corev1.ContainerStateTerminated{}
	}
	return status
}
