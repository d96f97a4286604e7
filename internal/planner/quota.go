package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
)

// QuotaLimit is the tightest limit that a ResourceQuota sets on a workload.
type QuotaLimit struct {
	Quota    string
	Resource corev1.ResourceName
	// Replicas is how many more pods it allows.
	Replicas int
}

// quotas is the ResourceQuotas that bear on a problem.
type quotas struct {
	all []*quota
	// ofPart has those that cover each part's pods.
	ofPart [][]*quota
}

// quota is one ResourceQuota, and what is taken of it without the problem's pods.
type quota struct {
	*corev1.ResourceQuota
	used corev1.ResourceList
	// newClaims is the part of used that is for the volume claims which the manifest creates, and its pods mount.
	newClaims corev1.ResourceList
	// eachPod has what one pod of each part takes, by the part's index.
	eachPod map[int]corev1.ResourceList
	// isSure is false if it is not known which pods the quota covers. All are then counted.
	isSure bool
}

// newQuotas also marks the parts that a quota refuses outright.
func (p *problem) newQuotas() *quotas {
	q := &quotas{ofPart: make([][]*quota, len(p.parts))}
	known := map[*corev1.ResourceQuota]*quota{}
	for _, part := range p.parts {
		for _, object := range p.Quotas.In(part.Namespace) {
			covers, isKnown := workload.Covers(object, part.Created())
			if !covers {
				continue
			}
			if known[object] == nil {
				known[object] = &quota{object, p.usedOf(object), p.useOfNewClaims(object), map[int]corev1.ResourceList{}, isKnown}
				q.all = append(q.all, known[object])
			}
			if p.Lacks(cluster.PartPodSpecs) && limitsLimits(object) {
				const remark = "the ResourceQuota %s bounds the pods' limits, which a snapshot of version 1 does not have"
				unchecked := kinds.Unchecked{Name: string(cluster.PartQuotas), Remark: fmt.Sprintf(remark, object.Name)}
				p.unchecked = append(p.unchecked, unchecked)
			}
			use := workload.QuotaUse(part.Created())
			if !workload.IsScoped(object) {
				workload.AddUse(use, part.volumes.NewClaims, 1)
			}
			known[object].eachPod[part.index] = use
			q.ofPart[part.index] = append(q.ofPart[part.index], known[object])
			if isKnown {
				part.Forbidden = cmp.Or(part.Forbidden, workload.Unstated(object, part.Created()))
			}
		}
	}
	return q
}

func limitsLimits(quota *corev1.ResourceQuota) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(quota.Spec.Hard)), func(name corev1.ResourceName) bool {
		return strings.HasPrefix(string(name), "limits.")
	})
}

// usedOf adds up the pods and claims that stay. A terminating pod counts only until it has gone, so it is left out.
func (p *problem) usedOf(object *corev1.ResourceQuota) corev1.ResourceList {
	all := p.shared.quotaUse.get(object, func() corev1.ResourceList {
		used := corev1.ResourceList{}
		for _, pod := range p.shared.activePods()[object.Namespace] {
			workload.AddUse(used, useOfPod(object, pod), 1)
		}
		for _, claim := range p.Claims.In(object.Namespace) {
			if !workload.IsScoped(object) {
				workload.AddUse(used, workload.QuotaUseOfClaim(&claim.Spec, p.ClassNameOf(&claim.Spec)), 1)
			}
		}
		return used
	})
	used := all.DeepCopy()
	counted := sets.New[kubelet.PodName]()
	for _, pod := range slices.Concat(p.gone, p.Displaced) {
		if pod.Ref.Namespace == object.Namespace && !counted.Has(pod.Ref.PodName) {
			counted.Insert(pod.Ref.PodName)
			workload.AddUse(used, useOfPod(object, pod), -1)
		}
	}
	return used
}

