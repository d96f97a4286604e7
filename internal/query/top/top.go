// Package top sums up each node, or each group of nodes.
package top

import (
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/workload"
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
	Replicas *int `json:"replicas,omitempty"`
	query.FindingCounts
	Trust planner.Trust `json:"trust"`
	Cause string        `json:"cause,omitempty"`
	// Warning says why it could not be checked that the data is current.
	Warning string          `json:"warning,omitempty"`
	NUMA    []NUMASummary   `json:"numa"`
	Devices []DeviceSummary `json:"devices,omitempty"`
	// DeviceClasses has the DRA devices.
	DeviceClasses []planner.DeviceSupply `json:"deviceClasses,omitempty"`
}

// NUMASummary is one NUMA node at a glance.
type NUMASummary struct {
	NUMA   int  `json:"numa"`
	CPUs   *Use `json:"cpus"`
	Memory *Use `json:"memory"`
	Pods   int  `json:"pods"`
	// Largest is set by ByNUMA, where the node has a Headroom.
	Largest *admission.Size `json:"largest,omitempty"`
	// Replicas is set when a workload was given. It counts those that would be pinned here, wholly or in part.
	Replicas *int `json:"replicas,omitempty"`
	// FindingCounts is of the findings about this NUMA node, its CPUs or its pods, and of those about the whole node.
	query.FindingCounts
}

// ByNode sums up each node, in the order of Nodes. The workload may be nil.
func ByNode(c *planner.Cluster, w *workload.Workload) []Summary {
	summaries := make([]Summary, len(c.Nodes))
	cluster.InParallel(len(summaries), func(i int) { summaries[i] = summarize(c.Nodes[i]) })
	if w == nil {
		return summaries
	}
	for i, room := range c.Room(w).Nodes {
		if s := &summaries[i]; room.Outcome != admission.Unknown {
			s.Replicas = &room.Replicas
			s.countByNUMA(w, &room.Capacity)
			if s.Headroom != nil {
				s.Headroom.Stranded.CPUs = c.Nodes[i].StrandedBy(w, room.Replicas)
			}
		}
	}
	return summaries
}

// ByNUMA is ByNode with the largest pod of each NUMA node.
func ByNUMA(c *planner.Cluster, w *workload.Workload) []Summary {
	summaries := ByNode(c, w)
	cluster.InParallel(len(summaries), func(i int) {
		if s := summaries[i]; s.Headroom != nil {
			largest := c.Nodes[i].LargestByNUMA()
			for at, numa := range s.NUMA {
				s.NUMA[at].Largest = new(largest[numa.NUMA])
			}
		}
	})
	return summaries
}

func summarize(n *planner.Node) Summary {
	topology := n.Topology()
	s := Summary{
		Node: n.Name, Policy: n.Policy(), Headroom: n.Headroom(),
		FindingCounts: query.CountFindings(topology.Findings), NUMA: []NUMASummary{},
	}
	s.Findings += topology.FindingsOmitted
	s.FaultsOmitted = topology.OmitsFaults()
	s.Trust, s.Cause = n.Trust()
	s.Warning = n.Caveat()
	s.Devices = devicesOf(topology.Allocations, n.Object)
	s.DeviceClasses = n.DeviceSupplies()
	zones := n.ZoneTotals()
	for _, zone := range zones {
		use := func(resource kubelet.Resource) *Use {
			_, listed := zone.Allocatable[resource]
			tracked := topology.Tracks(resource) || s.Trust == planner.TrustForeign
			if !listed || !tracked {
				return nil
			}
			return &Use{zone.Allocated(resource), zone.Allocatable[resource]}
		}
		numa := NUMASummary{
			NUMA:          zone.NUMA,
			CPUs:          use(kubelet.CPU),
			Memory:        use(kubelet.Memory),
			Pods:          len(zone.Pods),
			FindingCounts: findingsOn(zone, zones, topology),
		}
		s.NUMA = append(s.NUMA, numa)
		s.CPUs = addUse(s.CPUs, numa.CPUs)
		s.Memory = addUse(s.Memory, numa.Memory)
	}
	return s
}

// findingsOn counts a finding that has no place of its own, such as one about a pod of the shared pool, on every NUMA node.
func findingsOn(zone kubelet.ZoneTotals, all []kubelet.ZoneTotals, node kubelet.Node) (counts query.FindingCounts) {
	counts.FaultsOmitted = node.OmitsFaults()
	for _, finding := range node.Findings {
		named := finding.NUMA.Union(node.Machine.NUMAOf(finding.CPUs))
		isOn := func(zone kubelet.ZoneTotals) bool {
			isAbout := func(pod kubelet.PodAmounts) bool { return pod.Pod == finding.Pod }
			return named.Contains(zone.NUMA) || slices.ContainsFunc(zone.Pods, isAbout)
		}
		if isOn(zone) || !slices.ContainsFunc(all, isOn) {
			counts.Count(finding.Severity)
		}
	}
	return counts
}

// countByNUMA also works out the CPUs that the replicas would leave free on each NUMA node.
func (s *Summary) countByNUMA(w *workload.Workload, capacity *admission.Capacity) {
	counts := map[int]int{}
	taken := map[int]int64{}
	for replica := range capacity.Replicas {
		nodes := capacity.NUMA(replica)
		for _, numa := range nodes {
			counts[numa]++
			taken[numa] += w.Pod.Footprint.MilliCPU / int64(len(nodes))
		}
	}
	for i, numa := range s.NUMA {
		s.NUMA[i].Replicas = new(counts[numa.NUMA])
		if s.Headroom == nil || s.Headroom.StrandedByNUMA == nil || numa.CPUs == nil {
			continue
		}
		stranded := s.Headroom.StrandedByNUMA[numa.NUMA]
		stranded.CPUs = max(numa.CPUs.Total-numa.CPUs.Used-taken[numa.NUMA]/1000, 0)
		s.Headroom.StrandedByNUMA[numa.NUMA] = stranded
		if stranded == (admission.Size{}) {
			delete(s.Headroom.StrandedByNUMA, numa.NUMA)
		}
	}
}
