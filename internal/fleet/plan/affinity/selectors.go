package affinity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/fleet"
)

// matcher reports whether a rule selects a pod.
type matcher func(subject) bool

// selectorOf adds matchLabelKeys and mismatchLabelKeys as the API server does (pkg/registry/core/pod/strategy.go).
func selectorOf(written *metav1.LabelSelector, own labels.Set, matchKeys, mismatchKeys []string) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return labels.Nothing()
	}
	require := func(operator selection.Operator, keys []string) {
		for _, key := range keys {
			requirement, err := labels.NewRequirement(key, operator, []string{own[key]})
			if err == nil && own.Has(key) {
				selector = selector.Add(*requirement)
			}
		}
	}
	require(selection.In, matchKeys)
	require(selection.NotIn, mismatchKeys)
	return selector
}

// matcherOf takes a term of the owner's affinity or anti-affinity.
func (r *Rules) matcherOf(term corev1.PodAffinityTerm, owner subject) matcher {
	selector := selectorOf(term.LabelSelector, owner.labels, term.MatchLabelKeys, term.MismatchLabelKeys)
	namespaces := term.Namespaces
	if len(namespaces) == 0 && term.NamespaceSelector == nil {
		namespaces = []string{owner.namespace}
	}
	ofNamespaces := selectorOf(term.NamespaceSelector, nil, nil, nil)
	requirements, _ := ofNamespaces.Requirements()
	needsLabels := slices.ContainsFunc(requirements, func(requirement labels.Requirement) bool {
		return requirement.Key() != corev1.LabelMetadataName
	})
	return func(pod subject) bool {
		switch {
		case slices.Contains(namespaces, pod.namespace):
			return selector.Matches(pod.labels)
		case term.NamespaceSelector == nil || !selector.Matches(pod.labels):
			return false
		case needsLabels:
			r.NoPlan = "a pod affinity selects namespaces by their labels, which are not checked"
			r.NoProof = true
			return true
		}
		return ofNamespaces.Matches(labels.Set{corev1.LabelMetadataName: pod.namespace})
	}
}

func (r *Rules) spreadsOf(w fleet.Workload, own subject) (spreads []spread) {
	constraints := slices.Clone(w.Spec().TopologySpreadConstraints)
	constraints = slices.DeleteFunc(constraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.DoNotSchedule
	})
	for _, constraint := range constraints {
		selector := selectorOf(constraint.LabelSelector, own.labels, constraint.MatchLabelKeys, nil)
		matches := func(pod subject) bool {
			counts := pod.namespace == own.namespace && !pod.terminating
			return counts && !selector.Empty() && selector.Matches(pod.labels)
		}
		includes := func(node *fleet.Node) bool {
			return hasEveryKey(node, constraints) && meetsPolicies(node, w, constraint)
		}
		s := spread{
			counter:    r.newCounter(newTopology(r.nodes, constraint.TopologyKey, includes), matches),
			maxSkew:    int(constraint.MaxSkew),
			minDomains: int(ptr.Deref(constraint.MinDomains, 1)),
		}
		if selector.Matches(own.labels) {
			s.self = 1
		}
		spreads = append(spreads, s)
	}
	return spreads
}

func hasEveryKey(node *fleet.Node, constraints []corev1.TopologySpreadConstraint) bool {
	return !slices.ContainsFunc(constraints, func(c corev1.TopologySpreadConstraint) bool {
		return !labels.Set(node.Labels()).Has(c.TopologyKey)
	})
}

// meetsPolicies is matchNodeInclusionPolicies. By default a tainted or cordoned node still counts as a domain.
func meetsPolicies(node *fleet.Node, w fleet.Workload, constraint corev1.TopologySpreadConstraint) bool {
	const honor = corev1.NodeInclusionPolicyHonor
	if ptr.Deref(constraint.NodeAffinityPolicy, honor) == honor && !node.Predictor().IsSelectedBy(w.Pod) {
		return false
	}
	return ptr.Deref(constraint.NodeTaintsPolicy, "") != honor || node.Predictor().IsToleratedBy(w.Pod)
}
