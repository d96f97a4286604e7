package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
)

// MaxAdded bounds the nodes that one Addition makes up.
const MaxAdded = 10_000

// Removal takes away the nodes of one group. A single node is a group of KeyNode.
type Removal struct {
	Key   Key
	Value string
}

// Addition makes up empty nodes like a pool's.
type Addition struct {
	Pool  string
	Count int
}

// WhatIf returns the fleet after the changes. The pods of a lost node go with it.
func (f *Fleet) WhatIf(additions []Addition, removals []Removal, g Grouping) (*Fleet, error) {
	changed := f.Select(func(*Node) bool { return true })
	for _, r := range removals {
		groupOf := g.groupsOf(r.Key)
		lost := func(n *Node) bool { return groupOf(n) == r.Value }
		if !slices.ContainsFunc(f.Nodes, lost) {
			return nil, fmt.Errorf("no node has %s=%s", r.Key, r.Value)
		}
		changed.Nodes = slices.DeleteFunc(changed.Nodes, lost)
	}
	kept, added := changed.Select(func(*Node) bool { return true }), map[string]int{}
	cluster := f.clusterFacts()
	cluster.hasAgents = false // a made-up node has no agent pod, and is not stale for that
	for _, a := range additions {
		// A pool that was removed whole is being replaced.
		templates := kept.templates(a.Pool, g)
		if templates == nil {
			templates = f.templates(a.Pool, g)
		}
		if templates == nil {
			return nil, fmt.Errorf("pool %q has no node with usable data to copy: top --by pool lists the pools", a.Pool)
		}
		for range a.Count {
			template := templates[added[a.Pool]%len(templates)]
			added[a.Pool]++
			// No real node's name has a plus sign.
			changed.Nodes = append(changed.Nodes, template.emptyCopy(fmt.Sprintf("%s+%d", a.Pool, added[a.Pool]), cluster))
		}
	}
	slices.SortFunc(changed.Nodes, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	return changed, nil
}

// templates returns the most usual node of the pool in each of its zones.
func (f *Fleet) templates(pool string, g Grouping) (templates []*Node) {
	poolOf, zoneOf := g.groupsOf(KeyPool), g.groupsOf(KeyZone)
	members := f.Select(func(n *Node) bool { return poolOf(n) == pool && n.predictor.UnknownReason() == "" && pool != "" }).Nodes
	odd, byZone := oddities(members), map[string]*Node{}
	for _, node := range members {
		if best := byZone[zoneOf(node)]; best == nil || len(odd[node.Name]) < len(odd[best.Name]) {
			byZone[zoneOf(node)] = node
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		templates = append(templates, byZone[zone])
	}
	return templates
}

// emptyCopy keeps hardware, settings, labels and the operator's own taints.
func (n *Node) emptyCopy(name string, cluster clusterFacts) *Node {
	object, topology := *n.Object, n.Topology()
	object.Labels, object.Unschedulable = maps.Clone(object.Labels), false
	object.Labels[corev1.LabelHostname] = name
	object.Conditions = map[corev1.NodeConditionType]corev1.ConditionStatus{corev1.NodeReady: corev1.ConditionTrue}
	object.Taints = slices.DeleteFunc(slices.Clone(object.Taints), func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })

	fresh := kubelet.Node{Name: name, Machine: topology.Machine, Config: topology.Config, Allocations: new(topology.Allocations.Emptied()), Conditions: topology.Conditions}
	node := &Node{Name: name, Object: &object, CNR: &DecodedCNR{Node: fresh}}
	node.prepare(cluster)
	return node
}
