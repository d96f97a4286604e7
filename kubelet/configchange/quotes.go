package configchange

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	configapi "k8s.io/kubelet/config/v1beta1"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// mendQuotes mends the commonest slips: quotes that are missing, as in cpu: 1, or too many, as in maxPods: "200".
func (c *Change) mendQuotes(fields object) {
	types := fieldTypes[configapi.KubeletConfiguration]()
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var members object
		switch wanted := types[key]; {
		case wanted == nil:
		case wanted.Kind() != reflect.Map:
			fields[key] = c.withRightQuotes(fields[key], wanted, key)
		case json.Unmarshal(fields[key], &members) == nil:
			for _, name := range slices.Sorted(maps.Keys(members)) {
				members[name] = c.withRightQuotes(members[name], wanted.Elem(), key, name)
			}
			fields[key] = plainjson.Encode(members)
		}
	}
}

// withRightQuotes notes a fault if it changes the value.
func (c *Change) withRightQuotes(value json.RawMessage, wanted reflect.Type, field ...string) json.RawMessage {
	if wanted.Kind() == reflect.Pointer {
		wanted = wanted.Elem()
	}
	seen := fmt.Sprintf("%.60s", value)
	unquoted := bytes.Trim(value, `"`)
	isQuoted := value[0] == '"'
	isNumberOrBoolean := !bytes.ContainsAny(value[:1], `"{[n`)

	var mended, expected string
	switch kind := wanted.Kind(); {
	case kind == reflect.String && isNumberOrBoolean:
		mended, expected = strconv.Quote(seen), "a string, in quotes"
	case kind != reflect.String && isQuoted && isScalarOf(wanted, unquoted):
		mended, expected = string(unquoted), typeInWords(wanted)
	default:
		return value
	}
	c.faults = append(c.faults, kubelet.StartError{
		Fault: kubelet.Undecodable, Field: field, Expected: kubelet.Field(field).String() + " to be " + expected,
		Seen: seen, Fix: &kubelet.Fix{Field: field, Value: mended},
	})
	return json.RawMessage(mended)
}

// isScalarOf reports whether the text is a boolean or a number of that type.
func isScalarOf(t reflect.Type, text []byte) bool {
	value := reflect.New(t)
	isScalar := t.Kind() == reflect.Bool || value.Elem().CanInt() || value.Elem().CanFloat()
	return isScalar && !bytes.Contains(text, []byte("null")) && json.Unmarshal(text, value.Interface()) == nil
}
