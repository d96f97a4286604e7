package reporter

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// Findings records an Event for each new warning or error, on its pod or else on the Node. A pod that
// is hurt gets one Event for each kind of finding, however many findings of that kind hurt it.
func (e *Events) Findings(before, after []kubelet.Finding, pods []kubelet.Pod) {
	before = withoutNotes(before)
	after = withoutNotes(after)
	told := sets.New[podAndKind]()
	for _, finding := range before {
		for _, name := range finding.Hurts {
			told.Insert(podAndKind{name, finding.Kind})
		}
	}
	for _, finding := range after {
		known := slices.ContainsFunc(before, func(old kubelet.Finding) bool {
			return old.Key() == finding.Key() && old.Severity == finding.Severity
		})
		if !known {
			e.warn(e.subjectOf(finding, pods), finding, describe(finding))
			told.Insert(podAndKind{finding.Pod.PodName, finding.Kind})
		}
	}
	for _, finding := range after {
		for _, name := range finding.Hurts {
			if told.Has(podAndKind{name, finding.Kind}) {
				continue
			}
			told.Insert(podAndKind{name, finding.Kind})
			i := slices.IndexFunc(pods, func(pod kubelet.Pod) bool { return pod.Ref.PodName == name && !pod.Ended() })
			if i >= 0 {
				e.warn(podReference(name, pods[i].KubeletUID), finding, describeToHurtPod(finding))
			}
		}
	}
}

type podAndKind struct {
	pod  kubelet.PodName
	kind kubelet.FindingKind
}

func withoutNotes(findings []kubelet.Finding) []kubelet.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(finding kubelet.Finding) bool {
		return finding.Severity == kubelet.SeverityNote
	})
}

func (e *Events) warn(about corev1.ObjectReference, finding kubelet.Finding, message string) {
	e.record(e.newEvent(about, corev1.EventTypeWarning, string(finding.Kind), message))
}

func (e *Events) subjectOf(finding kubelet.Finding, pods []kubelet.Pod) corev1.ObjectReference {
	ref := finding.Pod
	if ref.UID == "" || ref.UID == kubelet.UnknownUID {
		return e.node
	}
	i := slices.IndexFunc(pods, func(pod kubelet.Pod) bool { return pod.Ref == ref })
	if i < 0 {
		return podReference(ref.PodName, ref.UID)
	}
	return podReference(ref.PodName, pods[i].KubeletUID)
}

// podReference takes the kubelet's UID, because kubectl describe searches for that if the pod is static.
func podReference(name kubelet.PodName, uid string) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: "v1",
		Kind:       "Pod",
		Namespace:  name.Namespace,
		Name:       name.Name,
		UID:        types.UID(uid),
	}
}

func describe(finding kubelet.Finding) string {
	message := fmt.Sprintf("expected %s, saw %s. %s", finding.Expected, finding.Seen, finding.Remedy)
	if finding.Subject != "" {
		message = finding.Subject + ": " + message
	}
	if finding.Container != "" {
		message = fmt.Sprintf("container %q: %s", finding.Container, message)
	}
	return message
}

// describeToHurtPod says whose finding it is, so that the remedy is not applied to the wrong pod.
func describeToHurtPod(finding kubelet.Finding) string {
	if finding.Pod == (kubelet.PodRef{}) {
		return "This pod is hurt by a finding on its node: " + describe(finding)
	}
	return fmt.Sprintf("This pod is hurt by a finding on pod %s: %s", finding.Pod.PodName, describe(finding))
}
