package pods

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

// The cells that hold no value.
const (
	none    = "-"
	unknown = "unknown"
)

// Table is the pods for people. As in kubectl get, a pod has exactly one line, and only the last column has spaces.
type Table struct {
	Pods          []*Pod
	WithNamespace bool
	NoHeaders     bool
}

type column struct {
	header string
	cell   func(*Pod) string
	// style is nil for a plain column.
	style func(*Pod) render.Style
}

func (t Table) columns(wide bool) (columns []column) {
	if t.WithNamespace {
		columns = append(columns, column{header: "NAMESPACE", cell: func(p *Pod) string { return p.Metadata.Namespace }})
	}
	columns = append(columns,
		column{header: "NAME", cell: func(p *Pod) string { return p.Metadata.Name }},
		column{header: "QOS", cell: func(p *Pod) string { return cmp.Or(string(p.QoS), unknown) }},
		column{header: "CPUS", cell: cpusCell},
		column{header: "NUMA", cell: func(p *Pod) string { return p.cell(p.NUMA.String()) }},
		column{header: "DEVICES", cell: devicesCell},
		column{header: "VERDICT", cell: func(p *Pod) string { return string(p.Verdict) }, style: (*Pod).Style},
		column{header: "FINDING", cell: findingCell, style: findingStyle},
		column{header: "PROTECTED", cell: protectedCell},
	)
	if wide {
		columns = append(columns,
			column{header: "MEMORY", cell: memoryCell},
			column{header: "PHASE", cell: func(p *Pod) string { return cmp.Or(string(p.Phase), unknown) }},
			column{header: "NODE", cell: func(p *Pod) string { return cmp.Or(p.Node, none) }},
		)
	}
	return append(columns, column{header: "WHY", cell: func(p *Pod) string { return whyCell(p, wide) }})
}

// Print prints the answer for people.
func (t Table) Print(to *query.Page) {
	if len(t.Pods) == 0 {
		return
	}
	columns := t.columns(to.Wide)
	cells := make([]string, len(columns))
	table := &render.Table{}
	if !t.NoHeaders {
		for i, c := range columns {
			cells[i] = c.header
		}
		table = render.NewTable(cells...)
	}
	for _, pod := range t.Pods {
		for i, c := range columns {
			cells[i] = c.cell(pod)
		}
		table.Add(cells...)
		for i, c := range columns {
			if c.style != nil {
				table.Paint(i, c.style(pod))
			}
		}
	}
	to.UnwrappedTable(table)
}

// Style is that of the pod's verdict.
func (p *Pod) Style() render.Style {
	switch {
	case p.Verdict == Refused || p.Finding != nil && p.Finding.Severity == kubelet.SeverityError:
		return render.Red
	case p.Problem:
		return render.Yellow
	case p.Verdict == Aligned:
		return render.Green
	default:
		return render.Plain
	}
}

// cell fills in an empty text.
func (p *Pod) cell(text string) string {
	if p.Verdict == Unknown {
		return cmp.Or(text, unknown)
	}
	return cmp.Or(text, none)
}

func cpusCell(p *Pod) string {
	switch {
	case p.Verdict == PinnedByOthers:
		var cpus kubelet.IDSet
		for _, container := range p.Held.Cpusets {
			cpus = cpus.Union(container.CPUs)
		}
		return cpus.String()
	case p.Pinned != nil && !*p.Pinned:
		return "shared"
	default:
		return p.cell(p.CPUs.String())
	}
}

func memoryCell(p *Pod) string {
	if p.Memory == 0 {
		return p.cell("")
	}
	return render.Bytes(p.Memory)
}

func devicesCell(p *Pod) string {
	var parts []string
	for _, devices := range p.Devices {
		parts = append(parts, fmt.Sprintf("%s=%d", devices.Name, devices.Count))
	}
	if p.DevicesUnknown {
		parts = append(parts, unknown)
	}
	return cmp.Or(strings.Join(parts, ","), none)
}

func findingCell(p *Pod) string {
	switch {
	case p.FindingsUnknown:
		return unknown
	case p.Finding == nil:
		return none
	default:
		return string(p.Finding.Severity) + ":" + string(p.Finding.Kind)
	}
}

func findingStyle(p *Pod) render.Style {
	if p.Finding == nil {
		return render.Plain
	}
	return render.SeverityStyle(p.Finding.Severity)
}

func protectedCell(p *Pod) string {
	switch p.Protection {
	case Protected:
		return "yes"
	case Unprotected:
		return "no"
	case ProtectionNotNeeded:
		return none
	default:
		return unknown
	}
}

// whyCell gives the reason for the verdict, unless the pod's trouble is a finding or its resize.
func whyCell(p *Pod, wide bool) string {
	isPinned := p.Verdict == Aligned || p.Verdict == Pinned
	switch {
	case wide && p.Message != "":
		return p.Reason + ": " + p.Message
	case isPinned && hasFault(p):
		why := "expected " + p.Finding.Expected + "; seen " + p.Finding.Seen
		if culprit := p.Finding.Pod.PodName; culprit != p.Name() && culprit.Name != "" {
			return "of " + culprit.String() + ", " + why
		}
		return why
	case isPinned && p.Suspicion != "":
		return p.Suspicion
	case p.StuckResize != "" && p.Reason != "":
		return p.StuckResize + "; " + p.Reason
	default:
		return cmp.Or(p.StuckResize, p.Reason, none)
	}
}
