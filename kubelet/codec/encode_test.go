package codec

import (
	"strings"
	"testing"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

func TestZoneTree(t *testing.T) {
	same(t, []string{
		"/Machine:machine numascout.dev/format=1",
		"/Numa:11 [cpu=0 memory=8Gi] of [cpu=0 memory=8Gi] cpu_lists= sockets=",
		"/Socket:0",
		"/Socket:0/L3CacheGroup:0 [cpu=3] of [cpu=4] cpu_lists=0-3",
		"/Socket:0/Numa:2 [cpu=1 hugepages-1Gi=1Gi memory=3Gi] of [cpu=2 hugepages-1Gi=1Gi memory=4Gi] cpu_lists=0-1 numa_distance=10,12,40 sockets=0" +
			" ns/p/uid-p[cpu=1] beside Numa:10[{distance 12}]",
		"/Socket:0/Numa:2/NIC:0000:01:00.0 numascout.dev/interfaces=eth0,eth1 numascout.dev/virtual-functions=8",
		"/Socket:0/Numa:10 [cpu=4 example.com/gpu=1] of [cpu=4 example.com/gpu=1] cpu_lists=2-5 numa_distance=13,10,41 sockets=0,1" +
			" ns/p/uid-p[cpu=1 example.com/gpu=1] beside Numa:2[{distance 13}]",
		"/Socket:0/Numa:10/GPU:0000:3b:00.0",
		"/Socket:0/Numa:10/L3CacheGroup:1 [cpu=2] of [cpu=2] cpu_lists=4-5",
		"/Socket:1",
		"/Storage:0000:02:00.0",
	}, outline("", Zones(oddNode())))
}

// Katalyst's scheduler panics on a Numa zone without the map, and unknown must not read as zero.
func TestUnknownAllocationsGiveAnEmptyAllocatable(t *testing.T) {
	node := oddNode()
	node.Allocations = nil
	same(t, len(node.Machine.NUMA), strings.Count(jsonText(Zones(node)), `"allocatable":{}`))
}

func TestTotalsOnlyLeavesOutTheAllocationsAlone(t *testing.T) {
	node := oddNode()
	node.TotalsOnly = true
	same(t, outline("", Zones(oddNode())), outline("", Zones(node)))
	same(t, nil, readBack(t, ToCNR(node)).Allocations)
}

func TestProperties(t *testing.T) {
	node := oddNode()
	node.Machine.InstructionSets = []string{"avx2"}
	same(
		t,
		fromYAML[[]cnr.Property](
			t,
			`[{propertyName: numa, propertyQuantity: 3}, {propertyName: cpu, propertyQuantity: 6},
		{propertyName: memory, propertyQuantity: 12Gi}, {propertyName: cis, propertyValues: [avx2]}]`,
		),
		ToCNR(node).Spec.NodeResourceProperties,
	)
}

func TestPolicyName(t *testing.T) {
	for want, settings := range map[cnr.TopologyPolicy][]kubelet.Config{
		"SingleNUMANodeContainerLevel": {{Policy: kubelet.PolicySingleNUMANode, Scope: kubelet.ScopeContainer}},
		"RestrictedPodLevel":           {{Policy: kubelet.PolicyRestricted, Scope: kubelet.ScopePod}},
		"BestEffortContainerLevel":     {{Policy: kubelet.PolicyBestEffort, Scope: kubelet.ScopeContainer}},
		"None": {
			{Policy: kubelet.PolicyNone},
			{Policy: kubelet.PolicyNone, Scope: kubelet.ScopePod},
		},
		"Unknown": {
			{},
			{Policy: kubelet.PolicyRestricted},
			{Policy: "numeric", Scope: kubelet.ScopePod},
		},
	} {
		for _, s := range settings {
			same(t, want, PolicyName(s))
		}
	}
}
