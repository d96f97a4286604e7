//go:build linux

package oracle

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// dice is a seeded source of choices.
type dice struct{ *rand.Rand }

func newDice(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 0x6e756d61))} }

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

// between includes both ends, and returns low if high is less.
func (d dice) between(low, high int) int { return low + d.IntN(max(high-low, 0)+1) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// weighted picks a key, with a chance in proportion to its value.
func weighted(d dice, weights map[int]int) int {
	var choices []int
	for _, choice := range slices.Sorted(maps.Keys(weights)) {
		choices = append(choices, slices.Repeat([]int{choice}, weights[choice])...)
	}
	return pick(d, choices...)
}
