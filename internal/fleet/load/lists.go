package load

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// This file takes a large list apart, so that its text and its parsed form are never in memory as a whole.

// nextJSON reads one JSON document. It passes the items of a list to visit as they come, and returns the rest.
func nextJSON(decoder *json.Decoder, visit func(object) error) (object, error) {
	first, err := decoder.Token()
	if err != nil {
		return object{}, err
	}
	var o object
	switch first {
	case json.Delim('{'):
		o, err = streamMembers(decoder, visit)
	case json.Delim('['):
		o.raw, err = streamItems(decoder, envelope{Kind: "List"}, visit)
	default:
		o.raw, err = json.Marshal(first)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return o, err
}

// streamMembers reads the rest of an object, and returns it without the items that it has visited.
func streamMembers(decoder *json.Decoder, visit func(object) error) (o object, err error) {
	var list envelope
	var members [][]byte
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return object{}, err
		}
		var value json.RawMessage
		switch {
		// kubectl prints the kind after the items.
		case key == "items" && (list.Kind == "" || strings.HasSuffix(list.Kind, "List")):
			value, err = streamList(decoder, list, visit)
		case key == "nodes" && isCurrentSnapshot(list):
			value = []byte("[]")
			o.items, err = splitNodes(decoder)
		default:
			err = decoder.Decode(&value)
		}
		if err != nil {
			return object{}, err
		}
		// A value that is no string is refused once the whole envelope is decoded.
		switch key {
		case "kind":
			_ = json.Unmarshal(value, &list.Kind)
		case "apiVersion":
			_ = json.Unmarshal(value, &list.APIVersion)
		case "version":
			list.Version = value
		}
		name, _ := json.Marshal(key) // a string always encodes
		members = append(members, []byte(","), name, []byte(":"), value)
	}
	_, err = decoder.Token()
	members = append(members, []byte("}"))
	o.raw = slices.Concat(append([][]byte{[]byte("{")}, members[min(1, len(members)-1):]...)...)
	return o, err
}

func streamList(decoder *json.Decoder, list envelope, visit func(object) error) ([]byte, error) {
	first, err := decoder.Token()
	switch {
	case err != nil:
		return nil, err
	case first == nil:
		return []byte("null"), nil
	case first != json.Delim('['):
		return nil, fmt.Errorf("the items of a %s are not a list", cmp.Or(list.Kind, "List"))
	}
	return streamItems(decoder, list, visit)
}

// streamItems reads the rest of an array. It returns the items that have to wait for their list's kind.
func streamItems(decoder *json.Decoder, list envelope, visit func(object) error) ([]byte, error) {
	waiting := []json.RawMessage{}
	for decoder.More() {
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return nil, err
		}
		err := visitDocument(object{raw: item}, list, 1, visit)
		if _, lacksKind := errors.AsType[noKindError](err); lacksKind && list.Kind == "" {
			waiting = append(waiting, item)
		} else if err != nil {
			return nil, err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	return json.Marshal(waiting)
}

type noKindError struct{}

func (noKindError) Error() string { return "an object has no kind" }

// largeYAML is the size from which a list in YAML is parsed item by item.
const largeYAML = 64 << 10

// splitYAMLList converts a list as kubectl prints it, in which each item starts with a dash in the first column.
// It reports false for any other document, and for one whose items do not each stand alone.
func splitYAMLList(document []byte) (list object, split bool) {
	head, body, found := bytes.Cut(document, []byte("\nitems:\n"))
	if !found || len(document) < largeYAML {
		return object{}, false
	}
	for bytes.HasPrefix(body, []byte("- ")) {
		end := 0
		for line := range bytes.Lines(body) {
			if end > 0 && line[0] != ' ' && line[0] != '\n' {
				break
			}
			end += len(line)
		}
		item, err := yaml.YAMLToJSONStrict(body[:end])
		if err != nil {
			return object{}, false
		}
		list.items = append(list.items, item[1:len(item)-1])
		body = body[end:]
	}
	rest, err := yaml.YAMLToJSONStrict(slices.Concat(head, []byte("\nitems: []\n"), body))
	list.raw = rest
	return list, err == nil && len(list.items) > 0
}
