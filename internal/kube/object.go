package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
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

// watch opens a watch. client-go would scan each event of a raw resource a dozen times.
func (r *Resource) watch(ctx context.Context, request *rest.Request) (watch.Interface, error) {
	if !r.raw {
		return request.Watch(ctx)
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	return watch.NewStreamWatcher(objectDecoder{body, json.NewDecoder(body)},
		apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

// objectDecoder implements watch.Decoder.
type objectDecoder struct {
	body   io.Closer
	events *json.Decoder
}

func (d objectDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object Object
	}
	if err := d.events.Decode(&event); err != nil || event.Type != watch.Error {
		return event.Type, &event.Object, err
	}
	status := &metav1.Status{}
	return event.Type, status, json.Unmarshal(event.Object.JSON, status)
}

func (d objectDecoder) Close() { _ = d.body.Close() }
