package placement

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/kubelet/admission"
)

// Store is the caller's cache of the API server's objects. It must learn of a change before the Cluster
// and the scheduler do, as an informer's store does.
type Store interface {
	// HasPod reports whether the pod, with that UID, exists and has not ended.
	HasPod(pod *corev1.Pod) bool
	// Node returns nil for a node that does not exist.
	Node(name string) *corev1.Node
}

// Cluster keeps what is known of every node. It is safe for concurrent use.
type Cluster struct {
	store    Store
	now      func() time.Time
	shapes   *Shapes
	cpuCache *admission.CPUCache
	// nodes has a *nodeRecord for each node's name.
	nodes sync.Map
	// shortcuts has records by a hash of their Node's address. Most of a cached decision's time would otherwise
	// go to finding the record by its name. An entry may be out of date, or another node's.
	shortcuts  [shortcutCount]atomic.Pointer[nodeRecord]
	seed       maphash.Seed
	nextSlot   atomic.Uint32
	agentPods  atomic.Int64
	simulators sync.Pool
	// decisions counts, by Outcome, the decisions that were worked out and not found in a cache.
	decisions [Untrusted + 1]atomic.Uint64

	waitingMutex sync.Mutex
	waiting      map[types.UID]*Attempt
	// changed is called with a node that may now take a waiting pod.
	changed func(node string)
}

// NewCluster returns an empty cluster. It calls changed, which must not block, with each node for which
// the caller should then call Wake.
func NewCluster(store Store, now func() time.Time, changed func(node string)) *Cluster {
	return &Cluster{
		store:      store,
		now:        now,
		shapes:     NewShapes(),
		cpuCache:   admission.NewCPUCache(),
		seed:       maphash.MakeSeed(),
		simulators: sync.Pool{New: func() any { return &admission.Simulator{} }},
		waiting:    map[types.UID]*Attempt{},
		changed:    changed,
	}
}

// nodeRecord is what the cluster knows of one node.
type nodeRecord struct {
	// slot stands for the node in a nodeSet.
	slot uint32

	mutex sync.Mutex
	// revision rises with every change that can alter a decision.
	revision uint64
	// forgotten is set once the record has left Cluster.nodes.
	forgotten bool
	report    *Report
	// pods has the agent's pods and those that may be pinned, even for a while after they have left.
	pods map[types.UID]*podRecord
	// published is made from report and publishedFor.
	published    *admission.Node
	publishedFor *corev1.Node
	// view is the one that the scheduler last asked for.
	view *view
}

type podRecord struct {
	pod *corev1.Pod
	// bound and left are when the cluster learnt of the pod's binding and of its end. Each has the
	// record's revision at that moment, which orders them even if the clock stands still.
	bound, left moment
	// listed is set once an object has shown the pod as a holder.
	listed bool
	// shape is that of shapeOf, the version of the pod that was last in flight.
	shape   *Shape
	shapeOf *corev1.Pod
}

type moment struct {
	time     time.Time
	revision uint64
}

func (m moment) isKnown() bool { return m.revision != 0 }

// lock returns the node's record, locked.
func (c *Cluster) lock(name string) *nodeRecord {
	for {
		stored, found := c.nodes.Load(name)
		if !found {
			stored, _ = c.nodes.LoadOrStore(name, &nodeRecord{slot: c.nextSlot.Add(1) % nodeSetSize})
		}
		record := stored.(*nodeRecord)
		record.mutex.Lock()
		if !record.forgotten {
			return record
		}
		record.mutex.Unlock()
	}
}

// shortcutCount leaves over nine in ten of 5,000 nodes a shortcut of their own.
const shortcutCount = 1 << 16

// lockNode is lock for a Node that may well have been seen before.
func (c *Cluster) lockNode(node *corev1.Node) *nodeRecord {
	shortcut := &c.shortcuts[maphash.Comparable(c.seed, node)%shortcutCount]
	if record := shortcut.Load(); record != nil {
		record.mutex.Lock()
		if record.publishedFor == node {
			return record
		}
		record.mutex.Unlock()
	}
	record := c.lock(node.Name)
	shortcut.Store(record)
	return record
}

// AddNode does ahead of time what the node's first decision would have to do. It also makes a node count in
// Stats that has neither an object nor a pinned pod.
func (c *Cluster) AddNode(node *corev1.Node) {
	record := c.lockNode(node)
	defer record.mutex.Unlock()
	if record.report != nil && record.report.problem == "" {
		c.prepare(record, node)
	}
}

