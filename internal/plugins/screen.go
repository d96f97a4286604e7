package plugins

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/numascout/numascout/api/quantity"
)

const (
	// maxNesting is well above what maxZoneDepth allows, so that zones get the clearer message.
	maxNesting        = 64
	maxQuantityLength = 40
)

// screen refuses JSON that would be slow to decode as a T.
func screen[T any](text []byte) error {
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	for depth := 0; ; {
		token, err := tokens.Token()
		if err != nil {
			return fmt.Errorf("it is not JSON: %w", err)
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if depth > maxNesting {
			return fmt.Errorf("it is nested deeper than %d levels", maxNesting)
		}
		if depth == 0 {
			return quantity.Check[T](text, maxQuantityLength)
		}
	}
}
