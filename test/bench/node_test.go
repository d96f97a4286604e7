//go:build bench

package bench_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fakekubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/rig"
)

// shape is a machine with two threads a core and two sockets, and its number of pods.
type shape struct {
	cpus, numa, pods int
	// pending leaves the pods without a status or a cgroup, though the kubelet has admitted them.
	pending bool
}

var usual = shape{cpus: 128, numa: 2, pods: 110}

func (s shape) cpusPerNode() int { return s.cpus / s.numa }

func (s shape) writeHardware(b *testing.B) string {
	root := b.TempDir()
	system := filepath.Join(root, "sys", "devices", "system")
	write := func(content any, path string, args ...any) {
		fixture.Write(b, filepath.Join(system, fmt.Sprintf(path, args...)), fmt.Appendln(nil, content))
	}
	write(fmt.Sprintf("0-%d", s.cpus-1), "cpu/online")
	for node := range s.numa {
		write(
			fmt.Sprintf("Node %d MemTotal: 67108864 kB\nNode %d MemFree: 60000000 kB", node, node),
			"node/node%d/meminfo",
			node,
		)
		write(strings.Repeat("21 ", node)+"10"+strings.Repeat(" 21", s.numa-node-1), "node/node%d/distance", node)
		write(0, "node/node%d/hugepages/hugepages-2048kB/nr_hugepages", node)
	}
	stat := ""
	for cpu := range s.cpus {
		write(cpu/2, "cpu/cpu%d/topology/core_id", cpu)
		write(cpu*2/s.cpus, "cpu/cpu%d/topology/physical_package_id", cpu)
		write(kubelet.NewIDSet(cpu, cpu^1), "cpu/cpu%d/topology/thread_siblings_list", cpu)
		link := filepath.Join(system, fmt.Sprintf("node/node%d/cpu%d", cpu/s.cpusPerNode(), cpu))
		fixture.Must(b, os.Symlink(fmt.Sprintf("../../cpu/cpu%d", cpu), link))
		stat += fmt.Sprintf("cpu%d 100 0 100 100000 0 0 0 0 0 0\n", cpu)
	}
	fixture.Write(b, filepath.Join(root, "proc", "stat"), []byte(stat))
	return root
}

// holding gives the first pods a core each, and the rest memory alone. The last core stays free.
func (s shape) holding(pod int) kubelet.ContainerAssignment {
	if cpu := 2 + 2*pod; cpu < s.cpus-2 {
		return rig.App(cpu/s.cpusPerNode(), cpu, cpu+1)
	}
	return rig.App(pod % s.numa)
}

func (s shape) lastCore() kubelet.ContainerAssignment { return rig.App(s.numa-1, s.cpus-2, s.cpus-1) }

// newNode returns a node with Guaranteed pods, and no agent yet.
func (s shape) newNode(b *testing.B) *rig.Node {
	n := cluster.NewNodeOn(b, s.writeHardware(b))
	pods := make([]fakekubelet.Pod, s.pods)
	for i := range pods {
		pods[i] = n.Create(fmt.Sprintf("workload-7c9d5b6f4-%05d", i), s.holding(i))
		if !s.pending {
			n.Start(pods[i])
		}
	}
	n.Kubelet.Change(func(state *fakekubelet.State) { state.Pods = pods })
	n.Kubelet.Start()
	n.Watch()
	// A server that has just got a CRD answers 429 until its cache of that kind is filled.
	for _, resource := range []dynamic.ResourceInterface{n.CNRResource(), n.NRTResource()} {
		watch, err := resource.Watch(b.Context(), metav1.ListOptions{ResourceVersion: "0"})
		fixture.Must(b, err)
		watch.Stop()
	}
	return n
}

// awaitEvent returns the first watch event from index from on that passes the test.
func awaitEvent[T any](
	b *testing.B,
	history *rig.History[T],
	from int,
	test func(event string) bool,
) (found rig.Version[T]) {
	b.Helper()
	fixture.Eventually(b, "a watch event", func() error {
		for versions := history.Versions(); from < len(versions); from++ {
			found = versions[from]
			if test(string(found.Event)) {
				return nil
			}
		}
		return errors.New("none has come")
	})
	return found
}

func anyEvent(string) bool { return true }

func containing(text string) func(string) bool {
	return func(event string) bool { return strings.Contains(event, text) }
}

// awaitPublished waits for the first version of each object that has zones.
func awaitPublished(b *testing.B, n *rig.Node) time.Time {
	awaitEvent(b, n.NRTs, 0, anyEvent)
	return awaitEvent(b, n.CNRs, 0, containing(`"allocations"`)).Seen
}
