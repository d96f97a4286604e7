package fleet

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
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
	overhead := ptr.Deref(api.Overhead, nodev1.Overhead{})
	return RuntimeClass{api.Name, canonical(overhead.PodFixed), scheduling.NodeSelector, scheduling.Tolerations}
}

// DeviceClass is a class of DRA devices, and the extended resource that it serves, if it names one.
type DeviceClass struct {
	Name             string           `json:"name"`
	ExtendedResource kubelet.Resource `json:"extendedResource,omitempty"`
}

// classesByResource names the class that serves each extended resource. Every class also serves
// an implicit resource, which is named after it.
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
