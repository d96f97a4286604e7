package top

import (
	"maps"
	"slices"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/workload"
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
	query.FindingCounts
}

// Groups is ByNode, summed by a key.
type Groups struct {
	Key    cluster.Key    `json:"key"`
	Groups []GroupSummary `json:"groups"`
	// Outliers is where a node differs from the rest of its pool. From is the pool's value, and To the node's.
	Outliers []cluster.Difference `json:"odd,omitempty"`
	planner.Caveats
}

// ByGroup sums ByNode over the groups of a key. It fails for a key that no node has. The workload may be nil.
func ByGroup(c *planner.Cluster, key cluster.Key, w *workload.Workload, g cluster.Grouping) (Groups, error) {
	if err := g.CheckKey(c.ClusterNodes(), key); err != nil {
		return Groups{}, err
	}
	top := Groups{Key: key, Outliers: outliers(c, g)}
	groupOf := g.GroupOf(key)
	groups := map[string]*GroupSummary{}
	for i, s := range ByNode(c, w) {
		name := groupOf(c.Nodes[i].Node)
		if groups[name] == nil {
			groups[name] = &GroupSummary{Group: name}
		}
		groups[name].add(s)
		if s.Cause != "" {
			top.Unknown.Add(s.Cause, s.Node)
		} else if s.Trust == planner.TrustDrift {
			top.Warnings.Add(admission.DriftWarning, s.Node)
		}
		if s.Warning != "" {
			top.Warnings.Add(s.Warning, s.Node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if group := groups[name]; group.Replicas != nil && w.HasPlacementRules() && len(groups) < len(c.Nodes) {
			// The nodes' counts do not add up where a rule spans several nodes.
			isMember := func(node *planner.Node) bool { return groupOf(node.Node) == name }
			*group.Replicas = min(*group.Replicas, c.Select(isMember).Room(w).OnNodes)
		}
		top.Groups = append(top.Groups, *groups[name])
	}
	return top, nil
}

func (g *GroupSummary) add(s Summary) {
	g.Nodes++
	g.Add(s.FindingCounts)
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

// outliers returns where nodes differ from the rest of their pool, in the order of Nodes.
func outliers(c *planner.Cluster, g cluster.Grouping) (all []cluster.Difference) {
	poolOf := g.GroupOf(cluster.KeyPool)
	pools := map[string][]*cluster.Node{}
	for _, node := range c.ClusterNodes() {
		pools[poolOf(node)] = append(pools[poolOf(node)], node)
	}
	delete(pools, "")
	byNode := map[string][]cluster.Difference{}
	for _, members := range pools {
		maps.Copy(byNode, cluster.OutliersAmong(members))
	}
	for _, node := range c.Nodes {
		all = append(all, byNode[node.Name]...)
	}
	return all
}
