package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// templateOf is an allow-list, so that no environment, argument, image or path reaches a snapshot.
func templateOf(api *corev1.Pod, pod *Pod) *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: api.Labels}}
	if !pod.Active() && pod.Stuck == nil {
		template.Spec = corev1.PodSpec{SchedulerName: api.Spec.SchedulerName, HostNetwork: api.Spec.HostNetwork}
		return template
	}
	template.Spec = TrimSpec(&api.Spec)
	// Each pod of a DaemonSet has an affinity to its own node, which would keep them from sharing a template.
	if affinity := template.Spec.Affinity; affinity != nil && pod.BelongsToItsNode() && pod.Stuck == nil {
		affinity.NodeAffinity = nil
		if *affinity == (corev1.Affinity{}) {
			template.Spec.Affinity = nil
		}
	}
	return template
}

// TrimSpec returns the fields of a spec that scheduling, admission and quotas look at, but for nodeName.
func TrimSpec(spec *corev1.PodSpec) corev1.PodSpec {
	trimmed := corev1.PodSpec{
		InitContainers:        trimContainers(spec.InitContainers),
		Containers:            trimContainers(spec.Containers),
		Volumes:               TrimVolumes(spec.Volumes),
		NodeSelector:          spec.NodeSelector,
		Affinity:              trimAffinity(spec),
		Tolerations:           spec.Tolerations,
		HostNetwork:           spec.HostNetwork,
		HostUsers:             spec.HostUsers,
		OS:                    spec.OS,
		Overhead:              canonical(spec.Overhead),
		Priority:              spec.Priority,
		PriorityClassName:     spec.PriorityClassName,
		PreemptionPolicy:      unlessDefault(spec.PreemptionPolicy),
		ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds,
		ResourceClaims:        spec.ResourceClaims,
		SchedulerName:         spec.SchedulerName,
		SchedulingGates:       spec.SchedulingGates,
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			trimmed.TopologySpreadConstraints = append(trimmed.TopologySpreadConstraints, constraint)
		}
	}
	if spec.Resources != nil {
		trimmed.Resources = new(trimResources(*spec.Resources))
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
	return corev1.ResourceRequirements{Requests: canonical(r.Requests), Limits: canonical(r.Limits), Claims: r.Claims}
}

// trimAffinity keeps what is required.
func trimAffinity(spec *corev1.PodSpec) *corev1.Affinity {
	if spec.Affinity == nil {
		return nil
	}
	var trimmed corev1.Affinity
	if rules := spec.Affinity.NodeAffinity; rules != nil {
		required := rules.RequiredDuringSchedulingIgnoredDuringExecution
		trimmed.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}
	}
	if affinity, antiAffinity := AffinityTerms(spec); len(affinity)+len(antiAffinity) > 0 {
		trimmed.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: affinity}
		trimmed.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: antiAffinity}
	}
	if trimmed == (corev1.Affinity{}) {
		return nil
	}
	return &trimmed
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

// UnknownVolume stands for a volume that may tie its pod to some nodes, and of which nothing more is known.
func UnknownVolume() corev1.Volume {
	return corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}
}

// TrimVolumes keeps the volumes that may tie a pod to some nodes, and those whose data an eviction destroys.
func TrimVolumes(volumes []corev1.Volume) (trimmed []corev1.Volume) {
	for _, volume := range volumes {
		kept := corev1.Volume{Name: volume.Name}
		switch source := &volume.VolumeSource; {
		case source.PersistentVolumeClaim != nil:
			kept.PersistentVolumeClaim = source.PersistentVolumeClaim
		case source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil:
			claim := &corev1.PersistentVolumeClaimTemplate{Spec: trimClaimSpec(&source.Ephemeral.VolumeClaimTemplate.Spec)}
			kept.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: claim}
		case source.EmptyDir != nil || *source == corev1.VolumeSource{}:
			kept.EmptyDir = &corev1.EmptyDirVolumeSource{}
		case isOnEveryNode(source):
			continue
		default:
			kept = UnknownVolume()
		}
		trimmed = append(trimmed, kept)
	}
	return trimmed
}

func isOnEveryNode(source *corev1.VolumeSource) bool {
	return source.ConfigMap != nil || source.Secret != nil || source.Projected != nil || source.DownwardAPI != nil ||
		source.HostPath != nil || source.Image != nil || source.NFS != nil || source.CSI != nil
}
