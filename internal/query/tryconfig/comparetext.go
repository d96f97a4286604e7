package tryconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
	"github.com/numascout/numascout/kubelet/configchange"
)

// Print prints the comparison for people.
func (c Comparison) Print(to *query.Page) {
	p := page{to}
	if c.Nodes > 0 {
		p.Say("The pods of %s under static CPUs, if they came back in any order:", words.Count(c.Nodes, "node"))
		p.Gap()
		p.Table(c.table())
		p.Gap()
		p.remarksOnRows(c.Rows)
		p.best(c)
	}
	p.Caveats(planner.Caveats{Unknown: c.NotKnown, Warnings: c.Warnings})
	p.unchecked(c.Unchecked)
	if c.Best != nil && c.Verdict != Safe {
		p.SayStyled(render.Yellow, "Not known to be safe, for what is not known or was not checked.")
	}
}

func (c Comparison) table() *render.Table {
	header := []string{"POLICY", "SCOPE", "MEMORY", "REFUSED", "UNKNOWN", "PINNED", "ALIGNED"}
	for _, name := range c.Workloads {
		if len(c.Workloads) == 1 {
			name = "FITS"
		}
		header = append(header, name)
	}
	t := render.NewTable(header...)
	add := func(tally Tally, first ...string) {
		t.Add(slices.Concat(first, query.Strings([]int{tally.Pinned, tally.Aligned}), query.Strings(tally.Fits))...)
	}
	add(c.Now, "(now)", "-", "-", "-", "-")
	for _, row := range c.Rows {
		scope, memory := string(row.Scope), "None"
		if row.Policy == kubelet.PolicyNone {
			scope = "either"
		}
		if row.PinsMemory {
			memory = "Static"
		}
		add(row.Tally, string(row.Policy), scope, memory, fmt.Sprint(row.Refused), fmt.Sprint(row.Unknown))
		if row.Refused > 0 {
			t.Paint(3, render.Red)
		}
		if c.Best != nil && *c.Best == row.Pinning {
			t.Paint(0, render.Green)
		}
	}
	return t
}

// remarksOnRows says what the table's figures do not.
func (p page) remarksOnRows(rows []Row) {
	var failing []string
	for _, row := range rows {
		if row.NotStarting > 0 && !slices.Contains(failing, string(row.Policy)) {
			failing = append(failing, string(row.Policy))
		}
	}
	if failing != nil {
		const format = "Under %s, some kubelets are not known to start, and their pods are not counted."
		p.SayStyled(render.Yellow, format, admission.JoinWords(failing))
	}
	if at := slices.IndexFunc(rows, func(row Row) bool { return row.Refused > 0 }); at >= 0 {
		row := rows[at]
		pods := row.FirstRefused.String()
		if row.Refused > 1 {
			pods += fmt.Sprintf(" and %d more", row.Refused-1)
		}
		p.Say("Under %s, the kubelet can refuse %s.", nameOf(row.Pinning), pods)
		if len(row.Fits) > 0 {
			p.Say(roomOfRefusedPods)
		}
	}
	if slices.ContainsFunc(rows, func(row Row) bool { return row.Unknown > 0 }) {
		p.Say("UNKNOWN counts pods that no order was found to refuse, and that may yet be. " + fewerNodesHelp)
	}
}

func nameOf(pinning configchange.Pinning) string {
	name := "the policy none"
	if pinning.Policy != kubelet.PolicyNone {
		name = fmt.Sprintf("%s in %s scope", pinning.Policy, pinning.Scope)
	}
	if !pinning.PinsMemory {
		name += ", without static memory"
	}
	return name
}

func (p page) best(c Comparison) {
	if c.Best == nil {
		p.SayStyled(render.Red, "No policy is known to be safe. Give try-config a file with one of them, to see each pod's fate.")
		return
	}
	p.SayStyled(render.Green, "The best that is known to refuse no pod is %s.", nameOf(*c.Best))
	if !slices.ContainsFunc(c.Rows, func(row Row) bool { return row.Pinned > 0 }) {
		p.Say("No pod that runs there would get CPUs of its own: only a Guaranteed pod with whole CPUs does.")
	}
	if len(c.Configurations) == 0 {
		p.Say("Every kubelet that was compared runs with that already.")
		return
	}
	shown := firstFew(p, c.Configurations)
	for _, configuration := range shown {
		p.Say("For %s, set these fields:", p.Names(configuration.Nodes, query.ShortList))
		p.Gap()
		for line := range strings.Lines(configuration.File) {
			text := strings.TrimSpace(line)
			p.Indented(strings.Index(line, text), render.Plain, text)
		}
		p.Gap()
	}
	p.moreAnswers(len(c.Configurations) - len(shown))
	p.Say("Save that as a file, and give it to try-config to see the steps and each pod's fate.")
}
