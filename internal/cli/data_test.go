package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestOthersTextStaysTextAndReadsBack(t *testing.T) {
	const hostile = "x\x1b[2J\u009b\u202e\U000e0001y"
	for _, format := range []string{JSON, YAML} {
		text, err := Encode(&Choice{Value: format}, hostile)
		var back string
		if err == nil && format == JSON {
			err = json.Unmarshal([]byte(text), &back)
		} else if err == nil {
			err = yaml.Unmarshal([]byte(text), &back)
		}
		if err != nil || back != hostile || strings.ContainsAny(text, "\x1b\u009b\u202e\U000e0001") {
			t.Errorf("%s: got %q, which reads back as %q: %v", format, text, back, err)
		}
	}
}
