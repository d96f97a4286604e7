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

// FromReport returns the node's object, without an owner. It is nil until the first complete
// reading: the object has no way to say that its numbers are unknown.
func FromReport(report report.Report, informer InformerMode) *api.NodeResourceTopology {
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
	if config := node.Config; config.Policy != kubelet.PolicyUnknown {
		add("topologyManagerPolicy", string(config.Policy))
		add("topologyManagerScope", string(config.Scope))
		add("topologyManagerMaxNUMANodes", config.TopologyOptions["max-allowable-numa-nodes"])
	}
	add(podfingerprint.Attribute, fingerprint(report.Counted, informer))
	add(podfingerprint.AttributeMethod, podfingerprint.MethodWithExclusiveResources)
	return object
}

func zoneName(id int) string { return "node-" + strconv.Itoa(id) }

// zones is dense and in numeric order, since the scheduler indexes it by NUMA id.
func zones(node kubelet.Node) api.ZoneList {
	list := api.ZoneList{}
	totals, _ := node.ZoneTotals()
	for i, numa := range node.Machine.NUMA {
		if numa.ID > report.MaxTopologyNUMA {
			break
		}
		for len(list) <= numa.ID {
			list = append(list, api.Zone{Name: zoneName(len(list)), Type: "Node"})
		}
		z, total := &list[numa.ID], totals[i]
		for _, id := range slices.Sorted(maps.Keys(numa.Distances)) {
			if id <= report.MaxTopologyNUMA {
				z.Costs = append(z.Costs, api.CostInfo{Name: zoneName(id), Value: int64(numa.Distances[id])})
			}
		}
		for _, resource := range slices.Sorted(maps.Keys(total.Allocatable)) {
			z.Resources = append(z.Resources, api.ResourceInfo{
				Name:        string(resource),
				Capacity:    resource.Quantity(max(total.Capacity[resource], total.Allocatable[resource])),
				Allocatable: resource.Quantity(total.Allocatable[resource]),
				Available:   resource.Quantity(total.Free(resource)),
			})
		}
	}
	return list
}
