package codec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/kubelet"
)

// The reasons for which FromCNR reads only part of an object.
var (
	ErrNoZones = errors.New("it has no zones yet")
	ErrForeign = errors.New("its zones were written by another producer")
	ErrNewer   = errors.New("it was written by a newer numascout: upgrade this program")
)

// FromCNR reads an object back into the model. With an error, the node has no Allocations and holds
// as much of the hardware, the conditions and the taints as could be read.
func FromCNR(object *cnr.CustomNodeResource) (kubelet.Node, error) {
	d := decoder{node: kubelet.Node{Name: object.Name}, distanceRows: map[int]string{}}
	d.readStatus(object)
	d.readZones(object.Status.TopologyZone, kubelet.NoNUMA)
	if err := d.node.Machine.CheckLimits(); err != nil {
		d.node.Machine = kubelet.Machine{}
		return d.node, fmt.Errorf("its hardware is damaged: %w", err)
	}
	d.finishMachine()

	machine := slices.IndexFunc(object.Status.TopologyZone, func(z cnr.Zone) bool { return keyOf(z) == MachineKey() })
	if len(object.Status.TopologyZone) == 0 {
		return d.node, ErrNoZones
	} else if machine < 0 {
		return d.node, ErrForeign
	}
	if err := d.readMachineZone(&object.Status.TopologyZone[machine]); err != nil {
		return d.node, err
	}
	d.node.Rejections = readRejections(object.Annotations[RejectionsAnnotation])
	return d.finish()
}

func (d *decoder) finish() (kubelet.Node, error) {
	if d.err != nil {
		d.node.Allocations = nil
		return d.node, d.err
	}
	err := DiscardDamage(&d.node)
	return d.node, err
}

// OwnerOf returns the UID of the Node that the object describes. It is empty if the object does not say.
func OwnerOf(object *cnr.CustomNodeResource) types.UID {
	for _, owner := range object.OwnerReferences {
		if owner.Kind == "Node" && owner.Name == object.Name {
			return owner.UID
		}
	}
	return ""
}

// readRejections passes over damage, since the record of rejections is only an aid.
func readRejections(text string) []kubelet.Rejection {
	var records []kubelet.Rejection
	if unmarshal(text, &records) != nil {
		return nil
	}
	return slices.DeleteFunc(records, isDamaged)
}

