package usage

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// The defaults of a Gate.
const (
	DefaultThresholdPercent = 10
	DefaultMinInterval      = time.Minute
)

// Smaller changes never count, whatever their percentage: an idle node's figures are all noise.
const (
	minCPUChange    = 0.1
	minMemoryChange = 32 << 20
)

// Gate decides when nodeMetricStatus is worth a write. A field that is 0 means its default.
type Gate struct {
	// ThresholdPercent is by how much some figure must differ from the published one.
	ThresholdPercent int
	// MinInterval is the least time between two writes.
	MinInterval time.Duration
}

// ShouldWrite reports whether fresh should replace published. It takes the time from each one's UpdateTime.
func (g Gate) ShouldWrite(published, fresh *cnr.NodeMetricStatus) bool {
	if published == nil || fresh == nil {
		return fresh != nil
	}
	// A published time far in the future means that the clock was set back, which must not hold up writes.
	if fresh.UpdateTime.Sub(published.UpdateTime.Time).Abs() < cmp.Or(g.MinInterval, DefaultMinInterval) {
		return false
	}
	samePods := slices.EqualFunc(published.GroupMetric, fresh.GroupMetric, func(a, b cnr.GroupMetric) bool {
		return slices.Equal(a.PodList, b.PodList)
	})
	then, now := figures(published), figures(fresh)
	sameSeries := maps.EqualFunc(then, now, func(_, _ float64) bool { return true })
	if !samePods || !sameSeries {
		return true
	}
	percent := float64(cmp.Or(g.ThresholdPercent, DefaultThresholdPercent))
	for of, value := range now {
		least := minCPUChange
		if of.resource == kubelet.Memory {
			least = minMemoryChange
		}
		if math.Abs(value-then[of]) > max(least, then[of]*percent/100) {
			return true
		}
	}
	return false
}

func figures(status *cnr.NodeMetricStatus) map[series]float64 {
	values := map[series]float64{}
	addList := func(group cnr.QoSLevel, numa int, list corev1.ResourceList) {
		for name, amount := range list {
			values[series{group, numa, kubelet.Resource(name)}] = amount.AsApproximateFloat64()
		}
	}
	add := func(group cnr.QoSLevel, usage cnr.Usage) {
		addList(group, allNUMA, usage.GenericUsage)
		for _, numa := range usage.NUMAUsage {
			addList(group, numa.NUMAID, numa.Usage)
		}
	}
	if status.NodeMetric != nil {
		add(allGroups, *status.NodeMetric)
	}
	for _, group := range status.GroupMetric {
		add(group.QoSLevel, group.Usage)
	}
	return values
}
