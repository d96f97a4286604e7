package render

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const gibi = 1 << 30

func set(list string) kubelet.IDSet {
	ids, err := kubelet.ParseIDSet(list)
	if err != nil {
		panic(err)
	}
	return ids
}

func ref(name string) kubelet.PodRef {
	return kubelet.PodRef{PodName: kubelet.PodName{Namespace: "prod", Name: name}, UID: "uid"}
}

func hardwareOnly() kubelet.Node {
	machine := kubelet.Machine{
		InstructionSets: []string{"avx2"},
		ResourceControl: &kubelet.ResourceControl{CacheAllocation: true},
	}
	for id, cpus := range []string{"0-63", "64-127"} {
		socket := kubelet.Socket{ID: id}
		for cpu := 64 * id; cpu < 64*id+64; cpu += 2 {
			socket.Cores = append(socket.Cores, kubelet.NewIDSet(cpu, cpu+1))
		}
		machine.Sockets = append(machine.Sockets, socket)
		machine.L3 = append(machine.L3, kubelet.L3Group{ID: id, CPUs: set(cpus)})
		memory := kubelet.Amounts{"memory": 128 * gibi, "hugepages-1Gi": int64(8 * gibi * id), "hugepages-2Mi": 0}
		machine.NUMA = append(
			machine.NUMA,
			kubelet.NUMANode{ID: id, CPUs: set(cpus), Sockets: []int{id}, Memory: memory},
		)
	}
	machine.NUMA = append(machine.NUMA, kubelet.NUMANode{ID: 250, Memory: kubelet.Amounts{"memory": 16 * gibi}})
	machine.PCI = []kubelet.PCIDevice{
		{
			Address:          "0000:17:00.0",
			Kind:             kubelet.NIC,
			Vendor:           "15b3",
			Device:           "101d",
			Driver:           "mlx5_core",
			Interfaces:       []string{"ens1"},
			VirtualFunctions: 8,
		},
		{Address: "0000:b1:00.0", Kind: kubelet.GPU, NUMA: 1, Vendor: "10de", Device: "20b5", Driver: "nvidia"},
		{Address: "0000:b2:00.0", Kind: kubelet.GPU, NUMA: 1, Vendor: "10de", Device: "20b5", Driver: "nvidia"},
		{Address: "0000:c0:00.0", Kind: kubelet.Storage, NUMA: kubelet.NoNUMA, Interfaces: []string{"nvme0"}},
	}
	return kubelet.Node{Name: "worker-1", Machine: machine}
}

func managersOff() kubelet.Node {
	node := hardwareOnly()
	node.Config = kubelet.Config{
		Policy:        kubelet.PolicyNone,
		Scope:         kubelet.ScopeContainer,
		CPUManager:    kubelet.ManagerOff,
		MemoryManager: kubelet.ManagerOff,
	}
	node.Allocations = &kubelet.Allocations{}
	return node
}

func pinned() kubelet.Node {
	node := hardwareOnly()
	node.Config = kubelet.Config{
		Policy:        kubelet.PolicySingleNUMANode,
		Scope:         kubelet.ScopePod,
		CPUManager:    kubelet.ManagerOn,
		MemoryManager: kubelet.ManagerOn,
		CPUOptions:    kubelet.Options{"full-pcpus-only": "true", "align-by-socket": "false"},
	}
	block := func(resource kubelet.Resource, bytes int64, numa string) kubelet.MemoryBlock {
		return kubelet.MemoryBlock{Resource: resource, Bytes: bytes, NUMA: set(numa)}
	}
	node.Allocations = &kubelet.Allocations{
		CPUs: set("2-127"),
		Memory: []kubelet.NodeMemory{
			{NUMA: 0, Allocatable: kubelet.Amounts{"memory": 126 * gibi}, Free: kubelet.Amounts{"memory": 124 * gibi}},
			{
				NUMA:        1,
				Allocatable: kubelet.Amounts{"memory": 120 * gibi, "hugepages-1Gi": 8 * gibi},
				Free:        kubelet.Amounts{"memory": 56 * gibi, "hugepages-1Gi": 2 * gibi},
			},
			{NUMA: 250, Allocatable: kubelet.Amounts{"memory": 16 * gibi}, Free: kubelet.Amounts{"memory": 16 * gibi}},
		},
		Devices: []kubelet.Device{
			{Resource: "example.com/fuse", ID: "f0"},
			{Resource: "nvidia.com/gpu", ID: "gpu0", NUMA: set("1"), Unhealthy: true},
			{Resource: "nvidia.com/gpu", ID: "gpu1", NUMA: set("1")},
		},
		Pods: []kubelet.PodAssignment{
			{Pod: ref("db"), Containers: []kubelet.ContainerAssignment{
				{
					Name:   "app",
					CPUs:   set("2-5"),
					Memory: []kubelet.MemoryBlock{block("memory", 3*gibi/2, "0")},
				},
				{Name: "init", Init: true, CPUs: set("2-9")},
			}},
			{Pod: ref("train"), Containers: []kubelet.ContainerAssignment{
				{
					CPUs:    set("64-111"),
					Memory:  []kubelet.MemoryBlock{block("hugepages-1Gi", 6*gibi, "1"), block("memory", 64*gibi, "1")},
					Devices: map[kubelet.Resource][]string{"nvidia.com/gpu": {"gpu0"}, "example.com/fuse": {"f0"}},
				},
			}},
		},
	}
	return node
}

