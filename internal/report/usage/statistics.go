package usage

import (
	"math"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// summarize returns nil for no values. It sorts them.
func summarize(values []float64) *kubelet.Statistics {
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	var sum float64
	for _, value := range values {
		sum += value
	}
	round := func(value float64) int64 { return int64(math.Round(value)) }
	rank := (95*len(values) + 99) / 100
	return &kubelet.Statistics{Mean: round(sum / float64(len(values))), Max: round(values[len(values)-1]), P95: round(values[rank-1])}
}
