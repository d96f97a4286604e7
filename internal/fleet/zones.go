package fleet

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/endpointslice/topologycache"
	"k8s.io/klog/v2"

	"github.com/numascout/numascout/kubelet"
)

// overloadLimit is the EndpointSlice controller's, which does not export it.
const overloadLimit = 0.2

// Routing is whether a workload's Service would get zone hints.
type Routing struct {
	Replicas int `json:"replicas"`
	// Endpoints is how many of the replicas fit.
	Endpoints int `json:"endpoints"`
	// Hints and Reason are the controller's own.
	Hints  bool   `json:"hints"`
	Reason string `json:"reason"`
	// Smallest is the fewest replicas that fit and get hints, or 0 if no number does.
	Smallest int         `json:"smallestReplicas"`
	Zones    []ZoneShare `json:"zones"`
	Caveats
}

// ZoneShare is one zone's part in routing.
type ZoneShare struct {
	Zone string `json:"zone"`
	// Share is of the CPUs that the controller counts: the allocatable of ready workers.
	MilliCPU int64   `json:"milliCPU"`
	Share    float64 `json:"share"`
	Needs    int     `json:"needs"`
	Fit      int     `json:"fit"`
	// Endpoints is the zone's own, with the replicas dealt by share as far as they fit.
	Endpoints int `json:"endpoints"`
	// Overload is each one's traffic beyond the mean, were it to stay in the zone. It is nil without endpoints.
	Overload *float64 `json:"overload"`
}

// isWorker is the controller's notion: ready, and not labelled as control plane.
func (n *Node) isWorker() bool {
	_, controlPlane := n.Labels()["node-role.kubernetes.io/control-plane"]
	_, master := n.Labels()["node-role.kubernetes.io/master"]
	return n.Object != nil && n.Object.Conditions[corev1.NodeReady] == corev1.ConditionTrue && !controlPlane && !master
}

// Routing asks the controller's own code about the replicas that really fit.
func (f *Fleet) Routing(w Workload, replicas int) Routing {
	fits := f.Fit(w)
	r, zones := Routing{Replicas: replicas, Caveats: CaveatsOf(fits), Zones: []ZoneShare{}}, map[string]ZoneShare{}
	var nodes []*corev1.Node
	var milliCPU int64
	for i, node := range f.Nodes {
		name := node.Labels()[corev1.LabelTopologyZone]
		if node.Object != nil {
			nodes = append(nodes, node.API())
		}
		if name == "" && (node.isWorker() || fits[i].Replicas > 0) {
			r.Warnings = list(r.Warnings, "no zone: the controller needs the label "+corev1.LabelTopologyZone+" on every ready worker", node.Name)
		}
		if name == "" || !node.isWorker() {
			continue
		}
		zone, cpus := zones[name], node.predictor.Allocatable(kubelet.CPU)
		zones[name], milliCPU = ZoneShare{Zone: name, MilliCPU: zone.MilliCPU + cpus, Fit: zone.Fit + fits[i].Replicas}, milliCPU+cpus
	}
	room := 0
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		zone := zones[name]
		zone.Share = float64(zone.MilliCPU) / float64(max(milliCPU, 1))
		r.Zones, room = append(r.Zones, zone), room+zone.Fit
	}
	controller := topologycache.NewTopologyCache()
	controller.SetNodes(klog.Logger{}, nodes)

	// Rounding costs each zone under one endpoint, and the limit spares a sixth: so many always do.
	for count := len(r.Zones); count <= min(room, 6*len(r.Zones)+1) && r.Smallest == 0; count++ {
		if hints, _ := askController(controller, dealByShare(r.Zones, count)); hints {
			r.Smallest = count
		}
	}
	r.Endpoints = min(replicas, room)
	r.Zones = dealByShare(r.Zones, r.Endpoints)
	r.Hints, r.Reason = askController(controller, r.Zones)
	return r
}

// dealByShare gives each replica to the zone with room whose endpoints are the most loaded.
func dealByShare(zones []ZoneShare, replicas int) []ZoneShare {
	zones = slices.Clone(zones)
	for range replicas {
		var best *ZoneShare
		for i := range zones {
			z := &zones[i]
			if z.Endpoints < z.Fit && (best == nil || z.Share*float64(best.Endpoints) > best.Share*float64(z.Endpoints)) {
				best = z
			}
		}
		best.Endpoints++
	}
	for i := range zones {
		z := &zones[i]
		fair := z.Share * float64(replicas)
		if z.Needs = int(math.Ceil(fair * (1 / (1 + overloadLimit)))); z.Endpoints > 0 {
			z.Overload = new(fair/float64(z.Endpoints) - 1)
		}
	}
	return zones
}

func askController(controller *topologycache.TopologyCache, zones []ZoneShare) (hints bool, reason string) {
	const service = "service"
	slice, ready := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4}, discoveryv1.EndpointConditions{Ready: new(true)}
	for i := range zones {
		slice.Endpoints = append(slice.Endpoints, slices.Repeat([]discoveryv1.Endpoint{{Zone: &zones[i].Zone, Conditions: ready}}, zones[i].Endpoints)...)
	}
	controller.RemoveHints(service, slice.AddressType) // or it would not announce them again
	_, _, events := controller.AddHints(klog.Logger{}, &topologycache.SliceInfo{ServiceKey: service, AddressType: slice.AddressType, ToCreate: []*discoveryv1.EndpointSlice{slice}})
	for _, event := range events {
		reason = strings.TrimSuffix(event.Message, topologycache.FormatWithAddressType("", slice.AddressType))
	}
	return controller.HasPopulatedHints(service), reason
}
