package claim

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Print prints the answer for people.
func (d Decision) Print(to *query.Page) { page{to}.decision(d) }

func (p page) decision(d Decision) {
	style := map[Outcome]render.Style{Accepted: render.Green, Rejected: render.Red}[d.Outcome]
	p.SayStyled(cmp.Or(style, render.Yellow), "%s", d.Line())
	t := render.NewTable("", "CPU", "MEMORY")
	t.Indent = 2
	row := func(label string, cpu, memory int64) { t.Add(label, query.Cores(cpu), render.Bytes(memory)) }
	row("Allocatable on "+words.Count(d.Workers, "worker"), d.CPU.Allocatable, d.Memory.Allocatable)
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
		row("Usable by "+words.Count(int(u.Replicas), "more pod"), u.MilliCPU, u.Memory)
	}
	p.Table(t)
	if u != nil {
		p.Say("The claim allows %d more of these pods, and the nodes admit %d.", u.ByQuota, u.ByNodes)
	}
	p.Caveats(d.Caveats)
}

// Line is a claim's answer in one sentence.
func (d Decision) Line() string {
	line := fmt.Sprintf("The claim of %s is %s", d.Namespace, d.Outcome)
	if d.Outcome == NotKnown {
		line = fmt.Sprintf("It is not known whether the claim of %s can be granted", d.Namespace)
	}
	if len(d.Reasons) > 0 {
		line += ": " + strings.Join(d.Reasons, "; ")
	}
	return line + "."
}
