package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/kubelet"
)

// maxResizes bounds the requests that are tried for one rejection.
const maxResizes = 2000

// otherRequests is a change to one container's requests, and how far it is from them.
type otherRequests struct {
	Remedy
	loss float64
}

// resize finds the least change to one container's requests that keeps its devices. Unless that is a cut, it also
// finds the least one that gives some of them up.
func (n *Node) resize(p *Pod, verdict Verdict, isAllowed func(Remedy) bool) (keeping, cutting []Remedy) {
	var candidates []otherRequests
	for container := range kubelet.ContainersOf(&p.manifest.Spec) {
		candidates = append(candidates, n.resizesOf(p, verdict, container)...)
	}
	slices.SortStableFunc(candidates, func(a, b otherRequests) int { return cmp.Compare(a.loss, b.loss) })
	least := func(cutsDevices bool) []Remedy {
		ofKind := slices.DeleteFunc(slices.Clone(candidates), func(c otherRequests) bool { return c.cutsDevices() != cutsDevices })
		for _, candidate := range ofKind[:min(len(ofKind), maxResizes)] {
			if n.admits(p.Resized(candidate.Container, candidate.Requests)) && isAllowed(candidate.Remedy) {
				return []Remedy{candidate.Remedy}
			}
		}
		return nil
	}
	keeping = least(false)
	if keeping == nil || keeping[0].IsLarger {
		cutting = least(true)
	}
	return keeping, cutting
}

func (r *Remedy) cutsDevices() bool {
	return slices.ContainsFunc(r.Requests.Resources(), kubelet.Resource.IsExtended)
}

// resizesOf returns the changes to one or two of the container's requests that are worth trying.
func (n *Node) resizesOf(p *Pod, verdict Verdict, container *corev1.Container) []otherRequests {
	unchanged := otherRequests{Remedy: Remedy{Container: container.Name, Requests: kubelet.Amounts{}}}
	candidates := []otherRequests{unchanged}
	current := kubelet.AmountsOf(container.Resources.Requests)
	for _, resource := range slices.Sorted(maps.Keys(current)) {
		amounts := n.amountsToTry(p, verdict, resource, current[resource])
		for _, base := range candidates {
			for _, amount := range amounts {
				if len(base.Requests) == 2 || len(candidates) == maxResizes {
					break
				}
				candidate := base
				candidate.Requests = maps.Clone(base.Requests)
				candidate.Requests[resource] = amount
				candidate.IsLarger = amount > current[resource] && (len(base.Requests) == 0 || base.IsLarger)
				// Adding 1 for each resource puts every single change before any pair.
				candidate.loss += 1 + lossOf(current[resource], amount)
				candidates = append(candidates, candidate)
			}
		}
	}
	return candidates[1:]
}

func lossOf(before, after int64) float64 {
	return float64(max(before-after, after-before)) / float64(max(before, after))
}

// unitOf returns what a request for the resource should be a multiple of, or 0 for a page size that
// does not parse.
func (n *Node) unitOf(resource kubelet.Resource) int64 {
	switch {
	case resource == kubelet.CPU:
		return n.cpuUnit()
	case resource == kubelet.Memory:
		return mebibyte
	case resource.IsHugepages():
		page, _ := apiresource.ParseQuantity(strings.TrimPrefix(string(resource), corev1.ResourceHugePagesPrefix))
		return kubelet.Value(page)
	default:
		return 1
	}
}

// amountsToTry returns the requests that would just fit some NUMA node, or the Node.
func (n *Node) amountsToTry(p *Pod, verdict Verdict, resource kubelet.Resource, current int64) []int64 {
	unit := n.unitOf(resource)
	if unit == 0 {
		return nil
	}
	podRequest, unrequested := p.Footprint.AmountOf(resource), n.unrequested(resource, Kubelet)
	if resource == kubelet.CPU {
		podRequest, unrequested = divideUp(podRequest, 1000), unrequested/1000
	}
	amounts := []int64{current, current - (podRequest - unrequested)}
	if shortage := verdict.Shortage; shortage != nil {
		var free []int64
		for _, supply := range shortage.Free {
			free = append(free, supply.Left(resource))
		}
		slices.SortFunc(free, func(a, b int64) int { return cmp.Compare(b, a) })
		// In pod scope the other containers need their part of what is free.
		others := max(shortage.Needs[resource]-current, 0)
		for i, amount := range free {
			amounts = append(amounts, amount, amount-others, total(free[:i+1])-others)
		}
		if !resource.IsMemory() {
			amounts = append(amounts, current-unit, unit)
		}
	}
	for i := range amounts {
		amounts[i] = amounts[i] / unit * unit
	}
	amounts = slices.DeleteFunc(amounts, func(amount int64) bool { return amount <= 0 || amount >= current })
	if resource == kubelet.CPU && current%unit != 0 {
		amounts = append(amounts, divideUp(current, unit)*unit)
	}
	if verdict.Shortage != nil && n.rules.policy == kubelet.PolicyRestricted {
		amounts = append(amounts, n.widerAmounts(verdict.Shortage, resource, current, unit)...)
	}
	slices.Sort(amounts)
	return slices.Compact(amounts)
}

// widerAmounts returns the least request for CPUs or memory that calls for each further NUMA node. The policy
// restricted admits devices on two NUMA nodes only beside CPUs and memory that call for two as well.
func (n *Node) widerAmounts(shortage *Shortage, resource kubelet.Resource, current, unit int64) (amounts []int64) {
	var sizes []int64
	switch {
	case shortage.Needs[resource] == 0:
		return nil
	case resource == kubelet.CPU:
		sizes = slices.Clone(n.layout.CPUs)
	case resource == kubelet.Memory:
		for position := range n.layout.Index {
			sizes = append(sizes, n.layout.Memory.Allocatable(kubelet.OnlyNode(position), resource))
		}
	}
	slices.SortFunc(sizes, func(a, b int64) int { return cmp.Compare(b, a) })
	// In pod scope the other containers' requests count toward the width.
	others := max(shortage.Needs[resource]-current, 0)
	for width := 1; width < len(sizes); width++ {
		if amount := ((total(sizes[:width])-others)/unit + 1) * unit; amount > current {
			amounts = append(amounts, amount)
		}
	}
	return amounts
}

// LargestContainer returns the app container that requests the most whole CPUs, and how many.
func (p *Pod) LargestContainer() (name string, cpus int64) {
	for _, container := range p.manifest.Spec.Containers {
		milliCPU := kubelet.MilliValue(container.Resources.Requests[corev1.ResourceCPU])
		if milliCPU%1000 == 0 && milliCPU/1000 > cpus {
			name = container.Name
			cpus = milliCPU / 1000
		}
	}
	return name, cpus
}