func troubled() kubelet.Node {
	node := pinned()
	node.Conditions = []kubelet.Condition{
		{Type: kubelet.AgentReady, Status: kubelet.True},
		{
			Type:    kubelet.PinningEnforced,
			Status:  kubelet.False,
			Reason:  "CPUDrift",
			Message: "Pod prod/db: expected CPUs 2-5, seen CPUs 0-127.",
		},
	}
	node.Taints, node.FindingsOmitted = []kubelet.TaintKey{kubelet.TaintDrift}, 2
	node.Findings = []kubelet.Finding{
		{
			Kind:         kubelet.CPUDrift,
			Severity:     kubelet.SeverityError,
			Pod:          ref("db"),
			Container:    "app",
			Expected:     "CPUs 2-5",
			Seen:         "CPUs 0-127",
			Hurts:        []kubelet.PodName{ref("train").PodName},
			HurtsOmitted: 1,
			Since:        time.Unix(1_800_000_000, 0),
			Remedy:       "Restart the container or the kubelet to pin it again. Then find what rewrites cpusets.",
		},
	}
	return node
}

func crowded() kubelet.Node {
	node := pinned()
	node.Allocations.Pods, node.Allocations.Memory, node.Config.MemoryManager = nil, nil, kubelet.ManagerOff
	for i := range 110 {
		container := kubelet.ContainerAssignment{CPUs: kubelet.NewIDSet(i + 2)}
		node.Allocations.Pods = append(
			node.Allocations.Pods,
			kubelet.PodAssignment{
				Pod:        ref(fmt.Sprint("pod-", 100+i)),
				Containers: []kubelet.ContainerAssignment{container},
			},
		)
	}
	for i := range 300 {
		node.Machine.PCI = append(node.Machine.PCI, kubelet.PCIDevice{
			Address: fmt.Sprintf("0001:%02x:00.%d", i/8, i%8), Kind: kubelet.NIC, NUMA: i % 2,
			Vendor: "8086", Device: fmt.Sprint(1500 + i%2*(i%20)), Interfaces: []string{fmt.Sprint("eth", i)},
		})
	}
	return node
}

func measuredUsage() *hoststate.Usage {
	load := hoststate.Load{
		MilliCPU: &hoststate.Statistics{Mean: 3250, Max: 4000},
		Memory:   &hoststate.Statistics{P95: gibi},
	}
	return &hoststate.Usage{
		Node: hoststate.Use{Total: load, NUMA: map[int]hoststate.Load{1: load}},
		Groups: []hoststate.GroupUse{
			{Level: "dedicated_cores", Use: hoststate.Use{Total: load}, Pods: []kubelet.PodName{{}}},
			{Level: "system_cores"},
		},
		FreeHugepages: map[int]kubelet.Amounts{1: {"hugepages-1Gi": 5 * gibi}},
	}
}

func draw(t *testing.T, node kubelet.Node, options Options) string {
	var out strings.Builder
	fixture.Must(t, Tree(&out, node, options))
	return out.String()
}

func TestGoldenTrees(t *testing.T) {
	styles := regexp.MustCompile("\x1b\\[[0-9]+m")
	for name, c := range map[string]struct {
		node  kubelet.Node
		usage *hoststate.Usage
	}{
		"hardware": {hardwareOnly(), nil}, "managers-off": {managersOff(), nil}, "pinned": {pinned(), nil},
		"troubled": {troubled(), measuredUsage()}, "crowded": {crowded(), nil}, "empty": {},
	} {
		t.Run(name, func(t *testing.T) {
			got, golden := draw(t, c.node, Options{Usage: c.usage}), filepath.Join("testdata", name+".txt")
			if *update {
				fixture.Write(t, golden, []byte(got))
			}
			if diff := cmp.Diff(string(fixture.Read(t, golden)), got); diff != "" {
				t.Errorf("if this is meant, run the test with -update: %s", diff)
			}
			colored := draw(t, c.node, Options{Usage: c.usage, Color: true})
			if colored == got || styles.ReplaceAllString(colored, "") != got {
				t.Errorf("color must add styles and nothing else:\n%s", colored)
			}
		})
	}
}

func TestOthersTextStaysTextAndFits(t *testing.T) {
	evil := "\x1b]0;x\a\r\n\u202e" + strings.Repeat("long", 40)
	node := troubled()
	node.Name = evil
	node.Allocations.Pods[0].Pod.Name = evil
	node.Machine.PCI[0].Driver = evil
	node.Config.Scope = kubelet.TopologyScope(evil)
	node.Allocations.Devices[1] = kubelet.Device{Resource: kubelet.Resource(evil), ID: evil, Unhealthy: true}
	node.Conditions[1].Message, node.Findings[0].Seen, node.Findings[0].Container = evil, evil, evil
	for _, width := range []int{60, 80, 200} {
		for line := range strings.SplitSeq(draw(t, node, Options{Width: width}), "\n") {
			if Text(line) != line || utf8.RuneCountInString(line) > width {
				t.Errorf("at width %d: %q", width, line)
			}
		}
	}
}
