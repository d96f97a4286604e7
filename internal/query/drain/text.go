package drain

import (
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Print prints the answer for people.
func (d Drain) Print(to *query.Page) { page{to}.drain(d) }

// drain prints whether nodes can be drained, and where their pods would go.
func (p page) drain(d Drain) {
	nodes := p.Names(d.Nodes, query.ShortList)
	switch {
	case d.Outcome == planner.Placed && len(d.Moves) == 0:
		p.SayStyled(render.Green, "%s can be drained: no pod has to move.", nodes)
	case d.Outcome == planner.Placed:
		p.SayStyled(render.Green, "%s can be drained: there is room for %s.", nodes, query.AllOf(len(d.Moves)))
	case d.Outcome == planner.Impossible:
		p.SayStyled(render.Red, "%s cannot be drained: %s.", nodes, d.Unmet)
	default:
		p.SayStyled(render.Yellow, "It is not known whether %s can be drained: %s.", nodes, d.Unmet)
	}
	t := render.NewTable("POD", "FROM", "TO")
	for _, move := range d.Moves {
		if move.To == "" {
			t.Add(move.Pod.String(), move.From, "no room found")
			t.Paint(2, render.Red)
			continue
		}
		place := move.Destination().Place()
		if len(move.DeviceNUMA) > 0 {
			place += ", devices on NUMA " + query.IDList(move.DeviceNUMA)
		}
		t.Add(move.Pod.String(), move.From, place)
	}
	if t.Len() > 0 {
		p.ShortTable(t, "pod")
	}
	p.DeviceShortage(d.Devices)
	for _, block := range d.Blocks {
		p.SayStyled(render.Red, "The disruption budget %s blocks %s: %s.",
			block.PDB, p.Names(query.Strings(block.Pods), query.ShortList), block.Cause)
	}
	for _, warning := range d.Warnings {
		p.SayStyled(render.Yellow, "Warning: %s: %s.", p.Names(query.Strings(warning.Pods), query.ShortList), warning.Remark)
	}
	p.Unchecked(d.Verdict)
}
