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
	// Properties is the changes in nodes' hardware, kubelet configuration, pool, zone and trust.
	Properties []Difference `json:"traits,omitempty"`
	PodChanges
	Capacity []CapacityChange `json:"capacity,omitempty"`
	// Other is the nodes whose hash changed though none of the above names them.
	Other []string `json:"otherNodes,omitempty"`
	// Parts is the other kinds of object that changed.
	Parts []Part `json:"otherParts,omitempty"`
}

// Capacity is a sum over nodes. A node whose data allows no prediction counts as having no free CPUs.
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

// Compare returns what changed from before to after. What a snapshot of version 1 lacks is no change.
func Compare(before, after *Fleet, g Grouping) Diff {
	if before.FromVersion1 || after.FromVersion1 {
		before = before.asVersion1()
		after = after.asVersion1()
	}
	var d Diff
	var oldHashes, newHashes []string
	d.HashBefore, oldHashes = before.Hashes()
	d.HashAfter, newHashes = after.Hashes()
	d.Changed = d.HashBefore != d.HashAfter
	if !d.Changed {
		return d
	}
	oldHash := map[string]string{}
	named := map[string]bool{}
	for i, node := range before.Nodes {
		oldHash[node.Name] = oldHashes[i]
		if after.Node(node.Name) == nil {
			d.Removed = append(d.Removed, node.Name)
		}
	}
	// If the pods could be read on only one side, it does not follow that they all started or ended.
	if before.Lacks(PartPods) == after.Lacks(PartPods) {
		d.PodChanges = comparePods(before, after, named)
	} else {
		d.Parts = append(d.Parts, PartPods)
	}
	for i, node := range after.Nodes {
		if old := before.Node(node.Name); old == nil {
			d.Added = append(d.Added, node.Name)
		} else if oldHash[node.Name] != newHashes[i] {
			differences := compareProperties(old, node, g)
			d.Properties = append(d.Properties, differences...)
			if differences == nil && !named[node.Name] {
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
	if digest(limitRangesToHash(before.LimitRanges)) != digest(limitRangesToHash(after.LimitRanges)) {
		d.Parts = append(d.Parts, PartLimitRanges)
	}
	if digest(before.Budgets) != digest(after.Budgets) {
		d.Parts = append(d.Parts, PartBudgets)
	}
	if before.unplacedHash() != after.unplacedHash() && !slices.Contains(d.Parts, PartPods) {
		d.Parts = append(d.Parts, "pods without a node")
	}
	return d
}

func (f *Fleet) unplacedHash() string { return digest(podsToHash(f.Unplaced, f.templateHashes())) }

func compareProperties(old, node *Node, g Grouping) (differences []Difference) {
	before := old.properties()
	after := node.properties()
	if len(before) == 0 || len(after) == 0 { // one side has no usable object, which the change of trust already says
		before = properties{}
		after = properties{}
	}
	for n, t := range map[*Node]properties{old: before, node: after} {
		t.set(string(KeyPool), g.GroupOf(KeyPool)(n))
		t.set(string(KeyZone), g.GroupOf(KeyZone)(n))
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
	oldCapacities := before.capacities()
	newCapacities := after.capacities()
	for _, key := range []Key{KeyPool, KeyZone} {
		sum := func(f *Fleet, capacities []Capacity) map[string]Capacity {
			groupOf := g.GroupOf(key)
			sums := map[string]Capacity{}
			for i, c := range capacities {
				name := groupOf(f.Nodes[i])
				s := sums[name]
				s.Nodes += c.Nodes
				s.MilliCPU += c.MilliCPU
				s.Memory += c.Memory
				s.UsableCPUs += c.UsableCPUs
				sums[name] = s
			}
			return sums
		}
		was := sum(before, oldCapacities)
		is := sum(after, newCapacities)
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

// PodChanges is the active pods that came, went or moved.
type PodChanges struct {
	Moved   []Move        `json:"podsMoved,omitempty"`
	Started []PodLocation `json:"podsStarted,omitempty"`
	Ended   []PodLocation `json:"podsEnded,omitempty"`
}

// PodLocation is a pod's node, and the NUMA nodes on which it holds CPUs or memory.
type PodLocation struct {
	Pod  kubelet.PodName `json:"pod"`
	Node string          `json:"node"`
	NUMA kubelet.IDSet   `json:"numa,omitzero"`
}

// Move is a pod that is somewhere else, or whose controller has replaced it somewhere else.
type Move struct {
	From PodLocation `json:"from"`
	To   PodLocation `json:"to"`
}

// boundPod is an active pod and its node.
type boundPod struct {
	pod  *Pod
	node *Node
}

func (f *Fleet) boundPods() (ordered []boundPod, byName map[kubelet.PodName]boundPod) {
	byName = map[kubelet.PodName]boundPod{}
	for _, node := range f.Nodes {
		for i := range node.Pods {
			if pod := &node.Pods[i]; pod.Active() {
				ordered = append(ordered, boundPod{pod, node})
				byName[pod.Ref.PodName] = boundPod{pod, node}
			}
		}
	}
	return ordered, byName
}

func (r boundPod) location() PodLocation {
	at := PodLocation{Pod: r.pod.Ref.PodName, Node: r.node.Name}
	topology := r.node.Topology()
	if topology.Allocations == nil {
		return at
	}
	isThisPod := func(assignment kubelet.PodAssignment) bool { return assignment.Pod.PodName == at.Pod }
	if i := slices.IndexFunc(topology.Allocations.Pods, isThisPod); i >= 0 {
		for _, container := range topology.Allocations.Pods[i].Containers {
			at.NUMA = at.NUMA.Union(topology.Machine.NUMAOf(container.CPUs)).Union(container.MemoryNUMA())
		}
	}
	return at
}

// workload names the pod's topmost controller, or is empty.
func (r boundPod) workload() string {
	if len(r.pod.Owners) == 0 {
		return ""
	}
	return r.pod.Ref.Namespace + "/" + r.pod.Owners[len(r.pod.Owners)-1]
}

// comparePods also sets named for each node that appears in the result.
func comparePods(before, after *Fleet, named map[string]bool) (c PodChanges) {
	oldPods, oldByName := before.boundPods()
	newPods, newByName := after.boundPods()
	gone := map[string][]boundPod{}
	replaced := map[*Pod]bool{}
	for _, old := range oldPods {
		if _, stays := newByName[old.pod.Ref.PodName]; !stays && old.workload() != "" {
			gone[old.workload()] = append(gone[old.workload()], old)
		}
	}
	for _, now := range newPods {
		old, existed := oldByName[now.pod.Ref.PodName]
		if existed && old.node.Name == now.node.Name && old.pod.Ref == now.pod.Ref { // the kubelet never moves a pod
			continue
		}
		// A new pod is taken for the replacement of the first pod of its controller that is gone.
		if queue := gone[now.workload()]; !existed && len(queue) > 0 {
			old = queue[0]
			existed = true
			replaced[old.pod] = true
			gone[now.workload()] = queue[1:]
		}
		named[now.node.Name] = true
		to := now.location()
		if !existed {
			c.Started = append(c.Started, to)
			continue
		}
		from := old.location()
		if from.Node == to.Node && from.NUMA.Equal(to.NUMA) {
			c.Started = append(c.Started, to)
			c.Ended = append(c.Ended, from)
		} else {
			c.Moved = append(c.Moved, Move{from, to})
			named[from.Node] = true
		}
	}
	for _, old := range oldPods {
		if _, stays := newByName[old.pod.Ref.PodName]; !stays && !replaced[old.pod] {
			c.Ended = append(c.Ended, old.location())
			named[old.node.Name] = true
		}
	}
	return c
}
