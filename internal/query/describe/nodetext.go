package describe

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Print prints the answer for people.
func (n Node) Print(to *query.Page) { page{to}.node(n.node) }

// node prints a node's tree and its map of CPUs, or as much as another producer published.
func (p page) node(n *planner.Node) {
	if n.CNR != nil && n.CNR.Problem == "" {
		p.Tree(n.Topology())
		p.cpuMap(n.Topology())
	} else {
		p.SayStyled(render.Bold, "%s", strings.TrimSpace(n.Name+"  "+n.Policy()))
		p.zones(n.ZoneTotals())
	}
	if _, cause := n.Trust(); cause != "" {
		p.Gap()
		p.SayStyled(render.Yellow, "Nothing can be predicted for this node: %s.", cause)
		p.NextStep(query.CheckTheAgent(n))
	}
	p.nodeWarning(n.Name, n.Caveat())
}

func (p page) nodeWarning(node, warning string) {
	if warning != "" {
		p.SayStyled(render.Yellow, "Warning: %s: %s.", node, warning)
	}
}

func (p page) zones(zones []kubelet.ZoneTotals) {
	t := render.NewTable("NUMA", "RESOURCE", "ALLOCATED", "ALLOCATABLE", "HOLDERS")
	for _, zone := range zones {
		for _, resource := range zone.Allocatable.Resources() {
			var holders []string
			for _, pod := range zone.Pods {
				if pod.Amounts[resource] > 0 {
					holders = append(holders, pod.Pod.PodName.String())
				}
			}
			t.Add(strconv.Itoa(zone.NUMA), string(resource), render.Amount(resource, zone.Allocated(resource)),
				render.Amount(resource, zone.Allocatable[resource]), p.Names(holders, query.ShortList))
		}
	}
	if t.Len() > 0 {
		p.Table(t)
	}
}

const podMarks = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

// cpuMap draws a mark for each CPU, core by core.
func (p page) cpuMap(node kubelet.Node) {
	if !node.Tracks(kubelet.CPU) {
		return
	}
	marks := map[int]byte{}
	legend := &render.Table{Indent: 3}
	for cpu := range node.Allocations.CPUs.All() {
		marks[cpu] = '.'
	}
	for _, assignment := range node.Allocations.Pods {
		cpus := assignment.CPUs()
		mark := byte('*')
		if cpus.IsEmpty() {
			continue
		}
		if next := legend.Len(); next < len(podMarks) {
			mark = podMarks[next]
		}
		for cpu := range cpus.All() {
			marks[cpu] = mark
		}
		held := cpus.String()
		if left := assignment.InitOnlyCPUs(); !left.IsEmpty() {
			held += fmt.Sprintf(" (%s left by an init container)", left)
		}
		legend.Add(string(mark), assignment.Pod.PodName.String(), held)
	}
	p.Gap()
	t := render.NewTable("NUMA", "CPUS BY CORE (. free, # reserved)")
	for _, numa := range node.Machine.NUMA {
		var cores []string
		for _, socket := range node.Machine.Sockets {
			for _, core := range socket.Cores {
				var word []byte
				for _, cpu := range core.Intersection(numa.CPUs).List() {
					word = append(word, cmp.Or(marks[cpu], '#'))
				}
				if word != nil {
					cores = append(cores, string(word))
				}
			}
		}
		if cores != nil {
			t.Add(strconv.Itoa(numa.ID), strings.Join(cores, " "))
		}
	}
	p.Table(t)
	if legend.Len() > 0 {
		p.Table(legend)
	}
}
