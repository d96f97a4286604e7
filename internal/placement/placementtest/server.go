package placementtest

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/synthetic"
)

// ServerCPUs is how many CPUs a Server has, on its two NUMA nodes together.
const ServerCPUs = 2 * cpusPerNUMA

const cpusPerNUMA = 32

// Server is a node for benchmarks, which admits pods far quicker than the predictor would.
type Server struct {
	*synthetic.Host
	// used counts the CPUs that are taken on each NUMA node.
	used [2]int
}

// NewServer returns one without pods.
func NewServer(name string) *Server {
	return &Server{Host: synthetic.New(name, synthetic.Hardware{
		Sockets: 2, NUMAPerSocket: 1, CoresPerNUMA: cpusPerNUMA / 2, Threads: 2, MemoryPerNUMA: 128 * synthetic.Gi,
	})}
}

// Admit puts a pod of one container on the first NUMA node that has the CPUs, as single-numa-node does. It reports
// false if none has.
func (s *Server) Admit(pod *corev1.Pod) bool {
	container := &pod.Spec.Containers[0]
	cpus := int(container.Resources.Requests.Cpu().Value())
	numa := slices.IndexFunc(s.used[:], func(taken int) bool { return taken+cpus <= cpusPerNUMA })
	if numa < 0 {
		return false
	}
	memory := kubelet.MemoryBlock{
		Resource: kubelet.Memory, Bytes: container.Resources.Requests.Memory().Value(), NUMA: kubelet.NewIDSet(numa),
	}
	*s.Topology.Allocations = s.Topology.Allocations.Assign(kubelet.PodAssignment{
		Pod: kubelet.PodFromAPI(pod).Ref,
		Containers: []kubelet.ContainerAssignment{{
			Name:   container.Name,
			CPUs:   synthetic.Span(numa*cpusPerNUMA+s.used[numa], cpus),
			Memory: []kubelet.MemoryBlock{memory},
		}},
	})
	s.used[numa] += cpus
	return true
}

// BurstShape returns what the pod of that number asks for. There are 20 shapes, and no two pods in a row have the same.
func BurstShape(number int) string {
	return fmt.Sprintf("cpu=%d memory=%dGi", 2+number%5*2, 1+number%20/5)
}
