package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/numascout/numascout/internal/fleet"
)

// TopByGroup prints a row for each group, and then the nodes that are unlike their pool.
func (p *Page) TopByGroup(top fleet.GroupedTop) {
	header := []string{strings.ToUpper(string(top.Key)), "NODES", "CPUS", "MEMORY", "LARGEST", "STRANDED", "FINDINGS"}
	counted := slices.ContainsFunc(top.Groups, func(g fleet.GroupSummary) bool { return g.Replicas != nil })
	if counted {
		header[4] = "REPLICAS"
	}
	p.widest(func(bar int) *table {
		t := newTable(header...)
		for _, g := range top.Groups {
			fits := size(g.Largest)
			if counted {
				fits = replicas(g.Replicas)
			}
			t.add(groupName(g.Group), strconv.Itoa(g.Nodes), cpuUse(g.CPUs, bar, fleet.TrustNone), p.memoryUse(g.Memory, bar, fleet.TrustNone),
				fits, size(g.Stranded), strconv.Itoa(g.Findings))
		}
		return t
	})
	odd := newTable("UNLIKE ITS POOL", "IN", "HAS")
	for _, d := range top.Odd {
		odd.add(d.Node, d.Trait, fmt.Sprintf("%s, not %s", d.To, d.From))
	}
	p.section(odd, "difference")
	p.caveats(top.Caveats)
}
