// Package nrt turns a node into a NodeResourceTopology, as scheduler-plugins reads it.
package nrt

import (
	"maps"
	"slices"
	"strconv"

	api "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// MaxNUMA is the highest NUMA id that the object can hold: the scheduler panics on a higher one.
const MaxNUMA = 63

// FromNode returns the object with the node's Zones, without an owner. The fingerprint covers the given pods.
func FromNode(node kubelet.Node, zones api.ZoneList, pods []kubelet.Pod, informer InformerMode) *api.NodeResourceTopology {
	object := newObject(node.Name)
	object.Zones = zones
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
	add(podfingerprint.Attribute, fingerprint(pods, informer))
	add(podfingerprint.AttributeMethod, podfingerprint.MethodWithExclusiveResources)
	return object
}

// WithNothingAvailable returns a copy of our object in which no zone has anything available.
//
// This is the only safe way to tell scheduler-plugins that the figures are uncertain. Its filter
// (pkg/noderesourcetopology/filter.go) passes a node that has no object or no policy, and skips a
// device that no zone lists. The fingerprint stays, because the scheduler's cache takes a new
// version of the object only while the fingerprint matches.
func WithNothingAvailable(object *api.NodeResourceTopology) *api.NodeResourceTopology {
	withheld := newObject(object.Name)
	withheld.Attributes = object.Attributes
	withheld.Zones = object.Zones.DeepCopy()
	for _, zone := range withheld.Zones {
		for i := range zone.Resources {
			zone.Resources[i].Available = resource.Quantity{Format: resource.DecimalSI}
		}
	}
	return withheld
}

func newObject(name string) *api.NodeResourceTopology {
	return &api.NodeResourceTopology{
		TypeMeta:   metav1.TypeMeta{APIVersion: Group + "/" + Version, Kind: Kind},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{codec.ManagedLabel: "true"}},
	}
}

func zoneName(id int) string { return "node-" + strconv.Itoa(id) }

// Zones takes a node's ZoneTotals. The result is dense and in numeric order, since the scheduler indexes it by NUMA id.
func Zones(machine kubelet.Machine, totals []kubelet.ZoneTotals) api.ZoneList {
	list := api.ZoneList{}
	for i, numa := range machine.NUMA {
		if numa.ID > MaxNUMA {
			break
		}
		for len(list) <= numa.ID {
			list = append(list, api.Zone{Name: zoneName(len(list)), Type: "Node"})
		}
		zone := &list[numa.ID]
		total := totals[i]
		for _, id := range slices.Sorted(maps.Keys(numa.Distances)) {
			if id <= MaxNUMA {
				zone.Costs = append(zone.Costs, api.CostInfo{Name: zoneName(id), Value: int64(numa.Distances[id])})
			}
		}
		for _, name := range slices.Sorted(maps.Keys(total.Allocatable)) {
			zone.Resources = append(zone.Resources, api.ResourceInfo{
				Name:        string(name),
				Capacity:    name.Quantity(max(total.Capacity[name], total.Allocatable[name])),
				Allocatable: name.Quantity(total.Allocatable[name]),
				Available:   name.Quantity(total.Free(name)),
			})
		}
	}
	return list
}
