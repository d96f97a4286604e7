package findings

import (
	"fmt"
	"strings"

	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Print prints the answer for people.
func (a Audit) Print(to *query.Page) { page{to}.audit(a) }

func (p page) audit(audit Audit) {
	p.headline(audit)
	if len(audit.Findings) > 0 {
		p.Gap()
		p.Findings(p.withNodes(audit.Findings))
	}
	if audit.Omitted > 0 {
		p.Say("The agents had no room to publish %s, and left out the mildest. On a node, numascout status lists all.",
			words.Count(audit.Omitted, "more finding"))
	}
	p.Caveats(audit.Caveats)
}

// headline says how many nodes the answer covers, so that no findings are not taken for no faults where nobody has looked.
func (p page) headline(audit Audit) {
	var counts query.FindingCounts
	for _, finding := range audit.Findings {
		counts.Count(finding.Severity)
	}
	checked := "Checked " + words.Count(audit.nodes, "node")
	style := render.Plain
	if audit.audited < audit.nodes {
		checked = fmt.Sprintf("Could check %d of %s", audit.audited, words.Count(audit.nodes, "node"))
		style = render.Yellow
	}
	if audit.namespace != "" {
		checked += " for namespace " + audit.namespace
	}
	found := "no errors or warnings"
	if faults := counts.Faults(); faults != "" {
		found = faults
		style = render.Yellow
	}
	if notes := counts.Findings - counts.Errors - counts.Warnings; notes > 0 {
		found += ", and " + words.Count(notes, "note")
	}
	if audit.audited == 0 && counts.Faults() == "" {
		p.SayStyled(style, "Nothing could be checked, since no node has current data.")
	} else {
		p.SayStyled(style, "%s: %s.", checked, found)
	}
}

// withNodes names each finding's node in its subject. Nodes that are set up alike have the same notes
// about themselves, and each of those is given once.
func (p page) withNodes(found []Finding) (findings []kubelet.Finding) {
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
		findings[i].Subject = strings.TrimSpace(findings[i].Subject + " on " + p.Names(nodes[i], query.ShortList))
	}
	return findings
}
