package fleet

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/kubelet"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	kubelet.PodName
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Allowed is how many pods may be evicted now.
	Allowed int `json:"allowed"`
	// EvictsUnready is set if a pod that is not ready may be evicted whatever Allowed is.
	EvictsUnready bool `json:"evictsUnready,omitempty"`
}

// budgetOf follows the checks in pkg/registry/core/pod/storage/eviction.go.
func budgetOf(api *policyv1.PodDisruptionBudget) Budget {
	status := api.Status
	isHealthy := status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0
	return Budget{
		PodName:       kubelet.PodName{Namespace: cmp.Or(api.Namespace, metav1.NamespaceDefault), Name: api.Name},
		Selector:      api.Spec.Selector,
		Allowed:       int(status.DisruptionsAllowed),
		EvictsUnready: isHealthy || ptr.Deref(api.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
}

// BudgetsOf returns the budgets that an eviction of the pod has to pass.
func (f *Fleet) BudgetsOf(pod *Pod) (budgets []*Budget) {
	if pod.template == nil || pod.Phase == corev1.PodPending || pod.Terminating {
		return nil
	}
	for i := range f.Budgets {
		budget := &f.Budgets[i]
		if budget.Namespace != pod.Ref.Namespace {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Selector)
		if err == nil && selector.Matches(labels.Set(pod.template.Labels)) {
			budgets = append(budgets, budget)
		}
	}
	if len(budgets) == 1 && pod.Unready && budgets[0].EvictsUnready {
		return nil
	}
	return budgets
}

// MayEvict reports whether the budgets allow all of the pods to be evicted at once.
func (f *Fleet) MayEvict(pods ...*Pod) bool {
	evicted := map[*Budget]int{}
	for _, pod := range pods {
		budgets := f.BudgetsOf(pod)
		for _, budget := range budgets {
			evicted[budget]++
			// The API server refuses to evict a pod that has several budgets.
			if evicted[budget] > budget.Allowed || len(budgets) > 1 {
				return false
			}
		}
	}
	return true
}
