package machine

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/klog/v2"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
	"github.com/numascout/numascout/test/fixture"
)

type tree fstest.MapFS

func (t tree) set(name, content string) { t[name] = &fstest.MapFile{Data: []byte(content + "\n")} }

func (t tree) link(name, target string) {
	t[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
}

func (t tree) remove(prefix string) {
	maps.DeleteFunc(t, func(name string, _ *fstest.MapFile) bool { return strings.HasPrefix(name, prefix) })
}

func (t tree) read(tb testing.TB) kubelet.Machine {
	tb.Helper()
	machine, err := Read(fstest.MapFS(t))
	fixture.Must(tb, err)
	return machine
}

func ids(list ...int) kubelet.IDSet { return kubelet.NewIDSet(list...) }

// twoSockets has NUMA nodes 2 and 10, each a socket with two cores of two threads.
func twoSockets() tree {
	host := tree{}
	host.set(cpuDir+"/online", "0-7")
	host.set("proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu avx2 avx512f avx512bw\n")
	for socket, node := range []int{2, 10} {
		list := fmt.Sprintf("%d-%d", 4*socket, 4*socket+3)
		host.set(nodePath(node)+"/cpulist", list)
		host.set(nodePath(node)+"/meminfo", fmt.Sprintf("Node %d MemTotal:  1048576 kB", node))
		host.set(nodePath(node)+"/distance", []string{"10 21", "22 10"}[socket])
		host.set(nodePath(node)+"/hugepages/hugepages-2048kB/nr_hugepages", "4")
		host.set(nodePath(node)+"/hugepages/hugepages-1048576kB/nr_hugepages", "0")
		for cpu := 4 * socket; cpu < 4*socket+4; cpu++ {
			host.set(cpuPath(cpu)+"/topology/physical_package_id", fmt.Sprint(socket))
			host.set(cpuPath(cpu)+"/topology/core_id", fmt.Sprint(cpu%4/2))
			host.set(cpuPath(cpu)+"/topology/thread_siblings_list", fmt.Sprintf("%d-%d", cpu&^1, cpu|1))
			host.set(cpuPath(cpu)+"/topology/thread_siblings", fmt.Sprintf("%02x", 3<<(cpu&^1)))
			host.set(cpuPath(cpu)+"/cache/index3/level", "3")
			host.set(cpuPath(cpu)+"/cache/index3/id", fmt.Sprint(socket))
			host.set(cpuPath(cpu)+"/cache/index3/shared_cpu_list", list)
			host.link(fmt.Sprintf("%s/cpu%d", nodePath(node), cpu), fmt.Sprintf("../../cpu/cpu%d", cpu))
		}
	}
	return host
}

func twoSocketsWant() kubelet.Machine {
	memory := func() kubelet.Amounts {
		return kubelet.Amounts{"memory": 1 << 30, "hugepages-2Mi": 8 << 20, "hugepages-1Gi": 0}
	}
	return kubelet.Machine{
		Sockets: []kubelet.Socket{
			{ID: 0, Cores: []kubelet.IDSet{ids(0, 1), ids(2, 3)}},
			{ID: 1, Cores: []kubelet.IDSet{ids(4, 5), ids(6, 7)}},
		},
		NUMA: []kubelet.NUMANode{
			{ID: 2, CPUs: ids(0, 1, 2, 3), Sockets: []int{0}, Memory: memory(), Distances: map[int]int{2: 10, 10: 21}},
			{ID: 10, CPUs: ids(4, 5, 6, 7), Sockets: []int{1}, Memory: memory(), Distances: map[int]int{2: 22, 10: 10}},
		},
		L3:              []kubelet.L3Group{{ID: 0, CPUs: ids(0, 1, 2, 3)}, {ID: 1, CPUs: ids(4, 5, 6, 7)}},
		InstructionSets: []string{"avx2", "avx512"},
	}
}

func TestShapes(t *testing.T) {
	for name, edit := range map[string]func(tree, *kubelet.Machine){
		"ids with gaps, and core ids that repeat": func(tree, *kubelet.Machine) {},
		"a node without CPUs": func(host tree, want *kubelet.Machine) {
			host.set(nodePath(250)+"/meminfo", "Node 250 MemTotal: 1024 kB")
			want.NUMA = append(want.NUMA, kubelet.NUMANode{ID: 250, Memory: kubelet.Amounts{"memory": 1 << 20}})
			want.NUMA[0].Distances, want.NUMA[1].Distances = nil, nil // the rows are now too short
		},
		"an offline CPU without topology": func(host tree, want *kubelet.Machine) {
			host.remove(cpuDir + "/online")
			host.remove(cpuPath(7))
			host.set(cpuPath(7)+"/online", "0")
			want.Sockets[1].Cores[1], want.NUMA[1].CPUs, want.L3[1].CPUs = ids(6), ids(4, 5, 6), ids(4, 5, 6)
		},
		"a kernel without NUMA, and so one node over two sockets": func(host tree, want *kubelet.Machine) {
			host.remove(nodeDir)
			host.set("proc/meminfo", "MemTotal:  4096 kB")
			host.set("sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "1")
			want.NUMA = []kubelet.NUMANode{
				{
					CPUs:    want.CPUs(),
					Sockets: []int{0, 1},
					Memory:  kubelet.Amounts{"memory": 4 << 20, "hugepages-2Mi": 2 << 20},
				},
			}
		},
		"a core split over two nodes": func(host tree, want *kubelet.Machine) {
			host.remove(nodePath(2) + "/cpu3")
			host.link(nodePath(10)+"/cpu3", ".")
			want.NUMA[0].CPUs, want.NUMA[1].CPUs, want.NUMA[1].Sockets = ids(0, 1, 2), ids(3, 4, 5, 6, 7), []int{0, 1}
		},
		"online CPUs in no node": func(host tree, want *kubelet.Machine) {
			host.remove(nodePath(10))
			want.NUMA = want.NUMA[:1]
			want.NUMA[0].Distances = nil
		},
		"cache ids that repeat": func(host tree, want *kubelet.Machine) {
			host.set(cpuPath(4)+"/cache/index3/id", "0")
			want.L3[1].ID, want.L3IDsUnknown = 4, true
		},
		"no socket for a whole core": func(host tree, want *kubelet.Machine) {
			host.remove(cpuPath(0) + "/topology/physical")
			host.remove(cpuPath(1) + "/topology/physical")
			want.Sockets[0].Cores = want.Sockets[0].Cores[1:]
		},
	} {
		t.Run(name, func(t *testing.T) {
			host, want := twoSockets(), twoSocketsWant()
			edit(host, &want)
			got := host.read(t)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			back, err := codec.FromCNR(codec.ToCNR(kubelet.Node{Machine: got}))
			fixture.Must(t, err)
			if diff := cmp.Diff(got, back.Machine); diff != "" {
				t.Errorf("through a CNR: %s", diff)
			}
		})
	}
}

// Every file is spoiled in every way. Those not listed have a second source, and lose nothing.
func TestOneBadFileLosesOneFact(t *testing.T) {
	losses := map[string]func(*kubelet.Machine){
		"proc/cpuinfo":                  func(m *kubelet.Machine) { m.InstructionSets = nil },
		cpuPath(0) + "/cache/index3/id": func(m *kubelet.Machine) { m.L3[1].ID, m.L3IDsUnknown = 4, true },
		cpuPath(4) + "/cache/index3/id": func(m *kubelet.Machine) { m.L3[1].ID, m.L3IDsUnknown = 4, true },
	}
	for i, node := range []int{2, 10} {
		losses[nodePath(node)+"/distance"] = func(m *kubelet.Machine) { m.NUMA[i].Distances = nil }
		for file, resource := range map[string]kubelet.Resource{
			"meminfo": "memory",
			"hugepages/hugepages-2048kB/nr_hugepages":    "hugepages-2Mi",
			"hugepages/hugepages-1048576kB/nr_hugepages": "hugepages-1Gi",
		} {
			losses[nodePath(node)+"/"+file] = func(m *kubelet.Machine) { delete(m.NUMA[i].Memory, resource) }
		}
	}
	var log bytes.Buffer
	defer klog.CaptureState().Restore()
	klog.LogToStderr(false)
	klog.SetOutput(&log)
	for _, name := range slices.Sorted(maps.Keys(twoSockets())) {
		for how, spoiled := range map[string]*fstest.MapFile{
			"missing":    nil,
			"empty":      {},
			"unreadable": {Mode: fs.ModeDir},
			"garbled":    {Data: []byte("-\xff 99999999999999999999999")},
		} {
			host, want := twoSockets(), twoSocketsWant()
			host[name] = spoiled
			if spoiled == nil {
				delete(host, name)
			}
			if lose := losses[name]; lose != nil {
				lose(&want)
			}
			if diff := cmp.Diff(want, host.read(t)); diff != "" {
				t.Errorf("%s is %s: %s", name, how, diff)
			}
		}
	}
	klog.Flush()
	if log.Len() > 0 {
		t.Errorf("cadvisor logged: %.300s", &log)
	}
}

func TestNoCPUIsAnErrorWithARemedy(t *testing.T) {
	if _, err := Read(fstest.MapFS{}); err == nil || !strings.Contains(err.Error(), "host root") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkRead(b *testing.B) {
	host := os.DirFS(fixture.Machine(b))
	for b.Loop() {
		_, err := Read(host)
		fixture.Must(b, err)
	}
}
