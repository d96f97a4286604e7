package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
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
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return "", err
	}
	if format.Value != YAML {
		return escapeUnprintable(data, jsonEscape) + "\n", nil
	}
	// The YAML parser refuses both raw control characters and JSON's surrogate pairs.
	flow := escapeUnprintable(data, yamlEscape) + "\n"
	block, err := yaml.JSONToYAML([]byte(flow))
	// The library prints some characters raw, such as a change of direction. Flow style is YAML too.
	if escapeUnprintable(block, yamlEscape) != string(block) {
		return flow, err
	}
	return string(block), err
}

func yamlEscape(r rune) string { return fmt.Sprintf(`\U%08x`, r) }

// escapeUnprintable spells out the characters that JSON allows and a terminal would act on.
func escapeUnprintable(text []byte, escape func(rune) string) string {
	var safe strings.Builder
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
