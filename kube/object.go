package kube

import (
	"bytes"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is an object whose body is left as JSON, so that a wrongly typed value from another
// writer cannot break the watch.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	JSON []byte
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(data []byte) error {
	var head metav1.PartialObjectMetadata
	err := json.Unmarshal(data, &head)
	*o = Object{head.TypeMeta, head.ObjectMeta, bytes.Clone(data)}
	return err
}

// DeepCopyObject implements runtime.Object.
func (o *Object) DeepCopyObject() runtime.Object {
	return &Object{o.TypeMeta, *o.DeepCopy(), bytes.Clone(o.JSON)}
}

type objectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []*Object `json:"items"`
}

func (l *objectList) DeepCopyObject() runtime.Object {
	clone := &objectList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		clone.Items = append(clone.Items, item.DeepCopyObject().(*Object))
	}
	return clone
}
