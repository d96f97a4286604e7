// Package codec builds, merges and reads the zone tree of a CustomNodeResource.
package codec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
)

// Every merge returns a new value and changes neither argument. On a clash dst wins, and
// amounts are never summed.

// MergeZones merges zones of the same type and name, level by level.
func MergeZones(dst, src []cnr.Zone) []cnr.Zone {
	return sortBy(mergeBy(dst, src, keyOf, mergeZone), keyOf, compareKeys)
}

func mergeZone(dst, src cnr.Zone) cnr.Zone {
	dst.Resources = MergeResources(dst.Resources, src.Resources)
	dst.Attributes = MergeAttributes(dst.Attributes, src.Attributes)
	dst.Allocations = MergeAllocations(dst.Allocations, src.Allocations)
	dst.Children = MergeZones(dst.Children, src.Children)
	dst.Siblings = MergeSiblings(dst.Siblings, src.Siblings)
	return dst
}

// MergeResources merges by resource name. Packages and pools keep dst's order, then src's.
func MergeResources(dst, src cnr.Resources) cnr.Resources {
	return cnr.Resources{
		Allocatable: mergeAmounts(dst.Allocatable, src.Allocatable),
		Capacity:    mergeAmounts(dst.Capacity, src.Capacity),
		ResourcePackages: mergeBy(dst.ResourcePackages, src.ResourcePackages,
			func(p cnr.ResourcePackage) string { return p.PackageName },
			func(dst, src cnr.ResourcePackage) cnr.ResourcePackage {
				dst.Allocatable = mergeAmounts(dst.Allocatable, src.Allocatable)
				dst.Attributes = MergeAttributes(dst.Attributes, src.Attributes)
				return dst
			}),
		ResourcePools: mergeBy(dst.ResourcePools, src.ResourcePools,
			func(p cnr.ResourcePool) string { return p.PoolName },
			func(dst, src cnr.ResourcePool) cnr.ResourcePool {
				dst.MinAllocatable = mergeAmounts(dst.MinAllocatable, src.MinAllocatable)
				dst.MaxAllocatable = mergeAmounts(dst.MaxAllocatable, src.MaxAllocatable)
				dst.Attributes = MergeAttributes(dst.Attributes, src.Attributes)
				return dst
			}),
	}
}

// MergeAttributes merges by name.
func MergeAttributes(dst, src []cnr.Attribute) []cnr.Attribute {
	key := func(a cnr.Attribute) string { return a.Name }
	return sortBy(mergeBy(dst, src, key, keepDst), key, cmp.Compare)
}

// MergeAllocations merges by consumer, and each consumer's requests by resource name.
func MergeAllocations(dst, src []cnr.Allocation) []cnr.Allocation {
	key := func(a cnr.Allocation) string { return a.Consumer }
	return sortBy(mergeBy(dst, src, key, func(dst, src cnr.Allocation) cnr.Allocation {
		dst.Requests = mergeAmounts(dst.Requests, src.Requests)
		return dst
	}), key, cmp.Compare)
}

// MergeSiblings merges by type and name.
func MergeSiblings(dst, src []cnr.Sibling) []cnr.Sibling {
	key := func(s cnr.Sibling) Key { return Key{s.Type, s.Name} }
	return sortBy(mergeBy(dst, src, key, func(dst, src cnr.Sibling) cnr.Sibling {
		dst.Attributes = MergeAttributes(dst.Attributes, src.Attributes)
		return dst
	}), key, compareKeys)
}

// MergeTaints merges by key, QoS level and effect.
func MergeTaints(dst, src []cnr.Taint) []cnr.Taint {
	return sortBy(
		mergeBy(dst, src, taintKey, keepDst),
		taintKey,
		func(a, b [3]string) int { return slices.Compare(a[:], b[:]) },
	)
}

func taintKey(t cnr.Taint) [3]string { return [3]string{t.Key, string(t.QoSLevel), string(t.Effect)} }

func keepDst[T any](dst, _ T) T { return dst }

func mergeAmounts(dst, src corev1.ResourceList) corev1.ResourceList {
	if dst == nil && src == nil {
		return nil
	}
	merged := make(corev1.ResourceList, len(dst)+len(src))
	maps.Copy(merged, src)
	maps.Copy(merged, dst)
	return merged
}

// mergeBy keeps the last of dst's duplicates and gives the first of src's priority, as Katalyst
// does. An item without a partner is merged with nothing, which puts its parts in order too.
func mergeBy[T any, K comparable](dst, src []T, key func(T) K, merge func(dst, src T) T) []T {
	var (
		merged  []T
		nothing T
	)
	index := map[K]int{}
	for i, item := range slices.Concat(dst, src) {
		at, seen := index[key(item)]
		switch {
		case !seen:
			index[key(item)] = len(merged)
			merged = append(merged, merge(item, nothing))
		case i < len(dst):
			merged[at] = merge(item, nothing)
		default:
			merged[at] = merge(merged[at], item)
		}
	}
	return merged
}

func sortBy[T, K any](items []T, key func(T) K, compare func(a, b K) int) []T {
	slices.SortFunc(items, func(a, b T) int { return compare(key(a), key(b)) })
	return items
}

// compareKeys puts numeric names first, in numeric order, so that 2 comes before 10.
func compareKeys(a, b Key) int {
	if a.Type != b.Type {
		return cmp.Compare(a.Type, b.Type)
	}
	x, errX := strconv.Atoi(a.Name)
	y, errY := strconv.Atoi(b.Name)
	switch {
	case errX == nil && errY == nil && x != y:
		return cmp.Compare(x, y)
	case errX == nil && errY != nil:
		return -1
	case errX != nil && errY == nil:
		return 1
	}
	return cmp.Compare(a.Name, b.Name)
}
