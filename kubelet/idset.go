package kubelet

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"
)

// MaxID bounds CPU and NUMA node ids. Linux builds for at most 8192 CPUs.
const MaxID = 8191

// IDSet is a set of CPU or NUMA node ids. In JSON it is a kernel list such as "0-3,8".
type IDSet struct{ cpuset.CPUSet }

// NewIDSet returns the set of the given ids.
func NewIDSet(ids ...int) IDSet { return IDSet{cpuset.New(ids...)} }

// ParseIDSet reads a kernel list. Its work is bounded, which cpuset.Parse's alone is not.
func ParseIDSet(list string) (IDSet, error) {
	list = strings.TrimSpace(list)
	members := 0
	for part := range strings.SplitSeq(list, ",") {
		low, high, isRange := strings.Cut(part, "-")
		if !isRange {
			high = low
		}
		// Malformed numbers are left for cpuset.Parse to name.
		first, _ := strconv.Atoi(low)
		last, _ := strconv.Atoi(high)
		members += max(last-first, 0) + 1
		if last > MaxID || members > MaxID+1 {
			return IDSet{}, fmt.Errorf("list %.40q goes past the highest id, %d", list, MaxID)
		}
	}
	set, err := cpuset.Parse(list)
	if err != nil {
		return IDSet{}, fmt.Errorf("%.40q is not a list such as 0-3,8", list)
	}
	return IDSet{set}, nil
}

// Union returns the ids that are in either set.
func (s IDSet) Union(other IDSet) IDSet { return IDSet{s.CPUSet.Union(other.CPUSet)} }

// Intersection returns the ids that are in both sets.
func (s IDSet) Intersection(other IDSet) IDSet { return IDSet{s.CPUSet.Intersection(other.CPUSet)} }

// Difference returns the ids of s that are not in other.
func (s IDSet) Difference(other IDSet) IDSet { return IDSet{s.CPUSet.Difference(other.CPUSet)} }

// IsSubsetOf reports whether other has every id of s.
func (s IDSet) IsSubsetOf(other IDSet) bool { return s.CPUSet.IsSubsetOf(other.CPUSet) }

// Equal reports whether both sets have the same ids.
func (s IDSet) Equal(other IDSet) bool { return s.Size() == other.Size() && s.IsSubsetOf(other) }

// IsZero lets JSON's omitzero drop an empty set.
func (s IDSet) IsZero() bool { return s.IsEmpty() }

// MarshalText implements encoding.TextMarshaler.
func (s IDSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *IDSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseIDSet(string(text))
	return err
}
