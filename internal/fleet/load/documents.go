// Package load reads a fleet from a cluster or from files, and workloads from manifests. It
// changes nothing in a cluster.
package load

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// object is one Kubernetes object, or a snapshot, as JSON.
type object struct {
	envelope
	raw json.RawMessage
	// repeatedKeys has the path of each key that the object's YAML gives twice.
	repeatedKeys []string
	// items is those of a list, or the nodes of a snapshot, that was taken apart while it was read.
	items []json.RawMessage
}

type envelope struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name         string `json:"name"`
		Namespace    string `json:"namespace"`
		GenerateName string `json:"generateName"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
	// Version is a snapshot's.
	Version json.RawMessage `json:"version"`
}

// name is KIND/NAME, as kubectl prints it.
func (e envelope) name() string {
	return strings.ToLower(e.Kind) + "/" + cmp.Or(e.Metadata.Name, e.Metadata.GenerateName)
}

// group is empty for the core API.
func (e envelope) group() string {
	if group, _, found := strings.Cut(e.APIVersion, "/"); found {
		return group
	}
	return ""
}

// maxListDepth bounds lists within lists. The decoders bound other nesting at 10,000 levels.
const maxListDepth = 4

// eachObject visits the objects of a JSON or YAML file, those inside lists included.
func eachObject(in Input, limit int64, visit func(object) error) error {
	bounded, err := in.bounded(limit)
	if err != nil {
		return fmt.Errorf("reading %s: %w", in.Name, err)
	}
	text := bufio.NewReader(asUTF8(bounded))
	next := documents(text, visit)
	for number, empty := 1, true; ; number++ {
		document, err := next()
		empty = empty && (err != nil || string(document.raw) == "null")
		switch {
		case errors.Is(err, io.EOF) && empty:
			return fmt.Errorf("reading %s: it is empty", in.Name)
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("reading %s: it is truncated: copy or write it again", in.Name)
		case err == nil:
			err = visitDocument(document, envelope{}, 0, visit)
		}
		if err != nil && number > 1 {
			return fmt.Errorf("reading %s, document %d: %w", in.Name, number, err)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", in.Name, err)
		}
	}
}

// documents splits the text into JSON documents, as apimachinery's YAMLOrJSONDecoder does. That decoder
// takes the last of two equal keys in silence, and so would lose one of two objects with no --- between them.
func documents(text *bufio.Reader, visit func(object) error) (next func() (object, error)) {
	start, _ := text.Peek(text.Size()) // an error comes again on reading
	if utilyaml.IsJSONBuffer(start) {
		decoder := json.NewDecoder(text)
		return func() (o object, err error) {
			o, err = nextJSON(decoder, visit)
			if _, found := errors.AsType[*json.SyntaxError](err); found {
				err = fmt.Errorf("it is not valid JSON at byte %d or soon after: %w", decoder.InputOffset(), err)
			}
			return o, err
		}
	}
	reader := utilyaml.NewYAMLReader(text)
	return func() (object, error) {
		document, err := reader.Read()
		if err != nil {
			return object{}, err
		}
		if list, split := splitYAMLList(document); split {
			return list, nil
		}
		return fromYAML(document)
	}
}

func fromYAML(document []byte) (object, error) {
	raw, strictErr := yaml.YAMLToJSONStrict(document)
	if strictErr == nil {
		return object{raw: raw}, nil
	}
	raw, err := yaml.YAMLToJSON(document)
	if err != nil && bytes.Contains(document, []byte("{{")) {
		const advice = "it is not valid YAML (if it is a template, render it first, as with helm template)"
		return object{}, fmt.Errorf("%s: %w", advice, err)
	}
	if err != nil {
		return object{}, fmt.Errorf("it is neither plain JSON nor YAML indented with spaces: %w", err)
	}
	var ordered yamlv2.MapSlice
	if yamlv2.Unmarshal(document, &ordered) != nil {
		return object{}, strictErr
	}
	repeated := repeatedKeys(ordered, "")
	for _, path := range repeated {
		if !strings.Contains(path, ".") || isAboutResources(path) {
			return object{}, fmt.Errorf("a key is repeated, or --- is missing between two objects: %w", strictErr)
		}
	}
	return object{raw: raw, repeatedKeys: repeated}, nil
}

// repeatedKeys walks decoded YAML. A key that overrides one from a merged anchor does not count.
func repeatedKeys(value any, path string) (paths []string) {
	switch value := value.(type) {
	case yamlv2.MapSlice:
		seen := map[string]bool{}
		for _, item := range value {
			inner := strings.TrimPrefix(fmt.Sprint(path, ".", item.Key), ".")
			if seen[inner] {
				paths = append(paths, inner)
			}
			seen[inner] = true
			paths = append(paths, repeatedKeys(item.Value, inner)...)
		}
	case []any:
		for i, item := range value {
			paths = append(paths, repeatedKeys(item, fmt.Sprintf("%s[%d]", path, i))...)
		}
	}
	return paths
}

func visitDocument(o object, list envelope, depth int, visit func(object) error) error {
	raw := o.raw
	if string(raw) == "null" {
		return nil
	}
	if bytes.HasPrefix(raw, []byte("[")) {
		o.Kind = "List"
		o.Items = raw
	} else if !bytes.HasPrefix(raw, []byte("{")) {
		return fmt.Errorf("%.40s is not a Kubernetes object", raw)
	} else if err := json.Unmarshal(raw, &o.envelope); err != nil {
		return err
	}
	if o.Kind == "" { // the API server leaves it out of a list's items
		o.APIVersion = list.APIVersion
		o.Kind = strings.TrimSuffix(list.Kind, "List")
	}
	if o.Kind == "" {
		return noKindError{}
	}
	if !strings.HasSuffix(o.Kind, "List") || o.Items == nil {
		return visit(o)
	}
	if depth == maxListDepth {
		return fmt.Errorf("lists are nested more than %d deep", maxListDepth)
	}
	var items []json.RawMessage
	if err := json.Unmarshal(o.Items, &items); err != nil {
		return fmt.Errorf("the items of a %s are not a list", o.Kind)
	}
	for _, item := range append(items, o.items...) {
		member := object{raw: item, repeatedKeys: o.repeatedKeys}
		if err := visitDocument(member, o.envelope, depth+1, visit); err != nil {
			return err
		}
		o.repeatedKeys = nil
	}
	return nil
}
