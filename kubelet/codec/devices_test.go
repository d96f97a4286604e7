package codec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

func TestDeviceZones(t *testing.T) {
	node := oddNode()
	node.Allocations.Devices = []kubelet.Device{
		{Resource: gpus, ID: "0000:3B:00.0", NUMA: ids(10)},
		{Resource: gpus, ID: "0000:3b:00.4", NUMA: ids(10)},
		{Resource: gpus, ID: "a", NUMA: ids(10), Unhealthy: true},
		{Resource: gpus, ID: "nowhere"},
		{Resource: gpus, ID: "twin", NUMA: ids(2)},
		{Resource: gpus, ID: "wide", NUMA: ids(2, 10)},
		{Resource: "x.io/slice", ID: "twin", NUMA: ids(11)},
		{Resource: "x.io/unmapped", ID: "a", NUMA: ids(2)},
	}
	node.Allocations.Pods[0].Containers[0].Devices[gpus] = []string{"0000:3B:00.0", "a", "wide"}
	object := ToCNR(node)
	PlanDeviceZones(node,
		map[kubelet.Resource]cnr.ZoneType{gpus: "GPU", "x.io/slice": "GPU", "x.io/absent": "FPGA"}).AddTo(object)
	const one, held = " [example.com/gpu=1] of [example.com/gpu=1]", " ns/p/uid-p[example.com/gpu=1]"
	same(t, []string{
		"/Machine:machine/GPU:nowhere" + one,
		"/Numa:11/GPU:x.io/slice/twin [x.io/slice=1] of [x.io/slice=1]",
		"/Socket:0/Numa:2/GPU:example.com/gpu/twin" + one,
		"/Socket:0/Numa:2/GPU:wide" + one + " numascout.dev/numa=2,10" + held,
		"/Socket:0/Numa:10/GPU:0000:3b:00.0" + one + held,
		"/Socket:0/Numa:10/GPU:0000:3b:00.4" + one + " numascout.dev/source=device plugin",
		"/Socket:0/Numa:10/GPU:a" + one + held,
	}, changedZones(node, object))
	same(t, node, readBack(t, object))
}

func TestDeviceZonesNeedTheAllocations(t *testing.T) {
	unknown, totals := oddNode(), oddNode()
	unknown.Allocations, totals.TotalsOnly = nil, true
	for _, node := range []kubelet.Node{unknown, totals} {
		object := ToCNR(node)
		PlanDeviceZones(node, map[kubelet.Resource]cnr.ZoneType{gpus: "GPU"}).AddTo(object)
		same(t, ToCNR(node), object)
	}
}

func TestDeviceZonesAreBounded(t *testing.T) {
	const many = kubelet.Resource("a.io/many")
	for count := 500; count <= 1500; count += 100 {
		node := oddNode()
		held := node.Allocations.Pods[0].Containers[0].Devices
		for i := range count {
			node.Allocations.Devices = append(
				node.Allocations.Devices,
				kubelet.Device{Resource: many, ID: fmt.Sprint("dev-", i), NUMA: ids(2)},
			)
			held[many] = append(held[many], fmt.Sprint("dev-", i))
		}
		object := ToCNR(node)
		PlanDeviceZones(node, map[kubelet.Resource]cnr.ZoneType{gpus: "GPU", many: "Thing"}).AddTo(object)
		if grown := len(jsonText(object)) - len(jsonText(ToCNR(node))); grown > MaxDeviceZoneBytes {
			t.Errorf("%d devices added %d bytes", count, grown)
		}
		condition, _ := object.Status.GetCondition(string(kubelet.DetailComplete))
		omitted, added := strings.Contains(condition.Message, string(many)), len(changedZones(node, object))
		if omitted && added != 1 || !omitted && added != count+1 || count == 500 && omitted ||
			count == 1500 && !omitted {
			t.Errorf("%d devices gave %d zones and %+v", count, added, condition)
		}
	}
}

func TestNothingToAddCostsNothing(t *testing.T) {
	node := oddNode()
	object := ToCNR(node)
	same(t, 0, testing.AllocsPerRun(10, func() { PlanDeviceZones(node, nil).AddTo(object); Merge(object, nil) }))
}
