package fleet

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/admission"
	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/topology/model"
	"github.com/numascout/numascout/topology/zone"
)

// Reading is what could be read of a CustomNodeResource.
type Reading struct {
	model.Node
	// Problem says why it was read only in part. Policy and Zones then have what any producer publishes.
	Problem string          `json:"problem,omitempty"`
	Policy  string          `json:"policy,omitempty"`
	Zones   []model.Account `json:"zones,omitempty"`
}

func readCNR(object *cnr.CustomNodeResource) *Reading {
	node, err := zone.FromCNR(object)
	slices.SortFunc(node.Conditions, func(a, b model.Condition) int { return cmp.Compare(a.Type, b.Type) })
	slices.Sort(node.Taints)
	r := &Reading{Node: node}
	if err != nil {
		r.Problem, r.Policy, r.Zones = err.Error(), string(object.Status.TopologyPolicy), accountsOf(object.Status.TopologyZone)
		slices.SortStableFunc(r.Zones, func(a, b model.Account) int { return cmp.Compare(a.NUMA, b.NUMA) })
	}
	return r
}

// accountsOf reads the fields of Numa zones that every producer has.
func accountsOf(zones []cnr.Zone) (accounts []model.Account) {
	for _, z := range zones {
		id, err := strconv.Atoi(z.Name)
		if z.Type != cnr.ZoneNUMA || err != nil {
			accounts = append(accounts, accountsOf(z.Children)...)
			continue
		}
		account := model.Account{NUMA: id, Capacity: amountsOf(z.Resources.Capacity), Allocatable: amountsOf(z.Resources.Allocatable)}
		for _, allocation := range z.Allocations {
			charge := model.Charge{Amounts: amountsOf(allocation.Requests)}
			if charge.Pod.UnmarshalText([]byte(allocation.Consumer)) != nil {
				charge.Pod = model.PodRef{PodName: model.PodName{Name: "unnamed"}, UID: model.UnknownUID}
			}
			account.Charges = append(account.Charges, charge)
		}
		slices.SortStableFunc(account.Charges, func(a, b model.Charge) int { return model.ComparePodRefs(a.Pod, b.Pod) })
		accounts = append(accounts, account)
	}
	return accounts
}

func amountsOf(list corev1.ResourceList) model.Amounts {
	amounts := make(model.Amounts, len(list))
	for name, quantity := range list {
		amounts[model.Resource(name)] = admission.Value(quantity)
	}
	return amounts
}
