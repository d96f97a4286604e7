package plugins

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/numascout/numascout/api/cnr"
	api "github.com/numascout/numascout/api/reporterplugin"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fakeplugin"
	"github.com/numascout/numascout/test/fixture"
)

func wireOf(tb testing.TB, pairs ...string) []byte {
	tb.Helper()
	wire, err := proto.Marshal(fakeplugin.Answer(pairs...))
	fixture.Must(tb, err)
	return wire
}

func nestedZones(depth int) string {
	return strings.Repeat(`[{"type":"T","name":"n","children":`, depth) + "null" + strings.Repeat("}]", depth)
}

var goodAnswers = map[string]struct {
	fields       []string
	spec, status string
}{
	"null everywhere": {fields: []string{
		"Metadata.Labels",
		"null",
		"Metadata.Annotations",
		"null",
		"Spec.Taints",
		"null",
		"Spec.NodeResourceProperties",
		"null",
		"Status.Resources",
		"null",
		"Status.TopologyZone",
		"null",
		"Status.Conditions",
		"null",
		"Status.NodeMetricStatus",
		"null",
		"Status.TopologyPolicy",
		"null",
	}},
	"a policy is read and dropped": {fields: []string{"Status.TopologyPolicy", `"NumericPodLevel"`}},
	"a nameless property is dropped, and a quantity may be -1": {
		fields: []string{
			"Spec.NodeResourceProperties",
			`[{"propertyName":""},{"propertyName":"nbw","propertyQuantity":"-1"}]`,
		},
		spec: `"nodeResourceProperties":[{"propertyName":"nbw","propertyQuantity":"-1"}]`,
	},
	"an old taint is translated": {
		fields: []string{"Spec.Taints", `[{"key":"a/b","effect":"NoScheduleForReclaimedTasks"}]`},
		spec:   `"taints":[{"key":"a/b","effect":"NoSchedule","qosLevel":"reclaimed_cores"}]`,
	},
	"times are the reporter's": {
		fields: []string{
			"Spec.Taints",
			`[{"key":"k","effect":"NoExecute","qosLevel":"shared_cores","timeAdded":"2030-01-01T00:00:00Z"}]`,
			"Status.Conditions",
			`[{"type":"Cool","status":"True","lastHeartbeatTime":"2030-01-01T00:00:00Z"}]`,
		},
		spec:   `"taints":[{"key":"k","effect":"NoExecute","qosLevel":"shared_cores"}]`,
		status: `,"conditions":[{"type":"Cool","status":"True"}]`,
	},
	"a field that comes twice is combined": {
		fields: []string{
			"Status.TopologyZone",
			`[{"type":"Fan","name":"0","attributes":[{"name":"serial","value":"12e34567"}]}]`,
			"Status.TopologyZone",
			`[{"type":"Fan","name":"0","attributes":[{"name":"serial","value":"late"},{"name":"rpm","value":"9"}]}]`,
		},
		status: `"topologyZone":[{"type":"Fan","name":"0","attributes":[{"name":"rpm","value":"9"},{"name":"serial","value":"12e34567"}]}],`,
	},
	"packages and pools are carried": {
		fields: []string{
			"Status.Resources",
			`{"allocatable":{"a/b":4000},"resourcePackages":[{"packageName":"p"}],"resourcePools":[{"poolName":"q"}]}`,
		},
		status: `"resources":{"allocatable":{"a/b":"4k"},"resourcePackages":[{"packageName":"p"}],"resourcePools":[{"poolName":"q"}]},`,
	},
	"node metrics": {
		fields: []string{
			"Status.NodeMetricStatus",
			`{"updateTime":"2030-01-01T00:00:00Z","groupMetric":[{"QoSLevel":"shared_cores","numaUsage":[{"numaId":1,"usage":{"cpu":"5m"}}]}]}`,
		},
		status: `,"nodeMetricStatus":{"updateTime":"2030-01-01T00:00:00Z","groupMetric":[{"QoSLevel":"shared_cores","numaUsage":[{"numaId":1,"usage":{"cpu":"5m"}}]}]}`,
	},
}

