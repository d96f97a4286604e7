package kubelet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/words"
)

// Field is a place in a KubeletConfiguration: a top-level key, and then any keys below it.
type Field []string

// String quotes a key that is not plain, such as memory.available.
func (f Field) String() string {
	var text string
	for _, key := range f {
		if strings.ContainsFunc(key, needsQuotes) {
			text += "[" + quote(key) + "]"
		} else {
			text += "." + shorten(key)
		}
	}
	return strings.TrimPrefix(text, ".")
}

// IsAmong reports whether one of the fields is the same.
func (f Field) IsAmong(fields []Field) bool {
	return slices.ContainsFunc(fields, func(other Field) bool { return slices.Equal(f, other) })
}

// ValueIn returns the field's JSON, or nil if the document leaves it out. Below a key that is null, it is null too.
func (f Field) ValueIn(document []byte) json.RawMessage {
	for _, key := range f {
		var members map[string]json.RawMessage
		if json.Unmarshal(document, &members) != nil {
			return nil
		}
		if members == nil {
			return document
		}
		document = members[key]
	}
	return document
}

func needsQuotes(char rune) bool {
	return char <= ' ' || char > '~' || strings.ContainsRune(`."[]`, char)
}

// StartFault is a kind of mistake in the settings.
type StartFault string

// The kinds of mistake for which a kubelet does not start.
const (
	// Undecodable means that a file is not YAML, or that a field has a value of the wrong type.
	Undecodable StartFault = "Undecodable"
	// InvalidValue means that no kubelet of this version takes the value, whatever else is set.
	InvalidValue StartFault = "InvalidValue"
	// UnknownName means that this version has no such feature gate, option, resource or signal.
	UnknownName StartFault = "UnknownName"
	// FeatureGateOff means that the field needs a feature gate that is off.
	FeatureGateOff StartFault = "FeatureGateOff"
	// Conflict means that the field cannot be as it is beside some other field.
	Conflict StartFault = "Conflict"
	// WrongSum means that reservedMemory does not add up to what the node reserves.
	WrongSum StartFault = "WrongSum"
	// WrongForHost means that the value does not suit this machine or its kernel.
	WrongForHost StartFault = "WrongForHost"
)

// StartError is one reason for which a kubelet exits instead of starting.
type StartError struct {
	Fault StartFault `json:"fault"`
	// Field is empty if a file is at fault as a whole.
	Field Field `json:"field,omitempty"`
	// Expected and Seen are phrases, such as `memoryManagerPolicy to be None or Static` and `"static"`.
	Expected string `json:"expected"`
	Seen     string `json:"seen"`
	// Fix is nil where it cannot be worked out what the user meant.
	Fix *Fix `json:"fix,omitempty"`
	// Uncertain is set if the kubelet may start all the same: because the error rests on a field that is left out,
	// which a flag may set, or on a list of names that another build of the kubelet may have added to.
	Uncertain bool `json:"uncertain,omitempty"`
}

func (e StartError) Error() string { return "expected " + e.Expected + ", seen " + e.Seen }

// Fix is a change of one field that ends a StartError. The field need not be the error's own.
type Fix struct {
	Field Field `json:"field"`
	// Value is JSON, and so YAML too. It is null if the field should go.
	Value string `json:"value"`
}

const nullJSON = "null"

func setTo[T any](value T, field ...string) *Fix {
	return &Fix{Field: field, Value: compactJSON(value)}
}

func compactJSON[T any](value T) string { return strings.TrimSpace(string(plainjson.Encode(value))) }

func removal(field ...string) *Fix { return &Fix{Field: field, Value: nullJSON} }

// String is an instruction: `set memoryManagerPolicy to "Static"`.
func (f Fix) String() string {
	if f.Value == nullJSON {
		return "remove " + f.Field.String()
	}
	return fmt.Sprintf("set %s to %s", f.Field, f.Value)
}

// maxQuoted bounds how much of a user's text a message repeats.
const maxQuoted = 60

func shorten[T ~string](text T) string { return fmt.Sprintf("%.*s", maxQuoted, text) }

func quote[T ~string](text T) string { return strconv.Quote(shorten(text)) }

// anyOf joins choices: `a, b or c`.
func anyOf[T ~string](choices []T) string {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// Intended returns the choice from which the text differs only in case and in what separates its words, or else the
// only one of which it is a misspelling.
func Intended[T ~string](text T, choices []T) (choice T, found bool) {
	if choice, found := onlyMatch(text, choices, strings.EqualFold); found {
		return choice, true
	}
	return onlyMatch(text, choices, words.IsMisspelling)
}

// intendedValue is Intended, and also takes the start of a value, such as single-numa.
func intendedValue[T ~string](text T, choices []T) (choice T, found bool) {
	if choice, found := Intended(text, choices); found {
		return choice, true
	}
	const shortestStart = 4
	return onlyMatch(text, choices, func(text, choice string) bool {
		return len(text) >= shortestStart && strings.HasPrefix(choice, text)
	})
}

// onlyMatch compares in lower case, and without what separates words.
func onlyMatch[T ~string](text T, choices []T, matches func(text, choice string) bool) (only T, found bool) {
	separators := strings.NewReplacer("-", "", "_", "", " ", "")
	bare := func(word T) string { return strings.ToLower(separators.Replace(string(word))) }
	bareText := bare(text)
	matching := slices.DeleteFunc(slices.Clone(choices), func(choice T) bool { return !matches(bareText, bare(choice)) })
	if len(matching) != 1 {
		return "", false
	}
	return matching[0], true
}
