package numafit

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet/codec"
)

// decodedObject is all that is kept of a CustomNodeResource. It is decoded straight from the API server's JSON.
type decodedObject struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	report *placement.Report
	// problem says why the report is of no use.
	problem error
}

func (o *decodedObject) setMetadata(metadata *codec.OutlineMetadata) {
	o.ObjectMeta = metav1.ObjectMeta{Name: metadata.Name, ResourceVersion: metadata.ResourceVersion}
	if value := metadata.Annotations.InitialEventsEnd; value != "" {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, metav1.InitialEventsAnnotationKey, value)
	}
}

// UnmarshalJSON fails only for bad metadata, so that one damaged object does not stop the whole list.
func (o *decodedObject) UnmarshalJSON(text []byte) error {
	var head struct {
		Metadata codec.OutlineMetadata `json:"metadata"`
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return err
	}
	o.setMetadata(&head.Metadata)
	o.report, o.problem = placement.DecodeReport(text)
	return nil
}

// DeepCopyObject implements runtime.Object. It shares the content, which never changes.
func (o *decodedObject) DeepCopyObject() runtime.Object { return new(*o) }

type decodedList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []*decodedObject `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *decodedList) DeepCopyObject() runtime.Object {
	return &decodedList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
}

// eventDecoder is a watch.Decoder that goes over an event's JSON twice, where client-go's own does so ten times. It
// relies on the API server's writing each event as one line, as the clients of other languages do.
type eventDecoder struct {
	body  io.Closer
	lines *bufio.Reader
	// earlier returns nil, or some earlier report of the object.
	earlier func(name string) *placement.Report
}

func newEventDecoder(body io.ReadCloser, earlier func(string) *placement.Report) eventDecoder {
	return eventDecoder{body: body, lines: bufio.NewReader(body), earlier: earlier}
}

type watchEvent[T any] struct {
	Type   watch.EventType `json:"type"`
	Object T               `json:"object"`
}

// Decode implements watch.Decoder.
func (d eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	line, err := d.lines.ReadBytes('\n')
	if err != nil {
		return "", nil, err
	}
	var event watchEvent[codec.Outline]
	if quantity.CheckSize[watchEvent[codec.Outline]](line) != nil || json.Unmarshal(line, &event) != nil || event.Type == watch.Error {
		return decodeUnusualEvent(line)
	}
	object := &decodedObject{}
	object.setMetadata(&event.Object.Metadata)
	object.report, object.problem = placement.ReadReport(&event.Object, d.earlier(object.Name))
	return event.Type, object, nil
}

// decodeUnusualEvent takes an error of the watch, or an object that is damaged.
func decodeUnusualEvent(line []byte) (watch.EventType, runtime.Object, error) {
	var event watchEvent[json.RawMessage]
	if err := json.Unmarshal(line, &event); err != nil {
		return "", nil, err
	}
	var object runtime.Object = &decodedObject{}
	if event.Type == watch.Error {
		object = &metav1.Status{}
	}
	return event.Type, object, json.Unmarshal(event.Object, object)
}

// Close implements watch.Decoder.
func (d eventDecoder) Close() { _ = d.body.Close() }
