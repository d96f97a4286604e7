package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/test/fixture"
)

var update = flag.Bool("update", false, "rewrite deploy/config.schema.json, and its part of the chart's schema")

type schema = map[string]any

// constraints has, by key, what the Go types cannot say.
var constraints = map[string]schema{
	"apiVersion":            {"enum": []string{APIVersion}},
	"kind":                  {"enum": []string{Kind}},
	"hostLoadPercent":       {"minimum": 1, "maximum": 100},
	"remoteMemoryPercent":   {"minimum": 1, "maximum": 100},
	"thresholdPercent":      {"minimum": 1, "maximum": 100},
	"directory":             {"pattern": "^(/|$)"},
	"informerMode":          {"enum": nrt.InformerModes()},
	"topologyManagerPolicy": {"enum": kubelet.TopologyPolicies()},
	"topologyManagerScope":  {"enum": kubelet.TopologyScopes()},
	"cpuManagerPolicy":      {"enum": podresources.CPUManagerPolicies()},
	"memoryManagerPolicy":   {"enum": podresources.MemoryManagerPolicies()},
	"expires":               {"format": "date-time"},
	"overrides":             {"maxItems": MaxOverrides},
}

// schemaWriter holds the comments on fields, by "Type.Field".
type schemaWriter map[string]string

func newSchemaWriter(t *testing.T) schemaWriter {
	w := schemaWriter{}
	files, err := filepath.Glob("*.go")
	fixture.Must(t, err)
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		fixture.Must(t, err)
		var typeName string
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.TypeSpec:
				typeName = node.Name.Name
			case *ast.Field:
				if node.Doc != nil && len(node.Names) == 1 {
					w[typeName+"."+node.Names[0].Name] = strings.Join(strings.Fields(node.Doc.Text()), " ")
				}
			}
		}
	}
	return w
}

func (w schemaWriter) of(t reflect.Type) schema {
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return w.of(reflect.TypeFor[Settings]())
	case reflect.TypeFor[metav1.Duration]():
		return schema{"type": "string", "pattern": `^([0-9.]+(ms|s|m|h))+$`}
	case reflect.TypeFor[kubelet.FindingKind]():
		return schema{"type": "string", "enum": audit.Kinds()}
	case reflect.TypeFor[cnr.ZoneType]():
		return schema{"type": []string{"string", "null"}, "examples": []cnr.ZoneType{cnr.ZoneGPU, cnr.ZoneNIC}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return w.of(t.Elem())
	case reflect.Slice:
		return schema{"type": "array", "items": w.of(t.Elem())}
	case reflect.Map:
		return schema{"type": "object", "additionalProperties": w.of(t.Elem())}
	case reflect.Struct:
		object := schema{"type": "object", "additionalProperties": false, "properties": w.properties(t)}
		if t == reflect.TypeFor[overrideEntry]() {
			object["required"] = []string{"name", "settings"}
			object["oneOf"] = []schema{
				{"required": []string{"nodeNames", "expires"}},
				{"required": []string{"nodeLabelSelector"}},
			}
		}
		return object
	default:
		return schema{
			"type": map[reflect.Kind]string{
				reflect.Bool:   "boolean",
				reflect.Int:    "integer",
				reflect.String: "string",
			}[t.Kind()],
		}
	}
}

func (w schemaWriter) properties(t reflect.Type) schema {
	properties := schema{}
	for field := range t.Fields() {
		if field.Anonymous {
			maps.Copy(properties, w.properties(field.Type))
			continue
		}
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := w.of(field.Type)
		maps.Copy(property, constraints[key])
		if comment := w[t.Name()+"."+field.Name]; comment != "" {
			property["description"] = strings.Replace(comment, field.Name, key, 1)
		}
		properties[key] = property
	}
	return properties
}

func schemaPath() string { return fixture.Path("deploy", "config.schema.json") }

func TestSchemaIsCurrent(t *testing.T) {
	root := newSchemaWriter(t).of(reflect.TypeFor[document]())
	root["$schema"], root["title"], root["required"] = "http://json-schema.org/draft-07/schema#", Kind, []string{
		"apiVersion",
		"kind",
	}
	text, err := json.MarshalIndent(root, "", "  ")
	fixture.Must(t, err)
	checkGenerated(t, schemaPath(), append(text, '\n'))
}

// With this, Helm refuses a misspelt setting before any agent meets it.
func TestTheChartsSchemaIsCurrent(t *testing.T) {
	settings := schemaWriter{}.of(reflect.TypeFor[document]())
	delete(settings["properties"].(schema), "apiVersion")
	delete(settings["properties"].(schema), "kind")
	// The chart mounts this directory, so it asks for more than the agent does.
	plugins := settings["properties"].(schema)["plugins"].(schema)
	plugins["properties"].(schema)["directory"].(schema)["pattern"] = "^(/[^/]+)*$"
	path, line := fixture.Path("deploy", "chart", "values.schema.json"), regexp.MustCompile(`(?m)^    "config": .*$`)
	text := fixture.Read(t, path)
	if !line.Match(text) {
		t.Fatalf("%s has no line for config", path)
	}
	checkGenerated(t, path, line.ReplaceAllLiteral(text, fmt.Appendf(nil, `    "config": %s,`, plainjson.Encode(settings))))
}

func checkGenerated(t *testing.T, path string, want []byte) {
	if *update {
		fixture.Must(t, os.WriteFile(path, want, 0o644))
	}
	if !bytes.Equal(want, fixture.Read(t, path)) {
		t.Errorf("%s is stale: run go test ./internal/config -update", path)
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	var shipped spec.Schema
	fixture.Must(t, json.Unmarshal(fixture.Read(t, schemaPath()), &shipped))
	texts := map[string]bool{
		fullText(t):                                                    true,
		head + "taint: {}":                                             false,
		head + "findings: {silenced: [Nope]}":                          false,
		head + "fingerprint: {informerMode: Shared}":                   true,
		head + "fingerprint: {informerMode: shared}":                   false,
		head + "kubeletFlags: {topologyManagerPolicy: SingleNUMANode}": false,
		head + "kubeletFlags: {topologyManagerScope: node}":            false,
		head + "kubeletFlags: {cpuManagerPolicy: Static}":              false,
		head + "kubeletFlags: {memoryManagerPolicy: static}":           false,
		head + "findings: {hostLoadPercent: 0}":                        false,
		head + "findings: {hostLoadPercent: 5, expectIsolation: true}": true,
		head + "findings: {remoteMemoryPercent: 0}":                    false,
		overrideOf("name: x, nodeNames: [a], settings: {}"):            false,
	}
	manual := string(fixture.Read(t, fixture.Path("docs", "reference", "configuration.md")))
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		texts[head+strings.Replace(example[1], head, "", 1)] = true
	}
	for text, valid := range texts {
		var value any
		fixture.Must(t, yaml.Unmarshal([]byte(text), &value))
		_, parseErr := Parse([]byte(text))
		if schemaErr := validate.AgainstSchema(
			&shipped,
			value,
			strfmt.Default,
		); (schemaErr == nil) != valid ||
			(parseErr == nil) != valid {
			t.Errorf("%s\nthe schema says %v, and the parser %v", text, schemaErr, parseErr)
		}
	}
}
