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
	if pod.PodLevelResources {
		api.Spec.Resources = &corev1.ResourceRequirements{Requests: requestsToAPI(pod.Budget)}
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

func requestsToAPI(resources kubelet.Resources) corev1.ResourceList {
	requests := resources.Requests.ResourceList()
	requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(resources.MilliCPU, resource.DecimalSI)
	for _, name := range resources.ZeroRequests {
		requests[corev1.ResourceName(name)] = resource.Quantity{}
	}
	return requests
}

func containerToAPI(container kubelet.Container) corev1.Container {
	spec := corev1.Container{Name: container.Name}
	spec.Resources.Requests = requestsToAPI(container.Resources)
	if container.Guaranteed {
		spec.Resources.Limits = spec.Resources.Requests
	}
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
