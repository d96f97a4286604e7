package admission_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

// Each id is one MiB of a GPU's memory, as some device plugins have it.
func TestTenThousandDeviceIDs(t *testing.T) {
	h := lab(single, each).Devices(gpu, slices.Concat(slices.Repeat([]string{"1"}, 5000), slices.Repeat([]string{"2"}, 5000))...)
	allocations := h.Hold("model", "4", mi, "1").Topology.Allocations
	onNode1 := slices.DeleteFunc(slices.Clone(allocations.Devices), func(d kubelet.Device) bool { return !d.NUMA.Contains(1) })
	allocations.Pods[0].Containers[0].Devices = kubelet.DeviceIDs(onNode1[:3000])
	allocations.Pods[0].Containers = append(allocations.Pods[0].Containers,
		kubelet.ContainerAssignment{Name: "init", Init: true, Devices: kubelet.DeviceIDs(onNode1[:4000])})

	object := codec.ToCNR(h.Topology)
	encoded, err := json.Marshal(object)
	fixture.Must(t, err)
	if len(encoded) > 16<<10 {
		t.Errorf("the object has %d bytes", len(encoded))
	}
	read, err := codec.FromCNR(object)
	fixture.Must(t, err)
	want, _ := h.Topology.ZoneTotals()
	got, _ := read.ZoneTotals()
	fixture.Expect(t, "totals", want, got)
	fixture.Expect(t, "the app container's devices", kubelet.Amounts{gpu: 3000}, read.Allocations.Pods[0].Containers[0].DeviceAmounts())

	check(t, []prediction{
		{"what is left of the first GPU", h, "cpu=1 memory=1Mi x.io/gpu=1000", "1/1"},
		{"one more", h, "cpu=1 memory=1Mi x.io/gpu=1001", "2/2"},
		{"more than a GPU", h, "cpu=1 memory=1Mi x.io/gpu=5001", admission.TopologyAffinityError},
	})
	released := nodeOf(h).Release(allocations.Pods[0].Pod)
	fixture.Expect(t, "once released", "1/1", brief(released.Predict(podOf("cpu=1 memory=1Mi x.io/gpu=5000"))))
}
