package config

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Review looks at the overrides with no node in mind. Two that name the same node are an error.
// It warns of those that have expired, and of selectors that might tie.
func (f *File) Review(now time.Time) (warnings []string, err error) {
	namedBy := map[string]string{}
	for i, o := range f.overrides {
		switch {
		case o.selector != nil:
			if rival := slices.IndexFunc(f.overrides[:i], o.mayTie); rival >= 0 {
				warnings = append(
					warnings,
					fmt.Sprintf("overrides %q and %q tie on a node that matches both: give one a higher priority",
						f.overrides[rival].name, o.name),
				)
			}
		case !now.Before(o.expires):
			warnings = append(
				warnings,
				fmt.Sprintf("override %q expired at %s: remove it", o.name, o.expires.Format(time.RFC3339)),
			)
		default:
			for _, node := range o.nodeNames {
				if rival, taken := namedBy[node]; taken && rival != o.name {
					_, err := f.Resolve(node, nil, now)
					return nil, err
				}
				namedBy[node] = o.name
			}
		}
	}
	return warnings, nil
}

func (o override) mayTie(other override) bool {
	return other.selector != nil && other.priority == o.priority &&
		!excludes(o.selector, other.selector) && !excludes(other.selector, o.selector)
}

// excludes reports whether a demands of some label only what b refuses.
func excludes(a, b labels.Selector) bool {
	demands, _ := a.Requirements()
	tests, _ := b.Requirements()
	for _, demand := range demands {
		for _, test := range tests {
			if test.Key() != demand.Key() {
				continue
			}
			passes := func(value string) bool { return test.Matches(labels.Set{test.Key(): value}) }
			switch demand.Operator() {
			case selection.Equals, selection.DoubleEquals, selection.In:
				if !slices.ContainsFunc(demand.ValuesUnsorted(), passes) {
					return true
				}
			case selection.DoesNotExist:
				if !test.Matches(labels.Set{}) {
					return true
				}
			}
		}
	}
	return false
}
