package command

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/query/pods"
)

// fieldOrder is the flag --sort-by.
type fieldOrder struct {
	field string
	path  fieldPath
}

func newFieldOrder(field string) (*fieldOrder, error) {
	path, err := parseFieldPath(field)
	return &fieldOrder{field, path}, err
}

// sortKey is a field's value. A pod that lacks the field has the lowest.
type sortKey struct {
	isPresent bool
	number    int64
	text      string
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(
		cmp.Compare(rank(k.isPresent), rank(other.isPresent)),
		cmp.Compare(k.number, other.number),
		cmp.Compare(k.text, other.text),
	)
}

func rank(value bool) int64 {
	if value {
		return 1
	}
	return 0
}

// sorted puts the lowest value first, and leaves pods with equal values in their order.
func (o *fieldOrder) sorted(unsorted []*pods.Pod) ([]*pods.Pod, error) {
	keys := make(map[*pods.Pod]sortKey, len(unsorted))
	anyPresent := len(unsorted) == 0
	for _, pod := range unsorted {
		key, err := o.keyOf(pod)
		if err != nil {
			return nil, err
		}
		keys[pod] = key
		anyPresent = anyPresent || key.isPresent
	}
	if !anyPresent {
		return nil, fmt.Errorf("no pod has the field %s: -o json shows the fields", o.field)
	}
	return slices.SortedStableFunc(slices.Values(unsorted), func(a, b *pods.Pod) int { return keys[a].compare(keys[b]) }), nil
}

func (o *fieldOrder) keyOf(pod *pods.Pod) (sortKey, error) {
	fields, err := fieldsOf(pod)
	if err != nil {
		return sortKey{}, err
	}
	values, err := o.path.valuesIn(fields)
	if err != nil || len(values) == 0 {
		return sortKey{}, err
	}
	switch value := values[0].(type) {
	case string:
		return sortKey{isPresent: true, text: value}, nil
	case int64:
		return sortKey{isPresent: true, number: value}, nil
	case bool:
		return sortKey{isPresent: true, number: rank(value)}, nil
	default:
		return sortKey{}, fmt.Errorf("%s is not a single value: name one of its fields", o.field)
	}
}
