// Package findings gathers the agents' findings.
package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/kubelet"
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
	planner.Caveats

	// namespace is empty unless only one namespace's findings were taken. audited counts the nodes that are not Unknown.
	namespace      string
	nodes, audited int
}

// Gather takes the findings about one namespace's pods, or all of them if it is empty.
func Gather(c *planner.Cluster, namespace string) Audit {
	audit := Audit{Findings: []Finding{}, namespace: namespace, nodes: len(c.Nodes)}
	for _, node := range c.Nodes {
		topology := node.Topology()
		for _, finding := range topology.Findings {
			if namespace == "" || concerns(finding, namespace) || mayHurt(finding, topology, namespace) {
				audit.Findings = append(audit.Findings, Finding{node.Name, finding})
			}
		}
		audit.Omitted += topology.FindingsOmitted
		trust, cause := node.Trust()
		if !trust.AllowsPrediction() && trust != planner.TrustPartial {
			audit.Unknown.Add(cause, node.Name)
		} else {
			audit.audited++
			if pinning := topology.Condition(kubelet.PinningEnforced); pinning.Status == kubelet.Unknown && pinning.Reason != "" {
				audit.Warnings.Add("its agent has not checked every container's cgroup ("+pinning.Reason+")", node.Name)
			}
		}
		if node.Caveat() != "" {
			audit.Warnings.Add(node.Caveat(), node.Name)
		}
	}
	slices.SortStableFunc(audit.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity.Rank(), b.Severity.Rank()), a.Since.Compare(b.Since))
	})
	return audit
}

// concerns reports whether a pod of the namespace causes the finding, suffers from it, or was refused.
func concerns(finding kubelet.Finding, namespace string) bool {
	return finding.Pod.Namespace == namespace ||
		slices.ContainsFunc(finding.Hurts, func(pod kubelet.PodName) bool { return pod.Namespace == namespace }) ||
		finding.Kind == kubelet.Refusals && strings.HasPrefix(finding.Subject, namespace+"/")
}

// mayHurt reports whether a pod of the namespace could be among the victims that the finding has no room to name.
func mayHurt(finding kubelet.Finding, node kubelet.Node, namespace string) bool {
	isOfNamespace := func(pod kubelet.PodAssignment) bool { return pod.Pod.Namespace == namespace }
	return finding.HasUnnamedVictims() && node.Allocations != nil && slices.ContainsFunc(node.Allocations.Pods, isOfNamespace)
}
