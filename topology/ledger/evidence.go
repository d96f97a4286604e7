package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/topology/model"
)

// unlistedTenants returns the holders that List does not show and that no evidence releases. A
// starting kubelet lists nothing, or only some pods, so leaving List proves nothing.
func (r *reading) unlistedTenants() []Tenant {
	seen, claimed := sets.New[tenantKey](), newClaims()
	for _, tenant := range r.next.Tenants {
		seen.Insert(keyOf(tenant.KubeletUID, tenant.Pod.PodName), keyOf("", tenant.Pod.PodName))
		if !tenant.HeldBack {
			claimed.add(tenant.Holdings)
		}
	}
	for uid := range r.next.Departed {
		seen.Insert(tenantKey{uid: uid})
	}

	var missing []Tenant
	for _, tenant := range r.previous.Tenants {
		if key := keyOf(tenant.KubeletUID, tenant.Pod.PodName); !tenant.HeldBack && len(tenant.Holdings) > 0 && !seen.Has(key) {
			seen.Insert(key)
			missing = append(missing, tenant)
		}
	}
	// While the kubelet has been in sight throughout, an entry that List does not show is of a
	// pod that was refused, or that List will show next.
	inSight := r.previous.Settled && !r.blind && r.previous.BlindSince.IsZero() && (len(r.listed) > 0 || len(missing) == 0)
	recorded := r.recordedUIDs()
	for _, uid := range recorded {
		if !seen.Has(tenantKey{uid: uid}) {
			if tenant, holds := r.seed(uid, inSight); holds {
				missing = append(missing, tenant)
			}
		}
	}

	var awaiting []Tenant
	for _, tenant := range missing {
		if r.blind || !claimed.overlap(tenant.Holdings) && !r.hasEnded(tenant) {
			tenant.Pod = r.identify(tenant.Pod.PodName, tenant.KubeletUID, tenant)
			tenant.MissingSince = r.since(tenant.MissingSince)
			tenant.CgroupSeen = tenant.CgroupSeen || r.PodCgroups.Has(tenant.KubeletUID)
			r.next.AwaitsCgroups = r.next.AwaitsCgroups || !r.blind && (!r.PodsSynced || isStaticUID(tenant.KubeletUID))
			awaiting = append(awaiting, tenant)
		} else if _, found := slices.BinarySearch(recorded, tenant.KubeletUID); found {
			r.depart(tenant.KubeletUID, Departure{Name: tenant.Pod.PodName, CgroupSeen: tenant.CgroupSeen})
		}
	}
	return awaiting
}

// seed makes a tenant of a checkpoint entry that no earlier reading counted.
func (r *reading) seed(uid string, inSight bool) (tenant Tenant, holds bool) {
	pod := r.podByUID[uid]
	departure, departed := r.previous.Departed[uid]
	if !departed {
		departure.Name = unknownName()
	}
	tenant = Tenant{Pod: r.identify(departure.Name, uid, Tenant{}), KubeletUID: uid, CgroupSeen: departure.CgroupSeen}
	if running := pod != nil && pod.Phase == model.PodRunning; !running && (departed || inSight) {
		r.depart(uid, departure)
		return tenant, false
	}
	tenant.Holdings, _ = r.combine(nil, r.recorded(uid), pod)
	return tenant, true
}

func (r *reading) depart(uid string, departure Departure) {
	if pod := r.podByUID[uid]; pod != nil {
		departure.Name, departure.Terminal = pod.Ref.PodName, pod.Ended()
	}
	r.next.Departed[uid] = departure
}

// hasEnded weighs the pod watch and, where that cannot say, the cgroups.
func (r *reading) hasEnded(tenant Tenant) bool {
	pod := r.podByUID[tenant.KubeletUID]
	if tenant.KubeletUID == "" {
		pod = r.podByName[tenant.Pod.PodName]
	}
	static := isStaticUID(tenant.KubeletUID)
	switch {
	case r.isTerminal(pod):
		return true
	case r.PodsSynced && !static:
		return pod == nil
	case r.PodCgroups.Has(tenant.KubeletUID):
		return false
	case r.PodCgroups != nil && tenant.CgroupSeen:
		return true
	default:
		// A static pod that ended before the agent started has neither a mirror pod nor a cgroup.
		// Without cgroups, a kubelet that lists other pods has read its manifests.
		return static && r.PodsSynced && pod == nil && (r.PodCgroups != nil || len(r.listed) > 0)
	}
}
