package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	yamlstream "go.yaml.in/yaml/v2"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// toJSON converts the file's one YAML document.
func toJSON(data []byte) ([]byte, error) {
	if err := checkDocuments(data); err != nil {
		return nil, err
	}
	text, err := yaml.YAMLToJSONStrict(data)
	if err != nil {
		return nil, syntaxError(err)
	}
	return text, nil
}

// checkDocuments refuses what the conversion would get wrong: it ignores every document but the
// first, and spells out aliases however large they grow. The library bounds how many nodes the aliases add, but not
// their bytes, so a long string that is named often would take gigabytes.
func checkDocuments(data []byte) error {
	stream := yamlstream.NewDecoder(bytes.NewReader(data))
	for index := 0; ; index++ {
		var document any
		switch err := stream.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return syntaxError(err)
		case index > 0 && document != nil:
			return errors.New("the file goes on after a line of ---: keep one YAML document in it")
		case expandedSize(document) > MaxFileBytes:
			return fmt.Errorf("the file's aliases expand to more than %d KiB: use fewer", MaxFileBytes>>10)
		}
	}
}

func expandedSize(value any) (size int) {
	switch value := value.(type) {
	case string:
		size = len(value)
	case []any:
		for _, item := range value {
			size += expandedSize(item)
		}
	case map[any]any:
		for key, item := range value {
			size += expandedSize(key) + expandedSize(item)
		}
	}
	return max(size, 1)
}

func syntaxError(err error) error {
	if repeats := new(yamlstream.TypeError); errors.As(err, &repeats) {
		return fmt.Errorf("%.200s: give each key once", repeats.Errors[0])
	}
	return fmt.Errorf(
		"the file is not YAML (%.200q): save it as UTF-8 and indent with spaces",
		strings.TrimPrefix(err.Error(), "yaml: "),
	)
}

// decodeOver sets the fields that the JSON has, and leaves the others as they are.
func decodeOver[T any](into *T, text []byte) error {
	unknown, err := strictjson.UnmarshalStrict(text, into)
	if wrong := new(json.UnmarshalTypeError); errors.As(err, &wrong) {
		key := strings.TrimPrefix(wrong.Field, "Settings.")
		if key == "" {
			key = "the top level"
		}
		return fmt.Errorf("%s has a YAML %.60s: give %s", key, wrong.Value, describe(wrong.Type))
	} else if err != nil {
		// No other key has a type that parses its own text.
		return fmt.Errorf("nodeMetrics.minInterval: %.100s: give a duration such as 90s or 5m", err.Error())
	}
	if len(unknown) > 0 {
		return fmt.Errorf(
			"%.200s: check its spelling, case and indentation against docs/reference/configuration.md",
			unknown[0].Error(),
		)
	}
	return nil
}

func describe(wanted reflect.Type) string {
	switch wanted.Kind() {
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Int:
		return "a whole number, without quotes"
	case reflect.String:
		return "text"
	case reflect.Slice:
		return "a list"
	default:
		return "keys and values"
	}
}
