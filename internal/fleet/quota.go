package fleet

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// otherQuotas adds up the other namespaces. Within one, every quota binds, so the tightest counts;
// scoped quotas bind only some pods each, and count together where there is no other.
func (f *Fleet) otherQuotas(namespace string, name corev1.ResourceName, value func(resource.Quantity) int64) (sum int64) {
	tightest, scoped := map[string]int64{}, map[string]int64{}
	for _, quota := range f.Quotas {
		var bounds []int64
		for _, key := range []corev1.ResourceName{name, "requests." + name, "limits." + name} {
			if hard, set := quota.Hard[key]; set {
				bounds = append(bounds, value(hard))
			}
		}
		switch earlier, seen := tightest[quota.Namespace]; {
		case bounds == nil || quota.Namespace == namespace:
		case quota.Scoped:
			scoped[quota.Namespace] += slices.Min(bounds)
		case !seen || slices.Min(bounds) < earlier:
			tightest[quota.Namespace] = slices.Min(bounds)
		}
	}
	maps.Copy(scoped, tightest)
	for _, amount := range scoped {
		sum = min(sum+amount, math.MaxInt64/2)
	}
	return sum
}

// ResourceQuota returns the object that grants the claim. It replaces the namespace's quota for
// CPU or memory, if there is one, and keeps that one's other limits.
func (f *Fleet) ResourceQuota(c Claim) *corev1.ResourceQuota {
	granted := &corev1.ResourceQuota{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"},
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "compute"},
	}
	hard, claimed := corev1.ResourceList{}, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceRequestsCPU, corev1.ResourceRequestsMemory}
	for _, quota := range f.Quotas {
		bounds := func(key corev1.ResourceName) bool { _, set := quota.Hard[key]; return set }
		if quota.Namespace == c.Namespace && !quota.Scoped && (quota.Name == granted.Name || slices.ContainsFunc(claimed, bounds)) {
			granted.Name = quota.Name
			maps.Copy(hard, quota.Hard)
			break
		}
	}
	// Scopes cannot be changed, so a scoped quota of that name would go on covering only some pods.
	for slices.ContainsFunc(f.Quotas, func(q Quota) bool { return q.Scoped && q.Namespace == c.Namespace && q.Name == granted.Name }) {
		granted.Name += "-all"
	}
	delete(hard, corev1.ResourceCPU)
	delete(hard, corev1.ResourceMemory)
	hard[corev1.ResourceRequestsCPU] = *resource.NewMilliQuantity(c.CPU.Amount, resource.DecimalSI)
	hard[corev1.ResourceRequestsMemory] = *resource.NewQuantity(c.Memory.Amount, resource.BinarySI)
	granted.Spec.Hard = hard
	return granted
}
