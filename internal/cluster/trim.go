package cluster

import (
	"cmp"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
)

// This file says which fields of each kind in Objects are kept. A snapshot holds just those. DRA's kinds are in dra.go,
// and CSI's in csi.go.

func trimQuota(quota *corev1.ResourceQuota) *corev1.ResourceQuota {
	trimmed := &corev1.ResourceQuota{Spec: quota.Spec}
	trimmed.Spec.Hard = canonical(quota.Spec.Hard)
	trimmed.Status.Used = canonical(quota.Status.Used)
	maps.DeleteFunc(trimmed.Status.Used, func(name corev1.ResourceName, _ resource.Quantity) bool { return !CountsOtherObjects(name) })
	return trimmed
}

// CountsOtherObjects reports whether a quota's limit is on the number of some objects other than pods and volume claims.
// Those objects are not read, so only the quota's status says how many there are.
func CountsOtherObjects(name corev1.ResourceName) bool {
	switch name {
	case "count/pods", "count/persistentvolumeclaims":
		return false
	case corev1.ResourceConfigMaps, corev1.ResourceReplicationControllers, corev1.ResourceQuotas, corev1.ResourceSecrets,
		corev1.ResourceServices, corev1.ResourceServicesLoadBalancers, corev1.ResourceServicesNodePorts:
		return true
	default:
		return strings.HasPrefix(string(name), "count/")
	}
}

func trimPriorityClass(class *schedulingv1.PriorityClass) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{
		Value:            class.Value,
		GlobalDefault:    class.GlobalDefault,
		PreemptionPolicy: unlessDefault(class.PreemptionPolicy),
	}
}

func unlessDefault(policy *corev1.PreemptionPolicy) *corev1.PreemptionPolicy {
	if ptr.Deref(policy, "") == corev1.PreemptLowerPriority {
		return nil
	}
	return policy
}

func trimRuntimeClass(class *nodev1.RuntimeClass) *nodev1.RuntimeClass {
	return &nodev1.RuntimeClass{
		Overhead:   &nodev1.Overhead{PodFixed: canonical(ptr.Deref(class.Overhead, nodev1.Overhead{}).PodFixed)},
		Scheduling: cmp.Or(class.Scheduling, &nodev1.Scheduling{}),
	}
}

// trimLimitRange also fills in the defaults, as SetDefaults_LimitRangeItem in pkg/apis/core/v1/defaults.go does.
func trimLimitRange(limits *corev1.LimitRange) *corev1.LimitRange {
	trimmed := &corev1.LimitRange{}
	for _, item := range limits.Spec.Limits {
		if item.Type == corev1.LimitTypeContainer {
			item.Default = WithDefaults(item.Default, item.Max)
			item.DefaultRequest = WithDefaults(WithDefaults(item.DefaultRequest, item.Default), item.Min)
		}
		trimmed.Spec.Limits = append(trimmed.Spec.Limits, corev1.LimitRangeItem{
			Type:                 item.Type,
			Min:                  canonical(item.Min),
			Max:                  canonical(item.Max),
			Default:              canonical(item.Default),
			DefaultRequest:       canonical(item.DefaultRequest),
			MaxLimitRequestRatio: canonical(item.MaxLimitRequestRatio),
		})
	}
	return trimmed
}

// WithDefaults returns a new list, in which the defaults fill the gaps of the given one.
func WithDefaults(list, defaults corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, list)
	return merged
}

// trimPDB keeps what the checks in pkg/registry/core/pod/storage/eviction.go go by. Under either policy, a healthy
// budget lets a pod that is not ready be evicted. So it is kept as one that always does.
func trimPDB(pdb *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	trimmed := &policyv1.PodDisruptionBudget{}
	trimmed.Spec.Selector = pdb.Spec.Selector
	trimmed.Status.DisruptionsAllowed = pdb.Status.DisruptionsAllowed
	isHealthy := pdb.Status.CurrentHealthy >= pdb.Status.DesiredHealthy && pdb.Status.DesiredHealthy > 0
	if isHealthy || ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow {
		trimmed.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	return trimmed
}

func trimNamespace(namespace *corev1.Namespace) *corev1.Namespace {
	// The API server gives every namespace this label.
	withName := labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: withName}}
}

func trimClaim(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	trimmed := &corev1.PersistentVolumeClaim{Spec: trimClaimSpec(&claim.Spec)}
	if class, found := claim.Annotations[corev1.BetaStorageClassAnnotation]; found {
		trimmed.Spec.StorageClassName = &class
	}
	if node, found := claim.Annotations[volumehelper.AnnSelectedNode]; found && claim.Spec.VolumeName == "" {
		trimmed.Annotations = map[string]string{volumehelper.AnnSelectedNode: node}
	}
	return trimmed
}

func trimClaimSpec(spec *corev1.PersistentVolumeClaimSpec) corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes:      spec.AccessModes,
		Selector:         spec.Selector,
		Resources:        corev1.VolumeResourceRequirements{Requests: canonical(spec.Resources.Requests)},
		VolumeName:       spec.VolumeName,
		StorageClassName: spec.StorageClassName,
		VolumeMode:       spec.VolumeMode,
	}
}

// trimVolume leaves out the volume's source but for its driver, since the rest can name servers and secrets.
func trimVolume(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	trimmed := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Labels: volume.Labels},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:         canonical(volume.Spec.Capacity),
			AccessModes:      volume.Spec.AccessModes,
			StorageClassName: volumehelper.GetPersistentVolumeClass(volume),
			VolumeMode:       volume.Spec.VolumeMode,
			NodeAffinity:     volume.Spec.NodeAffinity,
		},
		Status: corev1.PersistentVolumeStatus{Phase: volume.Status.Phase},
	}
	trimmed.Spec.CSI = trimCSISource(volume)
	if claim := volume.Spec.ClaimRef; claim != nil {
		trimmed.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
	}
	return trimmed
}

// DefaultClassAnnotation marks the StorageClass of the claims that name none.
const DefaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

func trimStorageClass(class *storagev1.StorageClass) *storagev1.StorageClass {
	const betaAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
	trimmed := &storagev1.StorageClass{
		Provisioner:       class.Provisioner,
		VolumeBindingMode: cmp.Or(class.VolumeBindingMode, new(storagev1.VolumeBindingImmediate)),
		AllowedTopologies: class.AllowedTopologies,
	}
	if class.Annotations[DefaultClassAnnotation] == "true" || class.Annotations[betaAnnotation] == "true" {
		trimmed.Annotations = map[string]string{DefaultClassAnnotation: "true"}
		// Of several defaults, the newest counts.
		trimmed.CreationTimestamp = class.CreationTimestamp
	}
	return trimmed
}

// canonical gives equal quantities one spelling, so that equal pods share a template and equal clusters a hash.
func canonical(list corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 {
		return nil
	}
	same := make(corev1.ResourceList, len(list))
	for name, quantity := range list {
		// A copy that is added to has forgotten how the quantity was written.
		var spelt resource.Quantity
		spelt.Add(quantity)
		spelt.Format = resource.DecimalSI
		value, isWhole := spelt.AsInt64()
		if !isWhole {
			value = quantity.Value()
			isWhole = quantity.CmpInt64(value) == 0
		}
		if isWhole && (value%(1<<20) == 0 || kubelet.Resource(name).IsMemory()) {
			spelt = *resource.NewQuantity(value, resource.BinarySI)
		}
		same[name] = spelt
	}
	return same
}
