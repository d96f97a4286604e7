package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
)

// Builder trims objects as they arrive, so that a large cluster is never in memory whole. An
// object replaces an earlier one of its name. It is safe for concurrent use.
type Builder struct {
	mu       sync.Mutex
	nodes    map[string]*Node
	pods     map[kubelet.PodName]*Pod
	quotas   map[kubelet.PodName]Quota
	classes  map[string]PriorityClass
	runtimes map[string]RuntimeClass
	devices  map[string]DeviceClass
	missing  []Part
}

// NewBuilder returns an empty Builder.
func NewBuilder() *Builder {
	return &Builder{
		nodes: map[string]*Node{}, pods: map[kubelet.PodName]*Pod{}, quotas: map[kubelet.PodName]Quota{},
		classes: map[string]PriorityClass{}, runtimes: map[string]RuntimeClass{}, devices: map[string]DeviceClass{},
	}
}

func (b *Builder) locked(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *Builder) node(name string) *Node {
	if b.nodes[name] == nil {
		b.nodes[name] = &Node{Name: name}
	}
	return b.nodes[name]
}

// AddCNR adds a CustomNodeResource of any producer's.
func (b *Builder) AddCNR(object *cnr.CustomNodeResource) {
	reading := readCNR(object)
	b.locked(func() { b.node(object.Name).CNR = reading })
}

// AddDamagedCNR stands in for a CustomNodeResource that does not decode.
func (b *Builder) AddDamagedCNR(name string, err error) {
	b.locked(func() { b.node(name).CNR = &Reading{Node: kubelet.Node{Name: name}, Problem: err.Error()} })
}

// AddNode adds a Node.
func (b *Builder) AddNode(api *corev1.Node) {
	object := trimNode(api)
	b.locked(func() { b.node(api.Name).Object = object })
}

// AddPod adds a pod as the API server stores it.
func (b *Builder) AddPod(api *corev1.Pod) {
	pod := trimPod(api)
	b.locked(func() { b.pods[pod.Ref.PodName] = &pod })
}

// AddQuota adds a ResourceQuota.
func (b *Builder) AddQuota(api *corev1.ResourceQuota) {
	quota := Quota{kubelet.PodName{Namespace: api.Namespace, Name: api.Name}, respell(api.Spec.Hard), len(api.Spec.Scopes) > 0 || api.Spec.ScopeSelector != nil}
	b.locked(func() { b.quotas[quota.PodName] = quota })
}

// AddPriorityClass adds a PriorityClass.
func (b *Builder) AddPriorityClass(api *schedulingv1.PriorityClass) {
	b.locked(func() { b.classes[api.Name] = PriorityClass{api.Name, api.Value} })
}

// AddRuntimeClass adds a RuntimeClass.
func (b *Builder) AddRuntimeClass(api *nodev1.RuntimeClass) {
	b.locked(func() { b.runtimes[api.Name] = trimRuntimeClass(api) })
}

// AddDeviceClass adds a DeviceClass.
func (b *Builder) AddDeviceClass(api *resourcev1.DeviceClass) {
	class := DeviceClass{api.Name, kubelet.Resource(ptr.Deref(api.Spec.ExtendedResourceName, ""))}
	b.locked(func() { b.devices[api.Name] = class })
}

// AddMissing records that a part could not be read.
func (b *Builder) AddMissing(part Part) {
	b.locked(func() { b.missing = append(b.missing, part) })
}

// AddFleet adds all of a snapshot, which the Builder then owns.
func (b *Builder) AddFleet(f *Fleet) {
	b.locked(func() {
		b.missing = append(b.missing, f.Missing...)
		for _, quota := range f.Quotas {
			b.quotas[quota.PodName] = quota
		}
		for _, class := range f.PriorityClasses {
			b.classes[class.Name] = class
		}
		for _, class := range f.RuntimeClasses {
			b.runtimes[class.Name] = class
		}
		for _, class := range f.DeviceClasses {
			b.devices[class.Name] = class
		}
		for pod := range f.Pods {
			b.pods[pod.Ref.PodName] = pod
		}
		for _, added := range f.Nodes {
			node := b.node(added.Name)
			node.Object, node.CNR = cmp.Or(added.Object, node.Object), cmp.Or(added.CNR, node.CNR)
		}
	})
}

// Build orders and joins what was added. The Builder must not be used again.
func (b *Builder) Build() *Fleet {
	f := &Fleet{
		Missing:         slices.Compact(slices.Sorted(slices.Values(b.missing))),
		Nodes:           slices.SortedFunc(maps.Values(b.nodes), func(x, y *Node) int { return cmp.Compare(x.Name, y.Name) }),
		Quotas:          slices.SortedFunc(maps.Values(b.quotas), func(x, y Quota) int { return cmp.Compare(x.String(), y.String()) }),
		PriorityClasses: slices.SortedFunc(maps.Values(b.classes), func(x, y PriorityClass) int { return cmp.Compare(x.Name, y.Name) }),
		RuntimeClasses:  slices.SortedFunc(maps.Values(b.runtimes), func(x, y RuntimeClass) int { return cmp.Compare(x.Name, y.Name) }),
		DeviceClasses:   slices.SortedFunc(maps.Values(b.devices), func(x, y DeviceClass) int { return cmp.Compare(x.Name, y.Name) }),
	}
	for _, pod := range b.pods {
		if node := b.nodes[pod.Node]; node != nil {
			node.Pods = append(node.Pods, *pod)
		} else {
			f.Unplaced = append(f.Unplaced, *pod)
		}
	}
	byName := func(x, y Pod) int { return kubelet.ComparePodRefs(x.Ref, y.Ref) }
	slices.SortFunc(f.Unplaced, byName)
	for _, node := range f.Nodes {
		slices.SortFunc(node.Pods, byName)
		// Holders without any pod mean that the pods were left out of the input.
		if books := node.Topology().Allocations; len(b.pods) == 0 && books != nil && len(books.Pods) > 0 && !f.Lacks(PartPods) {
			f.Missing = append(f.Missing, PartPods)
		}
	}
	slices.Sort(f.Missing)
	f.prepare()
	return f
}
