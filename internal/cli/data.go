package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	yamlv2 "go.yaml.in/yaml/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// The formats for programs.
const (
	JSON = "json"
	YAML = "yaml"
)

// IsData reports whether the choice is a format for programs.
func (c *Choice) IsData() bool { return c.Value == JSON || c.Value == YAML }

// Encode returns the value as YAML if that is the choice, and otherwise as JSON.
func Encode[T any](format *Choice, value T) (string, error) {
	if format.Value == YAML {
		return encodeYAML(value)
	}
	data, err := json.MarshalIndent(value, "", "  ")
	return escapeUnprintable(data, jsonEscape) + "\n", err
}

// encodeYAML goes by the value's JSON tags. It reads the JSON back with the JSON decoder, which is several times as fast as
// the YAML parser that sigs.k8s.io/yaml would use.
func encodeYAML[T any](value T) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	var fields any
	if err := utiljson.Unmarshal(data, &fields); err != nil {
		return "", err
	}
	block, err := yamlv2.Marshal(fields)
	if err != nil || escapeUnprintable(block, yamlEscape) == string(block) {
		return string(block), err
	}
	// The library prints some characters raw, such as a change of direction. Flow style is YAML too, but a YAML parser
	// refuses JSON's surrogate pairs.
	flow, err := json.MarshalIndent(value, "", "  ")
	return escapeUnprintable(flow, yamlEscape) + "\n", err
}

func yamlEscape(r rune) string { return fmt.Sprintf(`\U%08x`, r) }

// escapeUnprintable spells out the characters that JSON allows and a terminal would act on.
func escapeUnprintable(text []byte, escape func(rune) string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range string(text) {
		if r == '\n' || strconv.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(escape(r))
		}
	}
	return safe.String()
}

func jsonEscape(r rune) (text string) {
	for _, unit := range utf16.AppendRune(nil, r) {
		text += fmt.Sprintf(`\u%04x`, unit)
	}
	return text
}