func TestDecodeAccepts(t *testing.T) {
	for name, test := range goodAnswers {
		t.Run(name, func(t *testing.T) {
			a, err := decode("p", wireOf(t, test.fields...))
			fixture.Must(t, err)
			want := codec.Contribution{Plugin: "p"}
			fixture.Must(
				t,
				json.Unmarshal([]byte(`{"spec":{`+test.spec+`},"status":{`+strings.Trim(test.status, ",")+`}}`), &want),
			)
			if diff := cmp.Diff(want, a.contribution); diff != "" {
				t.Error(diff)
			}
		})
	}
}

var badAnswers = []struct{ field, value, want string }{
	{"Status.TopologyZone", `[{"type":`, "not JSON"},
	{"Status.TopologyZone", ``, "not JSON"},
	{"Status.TopologyZone", `[] []`, "after top-level value"},
	{"Status.TopologyZone", `{}`, "cannot unmarshal object"},
	{"Status.Zones", `[]`, `"Zones" of Status: there is no such field`},
	{"Spec.TopologyZone", `[]`, "no such field"},
	{"Metadata.Finalizers", `["x"]`, "no such field"},
	{"Metadata.OwnerReferences", `[]`, "no such field"},
	{"Status.TopologyZone", `[{"type":"T","name":"n","extras":[]}]`, `unknown field "[0].extras"`},
	{"Status.TopologyZone", `[null]`, "needs both a type and a name"},
	{"Status.TopologyZone", `[{"type":"T","name":"n","children":[{"type":"T","name":7}]}]`, "cannot unmarshal number"},
	{"Status.TopologyZone", `[{"type":"T","name":"n","attributes":[null]}]`, "an attribute is null"},
	{"Status.TopologyZone", `[{"type":"T","name":"n","siblings":[{"name":"x"}]}]`, "sibling's type"},
	{
		"Status.TopologyZone",
		`[{"type":"T","name":"n","allocations":[{"consumer":"ns/pod"}]}]`,
		"not namespace/name/uid",
	},
	{"Status.TopologyZone", nestedZones(maxZoneDepth + 1), "more than 6 levels deep"},
	{"Status.TopologyZone", nestedZones(1000), "more than 6 levels deep"},
	{"Status.TopologyZone", strings.Repeat("[", 20000) + strings.Repeat("]", 20000), "exceeded max depth"},
	{"Status.Conditions", strings.Repeat("[", 65) + strings.Repeat("]", 65), "cannot unmarshal array"},
	{"Status.Resources", `{"capacity":{"a/b":"` + strings.Repeat("1", 41) + `"}}`, "is not a quantity"},
	{"Status.TopologyZone", "[" + strings.Repeat(`{"type":"T","name":"n"},`, maxZones) + `{}]`, "more than 1024 zones"},
	{"Status.Resources", `{"capacity":{"a/b":"1e-999999999"}}`, "is not a quantity"},
	{"Status.Resources", `{"capacity":{"a/b":1E-999999999,"a/b":1}}`, "is not a quantity"},
	{"Status.Resources", `{"capacity":{"a/b":"lots"}}`, `capacity.a/b: "lots" is not a quantity`},
	{"Status.Resources", `{"capacity":{"a/b":"-1"}}`, "negative"},
	{"Status.Resources", `{"capacity":{"a b":"1"}}`, `resource "a b"`},
	{"Status.Resources", `{"resourcePools":[{}]}`, "a pool"},
	{"Spec.NodeResourceProperties", `[{"propertyName":"p","propertyQuantity":"1e-999999999"}]`, "is not a quantity"},
	{"Metadata.Labels", `{"a":"two words"}`, `label "a"`},
	{"Metadata.Labels", `{"a":1}`, "cannot unmarshal number"},
	{"Metadata.Annotations", `{"a/b/c":""}`, `annotation "a/b/c"`},
	{"Metadata.Annotations", `{"a":"` + strings.Repeat("x", maxAnswerBytes) + `"}`, "larger than 128 KiB"},
	{"Spec.Taints", `[{"key":"k","effect":"NoSchedule"}]`, "QoS level"},
	{"Spec.Taints", `[{"key":"k","effect":"Never","qosLevel":"shared_cores"}]`, `effect "Never"`},
	{"Spec.Taints", `[{"effect":"NoSchedule","qosLevel":"shared_cores"}]`, `taint ""`},
	{"Status.Conditions", `[{"type":"Cool","status":"Yes"}]`, `status "Yes"`},
	{"Status.Conditions", `[{"status":"True"}]`, `condition ""`},
	{"Status.NodeMetricStatus", `{}`, "updateTime"},
	{"Status.NodeMetricStatus", `{"updateTime":"9999-12-31T23:00:00-05:00"}`, "updateTime"},
	{"Status.NodeMetricStatus", `{"updateTime":"2030-01-01T00:00:00Z","groupMetric":[{}]}`, "QoS level"},
	{
		"Status.NodeMetricStatus",
		`{"updateTime":"2030-01-01T00:00:00Z","nodeMetric":{"numaUsage":[{"numaId":0}]}}`,
		"no usage",
	},
}

