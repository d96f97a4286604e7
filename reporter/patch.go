package reporter

import (
	"bytes"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/kubelet"
)

// changedMembers returns the inside of the merge patch from one object to another, or nil.
func changedMembers[T any](from, to T) []byte {
	before, after := kubelet.JSON(from), kubelet.JSON(to)
	if bytes.Equal(before, after) {
		return nil
	}
	patch, _ := jsonpatch.CreateMergePatch(before, after) // both are JSON objects
	return patch[1 : len(patch)-1]
}

// member returns "name":value.
func member(name string, value []byte) []byte {
	return slices.Concat(kubelet.JSON(name), []byte(":"), value)
}

// jsonObject returns the JSON object of the members, or nil if all are empty.
func jsonObject(members ...[]byte) []byte {
	members = slices.DeleteFunc(members, func(member []byte) bool { return len(member) == 0 })
	if len(members) == 0 {
		return nil
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// metadata is the part of an object's metadata that we write.
type metadata struct {
	Labels          map[string]string       `json:"labels"`
	Annotations     map[string]string       `json:"annotations"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

// metadataOf returns a copy whose maps are not nil, so that a patch removes keys one by one.
func metadataOf(object metav1.ObjectMeta) metadata {
	m := metadata{map[string]string{}, map[string]string{}, object.OwnerReferences}
	maps.Copy(m.Labels, object.Labels)
	maps.Copy(m.Annotations, object.Annotations)
	return m
}

// ownedBy names the Node as the owner. An entry that names it already is never rewritten, since
// Katalyst's controller insists on its own form. There is no blockOwnerDeletion, which needs leave
// to update the Node's finalizers.
func ownedBy(owners []metav1.OwnerReference, nodeName string, uid types.UID) []metav1.OwnerReference {
	if uid == "" || slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == uid }) {
		return owners
	}
	others := slices.DeleteFunc(slices.Clone(owners), func(owner metav1.OwnerReference) bool { return owner.Kind == "Node" && owner.Name == nodeName })
	return append(others, metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: nodeName, UID: uid})
}
