package admission

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/numascout/numascout/kubelet"
)

// mergeByDefinition writes out every list of hints, finds every set that one hint of each can have
// in common, and keeps the best.
func mergeByDefinition(sim *Simulator, s *state, demands []demand) hint {
	results, target := map[hint]bool{{sim.all, true}: true}, 0
	first := true
	for i := range demands {
		d := &demands[i]
		list := []hint{{sim.all, false}}
		if d.possible {
			list = listHints(sim, s, d)
			narrowest := slices.MinFunc(list, func(a, b hint) int { return a.nodes.Width() - b.nodes.Width() })
			target = max(target, narrowest.nodes.Width())
		}
		for range max(len(d.memory), 1) {
			next := map[hint]bool{}
			for result := range results {
				for _, h := range list {
					preferred := result.preferred && h.preferred && (first || result.nodes == h.nodes)
					next[hint{result.nodes & h.nodes, preferred}] = true
				}
			}
			results, first = next, false
		}
	}
	order := func(h hint) []int {
		distance := 0
		if sim.preferClosest {
			distance = sim.distanceWithin(h.nodes)
		}
		switch width := h.nodes.Width(); {
		case h.preferred:
			return []int{0, width, distance, int(h.nodes)}
		case width <= target:
			return []int{1, -width, distance, int(h.nodes)}
		default:
			return []int{2, width, distance, int(h.nodes)}
		}
	}
	var best hint
	for result := range results {
		if result.nodes != 0 && (best.nodes == 0 || slices.Compare(order(result), order(best)) < 0) {
			best = result
		}
	}
	if best.nodes == 0 {
		return hint{nodes: sim.all}
	}
	return best
}

func listHints(sim *Simulator, s *state, d *demand) (list []hint) {
	for set := kubelet.NUMAMask(1); set <= sim.all; set++ {
		if d.over.Covers(set) && sim.offers(s, d, set) {
			list = append(list, hint{set, set.Width() == d.width})
		}
	}
	return list
}

// drawNode returns a best-effort node of up to 8 NUMA nodes, with some of everything in use.
func drawNode(t *rapid.T) *Node {
	count := rapid.IntRange(2, 8).Draw(t, "NUMA nodes")
	node := kubelet.Node{Allocations: &kubelet.Allocations{}, Config: kubelet.Config{
		Version: rapid.SampledFrom([]string{"v1.34.0", "v1.37.0"}).Draw(t, "version"),
		Policy:  kubelet.PolicyBestEffort, Scope: kubelet.ScopePod, CPUManager: kubelet.ManagerOn, MemoryManager: kubelet.ManagerOn,
		TopologyOptions: kubelet.Options{kubelet.OptionPreferClosestNUMA: fmt.Sprint(rapid.Bool().Draw(t, "closest"))},
	}}
	allocations := node.Allocations
	node.Machine.Sockets = []kubelet.Socket{{}}
	for id := range count {
		numa := kubelet.NUMANode{ID: id, CPUs: kubelet.NewIDSet(4*id, 4*id+1, 4*id+2, 4*id+3), Distances: map[int]int{}}
		for other := range count {
			numa.Distances[other] = 10 + (id*other+id+other)%7
		}
		node.Machine.NUMA = append(node.Machine.NUMA, numa)
		for _, cpu := range numa.CPUs.List() {
			node.Machine.Sockets[0].Cores = append(node.Machine.Sockets[0].Cores, kubelet.NewIDSet(cpu))
		}
		free := numa.CPUs.List()[:rapid.IntRange(0, 4).Draw(t, "free CPUs")]
		allocations.CPUs = allocations.CPUs.Union(kubelet.NewIDSet(free...))
		amounts := kubelet.Amounts{kubelet.Memory: 4, "hugepages-2Mi": rapid.Int64Range(0, 3).Draw(t, "pages")}
		allocations.Memory = append(allocations.Memory, kubelet.NodeMemory{NUMA: id, Allocatable: amounts, Free: amounts})
	}
	nodes := rapid.Custom(func(t *rapid.T) kubelet.IDSet {
		return kubelet.NewIDSet(rapid.SliceOfN(rapid.IntRange(0, count-1), 1, 2).Draw(t, "ids")...)
	})
	for i, group := range rapid.SliceOfN(nodes, 0, 3).Draw(t, "memory groups") {
		block := kubelet.MemoryBlock{Resource: kubelet.Memory, Bytes: 1, NUMA: group}
		*allocations = allocations.Assign(kubelet.PodAssignment{
			Pod: kubelet.PodRef{UID: fmt.Sprint(i)}, Containers: []kubelet.ContainerAssignment{{Memory: []kubelet.MemoryBlock{block}}},
		})
	}
	for _, resource := range []kubelet.Resource{"x.io/gpu", "x.io/vf"} {
		for i, place := range rapid.SliceOfN(nodes, 0, 10).Draw(t, string(resource)) {
			allocations.Devices = append(allocations.Devices, kubelet.Device{Resource: resource, ID: fmt.Sprint(i), NUMA: place})
		}
	}
	for _, kind := range neededConditions() {
		node.Conditions = append(node.Conditions, kubelet.Condition{Type: kind, Status: kubelet.True})
	}
	return NewNode(Snapshot{Topology: node})
}

// The oracle cannot judge merges of many long lists, since the kubelet itself takes minutes for one.
func TestMergeMatchesItsDefinition(t *testing.T) {
	seed(t, "1500")
	notPreferred := 0
	rapid.Check(t, func(t *rapid.T) {
		n := drawNode(t)
		amount := func(resource kubelet.Resource, most int64) kubelet.Amount {
			return kubelet.Amount{Resource: resource, Value: rapid.Int64Range(0, most).Draw(t, string(resource))}
		}
		request := kubelet.Request{
			CPUs:    amount(kubelet.CPU, 14).Value,
			Memory:  []kubelet.Amount{amount(kubelet.Memory, 14), amount("hugepages-2Mi", 4)}[:rapid.IntRange(0, 2).Draw(t, "types")],
			Devices: []kubelet.Amount{amount("x.io/gpu", 6), amount("x.io/vf", 6)}[:rapid.IntRange(0, 2).Draw(t, "kinds")],
		}
		sim := &Simulator{request: &kubelet.PodRequest{}}
		sim.start(n)
		s := sim.states[0]
		s.beginPod(sim.layout, 0)
		demands := sim.demandsOf(s, &request)
		got, want := sim.merge(s, demands), mergeByDefinition(sim, s, demands)
		if got != want || !sim.running() {
			t.Fatalf("got %08b %v, want %08b %v, with %d steps left", got.nodes, got.preferred, want.nodes, want.preferred, sim.steps)
		}
		if !got.preferred {
			notPreferred++
		}
	})
	if notPreferred < 300 {
		t.Errorf("only %d merges had no preferred result", notPreferred)
	}
}

// seed makes a property test repeatable, unless a seed was given on the command line.
func seed(t *testing.T, checks string) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() != "0" {
		return
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSubsetsComeInAscendingOrder(t *testing.T) {
	var got []kubelet.NUMAMask
	kubelet.NUMAMask(0b11011).EachSubset(2, func(set kubelet.NUMAMask) bool {
		got = append(got, set)
		return true
	})
	if want := []kubelet.NUMAMask{0b11, 0b1001, 0b1010, 0b10001, 0b10010, 0b11000}; !slices.Equal(got, want) {
		t.Errorf("got %b, want %b", got, want)
	}
}
