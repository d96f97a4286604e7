package fleet

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// Reading is what could be read of a CustomNodeResource.
type Reading struct {
	kubelet.Node
	// Problem says why it was read only in part. Policy and Zones then have what any producer publishes.
	Problem string               `json:"problem,omitempty"`
	Policy  string               `json:"policy,omitempty"`
	Zones   []kubelet.ZoneTotals `json:"zones,omitempty"`
}

func readCNR(object *cnr.CustomNodeResource) *Reading {
	node, err := codec.FromCNR(object)
	slices.SortFunc(node.Conditions, func(a, b kubelet.Condition) int { return cmp.Compare(a.Type, b.Type) })
	slices.Sort(node.Taints)
	r := &Reading{Node: node}
	if err != nil {
		r.Problem, r.Policy, r.Zones = err.Error(), string(object.Status.TopologyPolicy), accountsOf(object.Status.TopologyZone)
		slices.SortStableFunc(r.Zones, func(a, b kubelet.ZoneTotals) int { return cmp.Compare(a.NUMA, b.NUMA) })
	}
	return r
}

// accountsOf reads the fields of Numa zones that every producer has.
func accountsOf(zones []cnr.Zone) (accounts []kubelet.ZoneTotals) {
	for _, z := range zones {
		id, err := strconv.Atoi(z.Name)
		if z.Type != cnr.ZoneNUMA || err != nil {
			accounts = append(accounts, accountsOf(z.Children)...)
			continue
		}
		account := kubelet.ZoneTotals{NUMA: id, Capacity: kubelet.AmountsOf(z.Resources.Capacity), Allocatable: kubelet.AmountsOf(z.Resources.Allocatable)}
		for _, allocation := range z.Allocations {
			charge := kubelet.PodAmounts{Amounts: kubelet.AmountsOf(allocation.Requests)}
			if charge.Pod.UnmarshalText([]byte(allocation.Consumer)) != nil {
				charge.Pod = kubelet.PodRef{PodName: kubelet.PodName{Name: "unnamed"}, UID: kubelet.UnknownUID}
			}
			account.Pods = append(account.Pods, charge)
		}
		slices.SortStableFunc(account.Pods, func(a, b kubelet.PodAmounts) int { return kubelet.ComparePodRefs(a.Pod, b.Pod) })
		accounts = append(accounts, account)
	}
	return accounts
}
