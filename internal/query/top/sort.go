package top

import (
	"slices"

	"github.com/numascout/numascout/kubelet/admission"
)

// Columns returns those by which rows can be sorted.
func Columns() []string {
	return []string{"name", "cpu", "memory", "largest", "stranded", "errors", "warnings", "findings"}
}

// Sort puts the highest figure of the column first.
func Sort(rows []Summary, column string) {
	slices.SortStableFunc(rows, func(x, y Summary) int { return sortKeyOf(y, column).compare(sortKeyOf(x, column)) })
}

// Sort does the same for groups.
func (g Groups) Sort(column string) {
	key := func(row GroupSummary) sortKey {
		headroom := &admission.Headroom{Largest: row.Largest, Stranded: row.Stranded}
		return sortKeyOf(Summary{CPUs: row.CPUs, Memory: row.Memory, FindingCounts: row.FindingCounts, Headroom: headroom}, column)
	}
	slices.SortStableFunc(g.Groups, func(x, y GroupSummary) int { return key(y).compare(key(x)) })
}

// sortKey is a figure, and one that breaks ties.
type sortKey [2]float64

func (k sortKey) compare(other sortKey) int { return slices.Compare(k[:], other[:]) }

// sortKeyOf is highest for the row that goes first. Rows start in order of name.
func sortKeyOf(s Summary, column string) sortKey {
	switch {
	case column == "cpu":
		return sortKey{s.CPUs.Share()}
	case column == "memory":
		return sortKey{s.Memory.Share()}
	case column == "errors":
		return sortKey{float64(s.Errors), float64(s.Warnings)}
	case column == "warnings":
		return sortKey{float64(s.Warnings), float64(s.Errors)}
	case column == "findings":
		return sortKey{float64(s.Errors + s.Warnings), float64(s.Findings)}
	case column == "largest" && s.Headroom != nil:
		return sortKey{float64(s.Headroom.Largest.CPUs)}
	case column == "stranded" && s.Headroom != nil:
		return sortKey{float64(s.Headroom.Stranded.CPUs)}
	}
	return sortKey{-1}
}
