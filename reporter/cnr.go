package reporter

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet/codec"
)

// cnrPlanner plans the writes of a CustomNodeResource, whose lists other managers share.
type cnrPlanner struct {
	// oldCRD is set once the CRD has rejected a taint's qosLevel. Taints are then not written:
	// without that field, a taint would keep every pod off the node.
	oldCRD bool

	// stored is the stored object without its zones. The zones are most of the object and are all
	// ours, so they are kept in storedZones, encoded as we would encode them, and compared as bytes.
	stored       *cnr.CustomNodeResource
	storedZones  []byte
	hasZones     bool
	zonesAreOurs bool

	// encodedZones is the zones of encodedFrom, which are compared again after each watch event.
	encodedFrom  *cnr.CustomNodeResource
	encodedZones []byte
}

// ParseCNR decodes as much of a stored object as it can. The CRD does not validate the zones below
// the sockets, so another manager may have put anything there.
func ParseCNR(stored *kube.Object) (object *cnr.CustomNodeResource, zonesDamaged bool) {
	object = &cnr.CustomNodeResource{}
	text := quantity.Tame[cnr.CustomNodeResource](stored.JSON)
	if quantity.CheckSize[cnr.CustomNodeResource](text) == nil && json.Unmarshal(text, object) == nil {
		return object, false
	}
	var rest struct {
		Spec   cnr.Spec
		Status struct {
			cnr.Status
			TopologyZone json.RawMessage `json:"topologyZone"`
		}
	}
	_ = json.Unmarshal(text, &rest) // the CRD has checked all of this
	return &cnr.CustomNodeResource{ObjectMeta: stored.ObjectMeta, Spec: rest.Spec, Status: rest.Status.Status}, true
}

func (p *cnrPlanner) Observe(stored *kube.Object) {
	object, zonesDamaged := ParseCNR(stored)
	zones := object.Status.TopologyZone
	object.Status.TopologyZone = nil
	object.ManagedFields = nil // They are large, and each plan copies the object.
	p.stored = object
	p.storedZones = plainjson.Encode(zones)
	p.hasZones = zonesDamaged || len(zones) > 0
	p.zonesAreOurs = codec.AreOurs(zones)
}

func (p *cnrPlanner) HasForeignZones() bool { return p.hasZones && !p.zonesAreOurs }

func (p *cnrPlanner) LearnSchema(err error) bool {
	rejected := apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
	unknownTaintField := strings.Contains(err.Error(), "unknown field") && strings.Contains(err.Error(), "spec.taints")
	if p.oldCRD || !rejected || !unknownTaintField {
		return false
	}
	p.oldCRD = true
	return true
}

func (p *cnrPlanner) ForgetSchema() { p.oldCRD = false }

// Create leaves the taints to a later patch, which finds out whether the CRD can hold them.
func (p *cnrPlanner) Create(desired *Desired[cnr.CustomNodeResource]) []byte {
	object := desired.Object()
	created := overlay(&cnr.CustomNodeResource{TypeMeta: object.TypeMeta}, object, metav1.Now())
	created.Name = object.Name
	created.OwnerReferences = ownedBy(nil, object.Name, desired.NodeUID)
	created.Spec.Taints = nil
	created.Status = cnr.Status{}
	return plainjson.Encode(created)
}

// NextPatch normally writes the status first, and then the metadata and the spec.
func (p *cnrPlanner) NextPatch(desired *Desired[cnr.CustomNodeResource], resourceVersion string) *request {
	object := *desired.Object()
	if p.oldCRD {
		object.Spec.Taints = nil
	}
	target := overlay(p.stored, &object, metav1.Now())
	target.OwnerReferences = ownedBy(target.OwnerReferences, object.Name, desired.NodeUID)

	statusPatch := p.statusPatch(target, desired, resourceVersion)
	if statusPatch == nil {
		return p.mainPatch(target, resourceVersion)
	}
	// The annotation lists a plugin's entry before the status gains it, and until the status has lost
	// it. A crash between the two writes then leaves no entry that the next agent cannot recognise.
	slices.Concat(RelayedIn(p.stored.Annotations), RelayedIn(target.Annotations)).recordIn(target)
	if target.Annotations[relayedAnnotation] != p.stored.Annotations[relayedAnnotation] {
		return p.mainPatch(target, resourceVersion)
	}
	return statusPatch
}

// statusPatch returns the patch of the status subresource, or nil if the status is as desired.
func (p *cnrPlanner) statusPatch(
	target *cnr.CustomNodeResource, desired *Desired[cnr.CustomNodeResource], resourceVersion string,
) *request {
	status := target.Status
	zones := p.storedZones
	if desired.Provisional && p.hasZones {
		status.TopologyPolicy = p.stored.Status.TopologyPolicy
	} else {
		zones = p.encodeZones(desired.Object())
	}
	changed := changedMembers(p.stored.Status, status)
	zonesChanged := !bytes.Equal(zones, p.storedZones)
	if zonesChanged {
		changed["topologyZone"] = zones
	}
	if len(changed) == 0 {
		return nil
	}
	return &request{
		verb: verbPatchStatus,
		body: members{"metadata": withPrecondition(members{}, resourceVersion), "status": changed.encode()}.encode(),
		applied: func() {
			p.stored.Status = status
			if zonesChanged {
				p.storedZones = zones
				p.hasZones = len(desired.Object().Status.TopologyZone) > 0
				p.zonesAreOurs = true
			}
		},
	}
}

func (p *cnrPlanner) encodeZones(object *cnr.CustomNodeResource) []byte {
	if p.encodedFrom != object {
		p.encodedFrom = object
		p.encodedZones = plainjson.Encode(object.Status.TopologyZone)
	}
	return p.encodedZones
}

// mainPatch returns the patch of the metadata and the spec, or nil if both are as desired.
func (p *cnrPlanner) mainPatch(target *cnr.CustomNodeResource, resourceVersion string) *request {
	changedMetadata := changedMembers(metadataOf(p.stored.ObjectMeta), metadataOf(target.ObjectMeta))
	changedSpec := changedMembers(p.stored.Spec, target.Spec)
	if len(changedMetadata) == 0 && len(changedSpec) == 0 {
		return nil
	}
	patch := members{"metadata": withPrecondition(changedMetadata, resourceVersion)}
	if len(changedSpec) > 0 {
		patch["spec"] = changedSpec.encode()
	}
	_, writesTaints := changedSpec["taints"]
	return &request{
		verb:   verbPatch,
		body:   patch.encode(),
		strict: writesTaints,
		applied: func() {
			p.stored.ObjectMeta = target.ObjectMeta
			p.stored.Spec = target.Spec
		},
	}
}
