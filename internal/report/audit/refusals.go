package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// RefusalWindow is how long a Refusals finding outlasts the last refusal.
const RefusalWindow = 5 * time.Minute

const otherWorkloads = "other workloads"

// A Refusals finding lists its reasons between these words, from which RefusedWorkloads reads them back.
const (
	reasonsPrefix    = "pods refused with "
	reasonsSeparator = " and "
)

// Workload names the owner of some pods. The zero value stands for all that are not named.
type Workload struct {
	Namespace string `json:"namespace,omitempty"`
	// Name is kind/name, as kubectl takes it.
	Name string `json:"name,omitempty"`
}

func (w Workload) String() string {
	if w == (Workload{}) {
		return otherWorkloads
	}
	return w.Namespace + "/" + w.Name
}

// RefusedWorkload is a workload whose pods the kubelet has refused of late.
type RefusedWorkload struct {
	Workload
	// Reasons is sorted.
	Reasons []string `json:"reasons"`
	// Until is RefusalWindow after the last refusal.
	Until time.Time `json:"until"`
}

// refusals needs no grace period, because a refusal is final.
func refusals(s *snapshot) (found []candidate) {
	for _, refused := range s.Refused {
		found = append(found, candidate{Finding: kubelet.Finding{
			Severity: kubelet.SeverityWarning,
			Subject:  refused.String(),
			Expected: "the kubelet to admit the pods that are bound to its node",
			Seen:     reasonsPrefix + strings.Join(refused.Reasons, reasonsSeparator),
			Remedy:   s.refusalRemedies(refused),
		}})
	}
	return found
}

// refusalRemedies gives the remedy for each reason, and each remedy once.
func (s *snapshot) refusalRemedies(refused RefusedWorkload) string {
	var remedies []string
	for _, reason := range refused.Reasons {
		if remedy := s.refusalRemedy(reason, refused.Workload); !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	return strings.Join(remedies, " ")
}

func (s *snapshot) refusalRemedy(reason string, workload Workload) string {
	switch reason {
	case kubelet.SysctlForbidden:
		return "Add the pod's sysctls to the kubelet's allowedUnsafeSysctls, or select nodes that allow them."
	case kubelet.AppArmorNotEnabled:
		return "Select nodes that have AppArmor enabled, or take the AppArmor profile out of the pod."
	case kubelet.SupplementalGroupsPolicyNotSupported:
		return "Upgrade the container runtime, or select nodes whose status.features has supplementalGroupsPolicy."
	case kubelet.PodOSNotSupported, kubelet.PodOSSelectorNodeLabelDoesNotMatch:
		return "Give the pod a nodeSelector for kubernetes.io/os that agrees with its spec.os and its own label."
	case kubelet.PodLevelResourcesNotSupported:
		return "Turn on the kubelet's feature gate PodLevelResources, or take spec.resources out of the pod."
	case kubelet.InitContainerRestartPolicyForbidden:
		return "Turn on the kubelet's feature gate SidecarContainers, or make the sidecar an app container."
	case kubelet.PodFeatureUnsupported:
		return "Select nodes whose status.declaredFeatures has the feature that the pod's status.message names."
	case kubelet.VolumeAttachmentLimitExceeded:
		return "Check that the limit in the node's CSINode allows for the disks and network interfaces that it has."
	}
	if s.isDeletedPod(workload) {
		return "The pod has been deleted. Run `kubectl numa fit -f FILE` on its manifest for the cause, and for what would fit."
	}
	return fmt.Sprintf("Run `%s` for the cause, and for what would fit.", whyCommand(workload))
}

// isDeletedPod reports whether the workload is a pod without an owner, which `kubectl numa why` can no longer find.
func (s *snapshot) isDeletedPod(workload Workload) bool {
	name, isPod := strings.CutPrefix(workload.Name, "pod/")
	return isPod && s.Pods != nil && !slices.ContainsFunc(s.Pods, func(pod kubelet.Pod) bool {
		return pod.Ref.PodName == kubelet.PodName{Namespace: workload.Namespace, Name: name}
	})
}

func whyCommand(workload Workload) string {
	kind, _, _ := strings.Cut(workload.Name, "/")
	explainedKinds := []string{"pod", "deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob"}
	switch {
	case workload == Workload{}:
		return "kubectl numa why -A"
	case slices.Contains(explainedKinds, kind):
		return fmt.Sprintf("kubectl numa why %s -n %s", workload.Name, workload.Namespace)
	default:
		return "kubectl numa why -n " + workload.Namespace
	}
}

// RefusedWorkloads reads the workloads, without their times, back from published findings.
func RefusedWorkloads(findings []kubelet.Finding) (workloads []RefusedWorkload) {
	for _, finding := range findings {
		if finding.Kind != kubelet.Refusals {
			continue
		}
		var refused RefusedWorkload
		if finding.Subject != otherWorkloads {
			refused.Namespace, refused.Name, _ = strings.Cut(finding.Subject, "/")
		}
		refused.Reasons = strings.Split(strings.TrimPrefix(finding.Seen, reasonsPrefix), reasonsSeparator)
		workloads = append(workloads, refused)
	}
	return workloads
}
