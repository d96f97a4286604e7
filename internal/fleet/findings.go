package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Finding is one of a node's findings.
type Finding struct {
	Node string `json:"node"`
	kubelet.Finding
}

// Audit is the findings of many nodes, worst first and then oldest first.
type Audit struct {
	Findings []Finding `json:"findings"`
	// Omitted counts the findings that agents left out to keep their objects small.
	Omitted int `json:"omitted,omitempty"`
	Caveats
}

// Audit gathers the findings about one namespace's pods, or all of them if it is empty.
func (f *Fleet) Audit(namespace string) Audit {
	audit := Audit{Findings: []Finding{}}
	for _, node := range f.Nodes {
		topology := node.Topology()
		for _, finding := range topology.Findings {
			if namespace == "" || finding.Pod.Namespace == namespace {
				audit.Findings = append(audit.Findings, Finding{node.Name, finding})
			}
		}
		audit.Omitted += topology.FindingsOmitted
		trust, cause := node.Trust()
		if !trust.AllowsPrediction() && trust != TrustPartial {
			audit.Unknown.Add(cause, node.Name)
		}
		if node.caveat != "" {
			audit.Warnings.Add(node.caveat, node.Name)
		}
	}
	slices.SortStableFunc(audit.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity.Rank(), b.Severity.Rank()), a.Since.Compare(b.Since))
	})
	return audit
}

// numaOf returns the NUMA node that a finding about the node names in its subject.
func numaOf(finding kubelet.Finding) (numa int, named bool) {
	rest, found := strings.CutPrefix(finding.Subject, "NUMA ")
	id, _, _ := strings.Cut(rest, " ")
	numa, err := strconv.Atoi(id)
	return numa, found && err == nil
}

// hugepageWarnings names the hugepages that the kubelet would give a replica, and that the kernel may not have.
func (n *Node) hugepageWarnings(w Workload, capacity *admission.Capacity) (warnings []string) {
	if n.CNR == nil {
		return nil
	}
	for _, finding := range n.CNR.Findings {
		numa, named := numaOf(finding)
		pages := kubelet.Resource(finding.Subject[strings.LastIndex(finding.Subject, " ")+1:])
		if finding.Kind != kubelet.HugepagesOverbooked || w.Pod.Footprint.Other[pages] == 0 {
			continue
		}
		for replica := range capacity.Replicas {
			nodes := capacity.NUMA(replica)
			if !named || len(nodes) == 0 || slices.Contains(nodes, numa) {
				warnings = append(warnings, fmt.Sprintf("the kernel has fewer free pages of %s than the kubelet "+
					"counts, so the pod may be admitted and then lack its hugepages", finding.Subject))
				break
			}
		}
	}
	return warnings
}
