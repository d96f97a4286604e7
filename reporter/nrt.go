package reporter

import (
	"bytes"
	"encoding/json"
	"maps"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/plainjson"
)

// nrtPlanner plans the writes of a NodeResourceTopology. No other manager shares its content.
type nrtPlanner struct {
	storedMetadata metadata
	stored         members
	hasZones       bool

	// encoded is the content of encodedFrom, which is compared again after each watch event.
	encodedFrom *nrtapi.NodeResourceTopology
	encoded     members
}

// nrtContent is the top-level fields of the object.
type nrtContent struct {
	TopologyPolicies []string             `json:"topologyPolicies,omitempty"`
	Zones            nrtapi.ZoneList      `json:"zones"`
	Attributes       nrtapi.AttributeList `json:"attributes,omitempty"`
}

// encode encodes each list. A merge patch replaces a list or leaves it alone, so comparing the bytes is enough.
func (c nrtContent) encode() members {
	return members{
		"topologyPolicies": encodeOptionalList(c.TopologyPolicies),
		"zones":            plainjson.Encode(c.Zones),
		"attributes":       encodeOptionalList(c.Attributes),
	}
}

// encodeOptionalList encodes an empty list as null, which in a merge patch removes the field.
func encodeOptionalList[L ~[]E, E any](list L) json.RawMessage {
	if len(list) == 0 {
		list = nil
	}
	return plainjson.Encode(list)
}

func parseNRT(stored *kube.Object) (content nrtContent) {
	_ = json.Unmarshal(quantity.Tame[nrtContent](stored.JSON), &content) // the CRD has checked all of it
	return content
}

func (p *nrtPlanner) Observe(stored *kube.Object) {
	content := parseNRT(stored)
	p.storedMetadata = metadataOf(stored.ObjectMeta)
	p.stored = content.encode()
	p.hasZones = len(content.Zones) > 0
}

func (p *nrtPlanner) HasForeignZones() bool { return p.hasZones }

func (*nrtPlanner) LearnSchema(error) bool { return false }

func (*nrtPlanner) ForgetSchema() {}

func (*nrtPlanner) Create(desired *Desired[nrtapi.NodeResourceTopology]) []byte {
	created := *desired.Object()
	created.OwnerReferences = ownedBy(nil, created.Name, desired.NodeUID)
	return plainjson.Encode(created)
}

func (p *nrtPlanner) NextPatch(desired *Desired[nrtapi.NodeResourceTopology], resourceVersion string) *request {
	object := desired.Object()
	if p.encodedFrom != object {
		p.encodedFrom = object
		p.encoded = nrtContent{object.TopologyPolicies, object.Zones, object.Attributes}.encode()
	}
	target := p.storedMetadata.clone()
	maps.Copy(target.Labels, object.Labels)
	// A fingerprint annotation left by an earlier producer would never match the node's pods again.
	delete(target.Annotations, podfingerprint.Annotation)
	target.OwnerReferences = ownedBy(target.OwnerReferences, object.Name, desired.NodeUID)

	changedMetadata := changedMembers(p.storedMetadata, target)
	patch := maps.Clone(p.encoded)
	maps.DeleteFunc(patch, func(name string, value json.RawMessage) bool { return bytes.Equal(value, p.stored[name]) })
	if len(patch) == 0 && len(changedMetadata) == 0 {
		return nil
	}
	patch["metadata"] = withPrecondition(changedMetadata, resourceVersion)
	return &request{
		verb: verbPatch,
		body: patch.encode(),
		applied: func() {
			p.storedMetadata = target
			p.stored = p.encoded
		},
	}
}

// ParseNRT decodes the name and the content of a stored object.
func ParseNRT(stored *kube.Object) *nrtapi.NodeResourceTopology {
	content := parseNRT(stored)
	object := &nrtapi.NodeResourceTopology{Zones: content.Zones, Attributes: content.Attributes}
	object.Name = stored.Name
	return object
}
