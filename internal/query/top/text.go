package top

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet/admission"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Nodes is the answer for each node.
type Nodes struct {
	Nodes []Summary `json:"nodes"`
	// ByNUMA prints a row for each NUMA node.
	ByNUMA bool `json:"-"`
}

// Print prints the answer for people.
func (n Nodes) Print(to *query.Page) {
	if n.ByNUMA {
		page{to}.byNUMA(n.Nodes)
	} else {
		page{to}.byNode(n.Nodes)
	}
	page{to}.deviceClasses(n.Nodes)
	page{to}.nextSteps(n.Nodes)
}

func seeFindings() query.NextStep {
	return query.NextStep{Purpose: "To see the errors and warnings", Command: "kubectl numa findings"}
}

// nextSteps says what to do about the cells that call for it. It prints nothing where all is well.
func (p page) nextSteps(summaries []Summary) {
	var steps []query.NextStep
	if slices.ContainsFunc(summaries, func(s Summary) bool { return s.Faults() != "" }) {
		steps = append(steps, seeFindings())
	}
	if at := slices.IndexFunc(summaries, func(s Summary) bool { return s.Trust != planner.TrustOK }); at >= 0 {
		steps = append(steps, query.DescribeNode("To see why DATA is "+string(summaries[at].Trust), summaries[at].Node))
	}
	mayPinCPUs := func(s Summary) bool { return s.CPUs != nil || !s.Trust.AllowsPrediction() }
	if len(summaries) > 0 && !slices.ContainsFunc(summaries, mayPinCPUs) {
		step := query.TryPinning()
		step.Purpose = "None of these kubelets pins CPUs. " + step.Purpose
		steps = append(steps, step)
	}
	if steps != nil {
		p.Gap()
	}
	for _, step := range steps {
		p.NextStep(step)
	}
}

// faultCells returns the cells ERR and WARN. A node that no agent of ours describes has not been checked.
func faultCells(counts query.FindingCounts, trust planner.Trust) (errors, warnings string) {
	if trust == planner.TrustNone || trust == planner.TrustForeign {
		return "-", "-"
	}
	errors, warnings = strconv.Itoa(counts.Errors), strconv.Itoa(counts.Warnings)
	// The worst are kept, so no error was left out if a warning was kept.
	if counts.FaultsOmitted && counts.Warnings == 0 {
		errors += "+"
	}
	if counts.FaultsOmitted {
		warnings += "+"
	}
	return errors, warnings
}

// paintFaults takes the column of ERR.
func paintFaults(t *render.Table, column int, counts query.FindingCounts) {
	if counts.Errors > 0 {
		t.Paint(column, render.Red)
	}
	if counts.Warnings > 0 {
		t.Paint(column+1, render.Yellow)
	}
}

// Print prints the answer for people.
func (g Groups) Print(to *query.Page) { page{to}.byGroup(g) }

// widest prints the table with the longest bars that fit.
func (p page) widest(build func(bar int) *render.Table) {
	for _, bar := range []int{10, 5, 0} {
		t := build(bar)
		if p.Fits(t) || bar == 0 {
			p.Table(t)
			return
		}
	}
}

// byNode prints a row for each node.
func (p page) byNode(summaries []Summary) {
	header := []string{"NODE", "POLICY", "CPUS", "MEMORY", "LARGEST", "STRANDED", "ERR", "WARN", "DATA"}
	counted := slices.ContainsFunc(summaries, func(s Summary) bool { return s.Replicas != nil })
	if counted {
		header[4] = "REPLICAS"
	}
	p.widest(func(bar int) *render.Table {
		t := render.NewTable(header...)
		for _, s := range summaries {
			fits := "-"
			stranded := "-"
			if h := s.Headroom; h != nil {
				fits = query.Size(h.Largest)
				stranded = query.Size(h.Stranded)
			}
			if counted {
				fits = replicas(s.Replicas)
			}
			errors, warnings := faultCells(s.FindingCounts, s.Trust)
			t.Add(
				s.Node,
				p.policy(s.Policy),
				cpuUse(s.CPUs, bar, s.Trust),
				p.memoryUse(s.Memory, bar, s.Trust),
				fits,
				stranded,
				errors,
				warnings,
				p.data(s),
			)
			paintFaults(t, 6, s.FindingCounts)
			t.Paint(8, trustStyle(s.Trust))
		}
		return t
	})
	p.devices(summaries)
}

func (p page) devices(summaries []Summary) {
	t := render.NewTable("NODE", "DEVICE", "FREE", "MOST ON ONE NUMA NODE", "UNHEALTHY")
	for _, s := range summaries {
		for _, d := range s.Devices {
			t.Add(s.Node, string(d.Resource), fmt.Sprintf("%d/%d", d.Free, d.Total), fmt.Sprint(d.MostOnOneNUMA), fmt.Sprint(d.Unhealthy))
			if d.Unhealthy > 0 {
				t.Paint(4, render.Red)
			}
		}
	}
	if t.Len() > 0 {
		p.Gap()
		p.Table(t)
	}
}

