package kube

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/watch"
)

func TestAnObjectDecodesWhateverItsOrderAndBody(t *testing.T) {
	for _, text := range []string{
		`{"apiVersion":"a/v1","kind":"Widget","metadata":{"name":"a"},"spec":7}`,
		`{"zones":[{"metadata":{"name":"b"}}],"metadata":{"name":"a"},"kind":"Widget","apiVersion":"a/v1"}`,
	} {
		var got Object
		err := json.Unmarshal([]byte(text), &got)
		decoded := got.Name == "a" && got.Kind == "Widget" && got.APIVersion == "a/v1"
		if err != nil || !decoded || string(got.JSON) != text {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func FuzzObject(f *testing.F) {
	f.Add([]byte(`{"apiVersion":"a/v1","kind":"Widget","metadata":{"name":"a"},"spec":7}`))
	f.Add([]byte(`[{"kind":1}]`))
	f.Add([]byte(`{"metadata":"a"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var got Object
		err := json.Unmarshal(text, &got)
		if err == nil && !bytes.Equal(got.JSON, bytes.TrimSpace(text)) {
			t.Errorf("kept %q of %q", got.JSON, text)
		}
	})
}

func TestAnEventDecodesWhateverItsLayout(t *testing.T) {
	const object = `{"apiVersion":"a/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"text":"}\n"}}`
	stream := `{"type":"MODIFIED","object":` + object + "}\n" +
		`{"object": ` + object + `, "type": "MODIFIED"}` + "\r\n" +
		`{"type":"MODIFIED","object":{"metadata":{}`
	decoder := objectDecoder{lines: bufio.NewReader(strings.NewReader(stream))}
	for range 2 {
		eventType, got, err := decoder.Decode()
		if err != nil || eventType != watch.Modified || got.(*Object).Name != "a" || string(got.(*Object).JSON) != object {
			t.Errorf("got %s, %+v, %v", eventType, got, err)
		}
	}
	if _, got, err := decoder.Decode(); err == nil {
		t.Errorf("an event that was cut short gave %+v", got)
	}
}
