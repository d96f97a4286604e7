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

	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/topology/model"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const gibi = 1 << 30

func set(list string) model.IDSet {
	ids, err := model.ParseIDSet(list)
	if err != nil {
		panic(err)
	}
	return ids
}

func ref(name string) model.PodRef {
	return model.PodRef{PodName: model.PodName{Namespace: "prod", Name: name}, UID: "uid"}
}

func hardwareOnly() model.Node {
	machine := model.Machine{InstructionSets: []string{"avx2"}, ResourceControl: &model.ResourceControl{CacheAllocation: true}}
	for id, cpus := range []string{"0-63", "64-127"} {
		socket := model.Socket{ID: id}
		for cpu := 64 * id; cpu < 64*id+64; cpu += 2 {
			socket.Cores = append(socket.Cores, model.NewIDSet(cpu, cpu+1))
		}
		machine.Sockets, machine.L3 = append(machine.Sockets, socket), append(machine.L3, model.L3Group{ID: id, CPUs: set(cpus)})
		memory := model.Amounts{"memory": 128 * gibi, "hugepages-1Gi": int64(8 * gibi * id), "hugepages-2Mi": 0}
		machine.NUMA = append(machine.NUMA, model.NUMANode{ID: id, CPUs: set(cpus), Sockets: []int{id}, Memory: memory})
	}
	machine.NUMA = append(machine.NUMA, model.NUMANode{ID: 250, Memory: model.Amounts{"memory": 16 * gibi}})
	machine.PCI = []model.PCIDevice{
		{Address: "0000:17:00.0", Kind: model.NIC, Vendor: "15b3", Device: "101d", Driver: "mlx5_core", Interfaces: []string{"ens1"}, VirtualFunctions: 8},
		{Address: "0000:b1:00.0", Kind: model.GPU, NUMA: 1, Vendor: "10de", Device: "20b5", Driver: "nvidia"},
		{Address: "0000:b2:00.0", Kind: model.GPU, NUMA: 1, Vendor: "10de", Device: "20b5", Driver: "nvidia"},
		{Address: "0000:c0:00.0", Kind: model.Storage, NUMA: model.NoNUMA, Interfaces: []string{"nvme0"}},
	}
	return model.Node{Name: "worker-1", Machine: machine}
}

func managersOff() model.Node {
	node := hardwareOnly()
	node.Settings = model.Settings{Policy: model.PolicyNone, Scope: model.ScopeContainer, CPUManager: model.ManagerOff, MemoryManager: model.ManagerOff}
	node.Books = &model.Books{}
	return node
}

func pinned() model.Node {
	node := hardwareOnly()
	node.Settings = model.Settings{
		Policy: model.PolicySingleNUMANode, Scope: model.ScopePod, CPUManager: model.ManagerOn, MemoryManager: model.ManagerOn,
		CPUOptions: model.Options{"full-pcpus-only": "true", "align-by-socket": "false"},
	}
	block := func(resource model.Resource, bytes int64, numa string) model.MemoryBlock {
		return model.MemoryBlock{Resource: resource, Bytes: bytes, NUMA: set(numa)}
	}
	node.Books = &model.Books{
		CPUs: set("2-127"),
		Memory: []model.NodeMemory{
			{NUMA: 0, Allocatable: model.Amounts{"memory": 126 * gibi}, Free: model.Amounts{"memory": 124 * gibi}},
			{NUMA: 1, Allocatable: model.Amounts{"memory": 120 * gibi, "hugepages-1Gi": 8 * gibi}, Free: model.Amounts{"memory": 56 * gibi, "hugepages-1Gi": 2 * gibi}},
			{NUMA: 250, Allocatable: model.Amounts{"memory": 16 * gibi}, Free: model.Amounts{"memory": 16 * gibi}},
		},
		Devices: []model.Device{
			{Resource: "example.com/fuse", ID: "f0"},
			{Resource: "nvidia.com/gpu", ID: "gpu0", NUMA: set("1"), Unhealthy: true},
			{Resource: "nvidia.com/gpu", ID: "gpu1", NUMA: set("1")},
		},
		Holders: []model.Holder{
			{Pod: ref("db"), Containers: []model.Holding{
				{Name: "app", CPUs: set("2-5"), Memory: []model.MemoryBlock{block("memory", 3*gibi/2, "0")}}, {Name: "init", Init: true, CPUs: set("2-9")},
			}},
			{Pod: ref("train"), Containers: []model.Holding{{
				CPUs: set("64-111"), Memory: []model.MemoryBlock{block("hugepages-1Gi", 6*gibi, "1"), block("memory", 64*gibi, "1")},
				Devices: map[model.Resource][]string{"nvidia.com/gpu": {"gpu0"}, "example.com/fuse": {"f0"}},
			}}},
		},
	}
	return node
}

