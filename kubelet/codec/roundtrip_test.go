package codec

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// TestMain fixes the seed. One given on the command line is parsed later, and wins.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func drawMachine(t *rapid.T) (m kubelet.Machine) {
	numaIDs := slices.Sorted(
		slices.Values(rapid.SliceOfNDistinct(rapid.IntRange(0, 255), 1, 6, rapid.ID).Draw(t, "NUMA ids")),
	)
	for _, id := range numaIDs {
		numa := kubelet.NUMANode{ID: id}
		if rapid.Bool().Draw(t, "memory and distances are known") {
			numa.Memory = kubelet.Amounts{
				kubelet.Memory:  rapid.Int64Range(0, 1<<50).Draw(t, "bytes"),
				"hugepages-2Mi": 2 << 20,
			}
			numa.Distances = map[int]int{}
			for _, other := range numaIDs {
				numa.Distances[other] = rapid.IntRange(10, 255).Draw(t, "distance")
			}
		}
		m.NUMA = append(m.NUMA, numa)
	}
	cpu := 0
	for id := range rapid.IntRange(1, 3).Draw(t, "sockets") {
		socket := kubelet.Socket{ID: 7*id - 1}
		for range rapid.IntRange(1, 4).Draw(t, "cores") {
			core, numa := ids(cpu, cpu+100), &m.NUMA[rapid.IntRange(0, len(numaIDs)-1).Draw(t, "NUMA of the core")]
			socket.Cores = append(socket.Cores, core)
			numa.CPUs, numa.Sockets = numa.CPUs.Union(core), slices.Compact(append(numa.Sockets, socket.ID))
			if len(m.L3) == 0 || rapid.Bool().Draw(t, "a new L3") {
				m.L3 = append(m.L3, kubelet.L3Group{ID: 50 - cpu})
			}
			last := &m.L3[len(m.L3)-1]
			last.CPUs = last.CPUs.Union(core)
			cpu++
		}
		m.Sockets = append(m.Sockets, socket)
	}
	for bus := range rapid.IntRange(0, 4).Draw(t, "PCI devices") {
		m.PCI = append(m.PCI, kubelet.PCIDevice{
			Address: fmt.Sprintf(
				"0000:%02x:00.0",
				bus,
			),
			Kind: rapid.SampledFrom([]kubelet.PCIKind{kubelet.GPU, kubelet.NIC, kubelet.Storage}).Draw(t, "kind"),
			NUMA: rapid.SampledFrom(append(numaIDs, kubelet.NoNUMA)).
				Draw(t, "locality"),
			Driver:           rapid.String().Draw(t, "driver"),
			VirtualFunctions: rapid.IntRange(0, 2).Draw(t, "functions"),
		})
	}
	m.L3IDsUnknown = rapid.Bool().Draw(t, "L3 ids are unknown")
	for bus := range rapid.IntRange(0, 2).Draw(t, "PCIe roots") {
		numa := rapid.SampledFrom(numaIDs).Draw(t, "NUMA of the root")
		m.PCIeRoots = append(m.PCIeRoots, kubelet.PCIeRoot{Name: fmt.Sprintf("pci0000:%02x", bus), NUMA: numa, Buses: ids(bus)})
	}
	return m
}

func drawAllocations(t *rapid.T, m kubelet.Machine) *kubelet.Allocations {
	allocations := &kubelet.Allocations{CPUs: m.CPUs()}
	for i, numa := range m.NUMA {
		size := rapid.Int64Range(1, 1<<50).Draw(t, "block")
		device := kubelet.Device{
			Resource: gpus,
			ID:       fmt.Sprint(i, rapid.String().Draw(t, "id")),
			NUMA:     ids(numa.ID, m.NUMA[0].ID),
		}
		if rapid.Bool().Draw(t, "a virtual function without topology") {
			device.ID, device.NUMA = fmt.Sprintf("0000:%02x:00.%d", i, i%2), ids()
		}
		allocations.Devices = append(allocations.Devices, device)
		allocations.Memory = append(allocations.Memory, kubelet.NodeMemory{
			NUMA:        numa.ID,
			Group:       ids(numa.ID),
			Allocatable: kubelet.Amounts{kubelet.Memory: size + 1},
			Free:        kubelet.Amounts{kubelet.Memory: 1},
		})
		if rapid.Bool().Draw(t, "held") {
			allocations.Pods = append(
				allocations.Pods,
				kubelet.PodAssignment{Pod: podRef(fmt.Sprint("pod-", i)), Containers: []kubelet.ContainerAssignment{
					{
						Name:    "c",
						Init:    rapid.Bool().Draw(t, "init"),
						CPUs:    numa.CPUs,
						Devices: map[kubelet.Resource][]string{gpus: {device.ID}},
						Memory:  []kubelet.MemoryBlock{{Resource: kubelet.Memory, Bytes: size, NUMA: ids(numa.ID)}},
					},
				}},
			)
		}
	}
	return allocations
}

func drawNode(t *rapid.T) kubelet.Node {
	node, when := oddNode(), time.Unix(2e9, 0).UTC()
	node.Machine = drawMachine(t)
	node.Allocations = drawAllocations(t, node.Machine)
	node.Config.MemoryManager = rapid.SampledFrom([]kubelet.Manager{
		kubelet.ManagerOn,
		kubelet.ManagerOff,
		kubelet.ManagerUnknown,
	}).
		Draw(t, "manager")
	if rapid.Bool().Draw(t, "extras") {
		node.Machine.InstructionSets, node.Machine.ResourceControl = []string{
			"avx2",
		}, &kubelet.ResourceControl{
			CacheAllocation: true,
		}
		node.Findings, node.FindingsOmitted = []kubelet.Finding{
			{Kind: kubelet.CPUDrift, Pod: podRef("p"), Seen: rapid.String().Draw(t, "seen"), Since: when},
		}, 2
		node.Rejections = []kubelet.Rejection{
			{Pod: podRef("late"), Created: when, Config: node.Config, Allocations: *node.Allocations},
		}
	}
	if rapid.Bool().Draw(t, "the allocations are unknown") {
		node.Allocations = nil
	}
	return node
}

func TestNodeSurvivesTheTripToAnObject(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := drawNode(t)
		object := ToCNR(node)
		read := readBack(t, object)
		same(t, node, read)
		same(t, jsonText(object), jsonText(ToCNR(read)))

		PlanDeviceZones(node, map[kubelet.Resource]cnr.ZoneType{gpus: cnr.ZoneGPU}).AddTo(object)
		same(t, node, readBack(t, object))
		// A plugin may send back all that it reads in the object.
		before, echo := jsonText(object), object.DeepCopy()
		Merge(
			object,
			[]Contribution{{Labels: echo.Labels, Annotations: echo.Annotations, Spec: echo.Spec, Status: echo.Status}},
		)
		same(t, before, jsonText(object))
	})
}
