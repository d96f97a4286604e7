package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/cluster"
)

// MaxAdded bounds the nodes that one Addition makes up.
const MaxAdded = 10_000

// Removal takes away the nodes of one group. A single node is a group of KeyNode.
type Removal struct {
	Key   cluster.Key
	Value string
}

// Addition makes up empty nodes like a pool's.
type Addition struct {
	Pool  string
	Count int
}

// WhatIf returns the cluster after the changes. The pods of a lost node become its Displaced.
func (c *Cluster) WhatIf(additions []Addition, removals []Removal, g cluster.Grouping) (*Cluster, error) {
	isLost, err := c.Match(removals, g)
	if err != nil {
		return nil, err
	}
	changed := new(*c)
	changed.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), isLost)
	for _, node := range c.Nodes {
		if isLost(node) {
			changed.Displaced = append(changed.Displaced, node.Movable()...)
		}
	}
	kept := changed.Select(func(*Node) bool { return true })
	added := map[string]int{}
	for _, a := range additions {
		// If the removals took all of the pool, it is being replaced, and its old nodes are the model.
		templates := kept.templatesOf(a.Pool, g)
		if templates == nil {
			templates = c.templatesOf(a.Pool, g)
		}
		if templates == nil {
			return nil, fmt.Errorf("pool %q has no node with usable data to copy: top --by pool lists the pools",
				a.Pool)
		}
		for range a.Count {
			template := templates[added[a.Pool]%len(templates)]
			added[a.Pool]++
			// No real node's name has a plus sign.
			name := fmt.Sprintf("%s+%d", a.Pool, added[a.Pool])
			// A made-up node has no agent pod, and is not stale for that.
			node := template.EmptyCopy(name)
			changed.Nodes = append(changed.Nodes, c.newNode(node, template.outlook.devices.EmptyCopy(node), false))
		}
	}
	slices.SortFunc(changed.Nodes, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	return changed, nil
}

// templatesOf returns the most usual node of the pool in each of its zones.
func (c *Cluster) templatesOf(pool string, g cluster.Grouping) (templates []*Node) {
	poolOf := g.GroupOf(cluster.KeyPool)
	zoneOf := g.GroupOf(cluster.KeyZone)
	members := c.Select(func(n *Node) bool {
		return poolOf(n.Node) == pool && n.Object != nil && n.likely().UnknownReason() == "" && pool != ""
	}).Nodes
	outliers := cluster.OutliersAmong(clusterNodes(members))
	byZone := map[string]*Node{}
	for _, node := range members {
		if best := byZone[zoneOf(node.Node)]; best == nil || len(outliers[node.Name]) < len(outliers[best.Name]) {
			byZone[zoneOf(node.Node)] = node
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		templates = append(templates, byZone[zone])
	}
	return templates
}

// Match returns a test for the nodes that the removals name. Each must name some node.
func (c *Cluster) Match(removals []Removal, g cluster.Grouping) (func(*Node) bool, error) {
	named := map[string]bool{}
	for _, r := range removals {
		groupOf := g.GroupOf(r.Key)
		found := false
		for _, node := range c.Nodes {
			if groupOf(node.Node) == r.Value {
				named[node.Name] = true
				found = true
			}
		}
		if !found && r.Key == cluster.KeyNode {
			return nil, fmt.Errorf("there is no node %q: kubectl numa top lists the nodes", r.Value)
		}
		if !found {
			return nil, fmt.Errorf("no node has %s=%s: kubectl numa top --by %[1]s lists the values", r.Key, r.Value)
		}
	}
	return func(node *Node) bool { return named[node.Name] }, nil
}
