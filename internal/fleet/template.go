package fleet

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
)

// Template is what scheduling looks at in a pod. The replicas of a workload share one.
type Template struct {
	Labels map[string]string `json:"labels,omitempty"`
	Spec   corev1.PodSpec    `json:"spec"`
	// Volumes is set if the pod has a volume that may tie it to some nodes.
	Volumes bool `json:"volumes,omitempty"`
}

// templateOf returns the pod's template, and a name that depends only on the template's content.
func templateOf(api *corev1.Pod, pod *Pod) (id string, template *Template) {
	spec := trimSpec(&api.Spec)
	spec.SchedulerName = api.Spec.SchedulerName
	spec.SchedulingGates = api.Spec.SchedulingGates
	for _, constraint := range api.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, constraint)
		}
	}
	// Each pod of a DaemonSet has an affinity to its own node, which would keep them from sharing a template.
	if pod.BelongsToItsNode() {
		spec.Affinity = nil
	}
	affinity, antiAffinity := AffinityTerms(&api.Spec)
	if len(affinity)+len(antiAffinity) > 0 {
		spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: affinity}
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: antiAffinity,
		}
	}
	template = &Template{Labels: api.Labels, Spec: spec, Volumes: slices.ContainsFunc(api.Spec.Volumes, mayTieToNodes)}
	// The generated encoder sorts maps, and has no way to fail on these fields.
	content := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: api.Labels}, Spec: spec}
	encoded, _ := content.Marshal()
	return strconv.FormatUint(xxhash.Sum64(strconv.AppendBool(encoded, template.Volumes)), 36), template
}

// AffinityTerms returns a pod's required affinity and anti-affinity to other pods.
func AffinityTerms(spec *corev1.PodSpec) (affinity, antiAffinity []corev1.PodAffinityTerm) {
	if spec.Affinity == nil {
		return nil, nil
	}
	if rules := spec.Affinity.PodAffinity; rules != nil {
		affinity = rules.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if rules := spec.Affinity.PodAntiAffinity; rules != nil {
		antiAffinity = rules.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return affinity, antiAffinity
}

// mayTieToNodes is false for the volumes that every node can provide.
func mayTieToNodes(volume corev1.Volume) bool {
	source := volume.VolumeSource
	source.EmptyDir = nil
	source.ConfigMap = nil
	source.Secret = nil
	source.Projected = nil
	source.DownwardAPI = nil
	source.HostPath = nil
	source.Image = nil
	return source != corev1.VolumeSource{}
}

// Template returns nil for a pod of a snapshot of version 1, and where the Builder skipped templates.
func (p *Pod) Template() *Template { return p.template }

// Priority is 0 where it is not known.
func (p *Pod) Priority() int32 {
	if p.template == nil {
		return 0
	}
	return ptr.Deref(p.template.Spec.Priority, 0)
}

// Controller names the pod's topmost controller as KIND/NAME, or is empty.
func (p *Pod) Controller() string {
	if len(p.Owners) == 0 {
		return ""
	}
	return p.Owners[len(p.Owners)-1]
}

// Replacement returns a workload of one pod like this one. If exact is false, only the sum of the pod's
// requests is known, and one container stands in for all.
func (p *Pod) Replacement() (w Workload, exact bool) {
	template := ptr.Deref(p.template, Template{})
	switch {
	case p.Stuck != nil && p.template == nil:
		template.Spec = p.Stuck.Spec
	case p.Stuck != nil && p.BelongsToItsNode():
		template.Spec.Affinity = p.Stuck.Spec.Affinity
	case p.template == nil:
		template.Spec.Containers = []corev1.Container{p.summedContainer()}
	}
	w = Workload{Name: cmp.Or(p.Controller(), "pod/"+p.Ref.Name), Namespace: p.Ref.Namespace, Replicas: 1}
	w.hasVolumes = template.Volumes
	w.setPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: template.Labels},
		Spec:       template.Spec,
		Status:     corev1.PodStatus{QOSClass: p.QoS},
	})
	return w, p.Stuck != nil || p.template != nil
}

func (p *Pod) summedContainer() corev1.Container {
	amounts := p.Other.ResourceList()
	amounts[corev1.ResourceCPU] = *resource.NewMilliQuantity(p.MilliCPU, resource.DecimalSI)
	amounts[corev1.ResourceMemory] = kubelet.Memory.Quantity(p.Memory)
	return corev1.Container{Name: "app", Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts}}
}