func (p page) deviceClasses(summaries []Summary) {
	t := render.NewTable("NODE", "DEVICE CLASS", "FREE", "BY NUMA NODE")
	for _, s := range summaries {
		for _, supply := range s.DeviceClasses {
			var parts []string
			for _, at := range supply.NUMA {
				parts = append(parts, query.NUMAName(at.NUMA)+": "+query.FreeOf(supply, at.Free, at.Total))
			}
			t.Add(s.Node, query.SupplyName(supply), query.FreeOf(supply, supply.Free, supply.Total), strings.Join(parts, ", "))
		}
	}
	if t.Len() > 0 {
		p.Gap()
		p.Table(t)
	}
}

// byNUMA prints a row for each NUMA node.
func (p page) byNUMA(summaries []Summary) {
	header := []string{"NODE", "NUMA", "POLICY", "CPUS", "MEMORY", "LARGEST", "STRANDED", "ERR", "WARN", "DATA"}
	counted := slices.ContainsFunc(summaries, func(s Summary) bool { return s.Replicas != nil })
	if counted {
		header[5] = "REPLICAS"
	}
	p.widest(func(bar int) *render.Table {
		t := render.NewTable(header...)
		for _, s := range summaries {
			if len(s.NUMA) == 0 {
				errors, warnings := faultCells(s.FindingCounts, s.Trust)
				t.Add(s.Node, "-", p.policy(s.Policy), "-", "-", "-", "-", errors, warnings, p.data(s))
			}
			for _, n := range s.NUMA {
				largest := "-"
				stranded := "-"
				if n.Largest != nil {
					largest = query.Size(*n.Largest)
					stranded = query.Size(s.Headroom.StrandedByNUMA[n.NUMA])
				}
				if counted {
					largest = replicas(n.Replicas)
				}
				errors, warnings := faultCells(n.FindingCounts, s.Trust)
				t.Add(s.Node, strconv.Itoa(n.NUMA), p.policy(s.Policy),
					cpuUse(n.CPUs, bar, s.Trust), p.memoryUse(n.Memory, bar, s.Trust),
					largest, stranded, errors, warnings, p.data(s))
				paintFaults(t, 7, n.FindingCounts)
				t.Paint(9, trustStyle(s.Trust))
			}
		}
		return t
	})
}

func (p page) data(s Summary) string {
	cause := cmp.Or(s.Cause, s.Warning)
	if cause == "" && s.Trust == planner.TrustDrift {
		cause = admission.DriftWarning
	}
	if p.Wide && cause != "" {
		return string(s.Trust) + ": " + cause
	}
	return string(s.Trust)
}

func (p page) policy(name string) string {
	if !p.Wide {
		name = strings.Replace(name, "single-numa-node", "single", 1)
	}
	return cmp.Or(name, "-")
}

func trustStyle(trust planner.Trust) render.Style {
	switch trust {
	case planner.TrustOK:
		return render.Green
	case planner.TrustStale:
		return render.Red
	}
	return render.Yellow
}

func replicas(count *int) string {
	if count == nil {
		return "-"
	}
	return strconv.Itoa(*count)
}

func cpuUse(use *Use, bar int, trust planner.Trust) string {
	return gauge(use, bar, trust, func() string { return fmt.Sprintf("%d/%d", use.Used, use.Total) })
}

func (p page) memoryUse(use *Use, bar int, trust planner.Trust) string {
	return gauge(use, bar, trust, func() string {
		if p.Wide {
			return render.Bytes(use.Used) + "/" + render.Bytes(use.Total)
		}
		return fmt.Sprintf("%.0f%%", 100*max(use.Share(), 0))
	})
}

func gauge(use *Use, bar int, trust planner.Trust, figures func() string) string {
	switch {
	case use == nil && trust.AllowsPrediction():
		return "not tracked"
	case use == nil:
		return "-"
	case bar == 0:
		return figures()
	}
	return render.Bar(use.Used, use.Total, bar) + " " + figures()
}

// byGroup prints a row for each group, and then the nodes that are unlike their pool.
func (p page) byGroup(top Groups) {
	header := []string{strings.ToUpper(string(top.Key)), "NODES", "CPUS", "MEMORY", "LARGEST", "STRANDED", "ERR", "WARN"}
	counted := slices.ContainsFunc(top.Groups, func(g GroupSummary) bool { return g.Replicas != nil })
	if counted {
		header[4] = "REPLICAS"
	}
	p.widest(func(bar int) *render.Table {
		t := render.NewTable(header...)
		for _, g := range top.Groups {
			fits, stranded := "-", "-"
			if g.CPUs != nil {
				fits, stranded = query.Size(g.Largest), query.Size(g.Stranded)
			}
			if counted {
				fits = replicas(g.Replicas)
			}
			errors, warnings := faultCells(g.FindingCounts, planner.TrustOK)
			t.Add(query.GroupName(g.Group), strconv.Itoa(g.Nodes),
				cpuUse(g.CPUs, bar, planner.TrustNone), p.memoryUse(g.Memory, bar, planner.TrustNone),
				fits, stranded, errors, warnings)
			paintFaults(t, 6, g.FindingCounts)
		}
		return t
	})
	outliers := render.NewTable("UNLIKE ITS POOL", "IN", "HAS")
	for _, d := range top.Outliers {
		outliers.Add(d.Node, d.Property, fmt.Sprintf("%s, not %s", d.To, d.From))
	}
	p.Section(outliers, "difference")
	p.Caveats(top.Caveats)
	if slices.ContainsFunc(top.Groups, func(g GroupSummary) bool { return g.Faults() != "" }) {
		p.Gap()
		p.NextStep(seeFindings())
	}
}
