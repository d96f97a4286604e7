package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/numascout/numascout/kubelet"
)

const (
	barWidth = 12
	// minLabelWidth fits "hugepages-2Mi", and a longer name than maxLabelWidth moves only its own bar.
	minLabelWidth = 13
	maxLabelWidth = 24
	maxHolders    = 6
	maxNames      = 4
)

// accountRows draws all that is on one NUMA node, or on none.
func (v nodeView) accountRows(account kubelet.ZoneTotals, cpus kubelet.IDSet) (rows []row) {
	present := maps.Clone(account.Capacity)
	for resource, allocatable := range account.Allocatable {
		present[resource] = max(present[resource], allocatable)
	}
	for _, resource := range present.Resources() {
		rows = append(rows, v.resourceRow(account, resource))
	}
	rows = append(rows, v.holderRows(account, cpus)...)
	return append(rows, pciRows(v.Machine.PCI, account.NUMA)...)
}

func (v nodeView) resourceRow(account kubelet.ZoneTotals, resource kubelet.Resource) row {
	r := row{label: fmt.Sprintf("%-*s", v.labelWidth, resource)}
	amount := func(value int64) string { return Amount(resource, value) }
	capacity, used, free := account.Capacity[resource], account.Allocated(resource), account.Free(resource)
	switch {
	case v.Allocations == nil:
		r.text = amount(capacity)
	case !v.Tracks(resource):
		r.bar, r.barStyle, r.text = Bar(0, 0, barWidth), Faint, amount(capacity)+", not tracked"
	default:
		r.bar, r.barStyle = Bar(used, used+free, barWidth), Green
		if free <= 0 {
			r.barStyle = Yellow
		}
		r.text = amount(used) + " used, " + amount(free) + " free"
		if reserved := capacity - used - free; resource == kubelet.CPU && reserved > 0 {
			r.text += ", " + amount(reserved) + " reserved"
		}
		if lost := account.Lost[resource]; lost > 0 {
			r.text += ", " + amount(lost) + " lost by the kubelet"
		}
		if ids := v.unhealthy(account.NUMA, resource); ids != nil {
			r.text += ", unhealthy: " + kubelet.FirstFew(ids, maxNames)
		}
	}
	r.text += v.measured(account.NUMA, resource)
	return r
}

func (v nodeView) unhealthy(numa int, resource kubelet.Resource) (ids []string) {
	for _, device := range v.Allocations.Devices {
		here := device.NUMA.Contains(numa) || numa == kubelet.NoNUMA && device.NUMA.IsEmpty()
		if device.Unhealthy && device.Resource == resource && here {
			ids = append(ids, device.ID)
		}
	}
	return ids
}

// holderRows names the largest holders, and sums up the rest.
func (v nodeView) holderRows(account kubelet.ZoneTotals, cpus kubelet.IDSet) (rows []row) {
	charges := slices.Clone(account.Pods)
	slices.SortStableFunc(charges, func(a, b kubelet.PodAmounts) int {
		return cmp.Or(cmp.Compare(b.Amounts[kubelet.CPU], a.Amounts[kubelet.CPU]), cmp.Compare(len(b.Amounts), len(a.Amounts)),
			cmp.Compare(b.Amounts[kubelet.Memory], a.Amounts[kubelet.Memory]))
	})
	named := len(charges)
	if named > maxHolders {
		named = maxHolders - 1
	}
	for _, charge := range charges[:named] {
		holder := v.holders[charge.Pod]
		held := cpuList(holder.CPUs().Intersection(cpus))
		if left := holder.InitOnlyCPUs().Intersection(cpus); !left.IsEmpty() {
			held += " (" + left.String() + " left by an init container)"
		}
		name := charge.Pod.PodName.String()
		if charge.Pod == kubelet.AllPods() {
			name = "all pods"
		}
		rows = append(rows, row{label: "• " + name, text: holdings(held, charge.Amounts)})
	}
	if rest := charges[named:]; len(rest) > 0 {
		sum := kubelet.Amounts{}
		for _, charge := range rest {
			for resource, amount := range charge.Amounts {
				sum[resource] += amount
			}
		}
		rows = append(rows, row{label: "• " + Count(len(rest), "more pod"), text: holdings(Count(int(sum[kubelet.CPU]), "CPU"), sum)})
	}
	return rows
}

func holdings(cpus string, amounts kubelet.Amounts) string {
	var parts []string
	for _, resource := range amounts.Resources() {
		switch resource {
		case kubelet.CPU:
			parts = append(parts, cpus)
		case kubelet.Memory:
			parts = append(parts, Bytes(amounts[resource]))
		default:
			parts = append(parts, Amount(resource, amounts[resource])+" "+string(resource))
		}
	}
	return strings.Join(parts, ", ")
}