// unmarshal reads the JSON in an attribute or an annotation, which the API server has not checked.
func unmarshal[T any](text string, into *T) error {
	data := []byte(text)
	if err := quantity.CheckSize[T](data); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

type decoder struct {
	node         kubelet.Node
	distanceRows map[int]string
	err          error // the first one
}

func (d *decoder) check(zone *cnr.Zone, part string, err error) {
	if err != nil && d.err == nil {
		d.err = fmt.Errorf("zone %.40q of type %.40q has a damaged %s: %w", zone.Name, zone.Type, part, err)
	}
}

func readJSON[T any](d *decoder, zone *cnr.Zone, name string, into *T) {
	if text, found := zone.Attribute(name); found {
		d.check(zone, name, unmarshal(text, into))
	}
}

func (d *decoder) readCPUs(zone *cnr.Zone) kubelet.IDSet {
	text, _ := zone.Attribute(attrCPUs)
	cpus, err := kubelet.ParseIDSet(text)
	d.check(zone, attrCPUs, err)
	return cpus
}

func (d *decoder) readStatus(object *cnr.CustomNodeResource) {
	for _, c := range object.Status.Conditions {
		if isOurCondition(c.Type) {
			d.node.Conditions = append(d.node.Conditions, kubelet.Condition{
				Type:    kubelet.ConditionType(c.Type),
				Status:  kubelet.Status(c.Status),
				Reason:  c.Reason,
				Message: c.Message,
			})
		}
	}
	for _, taint := range object.Spec.Taints {
		if isOurKey(taint.Key) {
			d.node.Taints = append(d.node.Taints, kubelet.TaintKey(taint.Key))
		}
	}
	for _, property := range object.Spec.NodeResourceProperties {
		if property.PropertyName == propertyInstructionSets {
			d.node.Machine.InstructionSets = property.PropertyValues
		}
	}
}

func (d *decoder) readMachineZone(zone *cnr.Zone) error {
	format := 0
	readJSON(d, zone, attrFormat, &format)
	if format > Format {
		return ErrNewer
	} else if format < 1 {
		return ErrForeign
	}
	if agent, found := zone.Attribute(attrAgent); found {
		d.check(zone, attrAgent, d.node.Agent.UnmarshalText([]byte(agent)))
	}
	readJSON(d, zone, attrKubelet, &d.node.Config)
	setup, _ := zone.Attribute(attrSetup)
	d.node.Setup = kubelet.EncodedSetup(setup)
	readJSON(d, zone, attrKernel, &d.node.Kernel)
	d.readAllocations(zone)
	readJSON(d, zone, attrFindings, &d.node.Findings)
	readJSON(d, zone, attrFindingsOmitted, &d.node.FindingsOmitted)
	readJSON(d, zone, attrCoverage, &d.node.Coverage)
	readJSON(d, zone, attrDRA, &d.node.DRA)
	readJSON(d, zone, attrResourceControl, &d.node.Machine.ResourceControl)
	readJSON(d, zone, attrAppArmor, &d.node.Machine.AppArmor)
	readJSON(d, zone, attrL3IDsUnknown, &d.node.Machine.L3IDsUnknown)
	readJSON(d, zone, attrPCIeRoots, &d.node.Machine.PCIeRoots)
	return nil
}

func (d *decoder) readAllocations(zone *cnr.Zone) {
	readJSON(d, zone, attrAllocations, &d.node.Allocations)
	if d.node.Allocations != nil {
		d.check(zone, attrAllocations, d.node.Allocations.CheckLimits())
	}
}

// readZones passes over zones that are not hardware of ours, such as a plugin's.
func (d *decoder) readZones(zones []cnr.Zone, numa int) {
	machine := &d.node.Machine
	for i := range zones {
		zone := &zones[i]
		below := numa
		id, err := strconv.Atoi(zone.Name)
		_, hasCores := zone.Attribute(attrCores)
		_, hasCPUs := zone.Attribute(attrCPUs)
		switch {
		case err != nil:
			d.readPCI(zone, numa)
		case zone.Type == cnr.ZoneSocket && hasCores:
			socket := kubelet.Socket{ID: id}
			readJSON(d, zone, attrCores, &socket.Cores)
			machine.Sockets = append(machine.Sockets, socket)
		case zone.Type == cnr.ZoneNUMA && hasCPUs && id >= 0 && id <= kubelet.MaxID:
			d.readNUMA(zone, id)
			below = id
		case zone.Type == cnr.ZoneL3 && hasCPUs:
			machine.L3 = append(machine.L3, kubelet.L3Group{ID: id, CPUs: d.readCPUs(zone)})
		}
		d.readZones(zone.Children, below)
	}
}

func (d *decoder) readNUMA(zone *cnr.Zone, id int) {
	numa := kubelet.NUMANode{ID: id, CPUs: d.readCPUs(zone)}
	sockets, _ := zone.Attribute(attrSockets)
	var err error
	numa.Sockets, err = splitInts(sockets)
	d.check(zone, attrSockets, err)
	for name, amount := range zone.Resources.Capacity {
		if resource := kubelet.Resource(name); resource.IsMemory() {
			if numa.Memory == nil {
				numa.Memory = kubelet.Amounts{}
			}
			numa.Memory[resource] = amount.Value()
		}
	}
	if _, repeated := d.distanceRows[id]; repeated {
		d.check(zone, "name", errors.New("another zone has it too"))
		return
	}
	d.distanceRows[id], _ = zone.Attribute(attrDistances)
	d.node.Machine.NUMA = append(d.node.Machine.NUMA, numa)
}

func (d *decoder) readPCI(zone *cnr.Zone, numa int) {
	if _, added := zone.Attribute(attrSource); added || !isPCI(keyOf(*zone)) {
		return
	}
	device := kubelet.PCIDevice{Address: zone.Name, Kind: kubelet.PCIKind(zone.Type), NUMA: numa}
	device.Vendor, _ = zone.Attribute(attrVendor)
	device.Device, _ = zone.Attribute(attrDevice)
	device.Driver, _ = zone.Attribute(attrDriver)
	if names, found := zone.Attribute(attrInterfaces); found {
		device.Interfaces = strings.Split(names, ",")
	}
	readJSON(d, zone, attrFunctions, &device.VirtualFunctions)
	d.node.Machine.PCI = append(d.node.Machine.PCI, device)
}

func isPCI(key Key) bool {
	kind := kubelet.PCIKind(key.Type)
	return (kind == kubelet.GPU || kind == kubelet.NIC || kind == kubelet.Storage) && kubelet.IsPCIAddress(key.Name)
}

// finishMachine restores the model's order, which the tree does not keep.
func (d *decoder) finishMachine() {
	machine := &d.node.Machine
	slices.SortFunc(machine.Sockets, func(a, b kubelet.Socket) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(machine.NUMA, func(a, b kubelet.NUMANode) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(machine.L3, func(a, b kubelet.L3Group) int { return slices.Compare(a.CPUs.List(), b.CPUs.List()) })
	slices.SortFunc(machine.PCI, func(a, b kubelet.PCIDevice) int { return cmp.Compare(a.Address, b.Address) })
	for i, numa := range machine.NUMA {
		if row, err := splitInts(d.distanceRows[numa.ID]); err == nil && len(row) == len(machine.NUMA) {
			machine.NUMA[i].Distances = make(map[int]int, len(row))
			for column, distance := range row {
				machine.NUMA[i].Distances[machine.NUMA[column].ID] = distance
			}
		}
	}
}

func splitInts(text string) (values []int, err error) {
	if text != "" {
		err = json.Unmarshal([]byte("["+text+"]"), &values)
	}
	return values, err
}
