package kube

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Object is an object whose body is left as JSON, so that a wrongly typed value from another
// writer cannot break the watch.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	JSON []byte
}

// UnmarshalJSON implements json.Unmarshaler. It stops decoding once it has the type and the
// metadata. The API server sends those before the large members, which most readers never need.
func (o *Object) UnmarshalJSON(data []byte) error { return o.adopt(bytes.Clone(data)) }

// adopt is UnmarshalJSON for data that the caller will not use again.
func (o *Object) adopt(data []byte) error {
	*o = Object{JSON: data}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil { // the opening brace
		return err
	}
	hasMetadata := false
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		switch name {
		case "apiVersion":
			err = decoder.Decode(&o.APIVersion)
		case "kind":
			err = decoder.Decode(&o.Kind)
		case "metadata":
			hasMetadata = true
			err = decoder.Decode(&o.ObjectMeta)
		default:
			err = decoder.Decode(&json.RawMessage{})
		}
		if err != nil || hasMetadata && o.APIVersion != "" && o.Kind != "" {
			return err
		}
	}
	return nil
}

// Version returns which version of which object this is.
func (o *Object) Version() Version { return Version{UID: o.UID, ResourceVersion: o.ResourceVersion} }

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

// objectDecoder is a watch.Decoder for *Object. The API server sends each event on a line of its own.
type objectDecoder struct {
	body  io.Closer
	lines *bufio.Reader
}

func (d objectDecoder) Decode() (watch.EventType, runtime.Object, error) {
	line, err := d.lines.ReadBytes('\n')
	if err != nil {
		return "", nil, err
	}
	eventType, text, err := splitEvent(line)
	if err != nil {
		return "", nil, err
	}
	if eventType == watch.Error {
		status := &metav1.Status{}
		return eventType, status, json.Unmarshal(text, status)
	}
	object := &Object{}
	return eventType, object, object.adopt(text)
}

// splitEvent takes an event in the API server's own layout apart without scanning its object. Most events are
// the results of our own writes, of which only the metadata is ever read.
func splitEvent(line []byte) (eventType watch.EventType, object []byte, err error) {
	for _, eventType := range []watch.EventType{watch.Modified, watch.Added} {
		rest, hasStart := bytes.CutPrefix(line, []byte(`{"type":"`+eventType+`","object":`))
		if object, hasEnd := bytes.CutSuffix(rest, []byte("}\n")); hasStart && hasEnd {
			return eventType, object, nil
		}
	}
	var event struct {
		Type   watch.EventType
		Object json.RawMessage
	}
	err = json.Unmarshal(line, &event)
	return event.Type, event.Object, err
}

func (d objectDecoder) Close() { _ = d.body.Close() }
