package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// PodSelection is the pods that a command is about. The other pods are still read, since they show whether a node's
// object is current. Whatever is not set selects every pod.
type PodSelection struct {
	Namespace string
	Names     []string
	// Owner is one of a Pod's Owners, such as deployment/web.
	Owner  string
	Labels labels.Selector
	Fields fields.Selector
}

// IsEverything reports whether every pod of the cluster is selected.
func (s *PodSelection) IsEverything() bool {
	return s.Namespace == "" && s.Names == nil && s.Owner == "" && !s.HasSelectors()
}

// HasSelectors reports whether pods are selected by their labels or fields.
func (s *PodSelection) HasSelectors() bool { return s.hasLabels() || s.hasFields() }

func (s *PodSelection) hasLabels() bool { return s.Labels != nil && !s.Labels.Empty() }

func (s *PodSelection) hasFields() bool { return s.Fields != nil && !s.Fields.Empty() }

// ListOptions has as much of the selection as an API server can apply.
func (s *PodSelection) ListOptions() (options metav1.ListOptions) {
	if s.hasLabels() {
		options.LabelSelector = s.Labels.String()
	}
	if s.hasFields() {
		options.FieldSelector = s.Fields.String()
	} else if len(s.Names) == 1 {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, s.Names[0]).String()
	}
	return options
}

// Selects takes a pod as the API server stores it, and its Owners. A nil selection selects no pod.
func (s *PodSelection) Selects(api *corev1.Pod, owners []string) bool {
	return s != nil &&
		(s.Namespace == "" || s.Namespace == cmp.Or(api.Namespace, metav1.NamespaceDefault)) &&
		(s.Names == nil || slices.Contains(s.Names, api.Name)) &&
		(s.Owner == "" || slices.Contains(owners, s.Owner)) &&
		(!s.hasLabels() || s.Labels.Matches(labels.Set(api.Labels))) &&
		(!s.hasFields() || s.Fields.Matches(selectableFields(api)))
}

// selectsStored is Selects for a pod of a snapshot that CheckSnapshot has accepted.
func (s *PodSelection) selectsStored(pod *Pod) bool {
	if s == nil {
		return false
	}
	var api corev1.Pod
	if pod.Template != nil {
		api.Labels = pod.Template.Labels
		api.Spec = pod.Template.Spec
	} else if s.needsTemplate() {
		return false
	}
	api.Namespace = pod.Ref.Namespace
	api.Name = pod.Ref.Name
	api.Spec.NodeName = pod.Node
	api.Status.Phase = pod.Phase
	return s.Selects(&api, pod.Owners)
}

// selectableFields is ToSelectableFields in pkg/registry/core/pod/strategy.go, with the defaults that a file may lack.
func selectableFields(api *corev1.Pod) fields.Set {
	return fields.Set{
		"metadata.name":            api.Name,
		"metadata.namespace":       cmp.Or(api.Namespace, metav1.NamespaceDefault),
		"spec.hostNetwork":         strconv.FormatBool(api.Spec.HostNetwork),
		"spec.nodeName":            api.Spec.NodeName,
		"spec.restartPolicy":       string(cmp.Or(api.Spec.RestartPolicy, corev1.RestartPolicyAlways)),
		"spec.schedulerName":       cmp.Or(api.Spec.SchedulerName, corev1.DefaultSchedulerName),
		"spec.serviceAccountName":  api.Spec.ServiceAccountName,
		"status.nominatedNodeName": api.Status.NominatedNodeName,
		"status.phase":             string(api.Status.Phase),
		"status.podIP":             api.Status.PodIP,
	}
}

// SelectablePodFields returns the fields that a field selector for pods may name.
func SelectablePodFields() []string { return slices.Sorted(maps.Keys(selectableFields(&corev1.Pod{}))) }

// ParsePodFields parses a field selector, and refuses the fields that the API server would.
func ParsePodFields(text string) (fields.Selector, error) {
	return fields.ParseAndTransformSelector(text, func(field, value string) (string, string, error) {
		if !slices.Contains(SelectablePodFields(), field) {
			return "", "", fmt.Errorf("pods cannot be selected by %q: use one of %s", field, strings.Join(SelectablePodFields(), ", "))
		}
		return field, value, nil
	})
}

// firstFieldOf returns the first of the given fields that the selection names, or "".
func (s *PodSelection) firstFieldOf(names ...string) string {
	if !s.hasFields() {
		return ""
	}
	for _, requirement := range s.Fields.Requirements() {
		if slices.Contains(names, requirement.Field) {
			return requirement.Field
		}
	}
	return ""
}

func (s *PodSelection) needsTemplate() bool {
	return s.hasLabels() || s.firstFieldOf("spec.hostNetwork", "spec.schedulerName") != ""
}

// CheckSnapshot fails if the snapshot lacks what the selection goes by. The note is for one that lacks it of some pods.
func (s *PodSelection) CheckSnapshot(stored *Cluster) (note string, err error) {
	if s == nil {
		return "", nil
	}
	if field := s.firstFieldOf("spec.restartPolicy", "spec.serviceAccountName", "status.nominatedNodeName", "status.podIP"); field != "" {
		return "", fmt.Errorf("a snapshot does not keep %s: select by another field, or ask the cluster", field)
	}
	if !s.needsTemplate() {
		return "", nil
	}
	if stored.Lacks(PartPodSpecs) {
		return "", errors.New("a snapshot of version 1 lacks the pods' labels and specs: select by name, or take a new snapshot")
	}
	for pod := range stored.Pods {
		if pod.Template == nil && (s.Namespace == "" || s.Namespace == pod.Ref.Namespace) {
			return "the snapshot lacks the labels and specs of pods that had ended, so those are not selected", nil
		}
	}
	return "", nil
}
