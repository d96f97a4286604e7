package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Builder trims objects as they arrive, so that a large cluster's full Nodes and pods are never in memory together.
// An object replaces an earlier one of its name. A Builder is safe for concurrent use.
type Builder struct {
	// NeedsTemplate, if set, saves time and memory where no pod will be placed. A pod for which it is false gets a
	// Template only if it may be in flight. It must be set before any pod is added.
	NeedsTemplate func(*corev1.Pod) bool
	// LabelsEndedPods gives a Template to the pods that have ended too.
	LabelsEndedPods bool
	// Selection, if set, says which pods are Selected. Those always get a Template.
	Selection *PodSelection

	mu      sync.Mutex
	nodes   map[string]*Node
	pods    map[kubelet.PodName]*Pod
	objects []Object
	// templates lets replicas share one. Its key is a hash of the content.
	templates     map[uint64]*corev1.PodTemplateSpec
	missing       []Part
	podNamespaces []string
	notes         []string
	// allPodsListed is set when an absence of pods is a fact about the cluster, and not about the input.
	allPodsListed bool
	// hasClaimUser is set once a pod on a node is known to use a ResourceClaim.
	hasClaimUser bool
	// created is when reading began. snapshotTaken is set if the latest pods came from a snapshot.
	created, snapshotTaken time.Time
}

