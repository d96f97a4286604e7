package describe

import (
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// maxVerdictGroups keeps the answer to the height of one terminal, unless the page is wide.
const maxVerdictGroups = 8

// Print prints the answer for people.
func (w Workload) Print(to *query.Page) {
	p := page{to}
	headline := fmt.Sprintf("%s in namespace %s has %s", w.Name, w.Namespace, words.Count(w.Pods, "pod"))
	if w.Problems == 0 {
		p.SayStyled(render.Green, "%s, and no problem was found.", headline)
	} else {
		p.SayStyled(render.Yellow, "%s, %d with a problem.", headline, w.Problems)
	}
	p.verdictGroups(w.Verdicts)
	for _, group := range w.Findings {
		p.Indented(2, render.SeverityStyle(group.Severity),
			fmt.Sprintf("%s %s: %s", group.Severity, group.Kind, p.Names(group.Pods, query.ShortList)))
	}
	if w.FindingsUnknown > 0 {
		p.Say("The findings of %s are not known.", words.Count(w.FindingsUnknown, "pod"))
	}
	p.totals(w)
	unprotected := "Not protected from refusal: " + words.Count(w.Unprotected, "pod") + "."
	switch {
	case w.hasDefaultScheduler:
		p.Say("%s The scheduler %s looks at NUMA nodes, and the default one does not.", unprotected, workload.SchedulerName)
	case w.Unprotected > 0:
		p.Say("%s", unprotected)
	}
	isStuck := func(g VerdictGroup) bool {
		return g.Problem && (g.Verdict == pods.Refused || g.Verdict == pods.Pending || g.StuckResize != "")
	}
	if stuck := slices.IndexFunc(w.Verdicts, isStuck); stuck >= 0 {
		p.NextStep(query.AskWhy(kubelet.PodName{Namespace: w.Namespace, Name: w.Verdicts[stuck].Pods[0]}))
	} else if w.Problems > 0 {
		p.NextStep(query.DescribePod(kubelet.PodName{Namespace: w.Namespace, Name: w.Verdicts[0].Pods[0]}))
	}
}

func (p page) verdictGroups(groups []VerdictGroup) {
	more := 0
	for i, group := range groups {
		if i >= maxVerdictGroups && !p.Wide {
			more += len(group.Pods)
			continue
		}
		style := render.Plain
		if group.Problem {
			style = render.Yellow
		}
		title := fmt.Sprint(len(group.Pods), " ", group.Verdict)
		if group.Problem && (group.Verdict == pods.Aligned || group.Verdict == pods.Pinned) {
			title += ", but with a problem"
		}
		p.Indented(2, style, fmt.Sprintf("%s: %s", title, p.Names(group.Pods, query.ShortList)))
		for _, remark := range []string{group.Reason, group.StuckResize} {
			if remark != "" {
				p.Indented(4, render.Plain, query.Sentence(remark))
			}
		}
	}
	if more > 0 {
		p.Indented(2, render.Plain, "And "+words.Count(more, "more pod")+": -o wide lists all.")
	}
}

func (p page) totals(w Workload) {
	var held []string
	if w.CPUs > 0 {
		held = append(held, words.Count(w.CPUs, "exclusive CPU"))
	}
	if w.Memory > 0 {
		held = append(held, render.Bytes(w.Memory)+" of pinned memory")
	}
	for _, name := range w.Devices.Resources() {
		held = append(held, fmt.Sprint(w.Devices[name], " ", name))
	}
	if held != nil {
		p.Say("It runs on %s, and is known to hold %s.", words.Count(w.Nodes, "node"), admission.JoinWords(held))
	}
}
