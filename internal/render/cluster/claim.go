package cluster

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/numascout/numascout/internal/fleet/plan"
	"github.com/numascout/numascout/internal/render"
)

// Decision prints a claim's answer and its figures.
func (p *Page) Decision(d plan.Decision) {
	style := map[plan.ClaimOutcome]render.Style{plan.Accepted: render.Green, plan.Rejected: render.Red}[d.Outcome]
	p.SayStyled(cmp.Or(style, render.Yellow), "%s", DecisionLine(d))
	t := render.NewTable("", "CPU", "MEMORY")
	t.Indent = 2
	row := func(label string, cpu, memory int64) { t.Add(label, cores(cpu), render.Bytes(memory)) }
	row("Allocatable on "+render.Count(d.Workers, "worker"), d.CPU.Allocatable, d.Memory.Allocatable)
	if d.CPU.Capacity != d.CPU.Allocatable || d.Memory.Capacity != d.Memory.Allocatable {
		row("With over-commit", d.CPU.Capacity, d.Memory.Capacity)
	}
	row("Other namespaces' quotas", d.CPU.OtherQuotas, d.Memory.OtherQuotas)
	row("Available", d.CPU.Available, d.Memory.Available)
	row("Most for one claim", d.CPU.MaxClaim, d.Memory.MaxClaim)
	row("Requested now", d.CPU.Requested, d.Memory.Requested)
	row("Claimed", d.CPU.Claimed, d.Memory.Claimed)
	u := d.Usable
	if u != nil {
		row("Usable by "+render.Count(int(u.Replicas), "more pod"), u.MilliCPU, u.Memory)
	}
	p.Table(t)
	if u != nil {
		p.Say("The claim allows %d more of these pods, and the nodes admit %d.", u.ByQuota, u.ByNodes)
	}
	p.caveats(d.Caveats)
}

// DecisionLine is a claim's answer in one sentence.
func DecisionLine(d plan.Decision) string {
	return strings.TrimSuffix(
		fmt.Sprintf("The claim of %s is %s: %s", d.Namespace, d.Outcome, strings.Join(d.Reasons, "; ")),
		": ",
	) + "."
}
