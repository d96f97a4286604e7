package documents

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// ExplainWrongType words a value of the wrong type in the terms of YAML, where the decoder uses those of Go. prefix
// is the path of what was decoded.
func ExplainWrongType(err error, prefix string) error {
	if notATime, isOfTime := errors.AsType[*time.ParseError](err); isOfTime {
		return fmt.Errorf("%.60q is not a time: write it like 2026-01-05T09:00:00Z", notATime.Value)
	}
	wrong, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	if !isWrongType {
		return err
	}
	found, _, _ := strings.Cut(wrong.Value, " ")
	isScalar := found == "number" || found == "bool"
	var advice string
	switch wanted := wrong.Type.Kind(); {
	case wanted == reflect.String && isScalar:
		advice = "it must be text: put the value in quotes"
	case wanted == reflect.String:
		advice = "it must be text"
	case wanted == reflect.Bool:
		advice = "it must be true or false, without quotes"
	case wanted == reflect.Slice:
		advice = "it must be a list, with a dash before each item"
	case wanted == reflect.Struct || wanted == reflect.Map:
		advice = "it must be a mapping of keys to values: check its indentation and dashes"
	case found == "number":
		advice = fmt.Sprintf("it must be a whole number that fits in %d bits", wrong.Type.Size()*8)
	default:
		advice = "it must be a whole number, without quotes"
	}
	return fmt.Errorf("%.200s: %s", strings.TrimSuffix(prefix+wrong.Field, "."), advice)
}
