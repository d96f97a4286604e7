package fleet

import (
	"maps"
	"slices"

	"github.com/numascout/numascout/kubelet"
)

// Diff is what changed between two fleets.
type Diff struct {
	Changed    bool     `json:"changed"`
	HashBefore string   `json:"hashBefore"`
	HashAfter  string   `json:"hashAfter"`
	Added      []string `json:"nodesAdded,omitempty"`
	Removed    []string `json:"nodesRemoved,omitempty"`
	// Traits is hardware, kubelet settings, pool, zone and trust.
	Traits []Difference `json:"traits,omitempty"`
	PodChanges
	Capacity []CapacityChange `json:"capacity,omitempty"`
	// Other is the nodes whose hash changed though none of the above names them.
	Other []string `json:"otherNodes,omitempty"`
	// Parts is the other kinds of object that changed.
	Parts []Part `json:"otherParts,omitempty"`
}

// Capacity is a sum over nodes. Those in doubt have no free CPUs.
type Capacity struct {
	Nodes    int   `json:"nodes"`
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memory"`
	// UsableCPUs is the free CPUs that are not stranded.
	UsableCPUs int64 `json:"usableCPUs"`
}

// CapacityChange is one pool's or zone's capacity, before and after.
type CapacityChange struct {
	Key    Key      `json:"key"`
	Group  string   `json:"group"`
	Before Capacity `json:"before"`
	After  Capacity `json:"after"`
}

// Compare returns what changed from before to after.
func Compare(before, after *Fleet, g Grouping) Diff {
	var d Diff
	var oldHashes, newHashes []string
	d.HashBefore, oldHashes = before.Hashes()
	d.HashAfter, newHashes = after.Hashes()
	if d.Changed = d.HashBefore != d.HashAfter; !d.Changed {
		return d
	}
	oldHash, named := map[string]string{}, map[string]bool{}
	for i, node := range before.Nodes {
		if oldHash[node.Name] = oldHashes[i]; after.Node(node.Name) == nil {
			d.Removed = append(d.Removed, node.Name)
		}
	}
	// Where only one side has its pods, they did not all start or end.
	if before.Lacks(PartPods) == after.Lacks(PartPods) {
		d.PodChanges = comparePods(before, after, named)
	} else {
		d.Parts = append(d.Parts, PartPods)
	}
	for i, node := range after.Nodes {
		if old := before.Node(node.Name); old == nil {
			d.Added = append(d.Added, node.Name)
		} else if oldHash[node.Name] != newHashes[i] {
			differences := compareTraits(old, node, g)
			if d.Traits = append(d.Traits, differences...); differences == nil && !named[node.Name] {
				d.Other = append(d.Other, node.Name)
			}
		}
	}
	d.Capacity = compareCapacity(before, after, g)
	if digest(before.Quotas) != digest(after.Quotas) {
		d.Parts = append(d.Parts, PartQuotas)
	}
	if !slices.Equal(before.PriorityClasses, after.PriorityClasses) {
		d.Parts = append(d.Parts, PartPriorityClasses)
	}
	if digest(before.RuntimeClasses) != digest(after.RuntimeClasses) {
		d.Parts = append(d.Parts, PartRuntimeClasses)
	}
	if !slices.Equal(before.DeviceClasses, after.DeviceClasses) {
		d.Parts = append(d.Parts, PartDeviceClasses)
	}
	if digest(podsToHash(before.Unplaced)) != digest(podsToHash(after.Unplaced)) && !slices.Contains(d.Parts, PartPods) {
		d.Parts = append(d.Parts, "pods without a node")
	}
	return d
}

func compareTraits(old, node *Node, g Grouping) (differences []Difference) {
	before, after := old.traits(), node.traits()
	if len(before) == 0 || len(after) == 0 { // the change of trust tells it all
		before, after = traits{}, traits{}
	}
	for n, t := range map[*Node]traits{old: before, node: after} {
		t.set(string(KeyPool), g.groupsOf(KeyPool)(n))
		t.set(string(KeyZone), g.groupsOf(KeyZone)(n))
		t.set("data", string(n.trust))
		if n.Object != nil && n.Object.Unschedulable {
			t.set("cordon", "set")
		}
	}
	for _, name := range keysOfBoth(before, after) {
		if before[name].text != after[name].text {
			differences = append(differences, Difference{node.Name, name, before[name].String(), after[name].String()})
		}
	}
	return differences
}

func (f *Fleet) capacities() []Capacity {
	capacities := make([]Capacity, len(f.Nodes))
	inParallel(len(capacities), func(i int) {
		p := f.Nodes[i].predictor
		capacities[i] = Capacity{1, p.Allocatable(kubelet.CPU), p.Allocatable(kubelet.Memory), p.FreeCPUs()}
		if h := p.Headroom(); h != nil {
			capacities[i].UsableCPUs -= h.Stranded.CPUs
		}
	})
	return capacities
}

func compareCapacity(before, after *Fleet, g Grouping) (changes []CapacityChange) {
	oldCapacities, newCapacities := before.capacities(), after.capacities()
	for _, key := range []Key{KeyPool, KeyZone} {
		sum := func(f *Fleet, capacities []Capacity) map[string]Capacity {
			groupOf, sums := g.groupsOf(key), map[string]Capacity{}
			for i, c := range capacities {
				name := groupOf(f.Nodes[i])
				s := sums[name]
				sums[name] = Capacity{s.Nodes + c.Nodes, s.MilliCPU + c.MilliCPU, s.Memory + c.Memory, s.UsableCPUs + c.UsableCPUs}
			}
			return sums
		}
		was, is := sum(before, oldCapacities), sum(after, newCapacities)
		for _, name := range keysOfBoth(was, is) {
			if was[name] != is[name] {
				changes = append(changes, CapacityChange{key, name, was[name], is[name]})
			}
		}
	}
	return changes
}

func keysOfBoth[V any](a, b map[string]V) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.Sorted(maps.Keys(both))
}