func troubled() model.Node {
	node := pinned()
	node.Conditions = []model.Condition{
		{Type: model.AgentReady, Status: model.True},
		{Type: model.PinningEnforced, Status: model.False, Reason: "CPUDrift", Message: "Pod prod/db: expected CPUs 2-5, seen CPUs 0-127."},
	}
	node.Taints, node.FindingsOmitted = []model.TaintKey{model.TaintDrift}, 2
	node.Findings = []model.Finding{{
		Kind: model.CPUDrift, Severity: model.SeverityError, Pod: ref("db"), Container: "app", Expected: "CPUs 2-5", Seen: "CPUs 0-127",
		Hurts: []model.PodName{ref("train").PodName}, HurtsOmitted: 1, Since: time.Unix(1_800_000_000, 0),
		Remedy: "Restart the container or the kubelet to pin it again. Then find what rewrites cpusets.",
	}}
	return node
}

func crowded() model.Node {
	node := pinned()
	node.Books.Holders, node.Books.Memory, node.Settings.MemoryManager = nil, nil, model.ManagerOff
	for i := range 110 {
		holding := model.Holding{CPUs: model.NewIDSet(i + 2)}
		node.Books.Holders = append(node.Books.Holders, model.Holder{Pod: ref(fmt.Sprint("pod-", 100+i)), Containers: []model.Holding{holding}})
	}
	for i := range 300 {
		node.Machine.PCI = append(node.Machine.PCI, model.PCIDevice{
			Address: fmt.Sprintf("0001:%02x:00.%d", i/8, i%8), Kind: model.NIC, NUMA: i % 2,
			Vendor: "8086", Device: fmt.Sprint(1500 + i%2*(i%20)), Interfaces: []string{fmt.Sprint("eth", i)},
		})
	}
	return node
}

func measuredUsage() *model.Usage {
	load := model.Load{MilliCPU: &model.Statistics{Mean: 3250, Max: 4000}, Memory: &model.Statistics{P95: gibi}}
	return &model.Usage{
		Node:          model.Use{Total: load, NUMA: map[int]model.Load{1: load}},
		Groups:        []model.GroupUse{{Level: "dedicated_cores", Use: model.Use{Total: load}, Pods: []model.PodName{{}}}, {Level: "system_cores"}},
		FreeHugepages: map[int]model.Amounts{1: {"hugepages-1Gi": 5 * gibi}},
	}
}

func draw(t *testing.T, node model.Node, options Options) string {
	var out strings.Builder
	fixture.Must(t, Tree(&out, node, options))
	return out.String()
}

func TestGoldenTrees(t *testing.T) {
	styles := regexp.MustCompile("\x1b\\[[0-9]+m")
	for name, c := range map[string]struct {
		node  model.Node
		usage *model.Usage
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
			if colored := draw(t, c.node, Options{Usage: c.usage, Color: true}); colored == got || styles.ReplaceAllString(colored, "") != got {
				t.Errorf("color must add styles and nothing else:\n%s", colored)
			}
		})
	}
}

func TestOthersTextStaysTextAndFits(t *testing.T) {
	evil := "\x1b]0;x\a\r\n\u202e" + strings.Repeat("long", 40)
	node := troubled()
	node.Name, node.Books.Holders[0].Pod.Name, node.Machine.PCI[0].Driver, node.Settings.Scope = evil, evil, evil, model.TopologyScope(evil)
	node.Books.Devices[1] = model.Device{Resource: model.Resource(evil), ID: evil, Unhealthy: true}
	node.Conditions[1].Message, node.Findings[0].Seen, node.Findings[0].Container = evil, evil, evil
	for _, width := range []int{60, 80, 200} {
		for line := range strings.SplitSeq(draw(t, node, Options{Width: width}), "\n") {
			if Text(line) != line || utf8.RuneCountInString(line) > width {
				t.Errorf("at width %d: %q", width, line)
			}
		}
	}
}
