package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// validate refuses what the API server would refuse, and what readers of the object could not use.
func validate(c codec.Contribution) error {
	zones := 0
	return cmp.Or(
		eachKey(c.Labels, validateLabel),
		eachKey(c.Annotations, validateAnnotation),
		each(c.Spec.Taints, validateTaint),
		each(c.Status.Conditions, validateCondition),
		validateResources(c.Status.Resources),
		validateMetrics(c.Status.NodeMetricStatus),
		validateZones(c.Status.TopologyZone, 1, &zones),
	)
}

func each[T any](items []T, check func(T) error) error {
	for _, item := range items {
		if err := check(item); err != nil {
			return err
		}
	}
	return nil
}

// eachKey checks the keys in sorted order, so that the same answer always gives the same error.
func eachKey[K cmp.Ordered, V any](items map[K]V, check func(K, V) error) error {
	return each(slices.Sorted(maps.Keys(items)), func(key K) error { return check(key, items[key]) })
}

func validateKey(what, key, value string) error {
	problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(value))
	if len(problems) > 0 {
		return fmt.Errorf("%s %.100q: %s", what, key, problems[0])
	}
	return nil
}

func validateLabel(key, value string) error { return validateKey("label", key, value) }

func validateAnnotation(key, _ string) error { return validateKey("annotation", key, "") }

func validateTaint(taint cnr.Taint) error {
	effects := []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	}
	if !slices.Contains(effects, taint.Effect) {
		return fmt.Errorf("taint %.100q has the effect %.40q, not one of %v", taint.Key, taint.Effect, effects)
	}
	if err := validateQoSLevel(taint.QoSLevel); err != nil {
		return fmt.Errorf("taint %.100q: %w", taint.Key, err)
	}
	return validateKey("taint", taint.Key, taint.Value)
}

func validateQoSLevel(level cnr.QoSLevel) error {
	levels := cnr.QoSLevels()
	if !slices.Contains(levels, level) {
		return fmt.Errorf("the QoS level is %.40q, not one of %v", level, levels)
	}
	return nil
}

func validateCondition(condition cnr.Condition) error {
	statuses := []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown}
	if !slices.Contains(statuses, condition.Status) {
		return fmt.Errorf("condition %.100q has the status %.40q, not one of %v",
			condition.Type, condition.Status, statuses)
	}
	return validateKey("condition", condition.Type, "")
}

func validateAmounts(lists ...corev1.ResourceList) error {
	return each(lists, func(list corev1.ResourceList) error {
		return eachKey(list, func(name corev1.ResourceName, amount resource.Quantity) error {
			if amount.Sign() < 0 {
				return fmt.Errorf("resource %.100q is negative", name)
			}
			return validateKey("resource", string(name), "")
		})
	})
}

func validateResources(resources cnr.Resources) error {
	return cmp.Or(
		validateAmounts(resources.Allocatable, resources.Capacity),
		each(resources.ResourcePackages, func(p cnr.ResourcePackage) error {
			return cmp.Or(named("a package", p.PackageName), validateAmounts(p.Allocatable),
				validateAttributes(p.Attributes))
		}),
		each(resources.ResourcePools, func(p cnr.ResourcePool) error {
			return cmp.Or(named("a pool", p.PoolName), validateAmounts(p.MinAllocatable, p.MaxAllocatable),
				validateAttributes(p.Attributes))
		}),
	)
}

func named(what, name string) error {
	if name == "" {
		return errors.New(what + " is null or has no name")
	}
	return nil
}

func validateAttributes(attributes []cnr.Attribute) error {
	return each(attributes, func(a cnr.Attribute) error { return named("an attribute", a.Name) })
}

func validateMetrics(metrics *cnr.NodeMetricStatus) error {
	if metrics == nil {
		return nil
	}
	// A time is written in UTC, and the API server takes only years of four digits.
	if year := metrics.UpdateTime.UTC().Year(); year < 1970 || year > 9999 {
		return errors.New("the node metrics have no usable updateTime")
	}
	return cmp.Or(
		validateUsage(*cmp.Or(metrics.NodeMetric, &cnr.Usage{})),
		each(metrics.GroupMetric, func(group cnr.GroupMetric) error {
			return cmp.Or(validateQoSLevel(group.QoSLevel), validateUsage(group.Usage))
		}),
	)
}

func validateUsage(usage cnr.Usage) error {
	return cmp.Or(validateAmounts(usage.GenericUsage), each(usage.NUMAUsage, func(numa cnr.NUMAUsage) error {
		if numa.Usage == nil || numa.NUMAID < 0 || numa.NUMAID > kubelet.MaxID {
			return fmt.Errorf("the node metrics of NUMA node %d have no usage, or there is no such node", numa.NUMAID)
		}
		return validateAmounts(numa.Usage)
	}))
}

func validateZones(zones []cnr.Zone, depth int, count *int) error {
	*count += len(zones)
	if *count > maxZones {
		return fmt.Errorf("there are more than %d zones", maxZones)
	}
	if len(zones) > 0 && depth > maxZoneDepth {
		return fmt.Errorf("the zones are more than %d levels deep", maxZoneDepth)
	}
	return each(zones, func(z cnr.Zone) error {
		if err := validateZone(z); err != nil {
			return fmt.Errorf("zone %.60q of type %.40q: %w", z.Name, z.Type, err)
		}
		return validateZones(z.Children, depth+1, count)
	})
}

func validateZone(z cnr.Zone) error {
	if z.Type == "" || z.Name == "" {
		return errors.New("it needs both a type and a name")
	}
	return cmp.Or(
		validateResources(z.Resources),
		validateAttributes(z.Attributes),
		each(z.Siblings, func(s cnr.Sibling) error {
			return cmp.Or(named("a sibling", s.Name), named("a sibling's type", string(s.Type)),
				validateAttributes(s.Attributes))
		}),
		each(z.Allocations, func(a cnr.Allocation) error {
			if parts := strings.Split(a.Consumer, "/"); len(parts) != 3 || slices.Contains(parts, "") {
				return fmt.Errorf("consumer %.100q is not namespace/name/uid", a.Consumer)
			}
			return validateAmounts(a.Requests)
		}),
	)
}
