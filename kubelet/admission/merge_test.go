package admission

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/numascout/numascout/kubelet"
)

// mergeByDefinition tries every way to take one hint from each list, and keeps the best result.
func mergeByDefinition(t *trial, demands []demand) hint {
	var lists [][]hint
	target := 0
	for _, d := range demands {
		var list []hint
		for set := mask(1); set <= t.all; set++ {
			if d.offers(set) {
				list = append(list, hint{set, set.width() == d.width})
			}
		}
		if list == nil {
			lists = append(lists, []hint{{}})
			continue
		}
		target = max(target, slices.MinFunc(list, func(a, b hint) int { return a.set.width() - b.set.width() }).set.width())
		lists = append(lists, slices.Repeat([][]hint{list}, d.lists)...)
	}
	order := func(h hint) []int {
		distance := 0
		if t.preferNear {
			distance = t.distanceWithin(h.set)
		}
		switch width := h.set.width(); {
		case h.preferred:
			return []int{0, width, distance, int(h.set)}
		case width <= target:
			return []int{1, -width, distance, int(h.set)}
		default:
			return []int{2, width, distance, int(h.set)}
		}
	}
	var best *hint
	var walk func(taken []hint)
	walk = func(taken []hint) {
		if len(taken) < len(lists) {
			for _, h := range lists[len(taken)] {
				walk(append(taken, h))
			}
			return
		}
		merged := hint{t.all, true}
		for _, h := range taken {
			if merged.preferred = merged.preferred && h.preferred && h.set == taken[0].set; h.set != 0 {
				merged.set &= h.set
			}
		}
		if merged.set != 0 && (best == nil || slices.Compare(order(merged), order(*best)) < 0) {
			best = &merged
		}
	}
	if walk(nil); best == nil {
		return hint{set: t.all}
	}
	return *best
}

// The lists are arbitrary, so this covers results above the target width and no result at all.
func TestMergeMatchesItsDefinition(t *testing.T) {
	seed(t, "2000")
	rapid.Check(t, func(rt *rapid.T) {
		t := &trial{
			rules:  &rules{policy: kubelet.PolicyBestEffort, preferNear: rapid.Bool().Draw(rt, "closest")},
			layout: &layout{all: 0b1111, distances: [][]int{{10, 30, 12, 21}, {30, 10, 21, 12}, {12, 21, 10, 30}, {21, 12, 30, 10}}},
		}
		demands := rapid.SliceOfN(rapid.Custom(func(rt *rapid.T) demand {
			sets := rapid.SliceOfN(rapid.Uint64Range(1, 15), 0, 5).Draw(rt, "hints")
			return demand{
				over: t.all, possible: len(sets) > 0, width: rapid.IntRange(1, 3).Draw(rt, "width"), lists: rapid.IntRange(1, 2).Draw(rt, "lists"),
				offers: func(set mask) bool { return slices.Contains(sets, uint64(set)) },
			}
		}), 1, 3).Draw(rt, "demands")
		got := hint{t.bestPreferred(demands), true}
		if got.set == 0 {
			got = hint{set: t.bestEffort(demands)}
		}
		if want := mergeByDefinition(t, demands); got != want {
			rt.Fatalf("got %04b %v, want %04b %v", got.set, got.preferred, want.set, want.preferred)
		}
	})
}

// seed makes a property test repeatable, unless a seed was given on the command line.
func seed(t *testing.T, checks string) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() != "0" {
		return
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSubsetsComeInAscendingOrder(t *testing.T) {
	var got []mask
	mask(0b11011).eachSubset(2, 0, func(set mask) bool {
		got = append(got, set)
		return true
	})
	if want := []mask{0b11, 0b1001, 0b1010, 0b10001, 0b10010, 0b11000}; !slices.Equal(got, want) {
		t.Errorf("got %b, want %b", got, want)
	}
}
