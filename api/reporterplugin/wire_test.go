package reporterplugin

import (
	"testing"

	"google.golang.org/protobuf/proto"
)

func TestWireFormatIsKatalysts(t *testing.T) {
	// Each tag is the field's number times 8, plus 2 for bytes or 0 for a number.
	const wire = "\x0a\x34" + // content
		"\x0a\x09" + "\x0a\x01g" + "\x12\x01v" + "\x1a\x01k" + // groupVersionKind
		"\x12\x0c" + "\x12\x06Taints" + "\x1a\x02[]" + // Spec is 0, and so left out
		"\x12\x09" + "\x08\x01" + "\x12\x01R" + "\x1a\x02{}" +
		"\x12\x0e" + "\x08\x02" + "\x12\x06Labels" + "\x1a\x02{}"
	want := &GetReportContentResponse{Content: []*ReportContent{{
		GroupVersionKind: &GroupVersionKind{Group: "g", Version: "v", Kind: "k"},
		Field: []*ReportField{
			{FieldType: FieldType_Spec, FieldName: "Taints", Value: []byte("[]")},
			{FieldType: FieldType_Status, FieldName: "R", Value: []byte("{}")},
			{FieldType: FieldType_Metadata, FieldName: "Labels", Value: []byte("{}")},
		},
	}}}
	var got GetReportContentResponse
	if err := proto.Unmarshal([]byte(wire), &got); err != nil || !proto.Equal(&got, want) {
		t.Errorf("decoded %v, %v; want %v", &got, err, want)
	}
	if encoded, err := proto.Marshal(want); err != nil || string(encoded) != wire {
		t.Errorf("encoded %q, %v; want %q", encoded, err, wire)
	}
}

func TestMethodNamesAreKatalysts(t *testing.T) {
	for got, want := range map[string]string{
		ReporterPlugin_GetReportContent_FullMethodName:          "/reporterplugin.v1alpha1.ReporterPlugin/GetReportContent",
		ReporterPlugin_ListAndWatchReportContent_FullMethodName: "/reporterplugin.v1alpha1.ReporterPlugin/ListAndWatchReportContent",
	} {
		if got != want {
			t.Errorf("method %s, want %s", got, want)
		}
	}
}
