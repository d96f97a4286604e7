package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Builder trims objects as they arrive, so that a large cluster's full objects are never in memory
// together. An object replaces an earlier one of its name. A Builder is safe for concurrent use.
type Builder struct {
	mu              sync.Mutex
	nodes           map[string]*Node
	pods            map[kubelet.PodName]*Pod
	quotas          map[kubelet.PodName]Quota
	priorityClasses map[string]PriorityClass
	runtimeClasses  map[string]RuntimeClass
	deviceClasses   map[string]DeviceClass

	scheduling     Scheduling
	skipsTemplates bool
	missing        []Part
	podNamespaces  []string
	// allPodsListed is set when an absence of pods is a fact about the cluster, and not about the input.
	allPodsListed bool
	// created is when reading began. snapshotTaken is set if the latest pods came from a snapshot.
	created, snapshotTaken time.Time
}

// NewBuilder returns an empty Builder.
func NewBuilder() *Builder {
	return &Builder{
		nodes:           map[string]*Node{},
		pods:            map[kubelet.PodName]*Pod{},
		quotas:          map[kubelet.PodName]Quota{},
		priorityClasses: map[string]PriorityClass{},
		runtimeClasses:  map[string]RuntimeClass{},
		deviceClasses:   map[string]DeviceClass{},
		scheduling:      Scheduling{Templates: map[string]*Template{}},
		created:         time.Now().Truncate(time.Second),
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

// AddCNR adds a CustomNodeResource, whichever program wrote it.
func (b *Builder) AddCNR(object *cnr.CustomNodeResource) {
	decoded := decodeCNR(object)
	b.locked(func() { b.node(object.Name).CNR = decoded })
}

// AddDamagedCNR stands in for a CustomNodeResource whose JSON does not decode.
func (b *Builder) AddDamagedCNR(name string, err error) {
	b.locked(func() { b.node(name).CNR = &DecodedCNR{Node: kubelet.Node{Name: name}, Problem: err.Error()} })
}

// AddNode adds a Node.
func (b *Builder) AddNode(api *corev1.Node) {
	object := trimNode(api)
	b.locked(func() { b.node(api.Name).Object = object })
}

// AddPod adds a pod as the API server stores it.
func (b *Builder) AddPod(api *corev1.Pod) {
	pod := trimPod(api)
	var template *Template
	if b.needsTemplate(api, &pod) {
		pod.TemplateID, template = templateOf(api, &pod)
	}
	b.locked(func() {
		if template != nil {
			b.scheduling.Templates[pod.TemplateID] = template
		}
		b.pods[pod.Ref.PodName] = &pod
		b.snapshotTaken = time.Time{}
	})
}

// SkipTemplates saves time and memory where no pod will be placed. It must come before any pod is added.
func (b *Builder) SkipTemplates() { b.skipsTemplates = true }

// Fork returns an empty Builder with the same settings, for Merge.
func (b *Builder) Fork() *Builder {
	fork := NewBuilder()
	fork.skipsTemplates = b.skipsTemplates
	return fork
}

func (b *Builder) needsTemplate(api *corev1.Pod, pod *Pod) bool {
	if !b.skipsTemplates {
		return pod.Active() || pod.Stuck != nil
	}
	// Even then, a pod that may be in flight has to be counted.
	settled := pod.Pinned != nil && b.created.Sub(pod.Pinned.Since) > admission.MissingPodGrace
	return pod.Active() && !settled && admission.MayBePinned(api)
}

func (s *Scheduling) merge(other Scheduling) {
	s.FromVersion1 = s.FromVersion1 || other.FromVersion1
	maps.Copy(s.Templates, other.Templates)
	s.LimitRanges = append(s.LimitRanges, other.LimitRanges...)
	s.Budgets = append(s.Budgets, other.Budgets...)
}

// AddLimitRange adds a LimitRange.
func (b *Builder) AddLimitRange(api *corev1.LimitRange) {
	limits := LimitRangeOf(api)
	limits.Namespace = cmp.Or(limits.Namespace, metav1.NamespaceDefault)
	b.locked(func() { b.scheduling.LimitRanges = append(b.scheduling.LimitRanges, limits) })
}

// AddBudget adds a PodDisruptionBudget.
func (b *Builder) AddBudget(api *policyv1.PodDisruptionBudget) {
	b.locked(func() { b.scheduling.Budgets = append(b.scheduling.Budgets, budgetOf(api)) })
}

// latestByName sorts objects by their names, and keeps the last of each name.
func latestByName[T fmt.Stringer](objects []T) []T {
	byName := map[string]T{}
	for _, object := range objects {
		byName[object.String()] = object
	}
	return sortedByKey(byName)
}

// AddQuota adds a ResourceQuota.
func (b *Builder) AddQuota(api *corev1.ResourceQuota) {
	quota := Quota{
		PodName: kubelet.PodName{Namespace: api.Namespace, Name: api.Name},
		Hard:    canonical(api.Spec.Hard),
		Scoped:  len(api.Spec.Scopes) > 0 || api.Spec.ScopeSelector != nil,
	}
	b.locked(func() { b.quotas[quota.PodName] = quota })
}

// AddPriorityClass adds a PriorityClass.
func (b *Builder) AddPriorityClass(api *schedulingv1.PriorityClass) {
	b.locked(func() { b.priorityClasses[api.Name] = PriorityClass{api.Name, api.Value} })
}

// AddRuntimeClass adds a RuntimeClass.
func (b *Builder) AddRuntimeClass(api *nodev1.RuntimeClass) {
	b.locked(func() { b.runtimeClasses[api.Name] = trimRuntimeClass(api) })
}

// AddDeviceClass adds a DeviceClass.
func (b *Builder) AddDeviceClass(api *resourcev1.DeviceClass) {
	class := DeviceClass{api.Name, kubelet.Resource(ptr.Deref(api.Spec.ExtendedResourceName, ""))}
	b.locked(func() { b.deviceClasses[api.Name] = class })
}

// AddMissing records that a part could not be read.
func (b *Builder) AddMissing(part Part) {
	b.locked(func() { b.missing = append(b.missing, part) })
}

// PodsListed records that all pods of a namespace were added. The empty namespace means the cluster.
func (b *Builder) PodsListed(namespace string) {
	b.locked(func() {
		if namespace == corev1.NamespaceAll {
			b.allPodsListed = true
		} else {
			b.podNamespaces = append(b.podNamespaces, namespace)
		}
	})
}

// AgentNamespaces returns the namespaces of the agent pods that the objects name, with repeats.
func (b *Builder) AgentNamespaces() (namespaces []string) {
	b.locked(func() {
		for _, node := range b.nodes {
			if namespace := node.Topology().Agent.Namespace; namespace != "" {
				namespaces = append(namespaces, namespace)
			}
		}
	})
	return namespaces
}

// Merge adds the objects of another Builder, which must not change meanwhile.
func (b *Builder) Merge(other *Builder) {
	b.locked(func() {
		maps.Copy(b.pods, other.pods)
		b.scheduling.merge(other.scheduling)
		maps.Copy(b.quotas, other.quotas)
		maps.Copy(b.priorityClasses, other.priorityClasses)
		maps.Copy(b.runtimeClasses, other.runtimeClasses)
		maps.Copy(b.deviceClasses, other.deviceClasses)
		for _, node := range other.nodes {
			b.mergeNode(node)
		}
	})
}

func (b *Builder) mergeNode(added *Node) {
	node := b.node(added.Name)
	node.Object = cmp.Or(added.Object, node.Object)
	node.CNR = cmp.Or(added.CNR, node.CNR)
}

// AddFleet adds the content of a snapshot, which the Builder then owns.
func (b *Builder) AddFleet(f *Fleet) {
	b.locked(func() {
		b.snapshotTaken = f.ReadAt
		b.scheduling.merge(f.Scheduling)
		b.missing = append(b.missing, f.Missing...)
		b.podNamespaces = append(b.podNamespaces, f.PodNamespaces...)
		b.allPodsListed = b.allPodsListed || !f.Lacks(PartPods)
		for _, quota := range f.Quotas {
			b.quotas[quota.PodName] = quota
		}
		for _, class := range f.PriorityClasses {
			b.priorityClasses[class.Name] = class
		}
		for _, class := range f.RuntimeClasses {
			b.runtimeClasses[class.Name] = class
		}
		for _, class := range f.DeviceClasses {
			b.deviceClasses[class.Name] = class
		}
		for pod := range f.Pods {
			b.pods[pod.Ref.PodName] = pod
		}
		for _, node := range f.Nodes {
			if node.CNR != nil {
				node.CNR.discardDamage()
			}
			b.mergeNode(node)
		}
	})
}

// Build sorts and joins what was added. The Builder must not be used again.
func (b *Builder) Build() *Fleet {
	if b.podsWereLeftOut() {
		b.missing = append(b.missing, PartPods)
	}
	f := &Fleet{
		ReadAt:          cmp.Or(b.snapshotTaken, b.created),
		Missing:         slices.Compact(slices.Sorted(slices.Values(b.missing))),
		PodNamespaces:   slices.Compact(slices.Sorted(slices.Values(b.podNamespaces))),
		Nodes:           sortedByKey(b.nodes),
		Scheduling:      b.scheduling,
		PriorityClasses: sortedByKey(b.priorityClasses),
		RuntimeClasses:  sortedByKey(b.runtimeClasses),
		DeviceClasses:   sortedByKey(b.deviceClasses),
		Quotas: slices.SortedFunc(maps.Values(b.quotas), func(x, y Quota) int {
			return cmp.Compare(x.String(), y.String())
		}),
	}
	f.LimitRanges = latestByName(f.LimitRanges)
	f.Budgets = latestByName(f.Budgets)
	for _, stored := range b.pods {
		pod := *stored // BuildCopy shares the stored pods
		pod.template = f.Templates[pod.TemplateID]
		node := b.nodes[pod.Node]
		if node == nil {
			f.Unplaced = append(f.Unplaced, pod)
			continue
		}
		if node.CNR != nil && pod.Ref == node.CNR.Agent {
			pod.Ready = pod.Ready || pod.isReady
		}
		node.Pods = append(node.Pods, pod)
	}
	byName := func(x, y Pod) int { return kubelet.ComparePodRefs(x.Ref, y.Ref) }
	slices.SortFunc(f.Unplaced, byName)
	for _, node := range f.Nodes {
		slices.SortFunc(node.Pods, byName)
	}
	cluster := f.clusterFacts()
	inParallel(len(f.Nodes), func(i int) { f.Nodes[i].prepare(cluster) })
	return f
}

// BuildCopy is Build for a Builder that goes on taking changes. The fleet is as of now.
func (b *Builder) BuildCopy() *Fleet {
	fork := b.Fork()
	b.locked(func() {
		b.created = fork.created
		used := map[string]bool{}
		for _, pod := range b.pods {
			used[pod.TemplateID] = true
		}
		maps.DeleteFunc(b.scheduling.Templates, func(id string, _ *Template) bool { return !used[id] })
		maps.DeleteFunc(b.nodes, func(_ string, node *Node) bool { return node.Object == nil && node.CNR == nil })
		fork.Merge(b)
		fork.missing = slices.Clone(b.missing)
		fork.allPodsListed = b.allPodsListed
	})
	return fork.Build()
}

// RemovePod takes back a pod that was deleted.
func (b *Builder) RemovePod(name kubelet.PodName) { b.locked(func() { delete(b.pods, name) }) }

// RemoveNode takes back a Node that was deleted.
func (b *Builder) RemoveNode(name string) { b.locked(func() { b.node(name).Object = nil }) }

// RemoveCNR takes back a CustomNodeResource that was deleted.
func (b *Builder) RemoveCNR(name string) { b.locked(func() { b.node(name).CNR = nil }) }

// podsWereLeftOut reports whether the input has no pod at all, although an object speaks of one.
func (b *Builder) podsWereLeftOut() bool {
	if b.allPodsListed || len(b.pods) > 0 {
		return false
	}
	for _, node := range b.nodes {
		topology := node.Topology()
		hasAssignments := topology.Allocations != nil && len(topology.Allocations.Pods) > 0
		if hasAssignments || topology.Agent != (kubelet.PodRef{}) {
			return true
		}
	}
	return false
}

func sortedByKey[V any](byName map[string]V) (values []V) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}
