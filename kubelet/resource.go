package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Resource is a Kubernetes resource name: cpu, memory, hugepages-<size> or a device plugin's.
type Resource string

// The resources that every node has.
const (
	CPU    Resource = "cpu"
	Memory Resource = "memory"
)

const hugepagesPrefix = "hugepages-"

// Hugepages names the resource of pages of the given size, as the kubelet does.
func Hugepages(pageBytes int64) Resource {
	return Resource(hugepagesPrefix + resource.NewQuantity(pageBytes, resource.BinarySI).String())
}

// IsHugepages reports whether r is a size of hugepages.
func (r Resource) IsHugepages() bool { return strings.HasPrefix(string(r), hugepagesPrefix) }

// IsMemory reports whether the memory manager hands r out, in bytes.
func (r Resource) IsMemory() bool { return r == Memory || r.IsHugepages() }

// IsExtended reports whether a device plugin, a DRA driver or an operator defines r.
func (r Resource) IsExtended() bool { return strings.Contains(string(r), "/") }

// Quantity spells an amount of r the way Kubernetes does.
func (r Resource) Quantity(amount int64) resource.Quantity {
	if r.IsMemory() {
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}

// Amounts holds whole CPUs, bytes and counts of devices.
type Amounts map[Resource]int64

// Resources returns those of which there is any, in the order that people expect: CPU, memory,
// hugepages, devices.
func (a Amounts) Resources() []Resource {
	resources := slices.SortedFunc(maps.Keys(a), func(x, y Resource) int {
		return cmp.Or(cmp.Compare(x.displayRank(), y.displayRank()), cmp.Compare(x, y))
	})
	return slices.DeleteFunc(resources, func(r Resource) bool { return a[r] <= 0 })
}

func (r Resource) displayRank() int {
	switch {
	case r == CPU:
		return 0
	case r == Memory:
		return 1
	case r.IsHugepages():
		return 2
	default:
		return 3
	}
}

// Amount is one entry of Amounts, for lists that are walked often.
type Amount struct {
	Resource Resource
	Value    int64
}

// maxAmount is more than any node has, and small enough that sums do not overflow.
const maxAmount = 1 << 50

// ClampAmount returns the amount if it is between 0 and 2^50, and else the nearer of those.
func ClampAmount(amount int64) int64 { return min(max(amount, 0), maxAmount) }

// Value returns a quantity in whole units, rounded up, between 0 and 2^50.
func Value(quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() > maxAmount {
		return maxAmount
	}
	return max(quantity.Value(), 0)
}

// MilliValue is Value in thousandths.
func MilliValue(quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() > maxAmount/1000 {
		return maxAmount / 1000 * 1000
	}
	return max(quantity.MilliValue(), 0)
}

// AmountsOf converts a list of Kubernetes quantities. A fractional CPU is rounded up.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, len(list))
	for name, quantity := range list {
		amounts[Resource(name)] = Value(quantity)
	}
	return amounts
}

// ResourceList spells the amounts as Kubernetes quantities. The result is never nil.
func (a Amounts) ResourceList() corev1.ResourceList {
	list := make(corev1.ResourceList, len(a))
	for resource, amount := range a {
		list[corev1.ResourceName(resource)] = resource.Quantity(amount)
	}
	return list
}
