package cnr_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/test/fixture"
)

func TestJSONIsWrittenBackUnchanged(t *testing.T) {
	for name, text := range map[string]string{
		"an old taint":         `"spec":{"taints":[{"effect":"NoScheduleForReclaimedTasks"}]},"status":{"topologyPolicy":"none"}`,
		"an empty policy":      `"spec":{},"status":{"topologyPolicy":""}`,
		"empty resource maps":  `"spec":{},"status":{"topologyZone":[{"type":"Numa","name":"0","resources":{"allocatable":{},"capacity":{}}}],"topologyPolicy":"None"}`,
		"a timeless condition": `"spec":{},"status":{"topologyPolicy":"None","conditions":[{"type":"T","status":"True"}]}`,
	} {
		text = `{"metadata":{},` + text + `}`
		var object cnr.CustomNodeResource
		fixture.Must(t, json.Unmarshal([]byte(text), &object))
		if got, err := json.Marshal(object.DeepCopy()); err != nil || string(got) != text {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, text)
		}
	}
}

type crdSchema struct {
	Type                 string
	Enum, Required       []string
	Properties           map[string]*crdSchema
	Items                *crdSchema
	AdditionalProperties *crdSchema
	KeepsAll             bool `json:"x-kubernetes-preserve-unknown-fields"`
}

func schemaPaths(t *testing.T, file string) map[string]*crdSchema {
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema *crdSchema }
			}
		}
	}
	fixture.Must(t, yaml.Unmarshal(fixture.Read(t, file), &crd))
	paths := map[string]*crdSchema{}
	var visit func(path string, s *crdSchema)
	visit = func(path string, s *crdSchema) {
		if s == nil {
			return
		}
		paths[path] = s
		visit(path+"[]", s.Items)
		visit(path+".*", s.AdditionalProperties)
		for name, property := range s.Properties {
			visit(path+"."+name, property)
		}
	}
	visit("", crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	return paths
}

func TestCRDStoresWhatUpstreamsDoes(t *testing.T) {
	theirs := schemaPaths(t, fixture.Corpus(t, "upstream-crds", "cnr-head.yaml"))
	ours := schemaPaths(t, fixture.Path("deploy", "chart", "files", "cnr.yaml"))
	if theirs[".status.topologyZone[].allocations[].requests.*"] == nil {
		t.Fatal("upstream's schema was not read")
	}
	for _, path := range slices.Sorted(maps.Keys(theirs)) {
		their, our := theirs[path], ours[path]
		switch {
		case our == nil:
			t.Errorf("%s is missing", path)
		case our.Type != their.Type || our.KeepsAll != their.KeepsAll || !slices.Equal(our.Enum, their.Enum):
			t.Errorf("%s is %+v, and upstream's %+v", path, our, their)
		case slices.ContainsFunc(our.Required, func(name string) bool { return !slices.Contains(their.Required, name) }):
			t.Errorf("%s requires %v, and upstream's only %v", path, our.Required, their.Required)
		}
		delete(ours, path)
	}
	for path := range ours {
		t.Errorf("%s would be lost under upstream's CRD", path)
	}
}
