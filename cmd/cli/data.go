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
	data, err = yaml.JSONToYAML([]byte(escapeUnprintable(data, func(r rune) string { return fmt.Sprintf(`\U%08x`, r) })))
	return string(data), err
}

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