// SetReport takes a node's latest object, or nil if that was deleted.
func (c *Cluster) SetReport(node string, report *Report) {
	record := c.lock(node)
	defer record.mutex.Unlock()
	if report.equal(record.report) {
		return
	}
	record.report, record.published = report, nil
	for _, known := range record.pods {
		known.listed = known.listed || report.holderIndex(known.pod) >= 0
	}
	c.noteChange(node, record)
}

func (c *Cluster) noteChange(node string, record *nodeRecord) moment {
	record.view = nil
	record.revision++
	c.changed(node)
	return moment{time: c.now(), revision: record.revision}
}

// SetPod takes a pod that was added or updated.
func (c *Cluster) SetPod(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" {
		return
	}
	c.stopWaiting(pod.UID)
	record := c.lock(pod.Spec.NodeName)
	defer record.mutex.Unlock()
	known := record.pods[pod.UID]
	if known != nil {
		before := known.pod
		known.pod = pod
		known.shapeOf = nil // so that the earlier version is not kept
		c.countAgent(before, -1)
		c.countAgent(pod, 1)
		if ChangesTrust(before, pod) {
			c.noteChange(pod.Spec.NodeName, record)
		}
		return
	}
	if !admission.MayBePinned(pod) && !hasAgentLabel(pod) {
		return
	}
	if record.pods == nil {
		record.pods = map[types.UID]*podRecord{}
	}
	c.countAgent(pod, 1)
	record.pods[pod.UID] = &podRecord{
		pod:    pod,
		bound:  c.noteChange(pod.Spec.NodeName, record),
		listed: record.report.holderIndex(pod) >= 0,
	}
}

// DeletePod takes a pod that was deleted, or has ended.
func (c *Cluster) DeletePod(pod *corev1.Pod) {
	c.stopWaiting(pod.UID)
	if pod.Spec.NodeName == "" {
		return
	}
	record := c.lock(pod.Spec.NodeName)
	defer record.mutex.Unlock()
	known := record.pods[pod.UID]
	if known == nil || known.left.isKnown() {
		return
	}
	c.countAgent(known.pod, -1)
	known.left = c.noteChange(pod.Spec.NodeName, record)
}

func (c *Cluster) countAgent(pod *corev1.Pod, delta int64) {
	if hasAgentLabel(pod) {
		c.agentPods.Add(delta)
	}
}

func hasAgentLabel(pod *corev1.Pod) bool {
	return pod.Labels[admission.AgentLabel] == admission.AgentName
}

// ChangesTrust reports whether an update of a bound pod can make its node's data trusted.
func ChangesTrust(before, after *corev1.Pod) bool {
	return hasAgentLabel(after) && admission.EvidenceOf(before).Ready != admission.EvidenceOf(after).Ready
}

// keepEndedPods is how long a pod that has left is remembered although nothing refers to it. An object
// that is late may still list it.
const keepEndedPods = time.Minute

// SweepInterval is how often Sweep should be called. It is short because a pod that left unpublished can
// keep others waiting until it is forgotten.
const SweepInterval = 5 * time.Second

// Sweep forgets the pods and nodes that are gone.
func (c *Cluster) Sweep() {
	for name := range c.nodes.Range {
		record := c.lock(name.(string))
		if record.forgetEndedPods(c.now()) {
			c.noteChange(name.(string), record)
		}
		if record.report == nil && len(record.pods) == 0 && c.store.Node(name.(string)) == nil {
			record.forgotten = true
			record.publishedFor = nil // a shortcut may keep the record for a long time
			c.nodes.Delete(name)
		}
		record.mutex.Unlock()
	}
	for _, attempt := range c.attempts() {
		if !c.store.HasPod(attempt.pod) {
			c.stopWaiting(attempt.pod.UID)
		}
	}
}

// forgetEndedPods reports whether that can alter a decision, which it can for a pod that was never published.
func (r *nodeRecord) forgetEndedPods(now time.Time) (matters bool) {
	for uid, known := range r.pods {
		if known.left.isKnown() && now.Sub(known.left.time) > keepEndedPods && r.report.holderIndex(known.pod) < 0 {
			delete(r.pods, uid)
			matters = matters || !known.listed
		}
	}
	return matters
}

// livePods returns the node's pods as the cluster has seen them. It lacks those that are being bound.
func (r *nodeRecord) livePods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, known := range r.pods {
		if !known.left.isKnown() {
			pods = append(pods, known.pod)
		}
	}
	return pods
}
