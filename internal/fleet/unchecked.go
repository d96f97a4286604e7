package fleet

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// OpaqueRemark is what is said of an object that runs pods, and does not show what they will be.
func OpaqueRemark(name string) string {
	return name + " has no pod template, so its pods are not known: once it has a pod, save that with " +
		"kubectl get pod -o yaml, and give it to -f"
}

// deviceAnnotations returns the annotations by which something other than the pod's resources gives it a device.
func deviceAnnotations() []string {
	return []string{
		"k8s.v1.cni.cncf.io/networks", "v1.multus-cni.io/default-network", // Multus
		"gpu-fraction", "gpu-memory", // KAI and Run:ai
	}
}

// Unchecked says what the workload uses that no answer takes into account.
func (w Workload) Unchecked() (remarks []string) {
	if w.hasVolumes {
		remarks = append(remarks, "its volumes are not checked, and may tie it to some nodes")
	}
	if len(w.Spec().ResourceClaims) > 0 {
		remarks = append(remarks, "its DRA claims are not checked")
	}
	for _, key := range deviceAnnotations() {
		if _, set := w.manifest.Annotations[key]; set {
			remarks = append(remarks, fmt.Sprintf(
				"by its annotation %s, a webhook or another scheduler may add a device, which is not counted", key))
		}
	}
	name := w.Spec().SchedulerName
	if name != "" && name != corev1.DefaultSchedulerName && name != SchedulerName {
		remarks = append(remarks, fmt.Sprintf("the rules of its scheduler, %.100s, are not checked", name))
	}
	return remarks
}

// HasPlacementRules reports whether the workload has a required pod affinity, anti-affinity or topology spread.
func (w Workload) HasPlacementRules() bool {
	affinity, antiAffinity := AffinityTerms(w.Spec())
	isRequired := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }
	return len(affinity)+len(antiAffinity) > 0 || slices.ContainsFunc(w.Spec().TopologySpreadConstraints, isRequired)
}
