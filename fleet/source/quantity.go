package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/api/cnr"
)

// ParseQuantity is resource.ParseQuantity with bounded work and a message that shows the way.
func ParseQuantity(text string) (resource.Quantity, error) {
	const maxLength = 64
	if len(text) <= maxLength && !cnr.HasLongExponent([]byte(text)) {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			return quantity, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.40q is not a quantity: write it like 2, 500m, 16Gi or 16G", text)
}

// decode is json.Unmarshal that names the place of a bad quantity.
func decode[T any](raw json.RawMessage, into *T) error {
	if cnr.HasLongExponent(raw) {
		if err := checkQuantities[T](raw); err != nil {
			return err
		}
	}
	if err := json.Unmarshal(raw, into); err != nil {
		return cmp.Or(checkQuantities[T](raw), err)
	}
	return nil
}

// checkQuantities parses each value that T would take as a Quantity, whose own errors name no place.
func checkQuantities[T any](raw json.RawMessage) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return err
	}
	return checkValue(tree, reflect.TypeFor[T](), "")
}

func checkValue(value any, kind reflect.Type, path string) error {
	fields, _ := value.(map[string]any)
	switch {
	case value == nil:
	case kind == reflect.TypeFor[resource.Quantity]():
		if _, err := ParseQuantity(strings.TrimSpace(fmt.Sprint(value))); err != nil {
			return fmt.Errorf("%s: %w", path[1:], err)
		}
	case kind.Kind() == reflect.Pointer:
		return checkValue(value, kind.Elem(), path)
	case kind.Kind() == reflect.Slice:
		items, _ := value.([]any)
		for i, item := range items {
			if err := checkValue(item, kind.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case kind.Kind() == reflect.Map || kind.Kind() == reflect.Struct:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if member := memberType(kind, key); member != nil {
				if err := checkValue(fields[key], member, path+"."+key); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func memberType(kind reflect.Type, key string) reflect.Type {
	if kind.Kind() == reflect.Map {
		return kind.Elem()
	}
	for _, field := range reflect.VisibleFields(kind) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); strings.EqualFold(name, key) {
			return field.Type
		}
	}
	return nil
}
