package fleet

import (
	"slices"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Use is how much of a resource is assigned. It is nil where the kubelet does not track it.
type Use struct {
	Used  int64 `json:"used"`
	Total int64 `json:"total"`
}

// Share returns the used part, or -1 for a resource that is not tracked.
func (u *Use) Share() float64 {
	if u == nil || u.Total <= 0 {
		return -1
	}
	return float64(u.Used) / float64(u.Total)
}

func addUse(sum, part *Use) *Use {
	if part == nil {
		return sum
	}
	if sum == nil {
		sum = &Use{}
	}
	return &Use{sum.Used + part.Used, sum.Total + part.Total}
}

// Summary is one node at a glance.
type Summary struct {
	Node   string `json:"node"`
	Policy string `json:"policy,omitempty"`
	CPUs   *Use   `json:"cpus"`
	Memory *Use   `json:"memory"`
	// Headroom is nil if the node's data allows no prediction, or the node does not pin CPUs.
	Headroom *admission.Headroom `json:"headroom"`
	// Replicas is set when a workload was given. Stranded CPUs are then those that it cannot use.
	Replicas *int   `json:"replicas,omitempty"`
	Findings int    `json:"findings"`
	Trust    Trust  `json:"trust"`
	Cause    string `json:"cause,omitempty"`
	// Warning says why it could not be checked that the data is current.
	Warning string        `json:"warning,omitempty"`
	NUMA    []NUMASummary `json:"numa"`
}

// NUMASummary is one NUMA node at a glance.
type NUMASummary struct {
	NUMA   int  `json:"numa"`
	CPUs   *Use `json:"cpus"`
	Memory *Use `json:"memory"`
	Pods   int  `json:"pods"`
	// Largest is set by TopByNUMA, where the node has a Headroom.
	Largest *admission.Size `json:"largest,omitempty"`
	// Findings counts the findings about the pods here, and those about the node itself.
	Findings int `json:"findings"`
}

// Top sums up each node, in the order of Nodes. The workload may be nil.
func (f *Fleet) Top(w *Workload) []Summary {
	summaries := make([]Summary, len(f.Nodes))
	inParallel(len(summaries), func(i int) { summaries[i] = f.Nodes[i].summarize(w) })
	return summaries
}

// TopByNUMA is Top with the largest pod of each NUMA node.
func (f *Fleet) TopByNUMA(w *Workload) []Summary {
	summaries := f.Top(w)
	inParallel(len(summaries), func(i int) {
		if s := summaries[i]; s.Headroom != nil {
			largest := f.Nodes[i].predictor.LargestByNUMA()
			for at, numa := range s.NUMA {
				s.NUMA[at].Largest = new(largest[numa.NUMA])
			}
		}
	})
	return summaries
}

func (n *Node) summarize(w *Workload) Summary {
	topology := n.Topology()
	s := Summary{
		Node: n.Name, Policy: n.Policy(), Headroom: n.predictor.Headroom(),
		Findings: len(topology.Findings) + topology.FindingsOmitted, NUMA: []NUMASummary{},
	}
	s.Trust, s.Cause = n.Trust()
	s.Warning = n.caveat
	for _, zone := range n.ZoneTotals() {
		use := func(resource kubelet.Resource) *Use {
			_, listed := zone.Allocatable[resource]
			tracked := topology.Tracks(resource) || s.Trust == TrustForeign
			if !listed || !tracked {
				return nil
			}
			return &Use{zone.Allocated(resource), zone.Allocatable[resource]}
		}
		numa := NUMASummary{
			NUMA:     zone.NUMA,
			CPUs:     use(kubelet.CPU),
			Memory:   use(kubelet.Memory),
			Pods:     len(zone.Pods),
			Findings: findingsOn(zone, topology.Findings),
		}
		s.NUMA = append(s.NUMA, numa)
		s.CPUs = addUse(s.CPUs, numa.CPUs)
		s.Memory = addUse(s.Memory, numa.Memory)
	}
	if w == nil {
		return s
	}
	if capacity := n.Capacity(*w, w.mostPerNode()); capacity.Outcome != admission.Unknown {
		s.Replicas = &capacity.Replicas
		if s.Headroom != nil {
			s.Headroom.Stranded.CPUs = n.StrandedBy(*w, capacity.Replicas)
		}
	}
	return s
}

func findingsOn(zone kubelet.ZoneTotals, findings []kubelet.Finding) (count int) {
	for _, finding := range findings {
		isAbout := func(pod kubelet.PodAmounts) bool { return pod.Pod == finding.Pod }
		if finding.Pod.UID == "" || slices.ContainsFunc(zone.Pods, isAbout) {
			count++
		}
	}
	return count
}
