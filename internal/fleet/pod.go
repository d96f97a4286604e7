package fleet

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Pod is the part of a pod that the commands use.
type Pod struct {
	Ref   kubelet.PodRef     `json:"pod"`
	Node  string             `json:"node,omitempty"`
	Phase corev1.PodPhase    `json:"phase,omitempty"`
	QoS   corev1.PodQOSClass `json:"qos,omitempty"`
	// Owners is the pod's controller, and then that controller's own, such as
	// replicaset/web-7c9 and deployment/web.
	Owners []string `json:"owners,omitempty"`
	admission.Footprint
	// Agent marks a pod of numascout's. Ready is stored only for those, and for the pod that its
	// node's object names as its agent.
	Agent bool `json:"agent,omitempty"`
	Ready bool `json:"ready,omitempty"`
	// Pinned is set for a running pod that asks for something that a resource manager assigns.
	// A snapshot of version 1 lacks it.
	Pinned *admission.PinnedPod `json:"pinned,omitempty"`
	// Started is when the last of such a pod's running containers started.
	Started time.Time `json:"started,omitzero"`
	// Stuck is set for a pod that the kubelet rejected, or that has no node.
	Stuck *Stuck `json:"stuck,omitempty"`

	// TemplateID is a key in Fleet.Templates. A snapshot of version 1 lacks it, and the next two fields.
	TemplateID  string `json:"template,omitempty"`
	Terminating bool   `json:"terminating,omitempty"`
	// Unready is set if the pod's Ready condition is false.
	Unready bool `json:"unready,omitempty"`

	template *Template
	doomed   bool
	// isReady is the pod's Ready condition. It is not stored, since it changes too often to be hashed.
	isReady bool
}

// Stuck is what it takes to explain why a pod does not run.
type Stuck struct {
	Created time.Time `json:"created,omitzero"`
	// Reason is the kubelet's reason for the rejection. It is empty for a pod without a node.
	Reason string         `json:"reason,omitempty"`
	Spec   corev1.PodSpec `json:"spec"`
	// Message is the kubelet's for a rejected pod, and the scheduler's for one without a node.
	Message string `json:"message,omitempty"`
}

// Active reports whether the pod counts against its node and its quota.
func (p *Pod) Active() bool { return p.Phase != corev1.PodSucceeded && p.Phase != corev1.PodFailed }

// StuckPod returns what was kept of a pod whose Stuck is set.
func (p *Pod) StuckPod() *corev1.Pod {
	return &corev1.Pod{Spec: p.Stuck.Spec, Status: corev1.PodStatus{QOSClass: p.QoS}}
}

// BelongsToItsNode reports whether the pod is a DaemonSet's, or the mirror of a static pod.
func (p *Pod) BelongsToItsNode() bool {
	return len(p.Owners) > 0 &&
		(strings.HasPrefix(p.Owners[0], "daemonset/") || strings.HasPrefix(p.Owners[0], "node/"))
}

func (p *Pod) bound() admission.BoundPod {
	return admission.BoundPod{Pod: p.Ref.PodName, Footprint: p.Footprint, Fixed: p.BelongsToItsNode()}
}

func (p *Pod) evidence() admission.PodEvidence {
	return admission.PodEvidence{Ref: p.Ref, Agent: p.Agent, Ready: p.Ready, Pinned: p.Pinned}
}

func trimPod(api *corev1.Pod) Pod {
	evidence := admission.EvidenceOf(api)
	pod := Pod{
		Ref:       evidence.Ref,
		Node:      api.Spec.NodeName,
		Phase:     api.Status.Phase,
		QoS:       api.Status.QOSClass,
		Owners:    ownersOf(api),
		Footprint: admission.FootprintOf(api),
		Agent:     evidence.Agent,
		Ready:     evidence.Agent && evidence.Ready,
		Pinned:    evidence.Pinned,
		isReady:   evidence.Ready,

		Terminating: api.DeletionTimestamp != nil,
		Unready:     failedCondition(api, corev1.PodReady) != nil,
	}
	if pod.Pinned != nil {
		pod.Started = lastStart(api)
	}
	if pod.Ref.Namespace == "" {
		pod.Ref.Namespace = metav1.NamespaceDefault
	}
	if pod.Phase == corev1.PodFailed {
		if seen := kubelet.PodFromAPI(api); seen.RejectionReason != "" {
			pod.Stuck = &Stuck{Created: seen.Created, Reason: seen.RejectionReason, Spec: trimSpec(&api.Spec)}
			pod.Stuck.Message = strings.TrimPrefix(api.Status.Message, kubelet.RejectionPrefix)
		}
	} else if pod.Node == "" && pod.Active() {
		pod.Stuck = &Stuck{Spec: trimSpec(&api.Spec)}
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

// ownersOf infers a Deployment or a CronJob from the name of the ReplicaSet or Job that it created,
// so that none of these kinds has to be listed.
func ownersOf(api *corev1.Pod) []string {
	owner := metav1.GetControllerOfNoCopy(api)
	if owner == nil {
		return nil
	}
	owners := []string{strings.ToLower(owner.Kind) + "/" + owner.Name}
	if cut := strings.LastIndexByte(owner.Name, '-'); cut > 0 {
		const minutesSinceEpochDigits = 8
		switch parent, suffix := owner.Name[:cut], owner.Name[cut+1:]; {
		case owner.Kind == "ReplicaSet" && suffix == api.Labels[appsv1.DefaultDeploymentUniqueLabelKey]:
			owners = append(owners, "deployment/"+parent)
		case owner.Kind == "Job" && len(suffix) == minutesSinceEpochDigits && strings.Trim(suffix, "0123456789") == "":
			owners = append(owners, "cronjob/"+parent)
		}
	}
	return owners
}

// trimSpec is an allow-list, so that no environment, argument or volume reaches a snapshot.
func trimSpec(spec *corev1.PodSpec) corev1.PodSpec {
	trimmed := corev1.PodSpec{
		InitContainers: trimContainers(spec.InitContainers), Containers: trimContainers(spec.Containers),
		NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, HostNetwork: spec.HostNetwork,
		Priority: spec.Priority, Overhead: canonical(spec.Overhead), OS: spec.OS, HostUsers: spec.HostUsers,
		ResourceClaims: spec.ResourceClaims,
	}
	if spec.Resources != nil {
		trimmed.Resources = new(trimResources(*spec.Resources))
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil {
		required := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		trimmed.Affinity = &corev1.Affinity{
			NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required},
		}
	}
	c := spec.SecurityContext
	if c != nil && (len(c.Sysctls) > 0 || c.SupplementalGroupsPolicy != nil || c.AppArmorProfile != nil) {
		trimmed.SecurityContext = &corev1.PodSecurityContext{
			Sysctls:                  c.Sysctls,
			SupplementalGroupsPolicy: c.SupplementalGroupsPolicy,
			AppArmorProfile:          c.AppArmorProfile,
		}
	}
	return trimmed
}

func trimContainers(containers []corev1.Container) (trimmed []corev1.Container) {
	for _, c := range containers {
		kept := corev1.Container{
			Name: c.Name, Resources: trimResources(c.Resources), Ports: c.Ports,
			RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules,
		}
		if context := c.SecurityContext; context != nil && context.AppArmorProfile != nil {
			kept.SecurityContext = &corev1.SecurityContext{AppArmorProfile: context.AppArmorProfile}
		}
		trimmed = append(trimmed, kept)
	}
	return trimmed
}

func trimResources(r corev1.ResourceRequirements) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: canonical(r.Requests), Limits: canonical(r.Limits)}
}
