package cluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/numascout/numascout/fleet"
	"github.com/numascout/numascout/render"
	"github.com/numascout/numascout/topology/model"
)

// Audit prints each finding under its node's name. A remedy is given once.
func (p *Page) Audit(audit fleet.Audit) {
	var remedies []string
	for _, f := range audit.Findings {
		subject := f.Subject
		if f.Pod != (model.PodRef{}) {
			subject = strings.TrimSpace(f.Pod.PodName.String() + " " + cmp.Or(f.Container, f.Subject))
		}
		p.say(render.SeverityStyle(f.Severity), "%s %s on %s", f.Severity, f.Kind, strings.TrimSuffix(f.Node+": "+subject, ": "))
		p.item(2, render.Plain, "Expected "+f.Expected+"; saw "+f.Seen+".")
		if len(f.Hurts) > 0 {
			p.item(2, render.Plain, "It hurts "+p.names(stringsOf(f.Hurts), shortList)+".")
		}
		if p.Wide || !slices.Contains(remedies, f.Remedy) {
			p.item(2, render.Faint, f.Remedy)
			remedies = append(remedies, f.Remedy)
		}
	}
	if len(audit.Findings) == 0 {
		p.Say("No findings.")
	}
	if audit.Omitted > 0 {
		p.Say("The agents left out %s: numascout status on the node has all.", render.Count(audit.Omitted, "lesser finding"))
	}
	p.caveats(audit.Caveats)
}
