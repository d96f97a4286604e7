// Package inputs holds what right-sizing needs beyond a cluster: the workloads' controllers, their autoscalers and
// profiles, and their usage. It does no I/O.
//
// The types of other projects' objects have only the fields that right-sizing reads.
package inputs

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
)

// Key names a workload.
type Key struct {
	Namespace string `json:"namespace"`
	// Workload is KIND/NAME, with the kind in lower case.
	Workload string `json:"workload"`
}

// KeyOf names the workload that a reference in the namespace points to.
func KeyOf(namespace string, target Reference) Key {
	return Key{cmp.Or(namespace, metav1.NamespaceDefault), strings.ToLower(target.Kind) + "/" + target.Name}
}

// Kind returns the workload's kind, in lower case.
func (k Key) Kind() string {
	kind, _, _ := strings.Cut(k.Workload, "/")
	return kind
}

// Name returns the workload's name without its kind.
func (k Key) Name() string {
	_, name, _ := strings.Cut(k.Workload, "/")
	return name
}

// Reference points to an object in the same namespace.
type Reference = autoscalingv1.CrossVersionObjectReference

// Objects is filled by package load. AddPod is safe for concurrent use.
type Objects struct {
	Controllers map[Key]*Controller
	VPAs        map[Key]*VPA
	SPDs        map[Key]*SPD
	HPAs        map[Key]*HPA
	Metrics     map[kubelet.PodName]*PodMetrics
	// MetricsProblem says why the metrics API could not be read.
	MetricsProblem string
	// Forbidden has the kinds that the cluster serves, and that the user may not list.
	Forbidden []string

	mu   sync.Mutex
	pods map[kubelet.PodName]*PodStatus
}

// NewObjects returns an empty Objects.
func NewObjects() *Objects {
	return &Objects{
		Controllers: map[Key]*Controller{},
		VPAs:        map[Key]*VPA{},
		SPDs:        map[Key]*SPD{},
		HPAs:        map[Key]*HPA{},
		Metrics:     map[kubelet.PodName]*PodMetrics{},
		pods:        map[kubelet.PodName]*PodStatus{},
	}
}

// Controller is a Deployment, StatefulSet, DaemonSet or CronJob.
type Controller struct {
	Reference Reference
	Workload  workload.Workload
	// Owner is the KIND/NAME of whatever manages the controller itself, such as an operator's object.
	Owner string
	// OnDelete is set if a change of the template reaches only the pods that someone deletes.
	OnDelete bool
	Paused   bool
	// A StatefulSet updates only the pods whose ordinal is at least FirstOrdinal + Partition.
	FirstOrdinal, Partition int
	// Problem says why the object could not be used.
	Problem string
}

// PodStatus is what a cluster does not keep of a pod.
type PodStatus struct {
	Created time.Time
	// Owner is empty for a pod without a controller.
	Owner Reference
	// OOMKilled has the containers whose present or previous run ended in an OOM kill.
	OOMKilled []string
	// Restarts has the resources whose resize restarts their container.
	Restarts []ContainerResource
}

// ContainerResource is one resource of one container.
type ContainerResource struct {
	Container string
	Resource  corev1.ResourceName
}

// AddPod keeps the pod's status.
func (o *Objects) AddPod(pod *corev1.Pod) {
	status := &PodStatus{Created: pod.CreationTimestamp.Time}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		status.Owner = Reference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if isOOMKill(container.State) || isOOMKill(container.LastTerminationState) {
			status.OOMKilled = append(status.OOMKilled, container.Name)
		}
	}
	for container := range kubelet.ContainersOf(&pod.Spec) {
		for _, policy := range container.ResizePolicy {
			if policy.RestartPolicy == corev1.RestartContainer {
				status.Restarts = append(status.Restarts, ContainerResource{container.Name, policy.ResourceName})
			}
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pods[kubelet.PodName{Namespace: cmp.Or(pod.Namespace, metav1.NamespaceDefault), Name: pod.Name}] = status
}

func isOOMKill(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.Reason == "OOMKilled"
}

// Pod returns nil for a pod that came from a snapshot.
func (o *Objects) Pod(name kubelet.PodName) *PodStatus { return o.pods[name] }
