package admission_test

import (
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

const gpu, nic = "x.io/gpu", "x.io/nic"

func TestDevices(t *testing.T) {
	heldAndUnhealthy := func(h *synthetic.Host) {
		allocations := h.Hold("a", "", 0, "").Topology.Allocations
		allocations.Devices[0].Unhealthy = true
		allocations.Pods[0].Containers[0].Devices = map[kubelet.Resource][]string{gpu: {allocations.Devices[0].ID}}
	}
	oneMoreInCapacity := func(h *synthetic.Host) { h.Node.Status.Capacity[gpu] = synthetic.Amounts("n=3")["n"] }
	check(t, []prediction{
		{
			"an unhealthy device counts towards the preferred width",
			with(lab(restricted, each).Devices(gpu, "1", "1", "2"), heldAndUnhealthy),
			"x.io/gpu=2",
			admission.TopologyAffinityError,
		},
		{
			"so one that is not published leaves it open",
			with(lab(restricted, each).Devices(gpu, "1", "2"), oneMoreInCapacity),
			"x.io/gpu=2",
			"Unknown",
		},
		{
			"but not for a single device",
			with(lab(restricted, each).Devices(gpu, "1", "2"), oneMoreInCapacity),
			"cpu=1 memory=1Mi x.io/gpu=1",
			"1/1",
		},
		{"two nodes of GPUs and one of CPUs are never preferred", lab(restricted, each).Devices(gpu, "1", "2"),
			"cpu=1 memory=1Mi x.io/gpu=2", admission.TopologyAffinityError},
		// Were the GPU on node 1 not reused, b could not have the one on node 2.
		{"reusable devices go first", cpusOnly(lab(bestEffort, each).Devices(gpu, "1", "2")),
			"init: cpu=100m memory=1Mi x.io/gpu=1; a: cpu=100m memory=1Mi x.io/gpu=1; b: cpu=1 memory=1Mi x.io/gpu=1", "/ / 2/"},
		// The last container follows the one GPU with topology only if that is left.
		{
			"the plugin may prefer a device without topology to one elsewhere",
			cpusOnly(lab(bestEffort, each).Devices(gpu, "2", "").Devices(nic, "1")),
			"a: cpu=100m memory=1Mi x.io/gpu=1 x.io/nic=1; b: cpu=1 memory=1Mi x.io/gpu=1",
			"any of / 0,2/",
		},
		{"a choice that moves a later container", cpusOnly(lab(bestEffort, each).Devices(gpu, "1", "1-2")),
			"a: cpu=4 memory=1Mi x.io/gpu=1; b: cpu=1 memory=1Mi x.io/gpu=1", "any of 1/ 0,2/"},
		{"a choice that moves only the devices", cpusOnly(lab(bestEffort, each).Devices(gpu, "1", "1-2")),
			"a: cpu=2 memory=1Mi x.io/gpu=1; b: cpu=1 memory=1Mi x.io/gpu=1", "any of 1/ 1/"},
		{"too few devices without topology", lab(single, each).Devices(gpu, ""), "x.io/gpu=2", admission.UnexpectedAdmissionError},
		{
			"until 1.35 a hint may have nodes without the device",
			cpusOnly(lab(bestEffort, each).Devices(gpu, "3")),
			"cpu=5 memory=1Mi x.io/gpu=1",
			"0-1/",
		},
		{
			"from 1.36 it may not",
			withVersion("v1.36.0", cpusOnly(lab(bestEffort, each).Devices(gpu, "3"))),
			"cpu=5 memory=1Mi x.io/gpu=1",
			"2-3/",
		},
	})
}