func TestDecodeRefuses(t *testing.T) {
	for _, test := range badAnswers {
		if _, err := decode("p", wireOf(t, test.field, test.value)); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s = %.80s: got %v, want %q", test.field, test.value, err, test.want)
		}
	}
}

func TestDecodeSkipsOtherKinds(t *testing.T) {
	response := fakeplugin.Answer("Metadata.Labels", `{"a":"b"}`)
	junk := []*api.ReportField{{FieldName: "Whatever", Value: []byte("{")}}
	response.Content = append(
		response.Content,
		&api.ReportContent{
			Field: junk,
		},
		&api.ReportContent{GroupVersionKind: &api.GroupVersionKind{Version: "v1", Kind: "Node"}, Field: junk},
	)
	wire, err := proto.Marshal(response)
	fixture.Must(t, err)
	a, err := decode("p", wire)
	fixture.Must(t, err)
	if diff := cmp.Diff(
		codec.Contribution{Plugin: "p", Labels: map[string]string{"a": "b"}},
		a.contribution,
	); diff != "" {
		t.Error(diff)
	}
}

// Whatever is accepted leaves an object that can be stored, and that says of the node what it did.
func FuzzDecode(f *testing.F) {
	for _, test := range goodAnswers {
		f.Add(wireOf(f, test.fields...))
	}
	for _, test := range badAnswers {
		if len(test.value) < 1000 {
			f.Add(wireOf(f, test.field, test.value))
		}
	}
	f.Add(
		wireOf(
			f,
			"Status.TopologyZone",
			`[{"type":"Socket","name":"0","children":[{"type":"Numa","name":"0","resources":{"allocatable":{"cpu":"9"}},
		"allocations":[{"consumer":"a/b/c","requests":{"x/y":"1"}}],"children":[{"type":"GPU","name":"0000:01:00.0"}]}]}]`,
		),
	)
	cpus := kubelet.NewIDSet(0, 1)
	node := kubelet.Node{Name: "n", Allocations: &kubelet.Allocations{}, Machine: kubelet.Machine{
		Sockets: []kubelet.Socket{
			{Cores: []kubelet.IDSet{cpus}},
		},
		NUMA: []kubelet.NUMANode{{CPUs: cpus, Sockets: []int{0}}},
	}}
	f.Fuzz(func(t *testing.T, wire []byte) {
		a, err := decode("p", wire)
		if err != nil {
			return
		}
		object, stored := codec.ToCNR(node), &cnr.CustomNodeResource{}
		codec.Merge(object, []codec.Contribution{a.contribution})
		text, err := json.Marshal(object)
		fixture.Must(t, err)
		fixture.Must(t, json.Unmarshal(text, stored))
		fixture.Must(
			t,
			append(
				metavalidation.ValidateLabels(stored.Labels, nil),
				apivalidation.ValidateAnnotations(stored.Annotations, nil)...).ToAggregate(),
		)
		read, err := codec.FromCNR(stored)
		fixture.Must(t, err)
		if diff := cmp.Diff(node, read); diff != "" {
			t.Error(diff)
		}
	})
}
