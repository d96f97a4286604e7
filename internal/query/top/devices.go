package top

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// DeviceSummary is one kind of device on one node.
type DeviceSummary struct {
	Resource kubelet.Resource `json:"resource"`
	// Free counts the healthy devices that no pod holds.
	Free  int64 `json:"free"`
	Total int64 `json:"total"`
	// Unhealthy counts those of Total that have failed, whether or not a pod holds them.
	Unhealthy int64 `json:"unhealthy,omitempty"`
	// MostOnOneNUMA is the most of the free ones that one NUMA node has. A device of no NUMA node counts toward none.
	MostOnOneNUMA int64 `json:"mostOnOneNuma"`
}

// devicesOf takes a nil Node if that is missing.
func devicesOf(allocations *kubelet.Allocations, node *corev1.Node) []DeviceSummary {
	if allocations == nil {
		return nil
	}
	type place struct {
		resource kubelet.Resource
		numa     int
	}
	byResource := map[kubelet.Resource]DeviceSummary{}
	freeAt := map[place]int64{}
	for stock := range allocations.DeviceStock() {
		summary := byResource[stock.Resource]
		summary.Resource = stock.Resource
		summary.Total += stock.Count
		if stock.Unhealthy {
			summary.Unhealthy += stock.Count
		} else if stock.Holder < 0 {
			summary.Free += stock.Count
			for _, numa := range stock.NUMA.List() {
				at := place{stock.Resource, numa}
				freeAt[at] += stock.Count
				summary.MostOnOneNUMA = max(summary.MostOnOneNUMA, freeAt[at])
			}
		}
		byResource[stock.Resource] = summary
	}
	if node != nil {
		addFailedWhileFree(byResource, &node.Status)
	}
	return slices.SortedFunc(maps.Values(byResource), func(a, b DeviceSummary) int { return cmp.Compare(a.Resource, b.Resource) })
}

// addFailedWhileFree adds the devices that the allocations lack, and that only the Node's capacity still counts.
func addFailedWhileFree(byResource map[kubelet.Resource]DeviceSummary, status *corev1.NodeStatus) {
	for resource := range kubelet.UnhealthyDevices(status) {
		summary := byResource[resource]
		// The Node's status lags, so a device that has recovered is in the allocations first.
		failed := max(kubelet.Value(status.Capacity[corev1.ResourceName(resource)])-summary.Total, 0)
		summary.Resource = resource
		summary.Total += failed
		summary.Unhealthy += failed
		byResource[resource] = summary
	}
}