// NewBuilder returns an empty Builder.
func NewBuilder() *Builder {
	return &Builder{
		nodes:     map[string]*Node{},
		pods:      map[kubelet.PodName]*Pod{},
		templates: map[uint64]*corev1.PodTemplateSpec{},
		created:   time.Now().Truncate(time.Second),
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
	b.locked(func() { b.node(name).CNR = &CNR{Node: kubelet.Node{Name: name}, Problem: err.Error()} })
}

// AddNode adds a Node.
func (b *Builder) AddNode(api *corev1.Node) {
	object := trimNode(api)
	b.locked(func() { b.node(api.Name).Object = object })
}

// AddPod adds a pod as the API server stores it.
func (b *Builder) AddPod(api *corev1.Pod) {
	pod := trimPod(api)
	pod.Selected = b.Selection.Selects(api, pod.Owners)
	var key uint64
	if b.needsTemplate(api, &pod) {
		pod.Template = templateOf(api, &pod)
		// The generated encoder sorts maps, and has no way to fail on these fields.
		encoded, _ := pod.Template.Marshal()
		key = xxhash.Sum64(encoded)
	}
	b.locked(func() {
		if pod.Template != nil {
			pod.Template = cmp.Or(b.templates[key], pod.Template)
			b.templates[key] = pod.Template
		}
		b.pods[pod.Ref.PodName] = &pod
		b.snapshotTaken = time.Time{}
		b.hasClaimUser = b.hasClaimUser || pod.Node != "" && pod.Active() && kubelet.UsesClaims(api)
	})
}

func (b *Builder) needsTemplate(api *corev1.Pod, pod *Pod) bool {
	switch {
	case pod.Stuck != nil, pod.Selected:
		return true
	case !pod.Active():
		return b.LabelsEndedPods
	case b.NeedsTemplate == nil || b.NeedsTemplate(api):
		return true
	}
	isSettled := pod.Pinned != nil && b.created.Sub(pod.Pinned.Since) > admission.MissingPodGrace
	return !isSettled && admission.MayBePinned(api)
}

// Add adds a Node, a pod, or an object of one of the Kinds.
func (b *Builder) Add(object Object) {
	switch object := object.(type) {
	case *corev1.Node:
		b.AddNode(object)
	case *corev1.Pod:
		b.AddPod(object)
	default:
		b.locked(func() { b.objects = append(b.objects, object) })
	}
}

// Fork returns an empty Builder with the same settings, for Merge.
func (b *Builder) Fork() *Builder {
	fork := NewBuilder()
	fork.NeedsTemplate = b.NeedsTemplate
	fork.LabelsEndedPods = b.LabelsEndedPods
	fork.Selection = b.Selection
	return fork
}

// AddMissing records that a part could not be read.
func (b *Builder) AddMissing(part Part) {
	b.locked(func() { b.missing = append(b.missing, part) })
}

// Lacks reports whether a part has been recorded as missing.
func (b *Builder) Lacks(part Part) (lacks bool) {
	b.locked(func() { lacks = slices.Contains(b.missing, part) })
	return lacks
}

// AddNote records that something in the input was passed over.
func (b *Builder) AddNote(note string) {
	b.locked(func() { b.notes = append(b.notes, note) })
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

// HasAgentOnANode reports whether a pod of numascout's that has a node has been added.
func (b *Builder) HasAgentOnANode() (has bool) {
	b.locked(func() {
		for _, pod := range b.pods {
			has = has || pod.Agent && pod.Node != ""
		}
	})
	return has
}

// Merge adds the objects of another Builder, which must not change meanwhile.
func (b *Builder) Merge(other *Builder) {
	b.locked(func() {
		maps.Copy(b.pods, other.pods)
		b.objects = append(b.objects, other.objects...)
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

// AddSnapshot adds the content of a snapshot, which the Builder then owns. A snapshot can have been edited or
// written by another release, so its objects are trimmed and checked like any others.
func (b *Builder) AddSnapshot(c *Cluster) {
	isTrimmed := map[*corev1.PodTemplateSpec]bool{nil: true}
	b.locked(func() {
		b.snapshotTaken = c.ReadAt
		b.missing = append(b.missing, c.Missing...)
		b.podNamespaces = append(b.podNamespaces, c.PodNamespaces...)
		b.allPodsListed = b.allPodsListed || !c.Lacks(PartPods)
		for _, kind := range Kinds() {
			b.objects = append(b.objects, c.Of(kind.Part)...)
		}
		for pod := range c.Pods {
			if !isTrimmed[pod.Template] {
				isTrimmed[pod.Template] = true
				pod.Template.Spec = TrimSpec(&pod.Template.Spec)
			}
			pod.Selected = b.Selection.selectsStored(pod)
			b.pods[pod.Ref.PodName] = pod
		}
		for _, node := range c.Nodes {
			if node.Object != nil {
				node.Object = trimNode(node.Object)
			}
			completeEarlierFindings(node.Topology().Findings)
			b.mergeNode(node)
		}
	})
}

// Build sorts and joins what was added. The Builder must not be used again.
func (b *Builder) Build() *Cluster {
	if b.podsWereLeftOut() {
		b.missing = append(b.missing, PartPods)
	}
	if b.claimsWereLeftOut() {
		b.missing = append(b.missing, PartResourceClaims)
	}
	c := &Cluster{
		Objects:       Objects{Missing: slices.Compact(slices.Sorted(slices.Values(b.missing)))}.With(b.objects...),
		ReadAt:        cmp.Or(b.snapshotTaken, b.created),
		Notes:         b.notes,
		PodNamespaces: slices.Compact(slices.Sorted(slices.Values(b.podNamespaces))),
	}
	for _, name := range slices.Sorted(maps.Keys(b.nodes)) {
		c.Nodes = append(c.Nodes, b.nodes[name])
	}
	byNode := map[*Node][]*Pod{}
	for _, pod := range b.pods {
		node := b.nodes[pod.Node]
		byNode[node] = append(byNode[node], pod)
	}
	c.Unplaced = sortedCopies(byNode[nil])
	InParallel(len(c.Nodes), func(i int) { c.Nodes[i].Pods = sortedCopies(byNode[c.Nodes[i]]) })
	return c
}

func sortedCopies(pods []*Pod) []Pod {
	slices.SortFunc(pods, func(x, y *Pod) int { return kubelet.ComparePodRefs(x.Ref, y.Ref) })
	copies := make([]Pod, len(pods))
	for i, pod := range pods {
		copies[i] = *pod
	}
	return copies
}

// BuildCopy is Build for a Builder that goes on taking changes. The cluster is as of now.
func (b *Builder) BuildCopy() *Cluster {
	fork := b.Fork()
	b.locked(func() {
		b.created = fork.created
		// Otherwise the templates of pods that have ended would pile up.
		clear(b.templates)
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

// Remove takes back an object of one of the Kinds that was deleted, or that is about to be added again.
func (b *Builder) Remove(object Object) {
	isSame := func(other Object) bool {
		return other.GetName() == object.GetName() && other.GetNamespace() == object.GetNamespace() &&
			reflect.TypeOf(other) == reflect.TypeOf(object)
	}
	b.locked(func() { b.objects = slices.DeleteFunc(b.objects, isSame) })
}

// HasDeviceClass reports whether a DeviceClass has been added.
func (b *Builder) HasDeviceClass() (has bool) {
	b.locked(func() { has = slices.ContainsFunc(b.objects, is[*resourcev1.DeviceClass]) })
	return has
}

func is[T Object](object Object) bool {
	_, isOfKind := object.(T)
	return isOfKind
}

// claimsWereLeftOut reports whether files have devices and no ResourceClaim, while their pods do not show the devices
// to be free. What a server or a snapshot lacks is on record already.
func (b *Builder) claimsWereLeftOut() bool {
	if !slices.ContainsFunc(b.objects, is[*resourcev1.ResourceSlice]) || slices.ContainsFunc(b.objects, is[*resourcev1.ResourceClaim]) {
		return false
	}
	return b.hasClaimUser || len(b.pods) == 0 && !b.allPodsListed
}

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
