// Package nrt turns a report into a NodeResourceTopology, as scheduler-plugins reads it.
package nrt

import (
	"maps"
	"slices"
	"strconv"

	api "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// The object's place in the API.
const (
	Group   = "topology.node.k8s.io"
	Version = "v1alpha2"
	Kind    = "NodeResourceTopology"
	Plural  = "noderesourcetopologies"
)

// FromReport returns the node's object, without an owner. It is nil until the first whole
// reading: the object has no way to say that its numbers are unknown.
func FromReport(report report.Report) *api.NodeResourceTopology {
	if !report.Initialized {
		return nil
	}
	node := report.Node
	object := &api.NodeResourceTopology{
		TypeMeta:   metav1.TypeMeta{APIVersion: Group + "/" + Version, Kind: Kind},
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{codec.ManagedLabel: "true"}},
		Zones:      zones(node),
	}
	add := func(name, value string) {
		if value != "" {
			object.Attributes = append(object.Attributes, api.AttributeInfo{Name: name, Value: value})
		}
	}
	if settings := node.Config; settings.Policy != kubelet.PolicyUnknown {
		object.TopologyPolicies = []string{string(codec.PolicyName(settings))}
		add("topologyManagerPolicy", string(settings.Policy))
		add("topologyManagerScope", string(settings.Scope))
		add("topologyManagerMaxNUMANodes", settings.TopologyOptions["max-allowable-numa-nodes"])
	}
	add(podfingerprint.Attribute, fingerprint(report.Counted, object.Zones))
	add(podfingerprint.AttributeMethod, podfingerprint.MethodWithExclusiveResources)
	return object
}

func zoneName(id int) string { return "node-" + strconv.Itoa(id) }

// zones is dense and in numeric order, since the scheduler indexes it by NUMA id.
func zones(node kubelet.Node) api.ZoneList {
	list := api.ZoneList{}
	accounts, _ := node.ZoneTotals()
	for i, numa := range node.Machine.NUMA {
		if numa.ID > report.MaxTopologyNUMA {
			break
		}
		for len(list) <= numa.ID {
			list = append(list, api.Zone{Name: zoneName(len(list)), Type: "Node"})
		}
		z, account := &list[numa.ID], accounts[i]
		for _, id := range slices.Sorted(maps.Keys(numa.Distances)) {
			if id <= report.MaxTopologyNUMA {
				z.Costs = append(z.Costs, api.CostInfo{Name: zoneName(id), Value: int64(numa.Distances[id])})
			}
		}
		for _, resource := range slices.Sorted(maps.Keys(account.Allocatable)) {
			z.Resources = append(z.Resources, api.ResourceInfo{
				Name:        string(resource),
				Capacity:    resource.Quantity(max(account.Capacity[resource], account.Allocatable[resource])),
				Allocatable: resource.Quantity(account.Allocatable[resource]),
				Available:   resource.Quantity(account.Free(resource)),
			})
		}
	}
	return list
}

// fingerprint covers the pods that the scheduler counts, which is not the pods that are pinned:
// every running Guaranteed pod, and every other that asks for a device named in the zones.
func fingerprint(pods []kubelet.Pod, zones api.ZoneList) string {
	named := map[kubelet.Resource]bool{}
	for _, z := range zones {
		for _, resource := range z.Resources {
			named[kubelet.Resource(resource.Name)] = true
		}
	}
	sum := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		exclusive := func(c kubelet.Container) bool {
			for resource := range c.Requests {
				if resource.IsMemory() && pod.Guaranteed || !resource.IsMemory() && named[resource] {
					return !c.Init
				}
			}
			return !c.Init && pod.Guaranteed && c.MilliCPU > 0 && c.MilliCPU%1000 == 0
		}
		if pod.Phase == kubelet.PodRunning && slices.ContainsFunc(pod.Containers, exclusive) {
			_ = sum.Add(pod.Ref.Namespace, pod.Ref.Name) // never fails
		}
	}
	return sum.Sign()
}
