package cluster

import (
	"slices"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

// isolation prints a pod's checklist. A failed check names the finding that follows it.
func (p *Page) isolation(checks []fleet.IsolationCheck) {
	if len(checks) == 0 {
		return
	}
	differs := func(check fleet.IsolationCheck) bool { return check.Reason != checks[0].Reason }
	if checks[0].Result == fleet.CheckNotKnown && !slices.ContainsFunc(checks, differs) {
		p.SayStyled(render.Faint, "Whether its CPUs are isolated is not known: %s.", checks[0].Reason)
		return
	}
	t := render.NewTable("ISOLATION", "RESULT")
	for _, check := range checks {
		result, style := string(check.Result), render.Green
		switch check.Result {
		case fleet.CheckFailed:
			result, style = result+": "+string(check.Kind), render.Red
		case fleet.CheckNotKnown:
			result, style = result+": "+check.Reason, render.Faint
		}
		t.Add(checkTitle(check.Kind), result)
		t.Paint(1, style)
	}
	p.Gap()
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
