package codec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// tampered returns oddNode's object with every attribute of that name set to the value.
func tampered(name, value string) *cnr.CustomNodeResource {
	object := ToCNR(oddNode())
	walk(object.Status.TopologyZone, func(zone *cnr.Zone) {
		if i := slices.IndexFunc(zone.Attributes, func(a cnr.Attribute) bool { return a.Name == name }); i >= 0 {
			zone.Attributes[i].Value = value
		}
	})
	return object
}

func TestObjectThatIsNotOursToRead(t *testing.T) {
	foreign := ToCNR(oddNode())
	foreign.Status.TopologyZone = foreign.Status.TopologyZone[1:]
	for want, object := range map[error]*cnr.CustomNodeResource{
		ErrNoZones: {},
		ErrForeign: foreign,
		ErrNewer:   tampered(attrFormat, "3"),
	} {
		node, err := FromCNR(object)
		if !errors.Is(err, want) || node.Allocations != nil ||
			AreOurs(object.Status.TopologyZone) != errors.Is(want, ErrNewer) {
			t.Errorf("got %v and allocations %v, want %v", err, node.Allocations, want)
		}
	}
}

func blockOf(text string) string {
	return `{"holders":[{"pod":"a/b/c","containers":[{"memory":["` + text + `"]}]}]}`
}

var damage = []struct{ attribute, value string }{
	{attrAllocations, `{"cpus":"0-99999999999"}`},
	{attrAllocations, blockOf("memory=1e-999999999@0")},
	{attrAllocations, blockOf("memory=1Gi")},
	{attrAllocations, strings.Repeat("[", 20000)},
	{attrKubelet, `7`},
	{attrCPUs, "0-2147483647"},
	{attrCPUs, "5-1"},
	{attrCores, `["0-8191,0-8191"]`},
	{attrSockets, "zero"},
	{attrFunctions, "1e99"},
}

func TestDamageIsNamedAndLeavesNoAllocations(t *testing.T) {
	for _, test := range damage {
		node, err := FromCNR(tampered(test.attribute, test.value))
		if !strings.Contains(fmt.Sprint(err), "damaged "+test.attribute) || node.Allocations != nil ||
			len(node.Machine.NUMA) != 3 {
			t.Errorf("%s = %.60s: got %v", test.attribute, test.value, err)
		}
	}
}

func TestWhatIsOnlyAnAidMayBeDamaged(t *testing.T) {
	object := tampered(attrKubelet, strings.Replace(jsonText(oddNode().Config), "{", `{"fieldOfALaterRelease":1,`, 1))
	object.Annotations = map[string]string{RejectionsAnnotation: `[{"pod":`}
	same(t, oddNode(), readBack(t, object))
}

func FuzzFromCNR(f *testing.F) {
	for _, test := range damage {
		f.Add(test.attribute, test.value, "3", int64(1), int32(0))
	}
	f.Add(attrAllocations, jsonText(oddNode().Allocations), "-1", int64(-1), int32(999999999))
	f.Add(attrDistances, "1,2", "99999999999999999999", int64(1)<<62, int32(18))
	f.Add(attrAllocations, blockOf("memory=8Ei@0-8191"), "8191", int64(7), int32(-9))
	f.Fuzz(func(t *testing.T, attribute, value, numaName string, amount int64, scale int32) {
		object := tampered(attribute, value)
		numa := &object.Status.TopologyZone[1]
		// Parsing rounds a quantity up to nine decimal places, so none has more.
		numa.Name, numa.Resources.Capacity["memory"] = numaName, *resource.NewScaledQuantity(amount, resource.Scale(max(scale, -9)))
		node, err := FromCNR(object)
		if err != nil {
			same(t, nil, node.Allocations)
			return
		}
		accounts, _ := node.ZoneTotals()
		same(t, len(node.Machine.NUMA), len(accounts))
		for i, numa := range node.Machine.NUMA {
			if numa.ID < 0 || numa.ID > kubelet.MaxID || i > 0 && numa.ID <= node.Machine.NUMA[i-1].ID {
				t.Fatalf("the NUMA nodes are %+v", node.Machine.NUMA)
			}
		}
	})
}
