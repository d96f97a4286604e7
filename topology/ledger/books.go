package ledger

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/topology/model"
)

// claims is the CPUs and devices that have a holder.
type claims struct {
	cpus    sets.Set[int]
	devices sets.Set[model.DeviceKey]
}

func newClaims() claims { return claims{sets.New[int](), sets.New[model.DeviceKey]()} }

func (c claims) add(holdings []model.Holding) {
	for _, holding := range holdings {
		c.cpus.Insert(holding.CPUs.UnsortedList()...)
		for resource, ids := range holding.Devices {
			for _, id := range ids {
				c.devices.Insert(model.DeviceKey{Resource: resource, ID: id})
			}
		}
	}
}

func (c claims) overlap(holdings []model.Holding) bool {
	for _, holding := range holdings {
		if c.cpus.HasAny(holding.CPUs.UnsortedList()...) {
			return true
		}
		for resource, ids := range holding.Devices {
			for _, id := range ids {
				if c.devices.Has(model.DeviceKey{Resource: resource, ID: id}) {
					return true
				}
			}
		}
	}
	return false
}

// unclaimed returns the holding without the CPUs and devices that have a holder already.
func (c claims) unclaimed(holding model.Holding) model.Holding {
	if !c.overlap([]model.Holding{holding}) {
		return holding
	}
	holding.CPUs = model.NewIDSet(slices.DeleteFunc(holding.CPUs.UnsortedList(), c.cpus.Has)...)
	var devices []model.Device
	for resource, ids := range holding.Devices {
		for _, id := range ids {
			if device := (model.Device{Resource: resource, ID: id}); !c.devices.Has(device.Key()) {
				devices = append(devices, device)
			}
		}
	}
	holding.Devices = model.DeviceIDs(devices)
	return holding
}

// books draws up the accounts. Where two tenants claim one id, the earlier has it.
func (r *reading) books() *model.Books {
	books := &model.Books{CPUs: r.next.Offer.CPUs}
	claimed := newClaims()
	index := make(map[model.PodRef]int, len(r.next.Tenants))
	for _, tenant := range r.next.Tenants {
		holdings := r.countable(tenant, claimed)
		if len(holdings) == 0 {
			continue
		}
		claimed.add(holdings)
		// Pods that share a name and have no known UID share one entry.
		if i, found := index[tenant.Pod]; found {
			books.Holders[i].Containers = append(books.Holders[i].Containers, holdings...)
			continue
		}
		index[tenant.Pod] = len(books.Holders)
		books.Holders = append(books.Holders, model.Holder{Pod: tenant.Pod, Containers: holdings})
	}
	slices.SortFunc(books.Holders, func(a, b model.Holder) int { return model.ComparePodRefs(a.Pod, b.Pod) })
	books.Devices = r.devices(claimed.devices)
	if r.next.Managers.Memory == model.ManagerOn {
		r.enterMemory(books)
	}
	return books
}

func (r *reading) countable(tenant Tenant, claimed claims) (holdings []model.Holding) {
	if tenant.HeldBack {
		return nil
	}
	for _, holding := range tenant.Holdings {
		// A tenant from before a restart can hold what a manager that is now off gave it.
		if r.next.Managers.CPU != model.ManagerOn {
			holding.CPUs = model.IDSet{}
		}
		if r.next.Managers.Memory != model.ManagerOn {
			holding.Memory = nil
		}
		if holding = claimed.unclaimed(holding); !holding.IsEmpty() {
			holdings = append(holdings, holding)
		}
	}
	return holdings
}

// devices returns the healthy devices and the held ones. A held device that turns unhealthy, or
// whose plugin has not registered again, leaves the kubelet's offer.
func (r *reading) devices(held sets.Set[model.DeviceKey]) []model.Device {
	known := make(map[model.DeviceKey]model.Device, len(r.next.Offer.Devices))
	for _, device := range r.next.Offer.Devices {
		known[device.Key()] = device
	}
	addHeld := func(devices []model.Device) {
		for _, device := range devices {
			if _, found := known[device.Key()]; !found && held.Has(device.Key()) {
				device.Unhealthy = true
				known[device.Key()] = device
			}
		}
	}
	addHeld(r.next.Offer.HeldDevices)
	addHeld(r.previous.Devices)
	if file := r.next.Checkpoints.Devices; file != nil {
		for _, tenant := range r.next.Tenants {
			for _, holding := range tenant.Holdings {
				addHeld(file.Entries[tenant.KubeletUID][holding.Name])
			}
		}
	}
	devices := slices.SortedFunc(maps.Values(known), model.CompareDevices)
	r.next.Devices = slices.DeleteFunc(slices.Clone(devices), func(d model.Device) bool { return !held.Has(d.Key()) })
	return devices
}
