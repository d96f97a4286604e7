package codec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// MaxDeviceZoneBytes bounds what device zones add to the object.
const MaxDeviceZoneBytes = 256 << 10

// IsDeviceType reports whether a device's zone may have that type.
func IsDeviceType(zoneType cnr.ZoneType) bool {
	return zoneType != "" && !isStructural(zoneType) && len(validation.IsValidLabelValue(string(zoneType))) == 0
}

// AddDeviceZones gives each device of the mapped resources a zone, in the object that ToCNR made
// of the node. A resource whose zones would pass MaxDeviceZoneBytes gets none, and
// DetailComplete says so.
func AddDeviceZones(object *cnr.CustomNodeResource, node kubelet.Node, types map[kubelet.Resource]cnr.ZoneType) {
	if len(types) == 0 || node.Allocations == nil || node.TotalsOnly {
		return
	}
	d := newDeviceZones(node, types)
	added, room := additions{}, MaxDeviceZoneBytes
	for _, resource := range slices.Sorted(maps.Keys(d.byResource)) {
		if size := d.estimate(resource); size <= room {
			room -= size
			for _, device := range d.byResource[resource] {
				d.add(added, device)
			}
		} else {
			noteOmitted(&object.Status, resource)
		}
	}
	object.Status.TopologyZone = added.graft(object.Status.TopologyZone)
}

type deviceZones struct {
	node       kubelet.Node
	types      map[kubelet.Resource]cnr.ZoneType
	byResource map[kubelet.Resource][]kubelet.Device
	owners     map[kubelet.DeviceKey]int
	pci        map[string]Key
	// claims counts the devices that want each zone name. Ids are unique only within a resource.
	claims map[Key]int
}

func newDeviceZones(node kubelet.Node, types map[kubelet.Resource]cnr.ZoneType) deviceZones {
	d := deviceZones{node, types, map[kubelet.Resource][]kubelet.Device{}, node.Allocations.DeviceOwners(), map[string]Key{}, map[Key]int{}}
	for _, device := range node.Machine.PCI {
		d.pci[device.Address] = Key{cnr.ZoneType(device.Kind), device.Address}
	}
	for _, device := range node.Allocations.Devices {
		if zoneType, mapped := types[device.Resource]; mapped {
			d.byResource[device.Resource] = append(d.byResource[device.Resource], device)
			d.claims[Key{zoneType, device.ID}]++
		}
	}
	return d
}

func (d deviceZones) add(added additions, device kubelet.Device) {
	one := func() corev1.ResourceList { return kubelet.Amounts{device.Resource: 1}.ResourceList() }
	zone := cnr.Zone{Type: d.types[device.Resource], Name: device.ID, Resources: cnr.Resources{Capacity: one(), Allocatable: one()}}
	if holder, held := d.owners[device.Key()]; held {
		zone.Allocations = []cnr.Allocation{{Consumer: d.node.Allocations.Pods[holder].Pod.String(), Requests: one()}}
	}
	if key, shared := d.pci[strings.ToLower(device.ID)]; shared {
		to := added.to(key)
		*to = mergeZone(*to, zone)
		return
	}
	if d.claims[keyOf(zone)] > 1 || device.ID == "" {
		zone.Name = string(device.Resource) + "/" + device.ID
	}
	if device.NUMA.Size() > 1 {
		zone.Attributes = []cnr.Attribute{{Name: attrNUMA, Value: device.NUMA.String()}}
	}
	markSource(&zone, "device plugin")
	added.adopt(d.parent(device), zone)
}

// parent is the lowest zone in which the ledger counts the device.
func (d deviceZones) parent(device kubelet.Device) Key {
	for _, numa := range d.node.Machine.NUMA {
		if device.NUMA.Contains(numa.ID) {
			return NUMAKey(numa.ID)
		}
	}
	return MachineKey()
}

// estimate bounds the JSON of a resource's zones from above.
func (d deviceZones) estimate(resource kubelet.Resource) (size int) {
	// The sizes of the keys, quotes and amounts around each part.
	const perZone, perAttribute, perNUMA, perAllocation = 96, 80, 5, 56
	for _, device := range d.byResource[resource] {
		size += perZone + len(d.types[resource]) + 3*len(resource) + len(jsonText(device.ID))
		if device.NUMA.Size() > 1 || kubelet.IsPCIAddress(device.ID) {
			size += 2*perAttribute + perNUMA*device.NUMA.Size()
		}
		if holder, held := d.owners[device.Key()]; held {
			size += perAllocation + len(resource) + len(d.node.Allocations.Pods[holder].Pod.String())
		}
	}
	return size
}

// noteOmitted keeps an earlier reason why detail is missing.
func noteOmitted(status *cnr.Status, resource kubelet.Resource) {
	if current, _ := status.GetCondition(string(kubelet.DetailComplete)); current.Status != corev1.ConditionFalse {
		status.SetCondition(Condition(kubelet.Condition{
			Type: kubelet.DetailComplete, Status: kubelet.False, Reason: "TooManyDeviceZones",
			Message: fmt.Sprintf("device zones would pass %d KiB, so %s has none; the totals are exact: take it out of deviceZones",
				MaxDeviceZoneBytes>>10, resource),
		}), metav1.Time{})
	}
}
