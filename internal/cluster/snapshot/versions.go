package snapshot

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet"
)

// This file is all that knows of the earlier versions. Each is converted once, on loading, into a cluster that says
// which parts it lacks.

// partsSince returns the parts that came with a version.
func partsSince(version int) []cluster.Part {
	if version == 2 {
		return []cluster.Part{
			cluster.PartPodSpecs, cluster.PartNodeFeatures, cluster.PartDeviceClasses, cluster.PartLimitRanges, cluster.PartPDBs,
		}
	}
	return append([]cluster.Part{
		cluster.PartPodDetails, cluster.PartNamespaces, cluster.PartClaims, cluster.PartVolumes, cluster.PartStorageClasses,
		cluster.PartResourceSlices, cluster.PartResourceClaims, cluster.PartClaimTemplates, cluster.PartTaintRules,
	}, cluster.CSIParts()...)
}

// unknownScope stands for the scopes of a quota, of which versions 1 and 2 say only that there are some.
const unknownScope corev1.ResourceQuotaScope = "Unknown"

// earlierBody is how versions 1 and 2 store what is now in body.Objects.
type earlierBody struct {
	// FromVersion1 marks a snapshot of version 2 that is a copy of one of version 1.
	FromVersion1 bool `json:"fromVersion1"`
	Quotas       []struct {
		earlierName
		Hard   corev1.ResourceList `json:"hard"`
		Scoped bool                `json:"scoped"`
	} `json:"quotas"`
	PriorityClasses []struct {
		earlierName
		Value int32 `json:"value"`
	} `json:"priorityClasses"`
	RuntimeClasses []struct {
		earlierName
		nodev1.Scheduling
		Overhead corev1.ResourceList `json:"overhead"`
	} `json:"runtimeClasses"`
	DeviceClasses []struct {
		earlierName
		ExtendedResource *string `json:"extendedResource"`
	} `json:"deviceClasses"`
	LimitRanges []struct {
		earlierName
		corev1.LimitRangeSpec
	} `json:"limitRanges"`
	PDBs []struct {
		earlierName
		Selector      *metav1.LabelSelector `json:"selector"`
		Allowed       int32                 `json:"allowed"`
		EvictsUnready bool                  `json:"evictsUnready"`
	} `json:"budgets"`
}

type earlierName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (n earlierName) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.Namespace, Name: n.Name}
}

func (b *earlierBody) apiObjects() (objects []cluster.Object) {
	for _, stored := range b.Quotas {
		quota := &corev1.ResourceQuota{ObjectMeta: stored.meta(), Spec: corev1.ResourceQuotaSpec{Hard: stored.Hard}}
		if stored.Scoped {
			quota.Spec.Scopes = []corev1.ResourceQuotaScope{unknownScope}
		}
		objects = append(objects, quota)
	}
	for _, stored := range b.PriorityClasses {
		objects = append(objects, &schedulingv1.PriorityClass{ObjectMeta: stored.meta(), Value: stored.Value})
	}
	for _, stored := range b.RuntimeClasses {
		overhead := &nodev1.Overhead{PodFixed: stored.Overhead}
		objects = append(objects, &nodev1.RuntimeClass{ObjectMeta: stored.meta(), Overhead: overhead, Scheduling: &stored.Scheduling})
	}
	for _, stored := range b.DeviceClasses {
		spec := resourcev1.DeviceClassSpec{ExtendedResourceName: stored.ExtendedResource}
		objects = append(objects, &resourcev1.DeviceClass{ObjectMeta: stored.meta(), Spec: spec})
	}
	for _, stored := range b.LimitRanges {
		objects = append(objects, &corev1.LimitRange{ObjectMeta: stored.meta(), Spec: stored.LimitRangeSpec})
	}
	for _, stored := range b.PDBs {
		pdb := &policyv1.PodDisruptionBudget{ObjectMeta: stored.meta()}
		pdb.Spec.Selector = stored.Selector
		pdb.Status.DisruptionsAllowed = stored.Allowed
		if stored.EvictsUnready {
			pdb.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		}
		objects = append(objects, pdb)
	}
	return objects
}

// earlierTemplate is a template of any version.
type earlierTemplate struct {
	templateRecord
	// Volumes is all that version 2 says of the volumes: that one may tie the pod to some nodes.
	Volumes bool `json:"volumes"`
}

func (t *earlierTemplate) template() *corev1.PodTemplateSpec {
	if t.Volumes {
		t.Spec.Volumes = []corev1.Volume{cluster.UnknownVolume()}
	}
	return &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: t.Labels}, Spec: t.Spec}
}

// templateOfStuckPod takes what only the pod's own spec has. That is all of it in version 1, and in version 2 the
// affinity of a DaemonSet's pod to its node.
func templateOfStuckPod(pod *cluster.Pod, spec *corev1.PodSpec) *corev1.PodTemplateSpec {
	if pod.Template == nil {
		return &corev1.PodTemplateSpec{Spec: *spec}
	}
	if !pod.BelongsToItsNode() || spec.Affinity == nil {
		return pod.Template
	}
	own := *pod.Template
	own.Spec.Affinity = new(ptr.Deref(own.Spec.Affinity, corev1.Affinity{}))
	own.Spec.Affinity.NodeAffinity = spec.Affinity.NodeAffinity
	return &own
}

