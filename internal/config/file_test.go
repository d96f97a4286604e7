package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/numascout/numascout/test/fixture"
)

const head = "apiVersion: " + APIVersion + "\nkind: " + Kind + "\n"

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func mustParse(t *testing.T, text string) *File {
	t.Helper()
	file, err := Parse([]byte(text))
	fixture.Must(t, err)
	return file
}

func fullText(tb testing.TB) string { return string(fixture.Read(tb, "testdata/full.yaml")) }

func TestFileAsEditorsSaveIt(t *testing.T) {
	clean := fullText(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).
		NewEncoder().
		String(strings.ReplaceAll(clean, "\n", "\r\n"))
	fixture.Must(t, err)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\uFEFF" + clean,
		"UTF-16":           utf16,
		"no final newline": strings.TrimSpace(clean),
		"trailing spaces":  strings.ReplaceAll(clean, "\n", "  \n"),
		"document markers": "# yaml-language-server: $schema=config.schema.json\n---\n" + clean + "---\n# nothing more\n",
		"yes and off":      strings.NewReplacer("true", "yes", "false", "off").Replace(clean),
		"another spelling": strings.NewReplacer("90s", "1m30s", "2099-01-31T18:00:00Z", `"2099-01-31 19:00:00+01:00"`,
			"Stranded, SharedCore", "SharedCore, Stranded, SharedCore").Replace(clean),
	} {
		file, err := Parse([]byte(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		got, _ := file.Resolve("worker-7", nil, now)
		want, _ := mustParse(t, clean).Resolve("worker-7", nil, now)
		if diff := cmp.Diff(want, got); diff != "" || got.Settings.Hash() != want.Settings.Hash() {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEmptySectionsMeanTheDefaults(t *testing.T) {
	for _, text := range []string{head, head + "objects:\ndeviceZones: {}\nfindings: {silenced: []}\noverrides:\n",
		`{"apiVersion": "numascout.dev/v1alpha1", "kind": "AgentConfiguration"}`} {
		if got, err := mustParse(
			t,
			text,
		).Resolve("n", nil, now); err != nil ||
			got.Settings.Hash() != Defaults().Hash() {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func overrideOf(entry string) string { return head + "overrides: [{" + entry + "}]" }

var badFiles = []struct{ text, want string }{
	{"", "start it with `apiVersion"},
	{"- a list", "start it with `apiVersion"},
	{"apiVersion: v1\nkind: ConfigMap\ndata: {}", `kind "ConfigMap"`},
	{head + "taint: {}", `unknown field "taint"`},
	{head + "taints: {Drift: false}", `unknown field "taints.Drift"`},
	{head + "taints:\ndrift: false", `unknown field "drift"`},
	{head + "taints: {}\ntaints: {}", `line 4: key "taints" already set`},
	{head + "taints:\n\tdrift: false", "indent with spaces"},
	{head + "# caf\xe9\n", "save it as UTF-8"},
	{head + "---\ntaints: {drift: false}", "one YAML document"},
	{head + `taints: {drift: "false"}`, "taints.drift has a YAML string: give true or false"},
	{head + "findings: {remoteMemoryPercent: 10%}", "findings.remoteMemoryPercent has a YAML string"},
	{head + "findings: {remoteMemoryPercent: 0.1}", "give a whole number"},
	{head + "findings: {remoteMemoryPercent: 0}", "from 1 to 100"},
	{head + "findings: {silenced: Stranded}", "give a list"},
	{head + `findings: {silenced: ["Str\e[2Janded"]}`, `"Str\x1b[2Janded", which is no kind`},
	{head + "nodeMetrics: {thresholdPercent: 101}", "from 1 to 100"},
	{head + "nodeMetrics: {minInterval: 60}", "nodeMetrics.minInterval"},
	{head + "nodeMetrics: {minInterval: 1 minute}", "a duration such as"},
	{head + "nodeMetrics: {minInterval: -1s}", "1s or more"},
	{head + "deviceZones: {gpu: GPU}", `"gpu", which is no device plugin's`},
	{head + "deviceZones: {a.com/b: numa}", "cannot be the type"},
	{head + "plugins: {directory: plugins}", "absolute path"},
	{head + "plugins: {priorities: {a b: 1}}", `"a b"`},
	{overrideOf("nodeLabelSelector: a, settings: {}"), "give it a name"},
	{overrideOf("name: x, settings: {}"), "either nodeNames or"},
	{overrideOf("name: x, nodeNames: [a], nodeLabelSelector: a, settings: {}"), "either nodeNames or"},
	{overrideOf("name: x, nodeNames: [a], settings: {}"), `overrides[0] "x": expires is ""`},
	{overrideOf("name: x, nodeNames: [a], expires: 2030-01-31, settings: {}"), "a time with its zone"},
	{
		overrideOf("name: x, nodeNames: [a], expires: '2030-01-31T18:00:00Z', priority: 0, settings: {}"),
		"remove priority",
	},
	{overrideOf("name: x, nodeNames: [A b], expires: '2030-01-31T18:00:00Z', settings: {}"), `"A b"`},
	{overrideOf("name: x, nodeLabelSelector: a, expires: '2030-01-31T18:00:00Z', settings: {}"), "remove expires"},
	{overrideOf("name: x, nodeLabelSelector: a in b, settings: {}"), "does not parse"},
	{overrideOf("name: x, nodeLabelSelector: {a: b}, settings: {}"), "overrides.nodeLabelSelector has a YAML object"},
	{overrideOf("name: x, nodeLabelSelector: a"), "no settings"},
	{overrideOf("name: x, nodeLabelSelector: a, taints: {}"), `"overrides[0].taints"`},
	{
		overrideOf("name: x, nodeLabelSelector: a, settings: {overrides: []}"),
		`overrides[0] "x": settings: unknown field "overrides"`,
	},
	{overrideOf("name: x, nodeLabelSelector: a, settings: {findings: {silenced: [Nope]}}"), `"Nope"`},
	{
		overrideOf("name: x, nodeLabelSelector: a, settings: {}}, {name: x, nodeLabelSelector: b, settings: {}"),
		`two overrides are called "x"`,
	},
	{overrideOf(strings.Repeat("}, {", MaxOverrides)), "keep to 256"},
	{head + strings.Repeat("#", MaxFileBytes), "larger than 256 KiB"},
	{head + "a: &a " + strings.Repeat("x", 100<<10) + "\nb: [" + strings.Repeat("*a,", 30<<10) + "]", "aliases expand"},
	{head + "a: " + strings.Repeat("[", 100<<10), "not YAML"},
}

func TestBadFileIsRefusedInOneLine(t *testing.T) {
	for _, test := range badFiles {
		_, err := Parse([]byte(test.text))
		if message := fmt.Sprint(err); !strings.Contains(message, test.want) || strings.ContainsAny(message, "\n\x1b") {
			t.Errorf("%.150q: got %q, want %q", test.text, message, test.want)
		}
	}
}

func TestLoadNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	fixture.Write(t, filepath.Join(dir, "bad.yaml"), []byte(head+"nope: 1"))
	for _, path := range []string{dir, filepath.Join(dir, "missing.yaml"), filepath.Join(dir, "bad.yaml")} {
		if _, err := Load(path); !strings.Contains(fmt.Sprint(err), path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fullText(f))
	for _, test := range badFiles {
		if len(test.text) < 1000 {
			f.Add(test.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse([]byte(text))
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\r\x1b") {
				t.Errorf("the message is not plain text: %q", err)
			}
			return
		}
		_, _ = file.Review(now)
		if resolved, err := file.Resolve("worker-7", nil, now); err == nil {
			fixture.Must(t, resolved.Settings.validate())
		}
	})
}
