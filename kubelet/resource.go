package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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
	rank := func(r Resource) int { return slices.Index([]bool{r == CPU, r == Memory, r.IsHugepages(), true}, true) }
	resources := slices.SortedFunc(maps.Keys(a), func(x, y Resource) int { return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x, y)) })
	return slices.DeleteFunc(resources, func(r Resource) bool { return a[r] <= 0 })
}
