package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

// Node prints a node's tree and its map of CPUs, or as much as another producer published.
func (p *Page) Node(n *fleet.Node) {
	if n.CNR != nil && n.CNR.Problem == "" {
		_ = render.Tree(&p.text, n.Topology(), p.Options) // a Builder takes any write
		p.cpuMap(n.Topology())
	} else {
		p.say(render.Bold, "%s", strings.TrimSpace(n.Name+"  "+n.Policy()))
		p.zones(n.Accounts())
	}
	if _, cause := n.Trust(); cause != "" {
		p.gap()
		p.say(render.Yellow, "Nothing can be predicted here: %s.", cause)
	}
	p.nodeWarning(n.Name, n.Caveat())
}

func (p *Page) nodeWarning(node, warning string) {
	if warning != "" {
		p.say(render.Yellow, "Warning: %s: %s.", node, warning)
	}
}

func (p *Page) zones(accounts []kubelet.ZoneTotals) {
	t := newTable("NUMA", "RESOURCE", "ALLOCATED", "ALLOCATABLE", "HOLDERS")
	for _, account := range accounts {
		for _, resource := range account.Allocatable.Resources() {
			var holders []string
			for _, charge := range account.Pods {
				if charge.Amounts[resource] > 0 {
					holders = append(holders, charge.Pod.PodName.String())
				}
			}
			t.add(strconv.Itoa(account.NUMA), string(resource), render.Amount(resource, account.Allocated(resource)),
				render.Amount(resource, account.Allocatable[resource]), p.names(holders, shortList))
		}
	}
	if len(t.rows) > 1 {
		p.table(t)
	}
}

const holderMarks = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

// cpuMap draws a mark for each CPU, core by core.
func (p *Page) cpuMap(node kubelet.Node) {
	if !node.Tracks(kubelet.CPU) {
		return
	}
	marks, legend := map[int]byte{}, newTable("", "POD", "CPUS")
	for _, cpu := range node.Allocations.CPUs.UnsortedList() {
		marks[cpu] = '.'
	}
	for _, holder := range node.Allocations.Pods {
		cpus, mark := holder.CPUs(), byte('*')
		if cpus.IsEmpty() {
			continue
		} else if next := len(legend.rows) - 1; next < len(holderMarks) {
			mark = holderMarks[next]
		}
		for _, cpu := range cpus.UnsortedList() {
			marks[cpu] = mark
		}
		held := cpus.String()
		if left := holder.InitOnlyCPUs(); !left.IsEmpty() {
			held += fmt.Sprintf(" (%s left by an init container)", left)
		}
		legend.add(string(mark), holder.Pod.PodName.String(), held)
	}
	p.gap()
	t := newTable("NUMA", "CPUS BY CORE (. free, # reserved)")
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
			t.add(strconv.Itoa(numa.ID), strings.Join(cores, " "))
		}
	}
	if p.table(t); len(legend.rows) > 1 {
		legend.indent, legend.rows = 3, legend.rows[1:]
		p.table(legend)
	}
}

// Pod prints what a pod holds, and whether it is aligned.
func (p *Page) Pod(h fleet.PodHoldings) {
	facts := slices.DeleteFunc([]string{string(h.Phase), string(h.QoS)}, func(s string) bool { return s == "" })
	p.say(render.Bold, "%s", strings.Join(append([]string{h.Pod.String() + " on " + cmp.Or(h.Node, "no node")}, facts...), ", "))
	t := newTable("CONTAINER", "CPUS", "MEMORY", "ALIGNED", "DEVICES")
	for _, c := range h.Containers {
		name, cpus := cmp.Or(c.Name, "(pod)"), "shared"
		aligned, style := alignedWord(c.Aligned)
		if c.Init {
			name += " (init)"
		}
		if !c.CPUs.IsEmpty() {
			cpus = c.CPUs.String()
		}
		var memory, devices []string
		for _, block := range c.Memory {
			memory = append(memory, strings.TrimSuffix(render.Bytes(block.Bytes)+" "+string(block.Resource), " memory"))
		}
		for _, resource := range slices.Sorted(maps.Keys(c.Devices)) {
			devices = append(devices, string(resource)+" "+strings.Join(c.Devices[resource], ","))
		}
		for _, counted := range c.DeviceCounts {
			devices = append(devices, fmt.Sprintf("%d %s", counted.Count, counted.Resource))
		}
		t.add(name, located([]string{cpus}, c.CPUNUMA), located(memory, c.MemoryNUMA), aligned, located(devices, c.DeviceNUMA))
		t.paint(3, style)
	}
	switch {
	case len(h.Containers) > 0:
		p.table(t)
		p.alignmentReasons(h.Containers)
	case h.Doubt != "":
	case h.Node == "" || h.Phase == corev1.PodFailed:
		p.Say("It holds nothing. Ask: kubectl numa why -n %s %s", h.Pod.Namespace, h.Pod.Name)
	case h.QoS != "" && h.QoS != corev1.PodQOSGuaranteed:
		p.Say("Nothing is pinned: only a Guaranteed pod gets CPUs and memory of its own.")
	default:
		p.Say("Nothing is pinned.")
	}
	if h.Doubt != "" {
		p.say(render.Yellow, "What it holds now is not known: %s.", h.Doubt)
	}
	p.nodeWarning(h.Node, h.Warning)
	_ = render.Findings(&p.text, h.Findings, p.Options) // a Builder takes any write
}

func (p *Page) alignmentReasons(containers []fleet.ContainerHoldings) {
	for _, c := range containers {
		subject := "The pod"
		if c.Name != "" {
			subject = fmt.Sprintf("Container %q", c.Name)
		}
		switch {
		case c.Aligned == nil:
			p.say(render.Faint, "%s is not known to be aligned: %s.", subject, c.AlignmentReason)
		case !*c.Aligned:
			p.say(render.Yellow, "%s is not aligned: it has %s.", subject, c.AlignmentReason)
		}
	}
}

func located(things []string, nodes kubelet.IDSet) string {
	text := cmp.Or(strings.Join(things, ", "), "-")
	if nodes.IsEmpty() {
		return text
	}
	return text + " on NUMA " + nodes.String()
}