// convert completes the cluster of an earlier version.
func (f *file) convert(c *cluster.Cluster) {
	version := f.Version
	if f.FromVersion1 {
		version = 1
	}
	c.Objects = c.With(f.apiObjects()...)
	for later := version + 1; later <= Version; later++ {
		c.Missing = append(c.Missing, partsSince(later)...)
	}
	if version == 1 {
		for _, node := range c.Nodes {
			shareSpecsOfRejectedPods(node.Pods)
		}
	}
}

// shareSpecsOfRejectedPods is for version 1, which lacks specs. A pending pod gets the spec of a rejected pod with
// the same owner, so that it can be counted as in flight.
func shareSpecsOfRejectedPods(pods []cluster.Pod) {
	rejected := map[string]*corev1.PodTemplateSpec{}
	ownerOf := func(pod *cluster.Pod) string { return pod.Ref.Namespace + "/" + strings.Join(pod.Owners, ",") }
	for i := range pods {
		if pod := &pods[i]; pod.Stuck != nil && len(pod.Owners) > 0 {
			rejected[ownerOf(pod)] = pod.Template
		}
	}
	for i := range pods {
		if pod := &pods[i]; pod.Template == nil && pod.Phase == corev1.PodPending {
			pod.Template = rejected[ownerOf(pod)]
		}
	}
}

// MakeComparable takes out of both clusters what either lacks for the version of its snapshot.
func MakeComparable(a, b *cluster.Cluster) {
	if a.Lacks(cluster.PartPodDetails) || b.Lacks(cluster.PartPodDetails) {
		isFirst := a.Lacks(cluster.PartPodSpecs) || b.Lacks(cluster.PartPodSpecs)
		for _, c := range []*cluster.Cluster{a, b} {
			reduceToVersion2(c)
			if isFirst {
				reduceToVersion1(c)
			}
		}
	}
}

func addMissing(c *cluster.Cluster, parts []cluster.Part) {
	c.Missing = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Missing, parts))))
}

func reduceToVersion2(c *cluster.Cluster) {
	addMissing(c, partsSince(3))
	c.Namespaces, c.Claims, c.Volumes, c.StorageClasses = nil, nil, nil, nil
	c.CSIDrivers, c.CSINodes, c.StorageCapacities, c.Attachments = nil, nil, nil, nil
	c.ResourceSlices, c.ResourceClaims, c.ClaimTemplates, c.TaintRules = nil, nil, nil, nil
	for _, class := range c.DeviceClasses {
		class.Spec.Selectors, class.CreationTimestamp = nil, metav1.Time{}
	}
	for _, quota := range c.Quotas {
		quota.Status.Used = nil
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			quota.Spec = corev1.ResourceQuotaSpec{Hard: quota.Spec.Hard, Scopes: []corev1.ResourceQuotaScope{unknownScope}}
		}
	}
	for _, class := range c.PriorityClasses {
		class.GlobalDefault, class.PreemptionPolicy = false, nil
	}
	for _, node := range c.Nodes {
		if node.Object != nil {
			node.Object.UID = ""
		}
		if node.CNR != nil {
			node.CNR.Owner = ""
		}
	}
	for pod := range c.Pods {
		if !pod.Active() && pod.Stuck == nil {
			pod.Template = nil
		}
		if pod.Template != nil {
			spec := &pod.Template.Spec
			spec.Volumes, spec.PriorityClassName, spec.PreemptionPolicy, spec.ActiveDeadlineSeconds = nil, "", nil, nil
			for container := range kubelet.ContainersOf(spec) {
				container.Resources.Claims = nil
			}
		}
	}
}

func reduceToVersion1(c *cluster.Cluster) {
	addMissing(c, partsSince(2))
	c.DeviceClasses, c.LimitRanges, c.PDBs = nil, nil, nil
	for _, node := range c.Nodes {
		if node.Object != nil {
			status := &node.Object.Status
			status.DeclaredFeatures, status.Features, status.NodeInfo.KernelVersion = nil, nil, ""
		}
		if node.CNR != nil {
			node.CNR.Agent, node.CNR.Coverage = kubelet.PodRef{}, kubelet.Coverage{}
		}
	}
	for pod := range c.Pods {
		pod.Pinned, pod.Started, pod.Terminating, pod.Unready = nil, time.Time{}, false, false
		if pod.Stuck == nil {
			pod.Template = nil
			continue
		}
		pod.Stuck.Message = ""
		spec := pod.Template.Spec
		spec.SchedulerName, spec.SchedulingGates, spec.TopologySpreadConstraints = "", nil, nil
		if spec.Affinity != nil {
			spec.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
		}
		pod.Template = &corev1.PodTemplateSpec{Spec: cluster.TrimSpec(&spec)}
	}
}
