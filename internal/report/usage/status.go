package usage

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// Status returns use as Katalyst publishes it: the mean of CPU and the 95th percentile of memory.
// It returns nil if usage is nil.
func Status(usage *hoststate.Usage, now time.Time) *cnr.NodeMetricStatus {
	if usage == nil {
		return nil
	}
	node := published(usage.Node)
	status := &cnr.NodeMetricStatus{UpdateTime: metav1.NewTime(now.Truncate(time.Second)), NodeMetric: &node}
	for _, group := range usage.Groups {
		metric := cnr.GroupMetric{QoSLevel: cnr.QoSLevel(group.Level), Usage: published(group.Use)}
		for _, pod := range group.Pods {
			metric.PodList = append(metric.PodList, pod.String())
		}
		slices.Sort(metric.PodList)
		status.GroupMetric = append(status.GroupMetric, metric)
	}
	return status
}

func published(use hoststate.Use) cnr.Usage {
	usage := cnr.Usage{GenericUsage: resourceList(use.Total)}
	for _, numa := range slices.Sorted(maps.Keys(use.NUMA)) {
		usage.NUMAUsage = append(usage.NUMAUsage, cnr.NUMAUsage{NUMAID: numa, Usage: resourceList(use.NUMA[numa])})
	}
	return usage
}

func resourceList(load hoststate.Load) corev1.ResourceList {
	if load == (hoststate.Load{}) {
		return nil
	}
	list := corev1.ResourceList{}
	if load.MilliCPU != nil {
		list[corev1.ResourceCPU] = *resource.NewMilliQuantity(load.MilliCPU.Mean, resource.DecimalSI)
	}
	if load.Memory != nil {
		list[corev1.ResourceMemory] = kubelet.Memory.Quantity(load.Memory.P95)
	}
	return list
}
