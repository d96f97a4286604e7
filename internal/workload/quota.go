package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet"
)

// This file says what one pod takes of a ResourceQuota. It follows pkg/quota/v1/evaluator/core/pods.go and
// persistent_volume_claims.go.

// QuotaUse returns what the pod counts for, under each name by which a quota can limit it.
func QuotaUse(pod *corev1.Pod) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	use := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		use[corev1.DefaultResourceRequestsPrefix+name] = amount
		if !kubelet.Resource(name).IsExtended() {
			use[name] = amount
		}
	}
	limits := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		use["limits."+name] = limits[name]
	}
	return use
}

// QuotaUseOfClaim is QuotaUse for a PersistentVolumeClaim of the given StorageClass.
func QuotaUseOfClaim(claim *corev1.PersistentVolumeClaimSpec, class string) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	storage := claim.Resources.Requests[corev1.ResourceStorage]
	ofClass := corev1.ResourceName(class + ".storageclass.storage.k8s.io/")
	return corev1.ResourceList{
		corev1.ResourcePersistentVolumeClaims:           one,
		"count/persistentvolumeclaims":                  one,
		corev1.ResourceRequestsStorage:                  storage,
		ofClass + corev1.ResourcePersistentVolumeClaims: one,
		ofClass + corev1.ResourceRequestsStorage:        storage,
	}
}

// AddUse adds use to sum that many times. A negative number takes it away.
func AddUse(sum, use corev1.ResourceList, times int) {
	for name, amount := range use {
		amount = amount.DeepCopy()
		amount.Mul(int64(times))
		total := sum[name]
		total.Add(amount)
		sum[name] = total
	}
}

// IsScoped reports whether the quota covers only some of its namespace's pods.
func IsScoped(quota *corev1.ResourceQuota) bool { return len(scopesOf(quota)) > 0 }

func scopesOf(quota *corev1.ResourceQuota) (scopes []corev1.ScopedResourceSelectorRequirement) {
	for _, scope := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	return append(scopes, ptr.Deref(quota.Spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions...)
}

// Covers reports whether the pod is within all of the quota's scopes. isKnown is false if it may be, for a scope that
// is not known here.
func Covers(quota *corev1.ResourceQuota, pod *corev1.Pod) (covers, isKnown bool) {
	isKnown = true
	for _, scope := range scopesOf(quota) {
		within := true
		switch scope.ScopeName {
		case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
			within = (pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
		case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
			within = isBestEffort(pod) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
		case corev1.ResourceQuotaScopePriorityClass:
			within = matchesClass(scope, pod.Spec.PriorityClassName)
		case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
			within = hasCrossNamespaceAffinity(&pod.Spec)
		case corev1.ResourceQuotaScopeVolumeAttributesClass:
			within = false
		default:
			isKnown = false
		}
		if !within {
			return false, true
		}
	}
	return true, isKnown
}

func isBestEffort(pod *corev1.Pod) bool {
	stored := pod.DeepCopy()
	kubelet.SetDefaults(stored, ^kubelet.Features(0))
	return stored.Status.QOSClass == corev1.PodQOSBestEffort
}

func matchesClass(scope corev1.ScopedResourceSelectorRequirement, class string) bool {
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(scope.Values, class)
	default:
		return (class != "") == (scope.Operator == corev1.ScopeSelectorOpExists)
	}
}

func hasCrossNamespaceAffinity(spec *corev1.PodSpec) bool {
	affinity, antiAffinity := cluster.AffinityTerms(spec)
	terms := slices.Concat(affinity, antiAffinity)
	rules := ptr.Deref(spec.Affinity, corev1.Affinity{})
	for _, preferred := range slices.Concat(
		ptr.Deref(rules.PodAffinity, corev1.PodAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution,
		ptr.Deref(rules.PodAntiAffinity, corev1.PodAntiAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution,
	) {
		terms = append(terms, preferred.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}

// Unstated says which amount of CPU or memory the quota limits and a container does not state, or is empty. The API
// server refuses such a pod.
func Unstated(quota *corev1.ResourceQuota, pod *corev1.Pod) string {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return ""
	}
	for _, limited := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		name, isLimit := strings.CutPrefix(strings.TrimPrefix(string(limited), corev1.DefaultResourceRequestsPrefix), "limits.")
		if name != string(corev1.ResourceCPU) && name != string(corev1.ResourceMemory) {
			continue
		}
		for container := range kubelet.ContainersOf(&pod.Spec) {
			_, hasLimit := container.Resources.Limits[corev1.ResourceName(name)]
			_, hasRequest := container.Resources.Requests[corev1.ResourceName(name)]
			if !hasLimit && (isLimit || !hasRequest) {
				return fmt.Sprintf("under the ResourceQuota %q, container %q must state %s", quota.Name, container.Name, limited)
			}
		}
	}
	return ""
}