func (p *problem) useOfNewClaims(object *corev1.ResourceQuota) corev1.ResourceList {
	use := corev1.ResourceList{}
	counted := sets.New[string]()
	for _, part := range p.parts {
		if part.Namespace != object.Namespace || part.Replicas == 0 || workload.IsScoped(object) {
			continue
		}
		for _, volume := range part.Spec().Volumes {
			name := ptr.Deref(volume.PersistentVolumeClaim, corev1.PersistentVolumeClaimVolumeSource{}).ClaimName
			claim := p.Claims.Get(part.Namespace, name)
			if claim != nil && p.Source.Claims.Get(part.Namespace, name) == nil && !counted.Has(name) {
				counted.Insert(name)
				workload.AddUse(use, workload.QuotaUseOfClaim(&claim.Spec, p.ClassNameOf(&claim.Spec)), 1)
			}
		}
	}
	return use
}

func useOfPod(object *corev1.ResourceQuota, pod *cluster.Pod) corev1.ResourceList {
	if pod.Terminating {
		return nil
	}
	var api *corev1.Pod
	if pod.Template != nil {
		api = pod.API()
	} else {
		api = new(workload.Like(pod)).Created()
	}
	if covers, _ := workload.Covers(object, api); !covers {
		return nil
	}
	return workload.QuotaUse(api)
}

// limitOf returns nil if no quota limits the part.
func (q *quotas) limitOf(part *part) (tightest *QuotaLimit) {
	for _, quota := range q.ofPart[part.index] {
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			each := quota.eachPod[part.index][name]
			if each.Sign() <= 0 {
				continue
			}
			// A search by halves stays exact, whatever the size and the scale of the quantities.
			replicas := sort.Search(kinds.MaxReplicas, func(pods int) bool {
				total := corev1.ResourceList{name: quota.used[name].DeepCopy()}
				workload.AddUse(total, corev1.ResourceList{name: each}, pods+1)
				return quota.isExceededBy(total, name)
			})
			if tightest == nil || replicas < tightest.Replicas {
				tightest = &QuotaLimit{quota.Name, name, replicas}
			}
		}
	}
	return tightest
}

func (q *quota) isExceededBy(total corev1.ResourceList, name corev1.ResourceName) bool {
	amount := total[name]
	return amount.Cmp(q.Spec.Hard[name]) > 0
}

// isExceededWith reports whether the pod would be refused beside that many pods of each part, and the old pods.
func (q *quota) isExceededWith(pod *cluster.Pod, pods func(part int) int, old []*cluster.Pod) bool {
	use := useOfPod(q.ResourceQuota, pod)
	total := q.usedWith(old)
	workload.AddUse(total, q.addedBy(pods), 1)
	workload.AddUse(total, use, 1)
	for name := range q.Spec.Hard {
		if wanted := use[name]; wanted.Sign() > 0 && q.isExceededBy(total, name) {
			return true
		}
	}
	return false
}

func (q *quota) addedBy(pods func(part int) int) corev1.ResourceList {
	added := corev1.ResourceList{}
	for part, use := range q.eachPod {
		workload.AddUse(added, use, pods(part))
	}
	return added
}

func (q *quota) usedWith(old []*cluster.Pod) corev1.ResourceList {
	used := q.used.DeepCopy()
	for _, pod := range old {
		if pod.Ref.Namespace == q.Namespace {
			workload.AddUse(used, useOfPod(q.ResourceQuota, pod), 1)
		}
	}
	return used
}

// excess says which quota that many pods of each part and their new claims would exceed, beside old pods that have yet
// to end. It is empty if there is none.
func (q *quotas) excess(pods func(part int) int, old []*cluster.Pod) (cause string, isSure bool) {
	for _, quota := range q.all {
		added, used := quota.addedBy(pods), quota.usedWith(old)
		workload.AddUse(added, quota.newClaims, 1)
		workload.AddUse(used, quota.newClaims, -1)
		total := used.DeepCopy()
		workload.AddUse(total, added, 1)
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			if wanted := added[name]; wanted.Sign() > 0 && quota.isExceededBy(total, name) {
				hard, taken := quota.Spec.Hard[name], used[name]
				cause = fmt.Sprintf("the pods need %s of %s, and the ResourceQuota %s/%s allows %s, of which %s is taken",
					&wanted, name, quota.Namespace, quota.Name, &hard, &taken)
				if quota.isSure {
					return cause, true
				}
			}
		}
	}
	return cause, false
}
