package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/topology/model"
)

// tenantKey follows a tenant from one reading to the next: by UID, or by name if it has none.
type tenantKey struct {
	uid  string
	name model.PodName
}

func keyOf(uid string, name model.PodName) tenantKey {
	if uid != "" {
		return tenantKey{uid: uid}
	}
	return tenantKey{name: name}
}

// admit turns the listed pods into tenants, leaving out those that have ended and holding back
// those whose admission is under way.
func (r *reading) admit(matches []match) []Tenant {
	earlier := make(map[tenantKey]Tenant, len(r.previous.Tenants))
	for _, tenant := range r.previous.Tenants {
		earlier[keyOf(tenant.KubeletUID, tenant.Pod.PodName)] = tenant
	}
	deviceResources := sets.New[model.Resource]()
	for _, device := range r.next.Offer.Devices {
		deviceResources.Insert(device.Resource)
	}

	tenants := make([]Tenant, 0, len(matches))
	for _, m := range matches {
		pod := r.podByUID[m.uid]
		if r.isTerminal(pod) || pod == nil && r.previous.Departed[m.uid].Terminal && !isStaticUID(m.uid) {
			r.next.Departed[m.uid] = Departure{Name: m.Name, Terminal: true}
			continue
		}
		before, known := earlier[keyOf(m.uid, m.Name)]
		if !known {
			before, known = earlier[keyOf("", m.Name)]
		}
		tenant := Tenant{Pod: r.identify(m.Name, m.uid, before), KubeletUID: m.uid}
		tenant.CgroupSeen, tenant.Watched = before.CgroupSeen || r.PodCgroups.Has(m.uid), before.Watched || pod != nil
		if m.lookalike {
			tenant.Pod = model.PodRef{PodName: m.Name, UID: model.UnknownUID}
		}
		var agree bool
		if tenant.Holdings, agree = r.combine(m.Containers, r.recorded(m.uid), pod); !agree {
			tenant.UnrecordedSince = r.since(before.UnrecordedSince)
		}
		if r.previous.Settled && (!known || before.HeldBack) && !r.isAdmitted(tenant, pod, deviceResources) {
			tenant.Arrived = r.since(before.Arrived)
			if tenant.HeldBack = r.within(tenant.Arrived, settleTime); !tenant.HeldBack {
				tenant.Arrived = time.Time{}
			}
		}
		tenants = append(tenants, tenant)
	}
	return tenants
}

// isAdmitted reports whether the pod holds all that its spec asks of the managers that are on.
func (r *reading) isAdmitted(tenant Tenant, pod *model.Pod, deviceResources sets.Set[model.Resource]) bool {
	if pod == nil {
		// The kubelet can be quicker than the watch. Without a watch there is nothing to wait for.
		return !r.PodsSynced
	}
	pinned := pod.Guaranteed && !pod.PodLevelResources
	for _, container := range pod.Containers {
		holding := holdingOf(tenant.Holdings, container.Name)
		// Only the checkpoints show what an init container holds.
		visible := !container.Init || r.hasCheckpoints()
		if pinned && visible && r.next.Managers.CPU == model.ManagerOn &&
			container.MilliCPU%1000 == 0 && int64(holding.CPUs.Size()) < container.MilliCPU/1000 {
			return false
		}
		for resource, amount := range container.Requests {
			if visible && deviceResources.Has(resource) && int64(len(holding.Devices[resource])) < amount {
				return false
			}
			if pinned && resource.IsMemory() && r.next.Managers.Memory == model.ManagerOn {
				// An init container's block is given back later, so only the checkpoint's being
				// up to date shows that none is missing.
				if container.Init && !tenant.UnrecordedSince.IsZero() || !container.Init && !hasBlock(holding, resource) {
					return false
				}
			}
		}
	}
	return true
}

func hasBlock(holding model.Holding, resource model.Resource) bool {
	return slices.ContainsFunc(holding.Memory, func(block model.MemoryBlock) bool { return block.Resource == resource })
}
