package codec

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/kubelet"
)

// A scheduler reads every version of every object, and most of each is for other readers or has not changed. This file
// decodes only what bears on admission, and only if it differs from the version before.

// Outline is the part of a CustomNodeResource that bears on admission, with its attributes still as text. Check the JSON
// with quantity.CheckSize before decoding it.
type Outline struct {
	Metadata OutlineMetadata `json:"metadata"`
	Spec     struct {
		Taints []struct {
			Key string `json:"key"`
		} `json:"taints"`
	} `json:"spec"`
	Status struct {
		Zones      []outlineZone `json:"topologyZone"`
		Conditions []struct {
			Type   string         `json:"type"`
			Status kubelet.Status `json:"status"`
			Reason string         `json:"reason"`
		} `json:"conditions"`
	} `json:"status"`
}

// OutlineMetadata is what a watch needs of an object's metadata, and its owners.
type OutlineMetadata struct {
	Name            string                  `json:"name"`
	ResourceVersion string                  `json:"resourceVersion"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	Annotations     struct {
		// InitialEventsEnd marks the bookmark that ends a streamed list.
		InitialEventsEnd string `json:"k8s.io/initial-events-end"`
	} `json:"annotations"`
}

type outlineZone struct {
	Type      cnr.ZoneType `json:"type"`
	Name      string       `json:"name"`
	Resources struct {
		Capacity json.RawMessage `json:"capacity"`
	} `json:"resources"`
	Attributes []cnr.Attribute `json:"attributes"`
	Children   []outlineZone   `json:"children"`
}

// Digest tells which parts of two outlines are equal. The zero value is equal to none.
type Digest struct{ machine, allocations [sha256.Size]byte }

// Read is FromCNR without rejections, messages and the attributes for other readers. The result shares what has not
// changed with an earlier one, which comes with its digest. With an error, the digest is zero.
func (o *Outline) Read(earlier *kubelet.Node, earlierDigest Digest) (kubelet.Node, Digest, error) {
	allocations := o.allocationsZone()
	digest := Digest{machine: sha256.Sum256(appendZones(make([]byte, 0, usualKeyBytes), o.Status.Zones))}
	if text, found := allocations.Attribute(attrAllocations); found {
		digest.allocations = sha256.Sum256([]byte(text))
	}
	var node kubelet.Node
	var err error
	switch {
	case digest == earlierDigest:
		node = *earlier
	case digest.machine == earlierDigest.machine:
		node, err = withAllocationsOf(*earlier, &allocations)
	default:
		node, err = o.readZones()
	}
	node.Name = o.Metadata.Name
	node.Conditions, node.Taints = o.conditions(), o.taints()
	if err != nil {
		return node, Digest{}, err
	}
	return node, digest, nil
}

// Object returns an object that has only the outline's name and owners.
func (o *Outline) Object() *cnr.CustomNodeResource {
	return &cnr.CustomNodeResource{ObjectMeta: metav1.ObjectMeta{Name: o.Metadata.Name, OwnerReferences: o.Metadata.OwnerReferences}}
}

// allocationsZone returns the machine's zone, or an empty one.
func (o *Outline) allocationsZone() cnr.Zone {
	for _, zone := range o.Status.Zones {
		if (Key{zone.Type, zone.Name}) == MachineKey() {
			return cnr.Zone{Type: zone.Type, Name: zone.Name, Attributes: zone.Attributes}
		}
	}
	return cnr.Zone{}
}

func withAllocationsOf(node kubelet.Node, zone *cnr.Zone) (kubelet.Node, error) {
	d := decoder{node: node}
	d.node.Allocations = nil
	d.readAllocations(zone)
	return d.finish()
}

func (o *Outline) readZones() (kubelet.Node, error) {
	object := o.Object()
	var err error
	if object.Status.TopologyZone, err = wholeZones(o.Status.Zones); err != nil {
		return kubelet.Node{}, err
	}
	return FromCNR(object)
}

func wholeZones(outlines []outlineZone) (zones []cnr.Zone, err error) {
	zones = make([]cnr.Zone, len(outlines))
	for i, outline := range outlines {
		zone := &zones[i]
		zone.Type, zone.Name = outline.Type, outline.Name
		zone.Attributes = slices.DeleteFunc(slices.Clone(outline.Attributes), isForOtherReaders)
		if outline.Type == cnr.ZoneNUMA && outline.Resources.Capacity != nil {
			if err := quantity.Unmarshal(outline.Resources.Capacity, &zone.Resources.Capacity); err != nil {
				return nil, fmt.Errorf("zone %.40q of type %.40q has a damaged capacity: %w", zone.Name, zone.Type, err)
			}
		}
		if zone.Children, err = wholeZones(outline.Children); err != nil {
			return nil, err
		}
	}
	return zones, nil
}

// isForOtherReaders names what is known not to bear on admission, so that a new attribute is read until it is named here.
func isForOtherReaders(attribute cnr.Attribute) bool {
	switch attribute.Name {
	case attrFindings, attrFindingsOmitted, attrCoverage, attrDRA, attrLost, attrDriver, attrInterfaces, attrSetup, attrKernel:
		return true
	default:
		return false
	}
}

const usualKeyBytes = 2048

// appendZones appends all that wholeZones keeps, but for the allocations. Each text and list comes after its length.
func appendZones(key []byte, zones []outlineZone) []byte {
	appendText := func(text string) { key = append(binary.AppendUvarint(key, uint64(len(text))), text...) }
	key = binary.AppendUvarint(key, uint64(len(zones)))
	for i := range zones {
		zone := &zones[i]
		appendText(string(zone.Type))
		appendText(zone.Name)
		appendText(string(zone.Resources.Capacity))
		for _, attribute := range zone.Attributes {
			if attribute.Name != "" && attribute.Name != attrAllocations && !isForOtherReaders(attribute) {
				appendText(attribute.Name)
				appendText(attribute.Value)
			}
		}
		// An empty name ends the attributes.
		appendText("")
		key = appendZones(key, zone.Children)
	}
	return key
}

func (o *Outline) conditions() (conditions []kubelet.Condition) {
	for _, c := range o.Status.Conditions {
		if isOurCondition(c.Type) {
			conditions = append(conditions, kubelet.Condition{Type: kubelet.ConditionType(c.Type), Status: c.Status, Reason: c.Reason})
		}
	}
	return conditions
}

func (o *Outline) taints() (keys []kubelet.TaintKey) {
	for _, taint := range o.Spec.Taints {
		if isOurKey(taint.Key) {
			keys = append(keys, kubelet.TaintKey(taint.Key))
		}
	}
	return keys
}
