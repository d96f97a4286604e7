// Package load reads a fleet from a cluster or from files, and workloads from manifests. It
// changes nothing in a cluster.
package load

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// object is one Kubernetes object, or a snapshot, as JSON.
type object struct {
	envelope
	raw json.RawMessage
}

type envelope struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
	// Version is a snapshot's.
	Version json.RawMessage `json:"version"`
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
	text := bufio.NewReader(transform.NewReader(bounded, unicode.BOMOverride(transform.Nop)))
	next := documents(text)
	for number, empty := 1, true; ; number++ {
		raw, err := next()
		empty = empty && (err != nil || string(raw) == "null")
		switch {
		case errors.Is(err, io.EOF) && empty:
			return fmt.Errorf("reading %s: it is empty", in.Name)
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("reading %s: it is truncated: copy or write it again", in.Name)
		case err == nil:
			err = visitDocument(raw, envelope{}, 0, visit)
		}
		if err != nil && number > 1 {
			return fmt.Errorf("reading %s, document %d: %w", in.Name, number, err)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", in.Name, err)
		}
	}
}

// documents splits the text into JSON documents. It does what apimachinery's YAMLOrJSONDecoder does,
// but with the strict YAML parser: that decoder takes the last of two equal keys, and so would
// silently lose one of two objects that have no --- between them.
func documents(text *bufio.Reader) (next func() (json.RawMessage, error)) {
	if start, _ := text.Peek(text.Size()); utilyaml.IsJSONBuffer(start) { // an error comes again on reading
		decoder := json.NewDecoder(text)
		return func() (raw json.RawMessage, err error) {
			err = decoder.Decode(&raw)
			if syntax, found := errors.AsType[*json.SyntaxError](err); found {
				err = fmt.Errorf("it is not valid JSON at byte %d: %w", syntax.Offset, err)
			}
			return raw, err
		}
	}
	reader := utilyaml.NewYAMLReader(text)
	return func() (json.RawMessage, error) {
		document, err := reader.Read()
		if err != nil {
			return nil, err
		}
		raw, err := yaml.YAMLToJSONStrict(document)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", yamlFault(document), err)
		}
		return raw, nil
	}
}

// yamlFault names the likely mistake in a document that the strict parser refused.
func yamlFault(document []byte) string {
	if _, err := yaml.YAMLToJSON(document); err == nil {
		return "a key is repeated, or --- is missing between two objects"
	} else if bytes.Contains(document, []byte("{{")) {
		return "it is not valid YAML (if it is a template, render it first, as with helm template)"
	}
	return "it is neither plain JSON nor YAML indented with spaces"
}

func visitDocument(raw json.RawMessage, list envelope, depth int, visit func(object) error) error {
	if string(raw) == "null" {
		return nil
	}
	o := object{raw: raw}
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
		return errors.New("an object has no kind")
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
	for _, item := range items {
		if err := visitDocument(item, o.envelope, depth+1, visit); err != nil {
			return err
		}
	}
	return nil
}
