package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Pod is what is kept of a pod. A trimmed corev1.Pod would take several times the memory, since it could not share
// its spec with its replicas.
type Pod struct {
	Ref   kubelet.PodRef
	Node  string
	Phase corev1.PodPhase
	QoS   corev1.PodQOSClass
	// Owners is the pod's controller, and then that controller's own, such as replicaset/web-7c9 and deployment/web.
	Owners []string
	admission.Footprint
	// Template is what scheduling looks at in the pod. It is nil where it was not read. A pod that has ended, and was
	// not rejected, has only the labels and fields by which it can be selected.
	Template *corev1.PodTemplateSpec
	// Pinned is set for a running pod that asks for something that a resource manager assigns.
	Pinned *admission.PinnedPod
	// Started is when the last of such a pod's running containers started.
	Started time.Time
	// Stuck is set for a pod that the kubelet rejected, or that has no node. Such a pod has a Template.
	Stuck *Stuck
	// Resize is nil unless the pod's containers lack a change that was made to its spec.
	Resize *Resize
	// Agent marks a pod of numascout's.
	Agent bool
	// RemoteDevices is set for a pod of numascout's scheduler, and says how that is set.
	RemoteDevices RemoteDevices
	// Ready and Unready are set if the pod's Ready condition is true, or false.
	Ready, Unready bool
	Terminating    bool
	// Selected is set for the pods of the PodSelection with which the cluster was read.
	Selected bool
}

// Stuck is what it takes to explain why a pod does not run.
type Stuck struct {
	Created time.Time
	// Reason is the kubelet's reason for the rejection. It is empty for a pod without a node.
	Reason string
	// Message is the kubelet's for a rejected pod, and the scheduler's for one without a node.
	Message string
}

// Active reports whether the pod counts against its node and its quota.
func (p *Pod) Active() bool { return p.Phase != corev1.PodSucceeded && p.Phase != corev1.PodFailed }

// Available reports whether a controller counts the pod as one that serves.
func (p *Pod) Available() bool { return p.Phase == corev1.PodRunning && !p.Unready && !p.Terminating }

// IsMirror reports whether the pod stands for a static pod.
func (p *Pod) IsMirror() bool { return len(p.Owners) > 0 && strings.HasPrefix(p.Owners[0], "node/") }

// BelongsToItsNode reports whether the pod is a DaemonSet's, or the mirror of a static pod.
func (p *Pod) BelongsToItsNode() bool {
	return p.IsMirror() || len(p.Owners) > 0 && strings.HasPrefix(p.Owners[0], "daemonset/")
}

// Controller names the pod's topmost controller as KIND/NAME, or is empty.
func (p *Pod) Controller() string {
	if len(p.Owners) == 0 {
		return ""
	}
	return p.Owners[len(p.Owners)-1]
}

// Priority is 0 where it is not known.
func (p *Pod) Priority() int32 {
	if p.Template == nil {
		return 0
	}
	return ptr.Deref(p.Template.Spec.Priority, 0)
}

// API returns the pod as Kubernetes' libraries take it. It must have a Template, which the result shares.
func (p *Pod) API() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: p.Template.ObjectMeta, Spec: p.Template.Spec, Status: corev1.PodStatus{QOSClass: p.QoS}}
}

func trimPod(api *corev1.Pod) Pod {
	evidence := admission.EvidenceOf(api)
	pod := Pod{
		Ref:       evidence.Ref,
		Node:      api.Spec.NodeName,
		Phase:     api.Status.Phase,
		QoS:       api.Status.QOSClass,
		Owners:    kubelet.OwnersOf(api),
		Footprint: admission.FootprintOf(api),
		Agent:     evidence.Agent,
		Ready:     evidence.Ready,
		Pinned:    evidence.Pinned,
		Resize:    resizeOf(api),

		RemoteDevices: remoteDevicesOf(api),
		Terminating:   api.DeletionTimestamp != nil,
		Unready:       failedCondition(api, corev1.PodReady) != nil,
	}
	if pod.Pinned != nil {
		pod.Started = lastStart(api)
	}
	if pod.Ref.Namespace == "" {
		pod.Ref.Namespace = metav1.NamespaceDefault
	}
	if pod.Phase == corev1.PodFailed {
		if seen := kubelet.PodFromAPI(api); seen.RejectionReason != "" {
			pod.Stuck = &Stuck{Created: seen.Created, Reason: seen.RejectionReason}
			pod.Stuck.Message = strings.TrimPrefix(api.Status.Message, kubelet.RejectionPrefix)
		}
	} else if pod.Node == "" && pod.Active() {
		pod.Stuck = &Stuck{}
		if condition := failedCondition(api, corev1.PodScheduled); condition != nil {
			pod.Stuck.Message = condition.Message
		}
	}
	return pod
}

func lastStart(api *corev1.Pod) (last time.Time) {
	for _, status := range slices.Concat(api.Status.InitContainerStatuses, api.Status.ContainerStatuses) {
		if running := status.State.Running; running != nil && running.StartedAt.After(last) {
			last = running.StartedAt.UTC()
		}
	}
	return last
}

func failedCondition(api *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range api.Status.Conditions {
		condition := &api.Status.Conditions[i]
		if condition.Type == kind && condition.Status == corev1.ConditionFalse {
			return condition
		}
	}
	return nil
}
