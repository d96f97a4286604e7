package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

// isolation sums a pod's checks up. A wide page has a row for each.
func (p page) isolation(checks []IsolationCheck) {
	if len(checks) == 0 {
		return
	}
	p.Gap()
	differs := func(check IsolationCheck) bool { return check.Reason != checks[0].Reason }
	switch {
	case checks[0].Result == CheckNotKnown && !slices.ContainsFunc(checks, differs):
		p.SayStyled(render.Faint, "Whether its CPUs are isolated is not known: %s.", checks[0].Reason)
	case p.Wide:
		p.checklist(checks)
	default:
		p.checksInBrief(checks)
	}
}

func (p page) checksInBrief(checks []IsolationCheck) {
	var passed int
	var failed, noted, reasons []string
	notKnown := map[string][]string{}
	for _, check := range checks {
		switch kind := string(check.Kind); {
		case check.Result == CheckPassed:
			passed++
		case check.Result == CheckNotKnown:
			if notKnown[check.Reason] == nil {
				reasons = append(reasons, check.Reason)
			}
			notKnown[check.Reason] = append(notKnown[check.Reason], kind)
		case check.Severity == kubelet.SeverityNote:
			noted = append(noted, kind)
		default:
			failed = append(failed, kind)
		}
	}
	summary := fmt.Sprintf("Isolation: %d of %d checks passed.", passed, len(checks))
	style := render.Plain
	if failed != nil {
		summary += " Failed: " + strings.Join(failed, ", ") + "."
		style = render.Red
	}
	if noted != nil {
		summary += " Only a note: " + strings.Join(noted, ", ") + "."
	}
	p.SayStyled(style, "%s", summary)
	for _, reason := range reasons {
		p.Indented(2, render.Faint, strings.Join(notKnown[reason], ", ")+" not known: "+reason+".")
	}
}

// checklist names, beside a check that did not pass, the finding that follows it.
func (p page) checklist(checks []IsolationCheck) {
	t := render.NewTable("ISOLATION", "RESULT")
	for _, check := range checks {
		result, style := string(check.Result), render.Green
		switch {
		case check.Result == CheckNotKnown:
			result, style = result+": "+check.Reason, render.Faint
		case check.Severity == kubelet.SeverityNote:
			result, style = "note: "+string(check.Kind), render.Plain
		case check.Result == CheckFailed:
			result, style = result+": "+string(check.Kind), render.Red
		}
		t.Add(checkTitle(check.Kind), result)
		t.Paint(1, style)
	}
	p.Table(t)
}

func checkTitle(kind kubelet.FindingKind) string {
	return map[kubelet.FindingKind]string{
		kubelet.CPUDrift:     "Held to its CPUs",
		kubelet.Intrusion:    "Other pods kept off",
		kubelet.HostLoad:     "No other load",
		kubelet.Interrupts:   "No foreign interrupts",
		kubelet.HostServices: "Host services kept off",
		kubelet.NotIsolated:  "Isolated by the kernel",
		kubelet.Throttled:    "Not throttled",
		kubelet.SharedCore:   "Whole cores",
		kubelet.SplitCache:   "Fewest L3 caches",
	}[kind]
}
