// Package documents reads Kubernetes objects from files of JSON or YAML, in memory that is bounded for a large list.
package documents

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/numascout/numascout/api/quantity"
)

// Object is one Kubernetes object, or a snapshot, as JSON.
type Object struct {
	Envelope
	Raw json.RawMessage
	// RepeatedKeys has the path of each key that the object's YAML gives twice.
	RepeatedKeys []string
	// Members is the items of a list, or of an array that the Reader names, that was taken apart while it was read.
	Members []json.RawMessage
}

// Envelope is the fields by which any object is told apart.
type Envelope struct {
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

// KindAndName is KIND/NAME, as kubectl prints it.
func (e Envelope) KindAndName() string {
	return strings.ToLower(e.Kind) + "/" + cmp.Or(e.Metadata.Name, e.Metadata.GenerateName)
}

// Group is empty for the core API.
func (e Envelope) Group() string {
	if group, _, found := strings.Cut(e.APIVersion, "/"); found {
		return group
	}
	return ""
}

// maxListDepth bounds lists within lists. The decoders bound other nesting at 10,000 levels.
const maxListDepth = 4

// Reader reads files of objects.
type Reader struct {
	// Limit bounds a file's size in bytes.
	Limit int64
	// IsLargeArray, if set, names an array in a JSON object whose elements go to Members one by one. It is given
	// the fields that came before the array.
	IsLargeArray func(start Envelope, key string) bool
}

// Each visits the objects of a JSON or YAML file, those inside lists included.
func (r Reader) Each(in Input, visit func(Object) error) error {
	bounded, err := in.bounded(r.Limit)
	if err != nil {
		return fmt.Errorf("reading %s: %w", in.Name, err)
	}
	documents := r.newSplitter(asUTF8(bounded), visit)
	for number, empty := 1, true; ; number++ {
		document, err := documents.next()
		empty = empty && (err != nil || string(document.Raw) == "null")
		switch {
		case errors.Is(err, io.EOF) && empty:
			return fmt.Errorf("reading %s: it is empty", in.Name)
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("reading %s: it is truncated: copy or write it again", in.Name)
		case err == nil:
			err = visitDocument(document, Envelope{}, 0, documents.visitOnce)
		}
		if err != nil && number > 1 {
			return fmt.Errorf("reading %s, document %d: %w", in.Name, number, err)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", in.Name, err)
		}
	}
}

func visitDocument(o Object, list Envelope, depth int, visit func(Object) error) error {
	raw := o.Raw
	if string(raw) == "null" {
		return nil
	}
	if bytes.HasPrefix(raw, []byte("[")) {
		o.Kind = "List"
		o.Items = raw
	} else if !bytes.HasPrefix(raw, []byte("{")) {
		return fmt.Errorf("%.40s is not a Kubernetes object", raw)
	} else if err := json.Unmarshal(raw, &o.Envelope); err != nil {
		return ExplainWrongType(err, "")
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
	for _, item := range append(items, o.Members...) {
		member := Object{Raw: item, RepeatedKeys: o.RepeatedKeys}
		if err := visitDocument(member, o.Envelope, depth+1, visit); err != nil {
			return err
		}
		o.RepeatedKeys = nil
	}
	return nil
}

// IsAboutResources reports whether the path of a field is among a pod's resources.
// It also takes in the usual slips: a wrong case, a missing s, or a lost indentation.
func IsAboutResources(path string) bool {
	if strings.HasPrefix(path, "status.") {
		return false
	}
	return slices.ContainsFunc(strings.Split(strings.ToLower(path), "."), func(key string) bool {
		return slices.Contains([]string{"resources", "resource", "limits", "requests"}, key)
	})
}

// Item returns one item of a list that the API server has sent, which leaves out its items' kind.
func Item(raw json.RawMessage, apiVersion, kind string) (item Object, err error) {
	list := Envelope{APIVersion: apiVersion, Kind: kind + "List"}
	err = visitDocument(Object{Raw: raw}, list, maxListDepth, func(o Object) error {
		item = o
		return nil
	})
	return item, err
}

// ErrNoName is the fault of an object that has to have a name.
var ErrNoName = errors.New("it has no metadata.name")

// Decode returns the object as its Go type. It passes over unknown fields.
func Decode[T any](o Object) (*T, error) {
	if o.Metadata.Name == "" {
		return nil, ErrNoName
	}
	decoded := new(T)
	return decoded, ExplainWrongType(quantity.Unmarshal(o.Raw, decoded), "")
}
