package plugins

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/numascout/numascout/api/cnr"
)

const (
	// maxNesting is well above what maxZoneDepth allows, so that zones get the clearer message.
	maxNesting        = 64
	maxQuantityLength = 40
)

// screen refuses JSON that would be slow to decode: parsing a quantity such as 1e-999999999
// takes minutes.
func screen(text []byte) error {
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	return screenValue(tokens, "", "", 0)
}

// screenValue reads the value of key, which is a member of the value of outer.
func screenValue(tokens *json.Decoder, outer, key string, depth int) error {
	token, err := tokens.Token()
	if err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	opening, nested := token.(json.Delim)
	switch {
	case !nested && isQuantity(outer, key):
		return screenQuantity(fmt.Sprint(token))
	case !nested:
		return nil
	case depth == maxNesting:
		return fmt.Errorf("it is nested deeper than %d levels", maxNesting)
	}
	for tokens.More() {
		var member json.Token = ""
		if opening == '{' {
			if member, err = tokens.Token(); err != nil {
				return fmt.Errorf("it is not JSON: %w", err)
			}
		}
		if err := screenValue(tokens, key, fmt.Sprint(member), depth+1); err != nil {
			return err
		}
	}
	if _, err := tokens.Token(); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	return nil
}

func isQuantity(outer, key string) bool {
	switch outer {
	case "allocatable", "capacity", "requests", "minAllocatable", "maxAllocatable", "genericUsage", "usage":
		return true
	}
	return key == "propertyQuantity"
}

func screenQuantity(text string) error {
	if len(text) > maxQuantityLength || cnr.HasLongExponent([]byte(text)) {
		return fmt.Errorf("%.40q is not a quantity of a sensible size", text)
	}
	return nil
}
