package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/kubelet"
)

// MaxContainers bounds the containers of one pod.
const MaxContainers = 256

// validate refuses what the API server would refuse and a prediction would misread.
func validate(spec *corev1.PodSpec, path string) error {
	if len(spec.Containers) == 0 {
		return fmt.Errorf("%s.containers: a pod needs at least one", path)
	}
	if len(spec.Containers)+len(spec.InitContainers) > MaxContainers {
		return fmt.Errorf("%s: the limit is %d containers", path, MaxContainers)
	}
	names := map[string]bool{}
	for i, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		place := fmt.Sprintf("%s.initContainers[%d]", path, i)
		if i >= len(spec.InitContainers) {
			place = fmt.Sprintf("%s.containers[%d]", path, i-len(spec.InitContainers))
		}
		if c.Name == "" || names[c.Name] {
			return fmt.Errorf("%s.name: each container needs a name of its own", place)
		}
		names[c.Name] = true
		if err := ValidateResources(c.Resources); err != nil {
			return fmt.Errorf("%s.resources.%w", place, err)
		}
	}
	return cmp.Or(validateAffinity(spec.Affinity, path), validatePlacementRules(spec, path))
}

func validatePlacementRules(spec *corev1.PodSpec, path string) error {
	for _, term := range requiredPodTerms(spec.Affinity) {
		if err := validateRule(term.TopologyKey, term.LabelSelector, term.NamespaceSelector); err != nil {
			return fmt.Errorf("%s.affinity: %w", path, err)
		}
	}
	for i, constraint := range spec.TopologySpreadConstraints {
		err := validateRule(constraint.TopologyKey, constraint.LabelSelector)
		mode := constraint.WhenUnsatisfiable
		if constraint.MaxSkew < 1 || mode != corev1.DoNotSchedule && mode != corev1.ScheduleAnyway {
			err = errors.New("it needs a maxSkew of at least 1, and whenUnsatisfiable: DoNotSchedule or ScheduleAnyway")
		}
		if err != nil {
			return fmt.Errorf("%s.topologySpreadConstraints[%d]: %w", path, i, err)
		}
	}
	return nil
}

func requiredPodTerms(affinity *corev1.Affinity) (terms []corev1.PodAffinityTerm) {
	if affinity != nil && affinity.PodAffinity != nil {
		terms = append(terms, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if affinity != nil && affinity.PodAntiAffinity != nil {
		terms = append(terms, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	return terms
}

func validateRule(topologyKey string, selectors ...*metav1.LabelSelector) error {
	if topologyKey == "" {
		return errors.New("topologyKey is missing")
	}
	for _, selector := range selectors {
		if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
			return err
		}
	}
	return nil
}

func validateAffinity(affinity *corev1.Affinity, path string) error {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return nil
	}
	if _, err := nodeaffinity.NewNodeSelector(required); err != nil {
		return fmt.Errorf("%s.affinity.nodeAffinity: %w", path, err)
	}
	return nil
}

// ValidateResources refuses requests and limits that the API server would refuse.
func ValidateResources(r corev1.ResourceRequirements) error {
	for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
		if err := validateAmount(kubelet.Resource(name), r.Limits[name]); err != nil {
			return fmt.Errorf("limits.%s: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		kind := kubelet.Resource(name)
		request := r.Requests[name]
		err := validateAmount(kind, request)
		if limit, limited := r.Limits[name]; err == nil && limited && request.Cmp(limit) > 0 {
			err = fmt.Errorf("%s is above its limit, %s", &request, &limit)
		} else if err == nil && (kind.IsHugepages() || kind.IsExtended()) && !request.Equal(limit) {
			err = errors.New("it needs a limit of the same amount")
		}
		if err != nil {
			return fmt.Errorf("requests.%s: %w", name, err)
		}
	}
	return nil
}

func validateAmount(kind kubelet.Resource, amount resource.Quantity) error {
	switch {
	case amount.Sign() < 0:
		return errors.New("it must not be negative")
	case kind.IsExtended():
		if !amount.RoundUp(0) {
			return errors.New("it must be a whole number")
		}
	case kind.IsHugepages():
		page, err := quantity.Parse(strings.TrimPrefix(string(kind), corev1.ResourceHugePagesPrefix))
		if err != nil || kubelet.Value(page) == 0 {
			return errors.New("name the page size like hugepages-2Mi")
		}
		if kubelet.Value(amount)%kubelet.Value(page) != 0 {
			return fmt.Errorf("%s is not a whole number of pages", &amount)
		}
	case kind != kubelet.CPU && kind != kubelet.Memory && kind != kubelet.Resource(corev1.ResourceEphemeralStorage):
		return errors.New("no such resource: use VENDOR/NAME such as nvidia.com/gpu, or hugepages-SIZE, cpu, memory or ephemeral-storage")
	}
	return nil
}
