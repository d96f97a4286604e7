package codec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

const gpus, gib = kubelet.Resource("example.com/gpu"), 1 << 30

func ids(values ...int) kubelet.IDSet { return kubelet.NewIDSet(values...) }

func podRef(name string) kubelet.PodRef {
	return kubelet.PodRef{PodName: kubelet.PodName{Namespace: "ns", Name: name}, UID: "uid-" + name}
}

// oddNode has one of everything that makes a tree hard: a NUMA node over two sockets, one without
// CPUs, a socket left empty, an L3 over two NUMA nodes, and devices without locality.
func oddNode() kubelet.Node {
	return kubelet.Node{
		Name: "odd",
		Machine: kubelet.Machine{
			Sockets: []kubelet.Socket{
				{ID: 0, Cores: []kubelet.IDSet{ids(0, 1), ids(2, 3)}},
				{ID: 1, Cores: []kubelet.IDSet{ids(4, 5)}},
			},
			NUMA: []kubelet.NUMANode{
				{
					ID:        2,
					CPUs:      ids(0, 1),
					Sockets:   []int{0},
					Memory:    kubelet.Amounts{kubelet.Memory: 4 * gib, "hugepages-1Gi": gib},
					Distances: map[int]int{2: 10, 10: 12, 11: 40},
				},
				{ID: 10, CPUs: ids(2, 3, 4, 5), Sockets: []int{0, 1}, Distances: map[int]int{2: 13, 10: 10, 11: 41}},
				{ID: 11, Memory: kubelet.Amounts{kubelet.Memory: 8 * gib}},
			},
			L3: []kubelet.L3Group{{ID: 0, CPUs: ids(0, 1, 2, 3)}, {ID: 1, CPUs: ids(4, 5)}},
			PCI: []kubelet.PCIDevice{
				{
					Address:          "0000:01:00.0",
					Kind:             kubelet.NIC,
					NUMA:             2,
					Interfaces:       []string{"eth0", "eth1"},
					VirtualFunctions: 8,
				},
				{Address: "0000:02:00.0", Kind: kubelet.Storage, NUMA: kubelet.NoNUMA},
				{Address: "0000:3b:00.0", Kind: kubelet.GPU, NUMA: 10},
			},
		},
		Config: kubelet.Config{
			Policy:        kubelet.PolicyRestricted,
			Scope:         kubelet.ScopePod,
			CPUManager:    kubelet.ManagerOn,
			MemoryManager: kubelet.ManagerOff,
		},
		Allocations: &kubelet.Allocations{
			CPUs:    ids(1, 2, 3, 4, 5),
			Devices: []kubelet.Device{{Resource: gpus, ID: "a", NUMA: ids(10)}},
			Pods: []kubelet.PodAssignment{
				{
					Pod: podRef("p"),
					Containers: []kubelet.ContainerAssignment{
						{Name: "c", CPUs: ids(1, 2), Devices: map[kubelet.Resource][]string{gpus: {"a"}}},
					},
				},
			},
		},
		Conditions: []kubelet.Condition{{Type: kubelet.AgentReady, Status: kubelet.True, Reason: "Running"}},
		Taints:     []kubelet.TaintKey{kubelet.TaintStale, kubelet.TaintDrift},
	}
}

func fromYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", "  ")), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

type failer interface {
	Helper()
	Fatal(...any)
}

func same[T any](t failer, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal("-want +got:\n", diff)
	}
}

// readBack takes an object through JSON, as the API server does.
func readBack(t failer, object *cnr.CustomNodeResource) kubelet.Node {
	t.Helper()
	var stored cnr.CustomNodeResource
	if err := json.Unmarshal([]byte(jsonText(object)), &stored); err != nil {
		t.Fatal(err)
	}
	node, err := FromCNR(&stored)
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func amountsText(list corev1.ResourceList) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		amount := list[name]
		words = append(words, string(name)+"="+amount.String())
	}
	return "[" + strings.Join(words, " ") + "]"
}

// outline is one line for each zone, with its path. It leaves out attributes that hold JSON.
func outline(path string, zones []cnr.Zone) (lines []string) {
	for _, z := range zones {
		here := path + "/" + string(z.Type) + ":" + z.Name
		line := here
		if z.Resources.Allocatable != nil {
			line += " " + amountsText(z.Resources.Allocatable) + " of " + amountsText(z.Resources.Capacity)
		}
		for _, a := range z.Attributes {
			if !strings.ContainsAny(a.Value, "{[") {
				line += " " + a.Name + "=" + a.Value
			}
		}
		for _, a := range z.Allocations {
			line += " " + a.Consumer + amountsText(a.Requests)
		}
		for _, s := range z.Siblings {
			line += fmt.Sprintf(" beside %s:%s%v", s.Type, s.Name, s.Attributes)
		}
		lines = append(append(lines, line), outline(here, z.Children)...)
	}
	return lines
}

// changedZones returns the outline's lines that the node's own object lacks.
func changedZones(node kubelet.Node, object *cnr.CustomNodeResource) []string {
	before := outline("", Zones(node))
	return slices.DeleteFunc(
		outline("", object.Status.TopologyZone),
		func(line string) bool { return slices.Contains(before, line) },
	)
}
