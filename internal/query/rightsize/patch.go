package rightsize

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/kubelet"
)

// Patch is a strategic merge patch. It names its object, so the API server refuses it for any other.
type Patch struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        Metadata  `json:"metadata"`
	Spec            patchSpec `json:"spec"`
}

// Metadata is that of an object which is printed.
type Metadata struct {
	kubelet.PodName
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// patchSpec is the spec of a pod, or of what holds a pod's template. Kubernetes' own types would write a null,
// which deletes, for each required field that is left out.
type patchSpec struct {
	JobTemplate    *patchTemplate                    `json:"jobTemplate,omitempty"`
	Template       *patchTemplate                    `json:"template,omitempty"`
	UpdateStrategy *appsv1.StatefulSetUpdateStrategy `json:"updateStrategy,omitempty"`
	InitContainers []patchContainer                  `json:"initContainers,omitempty"`
	Containers     []patchContainer                  `json:"containers,omitempty"`
}

type patchTemplate struct {
	Spec patchSpec `json:"spec"`
}

type patchContainer struct {
	Name      string                      `json:"name"`
	Resources corev1.ResourceRequirements `json:"resources"`
}

func (c *Container) changedResources() corev1.ResourceRequirements {
	changed := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for name, r := range c.resources {
		if r.Changes() {
			changed.Requests[name] = *quantityOf(name, r.Advised)
		}
		if r.Changes() && r.movesLimit {
			changed.Limits[name] = *quantityOf(name, r.Advised)
		}
	}
	return changed
}

func (s *subject) podPatch() (spec patchSpec) {
	for _, container := range s.advice.Containers {
		patched := patchContainer{container.Name, container.changedResources()}
		switch {
		case len(patched.Resources.Requests) == 0:
		case container.Sidecar:
			spec.InitContainers = append(spec.InitContainers, patched)
		default:
			spec.Containers = append(spec.Containers, patched)
		}
	}
	return spec
}

func (s *subject) patchOf(object inputs.Reference, spec patchSpec) Patch {
	return Patch{
		TypeMeta: metav1.TypeMeta{APIVersion: object.APIVersion, Kind: object.Kind},
		Metadata: Metadata{PodName: kubelet.PodName{Namespace: s.Namespace, Name: object.Name}},
		Spec:     spec,
	}
}

// patches returns what makes the change, and how to use it.
func (s *subject) patches(inPlace kubelet.InPlace) (patches []Patch, how string) {
	const byPod = "give each line of -o patch to kubectl patch pod NAME --subresource resize"
	if s.controller != nil {
		patch, how, spares := s.templatePatch()
		if spares {
			return []Patch{patch}, how
		}
	}
	for _, pod := range s.changing {
		object := inputs.Reference{APIVersion: "v1", Kind: "Pod", Name: pod.Ref.Name}
		patches = append(patches, s.patchOf(object, s.podPatch()))
	}
	switch {
	case inPlace.IsPossible() && s.controller != nil:
		return patches, "a change of the template would replace the baseline pods, so " + byPod
	case inPlace.IsPossible() && s.model.Controller() == "":
		return patches, byPod
	case s.controller != nil:
		return nil, "no patch can spare the baseline pods: run the new size as a second workload, or end the baseline"
	case s.model.Controller() == "" || s.model.IsMirror():
		return patches, "give -o patch to kubectl patch --local -f with the pod's manifest, and create the pod again"
	}
	return nil, howToEdit(KeyOf(s.model))
}

// howToEdit is for a controller whose object is not read.
func howToEdit(controller inputs.Key) string {
	switch controller.Kind() {
	case kindReplicaSet:
		return "set these sizes in the pod template of " + controller.Workload + ", or of whatever owns that. " +
			"A ReplicaSet does not replace its pods, so then delete them one by one"
	case kindJob:
		return "the pod template of a running Job cannot be changed, so give these sizes to the next Job"
	default:
		return "there is no patch for this kind: set these sizes in the spec of " + controller.Workload
	}
}

// templatePatch reports false if the patch would reach a baseline pod.
func (s *subject) templatePatch() (patch Patch, how string, sparesBaseline bool) {
	c := s.controller
	spec := patchSpec{Template: &patchTemplate{s.podPatch()}}
	how = fmt.Sprintf("give -o patch to kubectl patch %s -n %s", s.Workload, s.Namespace)
	sparesBaseline = s.advice.BaselinePods == nil
	switch {
	case s.Kind() == kindCronJob:
		spec = patchSpec{JobTemplate: &patchTemplate{spec}}
		s.note("the patch changes only the runs that are yet to start")
		sparesBaseline = true
	case c.OnDelete && sparesBaseline:
		s.note("its strategy is OnDelete, so delete its pods one by one after the patch")
	case c.OnDelete:
		s.note("its strategy is OnDelete, so delete all but the baseline pods one by one after the patch")
		sparesBaseline = true
	case s.Kind() == kindStatefulSet && !sparesBaseline:
		var partition int
		partition, sparesBaseline = s.partitionAboveBaseline()
		spec.UpdateStrategy = &appsv1.StatefulSetUpdateStrategy{
			RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(partition))},
		}
		how += ". It sets a partition, which keeps the baseline pods as they are"
	case c.Partition > 0:
		s.note("the pods below its partition of %d change only once you lower it", c.Partition)
	case c.Paused:
		s.note("its rollout is paused, so resume it after the patch")
	}
	return s.patchOf(c.Reference, spec), how, sparesBaseline
}

// partitionAboveBaseline reports false unless every baseline pod has a lower ordinal than every other pod, and the
// StatefulSet's own partition holds back no further pod.
func (s *subject) partitionAboveBaseline() (partition int, exists bool) {
	position := func(name string) int {
		_, suffix := cutLast(name)
		ordinal, _ := strconv.Atoi(suffix) // a StatefulSet owns only pods that are named so
		return ordinal - s.controller.FirstOrdinal
	}
	partition = s.controller.Partition
	for _, name := range s.advice.BaselinePods {
		partition = max(partition, position(name)+1)
	}
	isBelow := func(pod *cluster.Pod) bool { return position(pod.Ref.Name) < partition }
	return partition, !slices.ContainsFunc(s.changing, isBelow)
}
