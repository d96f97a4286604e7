package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// This file compares a manifest's objects with the quotas on them. What a pod takes is in quota.go. It follows
// pkg/quota/v1/evaluator/core/registry.go and services.go.

// counted is what one object of a manifest takes of a quota if it is new.
type counted struct {
	namespace string
	// owner is as Workload.Owner has it.
	owner string
	// own counts the object itself.
	own map[corev1.ResourceName]int64
	// made counts the objects that its controller creates at each rollout or run, such as a ReplicaSet.
	made map[corev1.ResourceName]int64
}

func countOf(o documents.Object) (counted, error) {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: o.Group(), Kind: o.Kind})
	name := resource.GroupResource().String()
	c := counted{
		namespace: o.Metadata.Namespace,
		owner:     strings.ToLower(o.Kind) + "/" + o.Metadata.Name,
		own:       map[corev1.ResourceName]int64{corev1.ResourceName("count/" + name): 1},
	}
	// A ResourceQuota can limit some core kinds by a short name too, such as "secrets" beside "count/secrets".
	if cluster.CountsOtherObjects(corev1.ResourceName(name)) {
		c.own[corev1.ResourceName(name)] = 1
	}
	switch name {
	case "services":
		service, err := documents.Decode[corev1.Service](o)
		if err != nil {
			return c, err
		}
		maps.Copy(c.own, useOfService(&service.Spec))
	case "deployments.apps":
		c.made = map[corev1.ResourceName]int64{"count/replicasets.apps": 1}
	case "daemonsets.apps", "statefulsets.apps":
		c.made = map[corev1.ResourceName]int64{"count/controllerrevisions.apps": 1}
	case "cronjobs.batch":
		c.made = map[corev1.ResourceName]int64{"count/jobs.batch": 1}
	}
	return c, nil
}

func useOfService(spec *corev1.ServiceSpec) map[corev1.ResourceName]int64 {
	use := map[corev1.ResourceName]int64{}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		use[corev1.ResourceServicesLoadBalancers] = 1
	} else if spec.Type != corev1.ServiceTypeNodePort {
		return use
	}
	allocatesAll := spec.AllocateLoadBalancerNodePorts == nil || *spec.AllocateLoadBalancerNodePorts
	for _, port := range spec.Ports {
		if allocatesAll || port.NodePort != 0 {
			use[corev1.ResourceServicesNodePorts]++
		}
	}
	return use
}

// CountsBeyondQuotas names the quotas that may refuse an object of the manifest. It cannot say that one will: an object that
// exists already adds nothing, and only a workload that has pods is known to exist.
//
// before and after are the cluster's objects without and with the manifest's. namespace is for the objects that name none.
func (m *Manifest) CountsBeyondQuotas(
	before, after *cluster.Objects, namespace string, hasPods func(*Workload) bool,
) (unchecked []kinds.Unchecked) {
	added := m.addedCounts(namespace, hasPods)
	for _, quota := range after.Quotas {
		if IsScoped(quota) {
			continue
		}
		unchecked = append(unchecked, claimsBeyond(quota, before, after)...)
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			wanted, hard := added[quota.Namespace][name], quota.Spec.Hard[name]
			if wanted == 0 || !cluster.CountsOtherObjects(name) {
				continue
			}
			used, isKnown := usedBefore(before, quota, name)
			if isKnown && used+wanted <= hard.Value() {
				continue
			}
			present := "it is not known how many there are"
			if isKnown {
				present = fmt.Sprintf("has counted %d", used)
			}
			remark := fmt.Sprintf("the manifest may add %d of %s, where the ResourceQuota %s/%s allows %s and %s",
				wanted, name, quota.Namespace, quota.Name, &hard, present)
			unchecked = append(unchecked, kinds.Unchecked{Name: "resourcequota/" + quota.Name, Remark: remark})
		}
	}
	return unchecked
}

// claimsBeyond names the quota if it may refuse one of the manifest's new PersistentVolumeClaims. It also counts the claims
// that no pod mounts, which the planner does not check.
func claimsBeyond(quota *corev1.ResourceQuota, before, after *cluster.Objects) (unchecked []kinds.Unchecked) {
	added, total := corev1.ResourceList{}, corev1.ResourceList{}
	for _, claim := range after.Claims.In(quota.Namespace) {
		use := QuotaUseOfClaim(&claim.Spec, after.ClassNameOf(&claim.Spec))
		AddUse(total, use, 1)
		if before.Claims.Get(claim.Namespace, claim.Name) == nil {
			AddUse(added, use, 1)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		wanted, all, hard := added[name], total[name], quota.Spec.Hard[name]
		if wanted.IsZero() || all.Cmp(hard) <= 0 && !before.Lacks(cluster.PartClaims) {
			continue
		}
		remark := fmt.Sprintf("the manifest's claims add %s of %s, for which the ResourceQuota %s/%s may have no room: it allows %s",
			&wanted, name, quota.Namespace, quota.Name, &hard)
		unchecked = append(unchecked, kinds.Unchecked{Name: "resourcequota/" + quota.Name, Remark: remark})
	}
	return unchecked
}

// addedCounts returns the most that the manifest adds to each namespace.
func (m *Manifest) addedCounts(namespace string, hasPods func(*Workload) bool) map[string]map[corev1.ResourceName]int64 {
	type object struct{ namespace, owner string }
	present := map[object]*Workload{}
	for i := range m.Workloads {
		if w := &m.Workloads[i]; hasPods(w) {
			present[object{cmp.Or(w.Namespace, namespace), w.Owner}] = w
		}
	}
	added := map[string]map[corev1.ResourceName]int64{}
	for _, c := range m.counts {
		in := cmp.Or(c.namespace, namespace)
		if added[in] == nil {
			added[in] = map[corev1.ResourceName]int64{}
		}
		add := func(use map[corev1.ResourceName]int64) {
			for name, count := range use {
				added[in][name] += count
			}
		}
		w := present[object{in, c.owner}]
		if w == nil {
			add(c.own)
		}
		if w == nil || !w.Unchanged {
			add(c.made)
		}
	}
	return added
}

// usedBefore goes by the status of any quota that counts those objects, since the manifest's own quota has none.
func usedBefore(before *cluster.Objects, quota *corev1.ResourceQuota, name corev1.ResourceName) (used int64, isKnown bool) {
	for _, other := range before.Quotas.In(quota.Namespace) {
		if count, isCounted := other.Status.Used[name]; isCounted {
			return count.Value(), true
		}
	}
	isNewNamespace := before.HasAll(cluster.PartNamespaces) && before.Namespaces.Get("", quota.Namespace) == nil
	return 0, isNewNamespace
}
