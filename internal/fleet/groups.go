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
	// Outliers is where a node differs from the rest of its pool. From is the pool's value, and To the node's.
	Outliers []Difference `json:"odd,omitempty"`
	Caveats
}

// TopBy sums Top over the groups of a key. It fails for a key that no node has. The workload may be nil.
func (f *Fleet) TopBy(key Key, w *Workload, g Grouping) (GroupedTop, error) {
	if err := g.CheckKey(f, key); err != nil {
		return GroupedTop{}, err
	}
	top := GroupedTop{Key: key, Outliers: f.Outliers(g)}
	groupOf := g.GroupOf(key)
	groups := map[string]*GroupSummary{}
	for i, s := range f.Top(w) {
		name := groupOf(f.Nodes[i])
		if groups[name] == nil {
			groups[name] = &GroupSummary{Group: name}
		}
		groups[name].add(s)
		if s.Cause != "" {
			top.Unknown.Add(s.Cause, s.Node)
		} else if s.Trust == TrustDrift {
			top.Warnings.Add(admission.DriftWarning, s.Node)
		}
		if s.Warning != "" {
			top.Warnings.Add(s.Warning, s.Node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		top.Groups = append(top.Groups, *groups[name])
	}
	return top, nil
}

func (g *GroupSummary) add(s Summary) {
	g.Nodes++
	g.Findings += s.Findings
	if s.Cause != "" {
		return
	}
	g.CPUs = addUse(g.CPUs, s.CPUs)
	g.Memory = addUse(g.Memory, s.Memory)
	if h := s.Headroom; h != nil {
		g.Stranded.CPUs += h.Stranded.CPUs
		g.Stranded.Memory += h.Stranded.Memory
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

// Outliers returns where nodes differ from the rest of their pool, in the order of Nodes.
func (f *Fleet) Outliers(g Grouping) (all []Difference) {
	poolOf := g.GroupOf(KeyPool)
	pools := map[string][]*Node{}
	for _, node := range f.Nodes {
		pools[poolOf(node)] = append(pools[poolOf(node)], node)
	}
	delete(pools, "")
	outliers := map[string][]Difference{}
	for _, members := range pools {
		maps.Copy(outliers, OutliersAmong(members))
	}
	for _, node := range f.Nodes {
		all = append(all, outliers[node.Name]...)
	}
	return all
}
