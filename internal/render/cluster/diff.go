package cluster

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
)

// Diff prints what changed.
func (p *Page) Diff(d fleet.Diff) {
	if !d.Changed {
		p.Say("No change.")
		return
	}
	p.listed("Nodes added", d.Added)
	p.listed("Nodes removed", d.Removed)
	p.listed("Pods started", podNames(d.Started))
	p.listed("Pods ended", podNames(d.Ended))
	p.listed("Labels, taints, status, findings or pods changed on", d.Other)
	p.listed("Also changed", stringsOf(d.Parts))

	properties := render.NewTable("NODE", "WHAT", "CHANGE")
	for _, t := range d.Properties {
		properties.Add(t.Node, t.Property, change(t.From, t.To))
	}
	p.Section(properties, "change")

	moves := render.NewTable("POD", "MOVED FROM", "TO")
	for _, m := range d.Moved {
		to := location(m.To)
		if m.To.Pod != m.From.Pod {
			to += ", as " + m.To.Pod.Name
		}
		moves.Add(m.From.Pod.String(), location(m.From), to)
	}
	p.Section(moves, "move")

	capacity := render.NewTable("GROUP", "NODES", "CPUS", "MEMORY", "USABLE FREE CPUS")
	for _, c := range d.Capacity {
		was := c.Before
		is := c.After
		capacity.Add(fmt.Sprint(c.Key, " ", groupName(c.Group)),
			change(strconv.Itoa(was.Nodes), strconv.Itoa(is.Nodes)),
			change(cores(was.MilliCPU), cores(is.MilliCPU)), change(render.Bytes(was.Memory), render.Bytes(is.Memory)),
			change(fmt.Sprint(was.UsableCPUs), fmt.Sprint(is.UsableCPUs)))
	}
	p.Section(capacity, "group")
	if p.IsEmpty() {
		p.Say("The two differ in what could be read.")
	}
}

func (p *Page) listed(heading string, names []string) {
	if len(names) > 0 {
		p.Say("%s: %s", heading, p.names(names, 2*shortList))
	}
}

func podNames(pods []fleet.PodLocation) (names []string) {
	for _, at := range pods {
		names = append(names, at.Pod.String())
	}
	return names
}

func location(at fleet.PodLocation) string {
	if at.NUMA.IsEmpty() {
		return at.Node
	}
	return at.Node + " NUMA " + at.NUMA.String()
}

func change(from, to string) string {
	if from == to {
		return to
	}
	return from + " -> " + to
}

func groupName(name string) string { return cmp.Or(name, "(none)") }
