// Package configchange lays a KubeletConfiguration over the settings that a kubelet runs with, and says whether the
// kubelet would start with the result. It does no I/O.
package configchange

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	configapi "k8s.io/kubelet/config/v1beta1"
	k8sjson "sigs.k8s.io/json"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// Kind is that of the kubelet's configuration file.
const Kind = "KubeletConfiguration"

// Change is a KubeletConfiguration, whole or in part.
type Change struct {
	// Whole is set for a file that takes the place of the kubelet's own, so that a field which it leaves out gets its
	// default. Otherwise the change is merged as the kubelet merges a drop-in.
	Whole bool
	// Ignored is the keys that no kubelet knows, and that it therefore passes over.
	Ignored []IgnoredKey
	// TypeChecked is the top-level keys of whose values nothing is checked but the type.
	TypeChecked []string

	// text is a JSON object.
	text []byte
	// digests is those of text.
	digests kubelet.Digests
	// faults keep every kubelet from decoding the file. Those that have a fix are mended in text.
	faults []kubelet.StartError
}

// IgnoredKey is a key that is misspelt, or in the wrong place.
type IgnoredKey struct {
	Path string
	// Meant is the top-level key of which it is a misspelling, or empty.
	Meant string
}

type object = map[string]json.RawMessage

// Parse takes a JSON object. A file that sets authentication is taken to be whole, as every distribution's own file
// does that, and so is an answer of /configz. If whole is not nil, it decides instead.
func Parse(text []byte, whole *bool) (Change, error) {
	var fields object
	if json.Unmarshal(text, &fields) != nil || fields == nil {
		return Change{}, fmt.Errorf("%.40s is not a %s: write fields such as cpuManagerPolicy: static", text, Kind)
	}
	inner, isConfigz := fields["kubeletconfig"]
	if isConfigz {
		fields = nil
		if json.Unmarshal(inner, &fields) != nil || fields == nil {
			return Change{}, errors.New("its kubeletconfig is not an object")
		}
	}
	_, setsAuthentication := fields["authentication"]
	c := Change{Whole: isConfigz || setsAuthentication}
	if whole != nil {
		c.Whole = *whole
	}
	c.checkHeader(fields, c.Whole && !isConfigz)
	c.mendQuotes(fields)
	c.text = plainjson.Encode(fields)
	if err := kubelet.CheckDecodes(c.text); err != nil {
		c.faults = append(c.faults, undecodable(err))
		return c, nil
	}
	c.digests = kubelet.DigestsOf(c.text)
	c.sortKeys(fields)
	return c, nil
}

// checkHeader takes the apiVersion and the kind out of the fields. A part of a file can do without them.
func (c *Change) checkHeader(fields object, isRequired bool) {
	for _, header := range [][2]string{{"apiVersion", configapi.SchemeGroupVersion.String()}, {"kind", Kind}} {
		key, wanted := header[0], strconv.Quote(header[1])
		stated, isStated := fields[key]
		delete(fields, key)
		if string(stated) == wanted || !isStated && !isRequired {
			continue
		}
		seen := "none"
		if isStated {
			seen = fmt.Sprintf("%.60s", stated)
		}
		c.faults = append(c.faults, kubelet.StartError{
			Fault: kubelet.Undecodable, Field: kubelet.Field{key}, Expected: key + " to be " + header[1], Seen: seen,
			Fix: &kubelet.Fix{Field: kubelet.Field{key}, Value: wanted},
		})
	}
}

func undecodable(err error) kubelet.StartError {
	e := kubelet.StartError{Fault: kubelet.Undecodable, Expected: "a configuration that it can decode", Seen: fmt.Sprintf("%.200q", err)}
	if wrongType, found := errors.AsType[*json.UnmarshalTypeError](err); found && wrongType.Field != "" {
		e.Field = strings.Split(wrongType.Field, ".")
		e.Expected = e.Field.String() + " to be " + typeInWords(wrongType.Type)
		e.Seen = fmt.Sprintf("a YAML %.60s", wrongType.Value)
	}
	return e
}

func typeInWords(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a map of keys and values"
	default:
		return "a number in its range, without quotes"
	}
}

// sortKeys fills in Ignored and TypeChecked.
func (c *Change) sortKeys(fields object) {
	known, checked := fieldTypes[configapi.KubeletConfiguration](), fieldTypes[kubelet.Settings]()
	checked["mergeDefaultEvictionSettings"] = reflect.TypeFor[bool]()
	// The types of Settings can be of a later release than those of the library.
	maps.Copy(known, checked)
	for _, unmodelled := range kubelet.UnmodelledFields() {
		checked[unmodelled.Field[0]] = known[unmodelled.Field[0]]
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if known[key] != nil && checked[key] == nil {
			c.TypeChecked = append(c.TypeChecked, key)
		}
	}
	// CheckDecodes has found no other error.
	unknown, _ := k8sjson.UnmarshalStrict(c.text, &configapi.KubeletConfiguration{}, k8sjson.DisallowUnknownFields)
	for _, err := range unknown {
		if fault, found := errors.AsType[k8sjson.FieldError](err); found && known[fault.FieldPath()] == nil {
			meant, _ := kubelet.Intended(fault.FieldPath(), slices.Sorted(maps.Keys(known)))
			c.Ignored = append(c.Ignored, IgnoredKey{Path: fault.FieldPath(), Meant: meant})
		}
	}
}

// fieldTypes returns the type of each top-level key of a struct's JSON.
func fieldTypes[T any]() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			types[key] = field.Type
		}
	}
	return types
}

// With returns the change with the fixes made.
func (c Change) With(fixes ...kubelet.Fix) Change {
	if c.text == nil {
		c.text = []byte("{}")
	}
	for _, fix := range fixes {
		patch := json.RawMessage(fix.Value)
		for _, key := range slices.Backward(fix.Field) {
			patch = plainjson.Encode(object{key: patch})
		}
		// This merge keeps a null, by which a part of a file removes a field. It cannot fail on two objects.
		merge := jsonpatch.MergeMergePatches
		if c.Whole {
			merge = jsonpatch.MergePatch
		}
		c.text, _ = merge(c.text, patch)
	}
	return c
}

// UnmodelledChanges returns the fields to which the change gives a value that is not known to work on that kubelet.
func (c Change) UnmodelledChanges(present *kubelet.Setup) []kubelet.UnmodelledField {
	if len(c.digests) == 0 && !c.Whole {
		return nil
	}
	return slices.DeleteFunc(kubelet.UnmodelledFields(), func(unmodelled kubelet.UnmodelledField) bool {
		name := unmodelled.Field.String()
		digest, isStated := c.digests[name]
		staysAsItIs := !isStated && (!c.Whole || unmodelled.Field[:1].IsAmong(present.FromDropIns))
		return staysAsItIs || digest == present.Digests[name]
	})
}

// JSON returns the change as a file, with the header that a drop-in needs.
func (c Change) JSON() []byte {
	return c.With(
		kubelet.Fix{Field: kubelet.Field{"apiVersion"}, Value: strconv.Quote(configapi.SchemeGroupVersion.String())},
		kubelet.Fix{Field: kubelet.Field{"kind"}, Value: strconv.Quote(Kind)},
	).text
}
