package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/fleet"
)

// MaxAdded bounds the nodes that one Addition makes up.
const MaxAdded = 10_000

// Removal takes away the nodes of one group. A single node is a group of KeyNode.
type Removal struct {
	Key   fleet.Key
	Value string
}

// Addition makes up empty nodes like a pool's.
type Addition struct {
	Pool  string
	Count int
}

// WhatIf returns the fleet after the changes. The pods of a lost node become its Displaced.
func WhatIf(f *fleet.Fleet, additions []Addition, removals []Removal, g fleet.Grouping) (*fleet.Fleet, error) {
	isLost, err := matchRemovals(f, removals, g)
	if err != nil {
		return nil, err
	}
	changed := new(*f)
	changed.Nodes = slices.DeleteFunc(slices.Clone(f.Nodes), isLost)
	for _, node := range f.Nodes {
		if isLost(node) {
			changed.Displaced = append(changed.Displaced, node.Movable()...)
		}
	}
	kept := changed.Select(func(*fleet.Node) bool { return true })
	added := map[string]int{}
	for _, a := range additions {
		// If the removals took all of the pool, it is being replaced, and its old nodes are the model.
		templates := templatesOf(kept, a.Pool, g)
		if templates == nil {
			templates = templatesOf(f, a.Pool, g)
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
			changed.Nodes = append(changed.Nodes, template.EmptyCopy(name))
		}
	}
	slices.SortFunc(changed.Nodes, func(a, b *fleet.Node) int { return strings.Compare(a.Name, b.Name) })
	return changed, nil
}

// templatesOf returns the most usual node of the pool in each of its zones.
func templatesOf(f *fleet.Fleet, pool string, g fleet.Grouping) (templates []*fleet.Node) {
	poolOf := g.GroupOf(fleet.KeyPool)
	zoneOf := g.GroupOf(fleet.KeyZone)
	members := f.Select(func(n *fleet.Node) bool {
		return poolOf(n) == pool && n.Predictor().UnknownReason() == "" && pool != ""
	}).Nodes
	outliers := fleet.OutliersAmong(members)
	byZone := map[string]*fleet.Node{}
	for _, node := range members {
		if best := byZone[zoneOf(node)]; best == nil || len(outliers[node.Name]) < len(outliers[best.Name]) {
			byZone[zoneOf(node)] = node
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		templates = append(templates, byZone[zone])
	}
	return templates
}

// matchRemovals returns a test for the nodes that the removals name. Each must name some node.
func matchRemovals(f *fleet.Fleet, removals []Removal, g fleet.Grouping) (func(*fleet.Node) bool, error) {
	named := map[string]bool{}
	for _, r := range removals {
		groupOf := g.GroupOf(r.Key)
		found := false
		for _, node := range f.Nodes {
			if groupOf(node) == r.Value {
				named[node.Name] = true
				found = true
			}
		}
		if !found {
			return nil, fmt.Errorf("no node has %s=%s", r.Key, r.Value)
		}
	}
	return func(node *fleet.Node) bool { return named[node.Name] }, nil
}
