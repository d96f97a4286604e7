package plugin

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func TestADamagedObjectIsForeign(t *testing.T) {
	for _, path := range []string{"testdata/damaged-object.json", "testdata/damaged-object-v1.json"} {
		numa(t, "top -o json --from", path).expect(t, 0, `"trust": "foreign"`)
		numa(t, "why --from", path).expect(t, 0, "its allocations are damaged")
	}
}

// damageValues is what a value is replaced with.
var damageValues = []string{
	`null`, `""`, `[]`, `{}`, `[null]`, `[[]]`, `[{}]`, `true`, `-1`, `0`, `1`, `3`, `7`, `64`, `100000`,
	`9223372036854775807`, `-9223372036854775808`, `"0"`, `"3"`, `"9"`, `"0-3"`, `"0-15"`, `"0-200"`, `"65535"`, `"-1"`,
	`"memory=1Gi@9"`, `"memory=1Gi@"`, `"memory=-1@0"`, `"cpu=1@0-3"`, `"hugepages-2Mi=1Ti@0-1"`, `"x.io/gpu"`,
	`"none"`, `"restricted"`, `"best-effort"`, `"pod"`, `"off"`, `"v1.37.2"`, `"v1.30.0"`,
}

// embedded is the JSON that an attribute or an annotation holds as a string. A fuzzer that changes
// bytes seldom leaves it well-formed, so this one changes values.
type embedded struct{ value any }

func (e *embedded) MarshalJSON() ([]byte, error) {
	return json.Marshal(string(plainjson.Encode(e.value)))
}

// site is one value of a document, and the way to replace it.
type site struct {
	value any
	set   func(any)
}

func sitesOf(root site) []site {
	sites := []site{root}
	switch value := root.value.(type) {
	case []any:
		for i := range value {
			sites = append(sites, sitesOf(site{value[i], func(to any) { value[i] = to }})...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			sites = append(sites, sitesOf(site{value[key], func(to any) { value[key] = to }})...)
		}
	case string:
		inner := &embedded{}
		if strings.ContainsAny(value, "[{") && json.Unmarshal([]byte(value), &inner.value) == nil {
			root.set(inner)
			return sitesOf(site{inner.value, func(to any) { inner.value = to }})
		}
	}
	return sites
}

// damage replaces one value. A replacement that is not JSON repeats the first item of a list instead.
func damage(sites []site, index uint16, replacement string) {
	target := sites[int(index)%len(sites)]
	if json.Valid([]byte(replacement)) {
		target.set(json.RawMessage(replacement))
	} else if list, isList := target.value.([]any); isList && len(list) > 0 {
		target.set(append(list, list[0]))
	}
}

// hostWithEverything has a part of each kind that an object can have.
func hostWithEverything() *synthetic.Host {
	h := exampleHosts()[0].Devices("x.io/gpu", "0", "1-2", "").AddMemory(0, "hugepages-2Mi", 64*mi)
	h.Policy(kubelet.PolicyRestricted, kubelet.ScopeContainer, "prefer-closest-numa-nodes", "prefer-align-cpus-by-uncorecache")
	h.Topology.Machine.L3 = []kubelet.L3Group{{ID: 0, CPUs: synthetic.IDs("0-7")}, {ID: 1, CPUs: synthetic.IDs("8-15")}}
	allocations := h.Topology.Allocations
	allocations.Pods[0].Containers[0].Devices = map[kubelet.Resource][]string{"x.io/gpu": {"dev001"}}
	allocations.MemoryOutcomes = [][]kubelet.NodeMemory{allocations.Memory, allocations.Memory}
	allocations.FreeDeviceCounts = []kubelet.DeviceCount{{Resource: "x.io/vf", NUMA: synthetic.IDs("0"), Count: 4}}
	h.Refuse("gpu", admission.TopologyAffinityError, "cpu=2 memory=1Mi x.io/gpu=3")
	return h
}

// FuzzDamagedObject changes two values of a sound object. Every command must still give an answer.
func FuzzDamagedObject(f *testing.F) {
	h := hostWithEverything()
	object := plainjson.Encode(codec.ToCNR(h.Topology))
	others := []any{h.Node}
	for _, pod := range h.Pods {
		others = append(others, pod)
	}
	othersText := string(fixture.Read(f, jsonFile(f, others...)))
	numaWithInput(f, string(object)+othersText, "top", "-o", "json", "--from", "-").expect(f, 0, `"trust": "ok"`)

	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		f.Add(uint16(random.Uint32()), uint8(random.Uint32()), uint16(random.Uint32()), "twice")
	}
	f.Fuzz(func(t *testing.T, index uint16, value uint8, otherIndex uint16, otherValue string) {
		var document any
		fixture.Must(t, json.Unmarshal(object, &document))
		sites := sitesOf(site{document, func(to any) { document = to }})
		damage(sites, index, damageValues[int(value)%len(damageValues)])
		damage(sites, otherIndex, otherValue)
		damaged := plainjson.Encode(document)
		for _, line := range []string{
			"top --numa", "fit --cpu 2 --memory 64Mi --device x.io/gpu=1 -o wide", "why", "describe node-1",
			"describe pod/cache", "place --cpu 6 --memory 64Mi --add rt=1",
		} {
			result := numaWithInput(t, string(damaged)+othersText, append(strings.Fields(line), "--from", "-")...)
			if result.out == "" && !strings.Contains(result.errOut, "error: ") {
				t.Errorf("%s printed neither an answer nor an error for %s", line, damaged)
			}
		}
	})
}
