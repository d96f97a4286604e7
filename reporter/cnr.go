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
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// cnrPlanner plans the writes of a CustomNodeResource, whose lists other writers share.
type cnrPlanner struct {
	// oldCRD is set once the CRD has refused a taint's qosLevel. It would drop the field, and the
	// taint would then keep every pod off the node.
	oldCRD bool

	// The last object parsed and the last one encoded: each is asked for several times.
	version string
	stored  storedCNR
	wanted  *cnr.CustomNodeResource
	zones   []byte
}

// storedCNR is a stored object with its zones set apart, encoded as we would encode them.
type storedCNR struct {
	object            *cnr.CustomNodeResource
	zones             []byte
	hasZones, areOurs bool
}

// ParseCNR reads a stored object as far as it can be read. Nothing checks the zones below the
// sockets, so another writer may have put anything there.
func ParseCNR(stored *kube.Object) (object *cnr.CustomNodeResource, zonesDamaged bool) {
	object, text := &cnr.CustomNodeResource{}, quantity.Tame[cnr.CustomNodeResource](stored.JSON)
	if json.Unmarshal(text, object) == nil {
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

func (p *cnrPlanner) parse(stored *kube.Object) storedCNR {
	if version := string(stored.UID) + stored.ResourceVersion; version != p.version {
		object, damaged := ParseCNR(stored)
		zones := object.Status.TopologyZone
		object.Status.TopologyZone = nil
		p.version, p.stored = version, storedCNR{object, kubelet.JSON(zones), damaged || len(zones) > 0, codec.AreOurs(zones)}
	}
	return p.stored
}

func (p *cnrPlanner) HasForeignZones(stored *kube.Object) bool {
	parsed := p.parse(stored)
	return parsed.hasZones && !parsed.areOurs
}

func (p *cnrPlanner) Adapt(err error) bool {
	refused := (apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)) && strings.Contains(err.Error(), "unknown field") && strings.Contains(err.Error(), "spec.taints")
	learnt := refused && !p.oldCRD
	p.oldCRD = p.oldCRD || refused
	return learnt
}

func (p *cnrPlanner) Forget() { p.oldCRD, p.version = false, "" }

// Create leaves the taints to a patch, which finds out whether the CRD can hold them.
func (p *cnrPlanner) Create(want *Want[cnr.CustomNodeResource]) []byte {
	wanted := want.Object()
	created := overlay(&cnr.CustomNodeResource{TypeMeta: wanted.TypeMeta}, wanted, metav1.Now())
	created.Name, created.OwnerReferences = wanted.Name, ownedBy(nil, wanted.Name, want.NodeUID)
	created.Spec.Taints, created.Status = nil, cnr.Status{}
	return kubelet.JSON(created)
}

func (p *cnrPlanner) Patches(object *kube.Object, want *Want[cnr.CustomNodeResource]) (patches []request) {
	stored, wanted := p.parse(object), *want.Object()
	if p.wanted != want.Object() {
		p.wanted, p.zones = want.Object(), kubelet.JSON(wanted.Status.TopologyZone)
	}
	if p.oldCRD {
		wanted.Spec.Taints = nil
	}
	target := overlay(stored.object, &wanted, metav1.Now())
	target.OwnerReferences = ownedBy(target.OwnerReferences, wanted.Name, want.NodeUID)

	var zones []byte
	if want.Provisional && stored.hasZones {
		target.Status.TopologyPolicy = stored.object.Status.TopologyPolicy
	} else if !bytes.Equal(p.zones, stored.zones) {
		zones = member("topologyZone", p.zones)
	}
	if status := jsonObject(changedMembers(stored.object.Status, target.Status), zones); status != nil {
		patches = append(patches, request{verb: verbPatchStatus, body: member("status", status)})
		// A plugin's entry is noted before the status has it, and until the status has lost it, so
		// that a crash between the two writes orphans nothing.
		slices.Concat(relayedIn(stored.object), relayedIn(target)).recordIn(target)
	}
	main := request{verb: verbPatch, metadata: changedMembers(metadataOf(stored.object.ObjectMeta), metadataOf(target.ObjectMeta))}
	if spec := jsonObject(changedMembers(stored.object.Spec, target.Spec)); spec != nil {
		main.body = member("spec", spec)
		main.strict = bytes.Contains(spec, []byte(`"taints"`))
	}
	if main.metadata != nil || main.body != nil {
		patches = append(patches, main)
	}
	if target.Annotations[relayedAnnotation] != stored.object.Annotations[relayedAnnotation] {
		slices.Reverse(patches)
	}
	return patches
}
