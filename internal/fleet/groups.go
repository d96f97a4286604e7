package fleet

import (
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet/admission"
)

// GroupSummary is the sum of a group. Its amounts count only nodes whose data can be trusted.
type GroupSummary struct {
	// Group is empty for the nodes that have none.
	Group    string         `json:"group"`
	Nodes    int            `json:"nodes"`
	CPUs     *Use           `json:"cpus"`
	Memory   *Use           `json:"memory"`
	Largest  admission.Size `json:"largest"`
	Stranded admission.Size `json:"stranded"`
	Replicas *int           `json:"replicas,omitempty"`
	Findings int            `json:"findings"`
}

// GroupedTop is Top, summed by a key.
type GroupedTop struct {
	Key    Key            `json:"key"`
	Groups []GroupSummary `json:"groups"`
	// Odd is where a node differs from the rest of its pool: From is theirs, and To its own.
	Odd []Difference `json:"odd,omitempty"`
	Caveats
}

// TopBy fails for a key that no node has. The workload may be nil.
func (f *Fleet) TopBy(key Key, w *Workload, g Grouping) (GroupedTop, error) {
	if err := g.check(f, key); err != nil {
		return GroupedTop{}, err
	}
	top, groupOf, groups := GroupedTop{Key: key, Odd: f.Oddities(g)}, g.groupsOf(key), map[string]*GroupSummary{}
	for i, s := range f.Top(w) {
		name := groupOf(f.Nodes[i])
		if groups[name] == nil {
			groups[name] = &GroupSummary{Group: name}
		}
		if groups[name].add(s); s.Cause != "" {
			top.Unknown = list(top.Unknown, s.Cause, s.Node)
		} else if s.Trust == TrustDrift {
			top.Warnings = list(top.Warnings, admission.DriftWarning, s.Node)
		}
		if s.Warning != "" {
			top.Warnings = list(top.Warnings, s.Warning, s.Node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		top.Groups = append(top.Groups, *groups[name])
	}
	return top, nil
}

func (g *GroupSummary) add(s Summary) {
	if g.Nodes, g.Findings = g.Nodes+1, g.Findings+s.Findings; s.Cause != "" {
		return
	}
	g.CPUs, g.Memory = addUse(g.CPUs, s.CPUs), addUse(g.Memory, s.Memory)
	if h := s.Headroom; h != nil {
		g.Stranded = admission.Size{CPUs: g.Stranded.CPUs + h.Stranded.CPUs, Memory: g.Stranded.Memory + h.Stranded.Memory}
		if h.Largest.CPUs > g.Largest.CPUs || h.Largest.CPUs == g.Largest.CPUs && h.Largest.Memory > g.Largest.Memory {
			g.Largest = h.Largest
		}
	}
	if s.Replicas != nil && g.Replicas == nil {
		g.Replicas = new(*s.Replicas)
	} else if s.Replicas != nil {
		*g.Replicas += *s.Replicas
	}
}

// Oddities returns where nodes differ from the rest of their pool, in the order of Nodes.
func (f *Fleet) Oddities(g Grouping) (all []Difference) {
	poolOf, pools := g.groupsOf(KeyPool), map[string][]*Node{}
	for _, node := range f.Nodes {
		pools[poolOf(node)] = append(pools[poolOf(node)], node)
	}
	delete(pools, "")
	odd := map[string][]Difference{}
	for _, members := range pools {
		maps.Copy(odd, oddities(members))
	}
	for _, node := range f.Nodes {
		all = append(all, odd[node.Name]...)
	}
	return all
}
