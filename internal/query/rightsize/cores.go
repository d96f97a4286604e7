package rightsize

import (
	"slices"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/kubelet"
)

// cpusPerCore returns what a container's new CPUs are to be a multiple of. They are whole cores where it runs, since
// it would otherwise share a core with other pods. And every node that could take it before can take it still.
func (s *subject) cpusPerCore(container *Container) int64 {
	multiple := int64(1)
	if container.Exclusive {
		multiple = s.multipleOfNodes(kubelet.Node.ThreadsPerCore)
	}
	for step, nodes := range s.byCPUStep {
		if multiple%step == 0 || container.CPU.Holds/wholeCPU%step != 0 {
			continue
		}
		w := s.workload()
		if slices.ContainsFunc(nodes, func(node *planner.Node) bool { return node.IsMeantFor(&w) }) {
			multiple = leastCommonMultiple(multiple, step)
		}
	}
	return multiple
}

// multipleOfNodes returns the least common multiple of a number that each node has where the workload runs.
func (s *subject) multipleOfNodes(numberOf func(kubelet.Node) int64) int64 {
	multiple := int64(1)
	for _, pod := range s.pods {
		multiple = leastCommonMultiple(multiple, numberOf(s.Cluster.Node(pod.Node).Topology()))
	}
	return multiple
}

func leastCommonMultiple(a, b int64) int64 {
	multiple := a
	for multiple%b != 0 {
		multiple += a
	}
	return multiple
}
