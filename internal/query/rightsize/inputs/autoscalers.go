package inputs

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VPA is a VerticalPodAutoscaler, from pkg/apis/autoscaling.k8s.io/v1/types.go of that project.
type VPA struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		TargetRef    Reference `json:"targetRef"`
		UpdatePolicy struct {
			UpdateMode string `json:"updateMode"`
		} `json:"updatePolicy"`
		ResourcePolicy struct {
			ContainerPolicies []ContainerPolicy `json:"containerPolicies"`
		} `json:"resourcePolicy"`
	} `json:"spec"`
	Status struct {
		Recommendation struct {
			Containers []Recommendation `json:"containerRecommendations"`
		} `json:"recommendation"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
	// Problem says why the object could not be decoded.
	Problem string `json:"-"`
}

// ContainerPolicy is what a VPA allows for one container.
type ContainerPolicy struct {
	ContainerName string              `json:"containerName"`
	Mode          string              `json:"mode"`
	MinAllowed    corev1.ResourceList `json:"minAllowed"`
	MaxAllowed    corev1.ResourceList `json:"maxAllowed"`
	// ControlledResources is nil for the default, which is CPU and memory.
	ControlledResources []corev1.ResourceName `json:"controlledResources"`
	ControlledValues    string                `json:"controlledValues"`
}

// Recommendation is a VPA's size for one container.
type Recommendation struct {
	ContainerName string              `json:"containerName"`
	Target        corev1.ResourceList `json:"target"`
	UpperBound    corev1.ResourceList `json:"upperBound"`
}

const modeOff = "Off"

// AddVPA keeps the oldest VPA of each workload, as Stronger in that project's pkg/utils/vpa/api.go does.
func (o *Objects) AddVPA(vpa *VPA) {
	key := KeyOf(vpa.Namespace, vpa.Spec.TargetRef)
	other := o.VPAs[key]
	if other == nil || compareAge(&vpa.ObjectMeta, &other.ObjectMeta) <= 0 {
		o.VPAs[key] = vpa
	}
}

func compareAge(a, b *metav1.ObjectMeta) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// SetsRequests reports whether the VPA writes its own sizes into the pods.
func (v *VPA) SetsRequests() bool { return v.Spec.UpdatePolicy.UpdateMode != modeOff }

// UpdateMode spells out the default.
func (v *VPA) UpdateMode() string { return cmp.Or(v.Spec.UpdatePolicy.UpdateMode, "Recreate") }

// RecommendationOf returns nil if the VPA has none for the container.
func (v *VPA) RecommendationOf(container string) *Recommendation {
	for i, recommendation := range v.Status.Recommendation.Containers {
		if recommendation.ContainerName == container {
			return &v.Status.Recommendation.Containers[i]
		}
	}
	return nil
}

// IntegerCPUAnnotation returns the annotation of a VPA that has a container's CPU rounded up to a whole number, if the
// recommender runs with IntegerCPUFlag.
func IntegerCPUAnnotation(container string) string {
	return "vpa-post-processor.kubernetes.io/" + container + "_integerCPU"
}

// IntegerCPUFlag is off by default.
const IntegerCPUFlag = "--cpu-integer-post-processor-enabled"

// PolicyOf returns the container's own policy, or else the default one. The two are never merged.
func (v *VPA) PolicyOf(container string) ContainerPolicy {
	var fallback ContainerPolicy
	for _, policy := range v.Spec.ResourcePolicy.ContainerPolicies {
		switch policy.ContainerName {
		case container:
			return policy
		case "*":
			fallback = policy
		}
	}
	return fallback
}

// Controls reports whether the policy lets the resource be changed.
func (p ContainerPolicy) Controls(resource corev1.ResourceName) bool {
	return p.Mode != modeOff && (p.ControlledResources == nil || slices.Contains(p.ControlledResources, resource))
}

// KeepsLimits reports whether the policy lets only requests be changed.
func (p ContainerPolicy) KeepsLimits() bool { return p.ControlledValues == "RequestsOnly" }

// HPA is a HorizontalPodAutoscaler.
type HPA struct {
	Name string
	// ByUtilization has the resources that it measures as a share of the requests.
	ByUtilization []corev1.ResourceName
}

// AddHPA keeps what the autoscaler scales by.
func (o *Objects) AddHPA(api *autoscalingv2.HorizontalPodAutoscaler) {
	hpa := &HPA{Name: api.Name}
	for _, metric := range api.Spec.Metrics {
		if m := metric.Resource; m != nil && m.Target.AverageUtilization != nil {
			hpa.ByUtilization = append(hpa.ByUtilization, m.Name)
		}
		if m := metric.ContainerResource; m != nil && m.Target.AverageUtilization != nil {
			hpa.ByUtilization = append(hpa.ByUtilization, m.Name)
		}
	}
	if len(api.Spec.Metrics) == 0 {
		hpa.ByUtilization = []corev1.ResourceName{corev1.ResourceCPU}
	}
	target := api.Spec.ScaleTargetRef
	o.HPAs[KeyOf(api.Namespace, Reference{Kind: target.Kind, Name: target.Name})] = hpa
}
