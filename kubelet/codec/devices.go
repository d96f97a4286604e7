package codec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// MaxDeviceZoneBytes bounds what device zones add to the object.
const MaxDeviceZoneBytes = 256 << 10

// IsDeviceType reports whether a device's zone may have that type.
func IsDeviceType(zoneType cnr.ZoneType) bool {
	return zoneType != "" && !isStructural(zoneType) && len(validation.IsValidLabelValue(string(zoneType))) == 0
}

// DeviceZonePlan is the zones that devices add to a node's object. The zero value adds none.
type DeviceZonePlan struct {
	// Omitted is the object's new DetailComplete if zones that are left out change it, and otherwise zero.
	Omitted kubelet.Condition

	added additions
}

// PlanDeviceZones gives each device of the mapped resources a zone. A resource whose zones would pass
// MaxDeviceZoneBytes gets none.
func PlanDeviceZones(node kubelet.Node, types map[kubelet.Resource]cnr.ZoneType) DeviceZonePlan {
	if len(types) == 0 || node.Allocations == nil || node.TotalsOnly {
		return DeviceZonePlan{}
	}
	var omitted kubelet.Condition
	d := newDeviceZones(node, types)
	added := additions{}
	room := MaxDeviceZoneBytes
	for _, resource := range slices.Sorted(maps.Keys(d.byResource)) {
		zones, size := d.zonesWithin(resource, room)
		if size > room {
			omitted = cmp.Or(omitted, tooManyDeviceZones(resource))
			continue
		}
		room -= size
		for i, zone := range zones {
			d.place(added, d.byResource[resource][i], zone)
		}
	}
	// An earlier reason why detail is missing is kept.
	if node.Condition(kubelet.DetailComplete).Status == kubelet.False {
		omitted = kubelet.Condition{}
	}
	return DeviceZonePlan{Omitted: omitted, added: added}
}

// AddTo adds the zones to the object that ToCNR made of the same node.
func (p DeviceZonePlan) AddTo(object *cnr.CustomNodeResource) {
	if len(p.added) > 0 {
		object.Status.TopologyZone = p.added.graft(object.Status.TopologyZone)
	}
	if p.Omitted.Type != "" {
		object.Status.SetCondition(Condition(p.Omitted), metav1.Time{})
	}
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
	d := deviceZones{
		node:       node,
		types:      types,
		byResource: map[kubelet.Resource][]kubelet.Device{},
		owners:     node.Allocations.DeviceOwners(),
		pci:        map[string]Key{},
		claims:     map[Key]int{},
	}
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

// zonesWithin returns a zone for each of the resource's devices, and their size as JSON. It stops
// early once that size passes the limit.
func (d deviceZones) zonesWithin(resource kubelet.Resource, limit int) (zones []cnr.Zone, size int) {
	for _, device := range d.byResource[resource] {
		zone := d.zone(device)
		zones = append(zones, zone)
		size += len(plainjson.Encode(zone)) + len(",")
		if size > limit {
			break
		}
	}
	return zones, size
}

func (d deviceZones) zone(device kubelet.Device) cnr.Zone {
	one := func() corev1.ResourceList { return kubelet.Amounts{device.Resource: 1}.ResourceList() }
	zone := cnr.Zone{
		Type:      d.types[device.Resource],
		Name:      device.ID,
		Resources: cnr.Resources{Capacity: one(), Allocatable: one()},
	}
	if owner, held := d.owners[device.Key()]; held {
		zone.Allocations = []cnr.Allocation{{Consumer: d.node.Allocations.Pods[owner].Pod.String(), Requests: one()}}
	}
	if _, isPCI := d.pci[strings.ToLower(device.ID)]; isPCI {
		return zone
	}
	if d.claims[keyOf(zone)] > 1 || device.ID == "" {
		zone.Name = string(device.Resource) + "/" + device.ID
	}
	if device.NUMA.Size() > 1 {
		zone.Attributes = []cnr.Attribute{{Name: attrNUMA, Value: device.NUMA.String()}}
	}
	markSource(&zone, "device plugin")
	return zone
}

// place merges the zone into that of the PCI device with the same address, or else adds it as a child.
func (d deviceZones) place(added additions, device kubelet.Device, zone cnr.Zone) {
	if key, isPCI := d.pci[strings.ToLower(device.ID)]; isPCI {
		existing := added.to(key)
		*existing = mergeZone(*existing, zone)
		return
	}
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

func tooManyDeviceZones(resource kubelet.Resource) kubelet.Condition {
	return kubelet.Condition{
		Type:   kubelet.DetailComplete,
		Status: kubelet.False,
		Reason: "TooManyDeviceZones",
		Message: fmt.Sprintf("device zones would pass %d KiB, so %s has none; the totals are exact: "+
			"take it out of deviceZones", MaxDeviceZoneBytes>>10, resource),
	}
}
