package admission_test

import (
	"testing"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/test/synthetic"
)

func TestCPUHints(t *testing.T) {
	check(t, []prediction{
		{"reserved CPUs count towards the preferred width", machine(2, 1, 2, restricted).Reserve("0,4"),
			"cpu=4 memory=1Mi", admission.TopologyAffinityError},
		{"free CPUs on two nodes do not make a preferred hint", cpusOnly(machine(2, 1, 3, restricted).Hold("a", "0-2,6-8", 0, "")),
			"cpu=5 memory=1Mi", admission.TopologyAffinityError},
		{"align-by-socket prefers a whole socket", cpusOnly(lab(restricted, each, "align-by-socket").Hold("a", "4-5,8-9,12-13", 0, "")),
			"cpu=4 memory=1Mi", "0-1/"},
		{"without it the same pod is refused", cpusOnly(lab(restricted, each).Hold("a", "4-5,8-9,12-13", 0, "")),
			"cpu=4 memory=1Mi", admission.TopologyAffinityError},
		{"a fractional container is in the shared pool", lab(single, each), "cpu=1500m memory=1Mi", "/0"},
	})
}

func TestPacking(t *testing.T) {
	sparse := func() *synthetic.Host { return cpusOnly(lab(none, each).Hold("a", "8-12", 0, "")) }
	check(t, []prediction{
		{"one CPU from the emptiest socket", sparse(), "cpu=1 memory=1Mi", "3/"},
		{"a whole node first", sparse(), "cpu=5 memory=1Mi", "0-1/"},
		// By whole nodes alone, the fuller socket's node 1 would go first.
		{"a whole socket before whole nodes", cpusOnly(lab(none, each)), "cpu=8 memory=1Mi", "2-3/"},
		{
			"with a node over two sockets, the node with fewest CPUs goes first",
			cpusOnly(with(machine(4, 1, 1, none).Hold("a", "1,4,6", 0, ""), joinPairsOfNodes)),
			"cpu=1 memory=1Mi",
			"1/",
		},
	})
}

// joinPairsOfNodes turns four sockets of one node each into two nodes of two sockets.
func joinPairsOfNodes(h *synthetic.Host) {
	numa := h.Topology.Machine.NUMA
	numa[0].CPUs, numa[0].Sockets, numa[0].Distances = synthetic.IDs("0-3"), []int{0, 1}, nil
	numa[1].CPUs, numa[1].Sockets, numa[1].Distances = synthetic.IDs("4-7"), []int{2, 3}, nil
	h.Topology.Machine.NUMA = numa[:2]
}

func TestFullCores(t *testing.T) {
	const option = "full-pcpus-only"
	check(t, []prediction{
		{"an odd request", lab(single, each, option), "cpu=3 memory=1Mi", admission.SMTAlignmentError},
		{
			"siblings of reserved CPUs do not count",
			machine(1, 1, 6, none, option).Reserve("0,2"),
			"cpu=10 memory=1Mi",
			admission.SMTAlignmentError,
		},
		{"hints are checked first", lab(single, each, option), "cpu=5 memory=1Mi", admission.TopologyAffinityError},
	})
}

func TestDistribution(t *testing.T) {
	const option = "distribute-cpus-across-numa"
	check(t, []prediction{
		{"a tie goes to the first nodes in packing order", cpusOnly(lab(none, each, option)), "cpu=6 memory=1Mi", "1-2/"},
		// Shares of 3 and 3 would leave one CPU on each, and the second pod's 2 would be split.
		{
			"whole cores are dealt",
			cpusOnly(machine(2, 1, 2, none, option, "full-pcpus-only")),
			"a: cpu=6 memory=1Mi; b: cpu=2 memory=1Mi",
			"0-1/ 1/",
		},
		{
			"single CPUs are dealt otherwise",
			cpusOnly(machine(2, 1, 2, none, option)),
			"a: cpu=6 memory=1Mi; b: cpu=2 memory=1Mi",
			"0-1/ 0-1/",
		},
		{"1.37 does not spread over the whole hint", withVersion("v1.37.0", cpusOnly(lab(bestEffort, each, option).Devices(gpu, "1", "2"))),
			"cpu=2 memory=1Mi x.io/gpu=2", "1/"},
	})
}

func TestOptionsThatReorderCPUs(t *testing.T) {
	const option = "prefer-align-cpus-by-uncorecache"
	check(t, []prediction{
		{"within one node the order does not matter", lab(single, each, option), "cpu=3 memory=1Mi", "1/1"},
		{"without level-3 caches, the socket's first cores are taken", lab(none, each, option), "cpu=3 memory=1Mi", "0-1/0"},
		{
			"an init container's CPUs are reused in parts",
			lab(single, each, option),
			"init: cpu=3 memory=1Mi; a: cpu=1 memory=1Mi; b: cpu=1 memory=1Mi",
			"1/1 1/1 1/1",
		},
		{"an option from the future", lab(single, each, "shuffle"), "cpu=1 memory=1Mi", "Unknown"},
		{"strict reservation changes nothing", lab(single, each, "strict-cpu-reservation"), "cpu=2 memory=1Mi", "0/0"},
	})
}

func TestCachesWithoutIDsLeaveTheUncoreCacheOptionUnknown(t *testing.T) {
	const option = "prefer-align-cpus-by-uncorecache"
	withCaches := func(idsUnknown bool, h *synthetic.Host, caches ...string) *synthetic.Host {
		hardware := &h.Topology.Machine
		hardware.L3, hardware.L3IDsUnknown = nil, idsUnknown
		for id, cpus := range caches {
			hardware.L3 = append(hardware.L3, kubelet.L3Group{ID: id, CPUs: synthetic.IDs(cpus)})
		}
		return h
	}
	const pod = "cpu=2 memory=1Mi"
	check(t, []prediction{
		{"with the kernel's ids", withCaches(false, machine(1, 1, 4, single, option), "0-3", "4-7"), pod, "0/0"},
		{"without them", withCaches(true, machine(1, 1, 4, single, option), "0-3", "4-7"), pod, "Unknown"},
		{"without the option", withCaches(true, machine(1, 1, 4, single), "0-3", "4-7"), pod, "0/0"},
		{"a cache of a whole NUMA node is no uncore cache", withCaches(true, machine(1, 1, 4, single, option), "0-7"), pod, "0/0"},
	})
}
