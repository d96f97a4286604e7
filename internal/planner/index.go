package planner

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Index is for a caller that asks about each workload of a cluster. It spares each a pass over all nodes and pods.
// It is safe for concurrent use.
type Index struct {
	cluster       *Cluster
	roomiestFirst []*Node
	// repelling has the nodes with a pod whose anti-affinity reaches beyond its node, by the namespace whose pods it
	// can keep away. The empty namespace stands for any.
	repelling map[string][]*Node
	// scans has a *scan for each key of a spec.
	scans sync.Map
}

// scan is how far the nodes have been asked about one spec.
type scan struct {
	mutex    sync.Mutex
	asked    int
	withRoom []*Node
}

// NewIndex takes one pass over the cluster.
func (c *Cluster) NewIndex() *Index {
	index := &Index{cluster: c, repelling: map[string][]*Node{}}
	free := make(map[*Node]int64, len(c.Nodes))
	for _, node := range c.Nodes {
		free[node] = node.likely().Unrequested(kubelet.CPU)
		for i := range node.Pods {
			index.addRepelling(node, &node.Pods[i])
		}
	}
	index.roomiestFirst = slices.SortedStableFunc(slices.Values(c.Nodes), func(a, b *Node) int { return cmp.Compare(free[b], free[a]) })
	return index
}

func (index *Index) addRepelling(node *Node, pod *cluster.Pod) {
	if pod.Template == nil {
		return
	}
	_, antiAffinity := cluster.AffinityTerms(&pod.Template.Spec)
	for _, term := range antiAffinity {
		namespace := pod.Ref.Namespace
		if term.Namespaces != nil || term.NamespaceSelector != nil {
			namespace = ""
		}
		if reachesOtherNodes(term) {
			index.repelling[namespace] = append(index.repelling[namespace], node)
		}
	}
}

func reachesOtherNodes(term corev1.PodAffinityTerm) bool {
	return term.TopologyKey != corev1.LabelHostname
}

// NodesWithRoom yields the nodes that may take one more of the workload's pods, its rules aside, roomiest first.
func (index *Index) NodesWithRoom(w *workload.Workload) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		stored, _ := index.scans.LoadOrStore(specKeyOf(w), &scan{})
		candidate := index.cluster.candidateOf(w)
		for found := 0; ; found++ {
			if node := index.nthWithRoom(stored.(*scan), candidate, found); node == nil || !yield(node) {
				return
			}
		}
	}
}

func (index *Index) nthWithRoom(s *scan, candidate *candidate, n int) *Node {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for ; len(s.withRoom) <= n && s.asked < len(index.roomiestFirst); s.asked++ {
		node := index.roomiestFirst[s.asked]
		if node.likely().Unrequested(kubelet.CPU) < candidate.Footprint.MilliCPU {
			break
		}
		index.cluster.simulate(nil, func(sim *admission.Simulator) {
			if next, _, doubt := node.outlook.Admit(sim, candidate, kubelet.PodRef{UID: "asked"}); next != nil || doubt != "" {
				s.withRoom = append(s.withRoom, node)
			}
		})
	}
	if n < len(s.withRoom) {
		return s.withRoom[n]
	}
	return nil
}

// spareNodes is how many nodes with room a workload is first checked with, beside its own.
const spareNodes = 8

// Check is Cluster.Check for one workload, whose pods are all on the given nodes. It goes through the other nodes only
// as far as it has to, and only through those with room.
func (index *Index) Check(w *workload.Workload, own []*Node) (result Result) {
	for _, limit := range []int{spareNodes, math.MaxInt} {
		nodes := slices.Clip(own)
		for node := range index.NodesWithRoom(w) {
			if len(nodes)-len(own) == limit || w.OnePerNode {
				break
			}
			nodes = append(nodes, node)
		}
		result = index.around(nodes, w).Check([]workload.Workload{*w})
		if result.Outcome == Placed && !result.HasUnprovedRollout() || len(nodes)-len(own) < limit {
			break
		}
	}
	return result
}

// MoreRoom returns how many more of the workload's pods the nodes take after the changes. It may be negative.
func (index *Index) MoreRoom(changes *Changes, w *workload.Workload) int {
	before := changes.Before()
	after := make([]*Node, len(before))
	for i, node := range before {
		after[i] = changes.after[node]
	}
	count := func(nodes []*Node) int {
		// Any quota is left out, since the gain is in room on the nodes.
		part := index.around(nodes, w)
		part.Quotas = nil
		return part.Room(w).OnNodes
	}
	return count(after) - count(before)
}

// around returns a cluster in which only the open nodes take pods. It has as few other nodes as the workload's
// affinity and spread allow, so what fits there also fits in the whole cluster.
func (index *Index) around(open []*Node, w *workload.Workload) *Cluster {
	others := slices.Concat(index.repelling[""], index.repelling[w.Namespace])
	affinity, antiAffinity := cluster.AffinityTerms(w.Spec())
	isRequired := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }
	if len(affinity) > 0 || slices.ContainsFunc(antiAffinity, reachesOtherNodes) ||
		slices.ContainsFunc(w.Spec().TopologySpreadConstraints, isRequired) {
		others = index.cluster.Nodes
	}
	part := *index.cluster
	part.Nodes, part.unselected = nil, nil
	seen := sets.New[string]()
	for i, node := range slices.Concat(open, others) {
		switch {
		case seen.Has(node.Name):
		case i < len(open):
			part.Nodes = append(part.Nodes, node)
		default:
			part.unselected = append(part.unselected, node)
		}
		seen.Insert(node.Name)
	}
	slices.SortFunc(part.Nodes, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	return &part
}
