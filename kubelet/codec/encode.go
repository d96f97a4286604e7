package codec

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// tree is a zone tree under construction.
type tree struct {
	shape   *TopologyZoneGenerator
	content map[Key]Content
}

// put adds a zone at the root, which is the zero Key, or under a parent that is already there.
func (t tree) put(parent, key Key, content Content) {
	t.shape.add(parent, key)
	t.content[key] = content
}

// Zones returns the node's zone tree.
func Zones(node kubelet.Node) []cnr.Zone { return ToCNR(node).Status.TopologyZone }

func (e *Encoder) zones(node kubelet.Node, totals []kubelet.ZoneTotals, unplaced kubelet.ZoneTotals) []cnr.Zone {
	defer e.assignments.forgetUnused()
	defer e.shares.forgetUnused()
	machine := node.Machine
	socketOf := map[int]int{}
	for _, numa := range machine.NUMA {
		if len(numa.Sockets) > 0 {
			socketOf[numa.ID] = numa.Sockets[0]
		}
	}
	t := tree{NewTopologyZoneGenerator(socketOf), map[Key]Content{}}

	t.put(Key{}, MachineKey(), e.machineContent(node, unplaced))
	for _, socket := range machine.Sockets {
		t.put(
			Key{},
			SocketKey(socket.ID),
			Content{Attributes: attributes{{Name: attrCores, Value: jsonText(socket.Cores)}}},
		)
	}
	for i, numa := range machine.NUMA {
		t.put(Key{}, NUMAKey(numa.ID), e.numaContent(numa, totals[i], socketOf))
	}
	for _, group := range machine.L3 {
		t.put(l3Parent(machine, group), Key{cnr.ZoneL3, strconv.Itoa(group.ID)}, l3Content(node, group))
	}
	for _, device := range machine.PCI {
		parent := Key{}
		if device.NUMA != kubelet.NoNUMA {
			parent = NUMAKey(device.NUMA)
		}
		t.put(parent, Key{cnr.ZoneType(device.Kind), device.Address}, pciContent(device))
	}
	return t.shape.GenerateTopologyZoneStatus(t.content)
}

func (e *Encoder) machineContent(node kubelet.Node, unplaced kubelet.ZoneTotals) Content {
	var content Content
	if len(unplaced.Capacity) > 0 {
		content = e.totalsContent(unplaced)
	}
	var attrs attributes
	var allocations kubelet.Allocations
	if node.Allocations != nil {
		allocations = node.Allocations.WithDeviceCounts()
	}
	attrs.setCount(attrFormat, formatOf(allocations))
	if node.Agent != (kubelet.PodRef{}) {
		attrs.set(attrAgent, node.Agent.String())
	}
	attrs.set(attrKubelet, jsonText(node.Config))
	attrs.set(attrSetup, string(node.Setup))
	if node.Kernel != (kubelet.Kernel{}) {
		attrs.set(attrKernel, jsonText(node.Kernel))
	}
	if node.Allocations != nil && !node.TotalsOnly {
		attrs.set(attrAllocations, e.allocationsText(allocations))
	}
	if len(node.Findings) > 0 {
		attrs.set(attrFindings, jsonText(node.Findings))
	}
	attrs.setCount(attrFindingsOmitted, node.FindingsOmitted)
	if len(node.Coverage.Checked) > 0 {
		attrs.set(attrCoverage, jsonText(node.Coverage))
	}
	if !node.DRA.IsZero() {
		attrs.set(attrDRA, jsonText(node.DRA))
	}
	if control := node.Machine.ResourceControl; control != nil {
		attrs.set(attrResourceControl, jsonText(control))
	}
	if enabled := node.Machine.AppArmor; enabled != nil {
		attrs.set(attrAppArmor, jsonText(enabled))
	}
	if node.Machine.L3IDsUnknown {
		attrs.set(attrL3IDsUnknown, jsonText(true))
	}
	if roots := node.Machine.PCIeRoots; len(roots) > 0 {
		attrs.set(attrPCIeRoots, jsonText(roots))
	}
	content.Attributes = attrs
	return content
}

func (e *Encoder) numaContent(numa kubelet.NUMANode, total kubelet.ZoneTotals, socketOf map[int]int) Content {
	var row []int
	for _, id := range slices.Sorted(maps.Keys(numa.Distances)) {
		row = append(row, numa.Distances[id])
	}
	// An empty list of CPUs or sockets is a known fact, so it is published.
	attrs := attributes{{Name: attrCPUs, Value: numa.CPUs.String()}, {Name: attrSockets, Value: joinInts(numa.Sockets)}}
	attrs.set(attrDistances, joinInts(row))
	if len(total.Lost) > 0 {
		attrs.set(attrLost, jsonText(total.Lost.ResourceList()))
	}
	content := e.totalsContent(total)
	content.Attributes = attrs
	for other, socket := range socketOf {
		if other != numa.ID && len(numa.Sockets) > 0 && socket == numa.Sockets[0] {
			var distance attributes
			distance.setCount(attrDistance, numa.Distances[other])
			content.Siblings = append(
				content.Siblings,
				cnr.Sibling{Type: cnr.ZoneNUMA, Name: strconv.Itoa(other), Attributes: distance},
			)
		}
	}
	return content
}

func (e *Encoder) totalsContent(total kubelet.ZoneTotals) Content {
	content := Content{Resources: cnr.Resources{
		Capacity: total.Capacity.ResourceList(), Allocatable: total.Allocatable.ResourceList(),
	}}
	content.Allocations = slices.Grow(content.Allocations, len(total.Pods))
	for _, share := range total.Pods {
		content.Allocations = append(content.Allocations, e.allocation(total.NUMA, share))
	}
	return content
}

// l3Parent is the NUMA node that has all of the cache's CPUs, or else its lowest socket.
func l3Parent(machine kubelet.Machine, group kubelet.L3Group) Key {
	for _, numa := range machine.NUMA {
		if group.CPUs.IsSubsetOf(numa.CPUs) {
			return NUMAKey(numa.ID)
		}
	}
	for _, socket := range machine.Sockets {
		if slices.ContainsFunc(socket.Cores, func(core kubelet.IDSet) bool { return core.IsSubsetOf(group.CPUs) }) {
			return SocketKey(socket.ID)
		}
	}
	return Key{}
}

func l3Content(node kubelet.Node, group kubelet.L3Group) Content {
	content := Content{Attributes: attributes{{Name: attrCPUs, Value: group.CPUs.String()}}}
	content.Resources.Capacity = kubelet.Amounts{kubelet.CPU: int64(group.CPUs.Size())}.ResourceList()
	if node.Allocations != nil {
		usable := group.CPUs.Difference(node.Config.ReservedCPUs)
		if node.Tracks(kubelet.CPU) {
			usable = group.CPUs.Intersection(node.Allocations.CPUs)
		}
		content.Resources.Allocatable = kubelet.Amounts{kubelet.CPU: int64(usable.Size())}.ResourceList()
	}
	return content
}

func pciContent(device kubelet.PCIDevice) Content {
	var attrs attributes
	attrs.set(attrVendor, device.Vendor)
	attrs.set(attrDevice, device.Device)
	attrs.set(attrDriver, device.Driver)
	attrs.set(attrInterfaces, strings.Join(device.Interfaces, ","))
	attrs.setCount(attrFunctions, device.VirtualFunctions)
	return Content{Attributes: attrs}
}
