package cluster

import (
	"cmp"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// Holdings is a node's object, made ready for questions about many of its pods.
type Holdings struct {
	locator  *kubelet.Locator
	byName   map[kubelet.PodName]*entries
	findings []kubelet.Finding
}

// entries is what the object says of the pods of one name.
type entries struct {
	assignments []kubelet.PodAssignment
	claims      []kubelet.ContainerClaims
	cpusets     []kubelet.ContainerCoverage
}

// Held is what a node's object says of one pod.
type Held struct {
	Containers []LocatedAssignment
	// ReportsClaims is set if the object says that the pod uses DRA claims, even if not which devices it has.
	ReportsClaims bool
	// Cpusets has the containers whose cpuset something other than the kubelet has set.
	Cpusets []kubelet.ContainerCoverage
	// Findings has those that the pod causes, those that hurt it, and those about its CPUs, worst first.
	Findings []kubelet.Finding
	// MayBeHurtBy is an error or a warning that names only some of the pods that it hurts, of which this may be another.
	MayBeHurtBy *kubelet.Finding
}

// Holdings is empty for a node whose object has no allocations.
func (n *Node) Holdings() *Holdings {
	topology := n.Topology()
	if topology.Allocations == nil {
		return &Holdings{}
	}
	h := &Holdings{locator: kubelet.NewLocator(topology), byName: map[kubelet.PodName]*entries{}, findings: topology.Findings}
	entriesOf := func(pod kubelet.PodRef) *entries {
		if h.byName[pod.PodName] == nil {
			h.byName[pod.PodName] = &entries{}
		}
		return h.byName[pod.PodName]
	}
	for _, assignment := range topology.Allocations.Pods {
		e := entriesOf(assignment.Pod)
		e.assignments = append(e.assignments, assignment)
	}
	for _, claims := range topology.DRA.Containers {
		e := entriesOf(claims.Pod)
		e.claims = append(e.claims, claims)
	}
	for _, container := range topology.Coverage.Containers {
		if !container.CPUs.IsEmpty() {
			e := entriesOf(container.Pod)
			e.cpusets = append(e.cpusets, container)
		}
	}
	return h
}

// Mentions reports whether a pod of that name holds anything on the node.
func (h *Holdings) Mentions(name kubelet.PodName) bool { return h.byName[name] != nil }

// Of leaves out what the object says of an earlier pod of the same name, such as a StatefulSet's.
func (h *Holdings) Of(pod *Pod) (held Held) {
	if e := h.byName[pod.Ref.PodName]; e != nil {
		own := kubelet.Node{Allocations: &kubelet.Allocations{Pods: e.assignments}, DRA: kubelet.DRA{Containers: e.claims}}
		for _, assignment := range own.AssignmentsOf(pod.Ref.PodName) {
			for _, container := range assignment.Containers {
				if pod.Is(assignment.Pod) {
					held.Containers = append(held.Containers, locate(h.locator, assignment, container))
				}
			}
		}
		held.ReportsClaims = slices.ContainsFunc(e.claims, func(claims kubelet.ContainerClaims) bool { return pod.Is(claims.Pod) })
		held.Cpusets = slices.DeleteFunc(slices.Clone(e.cpusets), func(c kubelet.ContainerCoverage) bool { return !pod.Is(c.Pod) })
	}
	held.addFindings(pod, h.findings)
	return held
}

func (h *Held) addFindings(pod *Pod, ofNode []kubelet.Finding) {
	cpus := h.AssignedCPUs()
	isPinned := slices.ContainsFunc(h.Containers, func(c LocatedAssignment) bool { return !c.CPUNUMA.Union(c.MemoryNUMA).IsEmpty() })
	for _, finding := range ofNode {
		switch {
		case pod.Is(finding.Pod) || slices.Contains(finding.Hurts, pod.Ref.PodName):
			h.Findings = append(h.Findings, finding)
		case !finding.CPUs.Intersection(cpus).IsEmpty():
			// The host's work on exclusive CPUs is a fault only for the pods that asked to be spared it, which the finding names.
			if len(finding.Hurts) > 0 && finding.HurtsOmitted == 0 {
				finding.Severity = kubelet.SeverityNote
			}
			h.Findings = append(h.Findings, finding)
		case isPinned && h.MayBeHurtBy == nil && finding.CPUs.IsEmpty() && finding.HasUnnamedVictims():
			h.MayBeHurtBy = new(finding)
		}
	}
	slices.SortStableFunc(h.Findings, func(a, b kubelet.Finding) int { return cmp.Compare(a.Severity.Rank(), b.Severity.Rank()) })
}

// AssignedCPUs returns the exclusive CPUs that the kubelet has given the pod, less those of plain init containers.
func (h Held) AssignedCPUs() (cpus kubelet.IDSet) {
	for _, container := range h.Containers {
		if !container.Init {
			cpus = cpus.Union(container.CPUs)
		}
	}
	return cpus
}

// Is reports whether a node's object means this pod. It goes by the name alone where a UID is not known, and for a mirror
// pod, whose static pod has another UID.
func (p *Pod) Is(ref kubelet.PodRef) bool {
	return ref.PodName == p.Ref.PodName && (ref.UID == p.Ref.UID || ref.UID == kubelet.UnknownUID || p.Ref.UID == "" || p.IsMirror())
}
