package cluster

import (
	"strings"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

// Audit prints the findings of many nodes.
func (p *Page) Audit(audit fleet.Audit) {
	findings := make([]kubelet.Finding, len(audit.Findings))
	for i, f := range audit.Findings {
		findings[i] = f.Finding
		findings[i].Subject = strings.TrimSpace(f.Subject + " on " + f.Node)
	}
	p.Findings(findings)
	if len(findings) == 0 {
		p.Say("No findings.")
	}
	if audit.Omitted > 0 {
		p.Say("The agents left out %s.", render.Count(audit.Omitted, "lesser finding"))
	}
	p.caveats(audit.Caveats)
}
