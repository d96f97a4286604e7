package kubelet

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// UnhealthyDevices counts the unhealthy devices of each resource, which PodResources does not show unless a pod has
// them. The kubelet puts all devices into the Node's capacity, and only the healthy ones into its allocatable
// (GetCapacity in cm/devicemanager/manager.go). The result is nil if there are none.
func UnhealthyDevices(status *corev1.NodeStatus) (unhealthy Amounts) {
	for name, capacity := range status.Capacity {
		// A resource that someone has just added to the capacity has no allocatable amount yet.
		allocatable, isReported := status.Allocatable[name]
		missing := Value(capacity) - Value(allocatable)
		if !Resource(name).IsExtended() || !isReported || missing <= 0 {
			continue
		}
		if unhealthy == nil {
			unhealthy = Amounts{}
		}
		unhealthy[Resource(name)] = missing
	}
	return unhealthy
}

// FailedWhileFree takes the result of UnhealthyDevices, and leaves out the devices that pods hold.
func (a Allocations) FailedWhileFree(unhealthy Amounts) Amounts {
	if len(unhealthy) == 0 {
		return nil
	}
	free := maps.Clone(unhealthy)
	for stock := range a.DeviceStock() {
		if stock.Unhealthy {
			free[stock.Resource] -= stock.Count
		}
	}
	maps.DeleteFunc(free, func(_ Resource, count int64) bool { return count <= 0 })
	return free
}
