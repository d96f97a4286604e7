package kubelet

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// MaxID bounds CPU and NUMA node ids. Linux builds for at most 8192 CPUs.
const MaxID = 8191

// IDSet is a set of CPU or NUMA node ids. It never changes. In JSON it is a kernel list such as "0-3,8".
//
// It stands in for Kubernetes' cpuset.CPUSet, which makes a map for every set. A node has hundreds of
// small sets and a scheduler holds thousands of nodes. BenchmarkIDSet compares the two.
type IDSet struct {
	// ids is ascending and has no id twice. It is nil in the empty set, so that equal sets are deeply equal.
	ids []int
}

// NewIDSet returns the set of the given ids.
func NewIDSet(ids ...int) IDSet { return adoptIDs(slices.Clone(ids)) }

// adoptIDs makes a set of a slice that nothing else will use.
func adoptIDs(ids []int) IDSet {
	if len(ids) == 0 {
		return IDSet{}
	}
	slices.Sort(ids)
	return IDSet{slices.Compact(ids)}
}

// ParseIDSet reads a kernel list. It refuses one that has more than MaxID+1 members, even if they repeat.
func ParseIDSet(list string) (IDSet, error) {
	list = strings.TrimSpace(list)
	if list == "" {
		return IDSet{}, nil
	}
	var ids []int
	for part := range strings.SplitSeq(list, ",") {
		low, high, isRange := strings.Cut(part, "-")
		if !isRange {
			high = low
		}
		// For a number that is too large, Atoi returns the largest one together with its error.
		first, firstErr := strconv.Atoi(low)
		last, lastErr := strconv.Atoi(high)
		if last > MaxID || len(ids)+last-first > MaxID {
			return IDSet{}, fmt.Errorf("list %.40q goes past the highest id, %d", list, MaxID)
		}
		if firstErr != nil || lastErr != nil || first > last {
			return IDSet{}, fmt.Errorf("%.40q is not a list such as 0-3,8", list)
		}
		ids = slices.Grow(ids, last-first+1)
		for id := first; id <= last; id++ {
			ids = append(ids, id)
		}
	}
	return adoptIDs(ids), nil
}

// IDsOfMask reads a kernel mask such as "00000001,000000ff". A malformed one is empty.
func IDsOfMask(mask string) IDSet {
	const wordBits = 32
	words := strings.Split(mask, ",")
	if len(words)*wordBits > MaxID+1 {
		return IDSet{}
	}
	var ids []int
	for i, word := range words {
		bits, err := strconv.ParseUint(word, 16, wordBits)
		if err != nil {
			return IDSet{}
		}
		for id := (len(words) - 1 - i) * wordBits; bits != 0; id, bits = id+1, bits>>1 {
			if bits&1 != 0 {
				ids = append(ids, id)
			}
		}
	}
	return NewIDSet(ids...)
}

// Size returns the number of ids.
func (s IDSet) Size() int { return len(s.ids) }

// IsEmpty reports whether the set has no id.
func (s IDSet) IsEmpty() bool { return len(s.ids) == 0 }

// Contains reports whether the set has the id.
func (s IDSet) Contains(id int) bool {
	_, found := slices.BinarySearch(s.ids, id)
	return found
}

// All yields the ids in ascending order.
func (s IDSet) All() iter.Seq[int] { return slices.Values(s.ids) }

// List returns the ids in ascending order, in a new slice that is never nil.
func (s IDSet) List() []int { return append([]int{}, s.ids...) }

// Union returns the ids that are in either set.
func (s IDSet) Union(other IDSet) IDSet {
	switch {
	case other.IsEmpty():
		return s
	case s.IsEmpty():
		return other
	default:
		return adoptIDs(slices.Concat(s.ids, other.ids))
	}
}

// Intersection returns the ids that are in both sets.
func (s IDSet) Intersection(other IDSet) IDSet {
	if other.Size() < s.Size() {
		return other.where(s.Contains)
	}
	return s.where(other.Contains)
}

// Difference returns the ids of s that are not in other.
func (s IDSet) Difference(other IDSet) IDSet {
	return s.where(func(id int) bool { return !other.Contains(id) })
}

func (s IDSet) where(keep func(id int) bool) IDSet {
	var kept []int
	for index, id := range s.ids {
		if !keep(id) {
			continue
		}
		if kept == nil {
			kept = make([]int, 0, len(s.ids)-index)
		}
		kept = append(kept, id)
	}
	return IDSet{kept}
}

// IsSubsetOf reports whether other has every id of s.
func (s IDSet) IsSubsetOf(other IDSet) bool {
	return !slices.ContainsFunc(s.ids, func(id int) bool { return !other.Contains(id) })
}

// Equal reports whether both sets have the same ids.
func (s IDSet) Equal(other IDSet) bool { return slices.Equal(s.ids, other.ids) }

// IsZero lets JSON's omitzero drop an empty set.
func (s IDSet) IsZero() bool { return s.IsEmpty() }

// String returns the set as a kernel list.
func (s IDSet) String() string { return string(s.appendList(nil)) }

func (s IDSet) appendList(text []byte) []byte {
	for start := 0; start < len(s.ids); {
		end := start
		for end+1 < len(s.ids) && s.ids[end+1] == s.ids[end]+1 {
			end++
		}
		if start > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(s.ids[start]), 10)
		if end > start {
			text = append(text, '-')
			text = strconv.AppendInt(text, int64(s.ids[end]), 10)
		}
		start = end + 1
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (s IDSet) MarshalText() ([]byte, error) { return s.appendList(nil), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *IDSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseIDSet(string(text))
	return err
}
