package quantity

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

type Inlined struct {
	Limits corev1.ResourceList `json:"limits"`
}

type sample struct {
	Inlined `json:",inline"`
	Name    string             `json:"name"`
	Size    *resource.Quantity `json:"size"`
	Parts   []sample           `json:"parts"`
}

// Each has the place of the first fault, and the text once it is tamed.
var samples = []struct{ text, place, tamed string }{
	{text: `{"name": "1e100", "size": "1e3", "limits": {"cpu": null}, "other": "1e-999999999"}`},
	{`{"size": "lots"}`, "size", ""},
	{`{"size": "1e-999999999"}`, "size", `{"size": "1e-99"}`},
	{`{"SIZE": 1E+999999999 , "name": "1e100"}`, "SIZE", `{"SIZE": "1e99" , "name": "1e100"}`},
	{"{\"size\": \"\u00a01e-999999999\u00a0\"}", "size", `{"size": "1e-99"}`},
	{`{"size": "` + strings.Repeat("9", 1<<20) + `"}`, "size", `{"size": "1e99"}`},
	{`{"limits": {"a": ".1e-999999999", "a": 1}}`, "limits.a", `{"limits": {"a": "1e-99", "a": 1}}`},
	{
		`{"name": [1e999], "parts": [{}, {"size": 1e999}, {"size": 1e999}]}`,
		"parts[1].size",
		`{"name": [1e999], "parts": [{}, {"size": "1e99"}, {"size": "1e99"}]}`,
	},
}

func TestBadQuantitiesAreNamedAndSlowOnesTamed(t *testing.T) {
	for _, c := range samples {
		if err := Unmarshal(
			[]byte(c.text),
			&sample{},
		); (err == nil) != (c.place == "") ||
			err != nil && !strings.HasPrefix(err.Error(), c.place+": ") {
			t.Errorf("%.80s: got %v, want the place %q", c.text, err, c.place)
		}
		if c.tamed == "" {
			c.tamed = c.text
		}
		if got := string(Tame[sample]([]byte(c.text))); got != c.tamed {
			t.Errorf("%.80s is tamed as %.80s", c.text, got)
		}
	}
}

func TestUIDsAreNotTakenForNumbers(t *testing.T) {
	if mayBeSlow([]byte(`"default/web/16e407fa-5e144-4988-bd53-3108e4511234"`)) {
		t.Error("every large object would be walked")
	}
}

func FuzzTame(f *testing.F) {
	for _, c := range samples {
		if len(c.text) < 1000 {
			f.Add([]byte(c.text))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		tamed := Tame[sample](text)
		if json.Valid(text) != json.Valid(tamed) {
			t.Fatalf("%q became %q", text, tamed)
		}
		// The fuzzer reports a call that stalls.
		var screened, plain sample
		if Unmarshal(text, &screened) == nil && json.Unmarshal(tamed, &plain) != nil {
			t.Errorf("%q is accepted, and %q is not", text, tamed)
		}
		_ = json.Unmarshal(tamed, &plain)
		_ = fmt.Sprint(plain.Size)
	})
}
