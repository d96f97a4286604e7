package cluster

import (
	"strings"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

// Audit prints the findings of many nodes.
func (p *Page) Audit(audit fleet.Audit) {
	findings := p.withNodes(audit.Findings)
	p.Findings(findings)
	if len(findings) == 0 {
		p.Say("No findings.")
	}
	if audit.Omitted > 0 {
		p.Say("The agents left out %s.", render.Count(audit.Omitted, "lesser finding"))
	}
	p.caveats(audit.Caveats)
}

// withNodes names each finding's node in its subject. Nodes that are set up alike have the same notes
// about themselves, and each of those is given once.
func (p *Page) withNodes(found []fleet.Finding) (findings []kubelet.Finding) {
	type noteText struct{ key, expected, seen, remedy string }
	position := map[noteText]int{}
	var nodes [][]string
	for _, each := range found {
		if each.Severity == kubelet.SeverityNote && each.Pod == (kubelet.PodRef{}) {
			text := noteText{each.Key(), each.Expected, each.Seen, each.Remedy}
			if at, repeated := position[text]; repeated {
				nodes[at] = append(nodes[at], each.Node)
				continue
			}
			position[text] = len(findings)
		}
		findings = append(findings, each.Finding)
		nodes = append(nodes, []string{each.Node})
	}
	for i := range findings {
		findings[i].Subject = strings.TrimSpace(findings[i].Subject + " on " + p.names(nodes[i], shortList))
	}
	return findings
}
