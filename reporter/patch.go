package reporter

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/plainjson"
)

// planner works out the writes for one kind of object. It remembers the stored object's content.
type planner[T any] interface {
	// Observe decodes the stored object, and replaces what the planner remembers.
	Observe(stored *kube.Object)
	// HasForeignZones reports whether the stored object has zones that may be another producer's.
	HasForeignZones() bool
	// Create returns the body that creates the object.
	Create(desired *Desired[T]) []byte
	// NextPatch returns the next patch of the stored object, or nil if it is already as desired.
	NextPatch(desired *Desired[T], resourceVersion string) *request
	// LearnSchema reports whether a rejected write revealed a limit of the CRD that the next patch avoids.
	LearnSchema(err error) bool
	// ForgetSchema undoes LearnSchema.
	ForgetSchema()
}

type verb string

const (
	verbCreate      verb = "create"
	verbPatch       verb = "patch"
	verbPatchStatus verb = "patch status"
	verbDelete      verb = "delete"
)

// request is one planned write.
type request struct {
	verb   verb
	body   []byte
	strict bool
	// applied, which only a patch has, tells the planner that the object now holds what was sent.
	// This saves decoding the result. It also means that a field which the server drops or changes
	// is not sent again and again.
	applied func()
}

func (r *request) send(ctx context.Context, resource *kube.Resource, stored *kube.Object) (kube.Version, error) {
	switch r.verb {
	case verbCreate:
		return resource.Create(ctx, "", r.body)
	case verbDelete:
		return kube.Version{}, resource.Delete(ctx, stored)
	case verbPatchStatus:
		return resource.Patch(ctx, kube.Patch{Name: stored.Name, Subresource: "status", Body: r.body})
	default:
		return resource.Patch(ctx, kube.Patch{Name: stored.Name, Body: r.body, Strict: r.strict})
	}
}

// members is one level of a JSON merge patch. Its values are already encoded, so that a large list
// can be added without being decoded and compared element by element.
type members map[string]json.RawMessage

// encode returns the JSON object. encoding/json would scan each value once more, and the zones are most of a patch.
func (m members) encode() []byte {
	parts := [][]byte{[]byte("{")}
	for i, name := range slices.Sorted(maps.Keys(m)) {
		if i > 0 {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, plainjson.Encode(name), []byte(":"), m[name])
	}
	return bytes.Join(append(parts, []byte("}")), nil)
}

// changedMembers returns the merge patch from one struct to another. It is empty if they are equal.
func changedMembers[T any](from, to T) members {
	changed := members{}
	if reflect.DeepEqual(from, to) {
		return changed
	}
	before := plainjson.Encode(from)
	after := plainjson.Encode(to)
	if !bytes.Equal(before, after) {
		// Neither call can fail, because each input is an encoded struct.
		patch, _ := jsonpatch.CreateMergePatch(before, after)
		_ = json.Unmarshal(patch, &changed)
	}
	return changed
}

// withPrecondition encodes a patch's metadata with a resourceVersion, so that the patch fails if the
// object has changed. A merge patch replaces entire lists, and could otherwise erase entries that
// another manager has just added.
func withPrecondition(metadata members, resourceVersion string) json.RawMessage {
	metadata["resourceVersion"] = plainjson.Encode(resourceVersion)
	return metadata.encode()
}

// metadata is the part of an object's metadata that we write.
type metadata struct {
	Labels          map[string]string       `json:"labels"`
	Annotations     map[string]string       `json:"annotations"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

func metadataOf(object metav1.ObjectMeta) metadata {
	return metadata{object.Labels, object.Annotations, object.OwnerReferences}.clone()
}

// clone returns a copy whose maps are never nil, so that a patch removes keys one by one.
func (m metadata) clone() metadata {
	clone := metadata{map[string]string{}, map[string]string{}, m.OwnerReferences}
	maps.Copy(clone.Labels, m.Labels)
	maps.Copy(clone.Annotations, m.Annotations)
	return clone
}

// ownedBy returns the owners with the Node among them. An existing reference to the Node is left as
// it is, because Katalyst's controller would change it back. We do not set blockOwnerDeletion,
// which needs permission to update the Node's finalizers.
func ownedBy(owners []metav1.OwnerReference, nodeName string, uid types.UID) []metav1.OwnerReference {
	if uid == "" || slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == uid }) {
		return owners
	}
	others := slices.DeleteFunc(slices.Clone(owners), func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Node" && owner.Name == nodeName
	})
	return append(others, metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: nodeName, UID: uid})
}
