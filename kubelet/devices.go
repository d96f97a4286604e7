package kubelet

import (
	"cmp"
	"iter"
	"slices"
)

// Device is one device of a device plugin.
type Device struct {
	Resource Resource `json:"resource"`
	ID       string   `json:"id"`
	// NUMA is empty for a device without topology.
	NUMA IDSet `json:"numa,omitzero"`
	// Unhealthy marks a held device that the kubelet would not hand out again.
	Unhealthy bool `json:"unhealthy,omitempty"`
}

// DeviceKey identifies a device. Ids are unique only within a resource.
type DeviceKey struct {
	Resource Resource
	ID       string
}

// Key returns the device's identity.
func (d Device) Key() DeviceKey { return DeviceKey{d.Resource, d.ID} }

// CompareDevices orders devices by resource, then id.
func CompareDevices(a, b Device) int {
	return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.ID, b.ID))
}

// DeviceIDs groups the devices' ids by resource, as a ContainerAssignment has them. It is nil for none.
func DeviceIDs(devices []Device) map[Resource][]string {
	if len(devices) == 0 {
		return nil
	}
	ids := map[Resource][]string{}
	for _, device := range devices {
		ids[device.Resource] = append(ids[device.Resource], device.ID)
	}
	return ids
}

// DeviceOwners returns, for each held device that is listed by id, its holder's index in Pods.
func (a Allocations) DeviceOwners() map[DeviceKey]int {
	owners := map[DeviceKey]int{}
	for i, pod := range a.Pods {
		for _, container := range pod.Containers {
			for resource, ids := range container.Devices {
				for _, id := range ids {
					owners[DeviceKey{resource, id}] = i
				}
			}
		}
	}
	return owners
}

// DeviceCount stands for devices that differ only in their ids.
type DeviceCount struct {
	Resource  Resource `json:"resource"`
	NUMA      IDSet    `json:"numa,omitzero"`
	Count     int64    `json:"count"`
	Unhealthy bool     `json:"unhealthy,omitempty"`
}

// addDeviceCount keeps one entry for each kind of device.
func addDeviceCount(counts []DeviceCount, added DeviceCount) []DeviceCount {
	for i, count := range counts {
		if count.Resource == added.Resource && count.Unhealthy == added.Unhealthy && count.NUMA.Equal(added.NUMA) {
			counts[i].Count += added.Count
			return counts
		}
	}
	return append(counts, added)
}

func (d Device) count() DeviceCount { return DeviceCount{d.Resource, d.NUMA, 1, d.Unhealthy} }

// DeviceStock is some devices and the pod that holds them.
type DeviceStock struct {
	DeviceCount
	// Holder is an index in Allocations.Pods, or -1.
	Holder int
}

// DeviceStock visits every device once, whether it is listed by id or counted.
func (a Allocations) DeviceStock() iter.Seq[DeviceStock] {
	return func(yield func(DeviceStock) bool) {
		owners := a.DeviceOwners()
		for _, device := range a.Devices {
			holder, held := owners[device.Key()]
			if !held {
				holder = -1
			}
			if !yield(DeviceStock{device.count(), holder}) {
				return
			}
		}
		for _, held := range a.countedByHolder() {
			held.Count = ClampAmount(held.Count)
			if !yield(held) {
				return
			}
		}
	}
}

func (a Allocations) countedByHolder() []DeviceStock {
	var stock []DeviceStock
	for i, pod := range a.Pods {
		for _, container := range pod.Containers {
			for _, count := range container.DeviceCounts {
				stock = append(stock, DeviceStock{count, i})
			}
		}
	}
	for _, count := range a.FreeDeviceCounts {
		stock = append(stock, DeviceStock{count, -1})
	}
	return stock
}

// MaxListedDevices is the most devices of one resource that are published by id. Plugins such as
// KubeVirt's make up thousands of ids, which say nothing and would fill the object.
const MaxListedDevices = 512

// HasDeviceCounts reports whether any devices are counted and not listed.
func (a Allocations) HasDeviceCounts() bool { return len(a.countedByHolder()) > 0 }

// WithDeviceCounts returns the allocations with counts in place of the ids of each resource that
// has more than MaxListedDevices. Every verdict and every pod's share stay the same.
func (a Allocations) WithDeviceCounts() Allocations {
	if len(a.Devices) <= MaxListedDevices {
		return a
	}
	totals := Amounts{}
	for _, device := range a.Devices {
		totals[device.Resource]++
	}
	owners := a.DeviceOwners()
	counted := map[DeviceKey]Device{}
	var listed []Device
	a.FreeDeviceCounts = slices.Clone(a.FreeDeviceCounts)
	for _, device := range a.Devices {
		_, held := owners[device.Key()]
		switch {
		case totals[device.Resource] <= MaxListedDevices:
			listed = append(listed, device)
		case held:
			counted[device.Key()] = device
		default:
			a.FreeDeviceCounts = addDeviceCount(a.FreeDeviceCounts, device.count())
		}
	}
	a.Devices = listed
	a.Pods = slices.Clone(a.Pods)
	for i := range a.Pods {
		containers := slices.Clone(a.Pods[i].Containers)
		// A device that an init container passed on is counted for the container that has it now.
		for _, init := range []bool{false, true} {
			for c := range containers {
				if containers[c].Init == init {
					containers[c].countDevices(totals, counted)
				}
			}
		}
		a.Pods[i].Containers = containers
	}
	return a
}

// countDevices moves the container's devices out of uncounted, and into its DeviceCounts.
func (c *ContainerAssignment) countDevices(totals Amounts, uncounted map[DeviceKey]Device) {
	var listed []Device
	c.DeviceCounts = slices.Clone(c.DeviceCounts)
	for _, resource := range c.DeviceAmounts().Resources() {
		for _, id := range c.Devices[resource] {
			key := DeviceKey{resource, id}
			if totals[resource] <= MaxListedDevices {
				listed = append(listed, Device{Resource: resource, ID: id})
			} else if device, found := uncounted[key]; found {
				c.DeviceCounts = addDeviceCount(c.DeviceCounts, device.count())
				delete(uncounted, key)
			}
		}
	}
	c.Devices = DeviceIDs(listed)
}

// DeviceAmounts returns how many devices of each resource the container has.
func (c ContainerAssignment) DeviceAmounts() Amounts {
	amounts := Amounts{}
	for resource, ids := range c.Devices {
		amounts[resource] = int64(len(ids))
	}
	for _, counted := range c.DeviceCounts {
		amounts[counted.Resource] += counted.Count
	}
	return amounts
}
