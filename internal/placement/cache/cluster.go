package cache

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Store is the caller's cache of the API server's objects. It must learn of a change before the Cluster
// and the scheduler do, as an informer's store does.
type Store interface {
	// Pod returns nil for a pod that does not exist, or has ended.
	Pod(name kubelet.PodName) *corev1.Pod
	// Node returns nil for a node that does not exist.
	Node(name string) *corev1.Node
}

// Settings says how nodes without good data are treated.
type Settings struct {
	// UntrustedNodeTimeout is how long such a node takes no pinned pod. After that it is a last resort, for one
	// pod at a time.
	UntrustedNodeTimeout time.Duration
	// AllowUntrustedNodes makes it a last resort at once, for any number of pods.
	AllowUntrustedNodes bool
}

// Cluster keeps what is known of every node. It is safe for concurrent use.
type Cluster struct {
	settings Settings
	store    Store
	now      func() time.Time
	// changed is called with a node that may now take a waiting pod.
	changed  func(node string)
	shapes   *placement.Shapes
	cpuCache *admission.CPUCache
	// nodesMutex guards nodes and nextSlot. Whoever holds it takes no other mutex.
	nodesMutex sync.RWMutex
	nodes      map[string]*nodeRecord
	nextSlot   uint32

	// aligned has the nodes by their generations, as far as there is room.
	aligned [alignedSlots]atomic.Pointer[alignedShapes]

	lastRevision atomic.Uint64
	agentPods    atomic.Int64
	// unconfirmed counts the pods in all the records' unconfirmed.
	unconfirmed atomic.Int64
	// shared has a *sharedDecision for each question that was not quick, so that equal nodes answer it once.
	shared      *lru.Cache
	sharedMutex sync.Mutex
	// spareStepsUsed counts the steps that were spent only on packing, less those that time has made up for.
	spareStepsUsed atomic.Int64
	// decisions counts, by Outcome, the decisions that were worked out and not found in a cache.
	decisions [placement.LastResort + 1]atomic.Uint64

	// podsMutex guards what is known of the pods that the watch does not show as bound. Whoever holds it takes no
	// record's mutex.
	podsMutex sync.Mutex
	waiting   map[types.UID]*Attempt
	// sentTo has the node of each pod whose binding has been sent.
	sentTo map[types.UID]string
}

// NewCluster returns an empty cluster. It calls changed, which must not block, with each node for which
// the caller should then call Wake.
func NewCluster(settings Settings, store Store, now func() time.Time, changed func(node string)) *Cluster {
	return &Cluster{
		settings: settings,
		store:    store,
		now:      now,
		changed:  changed,
		shapes:   placement.NewShapes(),
		cpuCache: admission.NewCPUCache(),
		shared:   lru.New(maxSharedDecisions),
		nodes:    map[string]*nodeRecord{},
		waiting:  map[types.UID]*Attempt{},
		sentTo:   map[types.UID]string{},
	}
}

// nodeRecord is what the cluster knows of one node.
type nodeRecord struct {
	name string
	// slot stands for the node in a nodeSet.
	slot uint32

	mutex sync.Mutex
	// changedAt is the latest change that can alter a decision.
	changedAt placement.Revision
	// forgotten is set once the record has left Cluster.nodes.
	forgotten bool
	// report is nil while the node has no object. lastReadable is the latest one that could be decoded.
	report, lastReadable *placement.Report
	// pods has the agent's pods and those that may be pinned, even for a while after they have left.
	pods map[types.UID]*podRecord
	// unconfirmed has the pods whose binding may have been stored, and that the scheduler has forgotten.
	unconfirmed []*corev1.Pod
	// published is made from the report and publishedFor.
	published    *admission.Node
	publishedFor *corev1.Node
	// view is nil after a change.
	view *view
	// woken is the pod that was last woken for this node, until it has been tried.
	woken *Attempt

	// distrustedSince is zero while the node is trusted.
	distrustedSince time.Time
	// refusedShapes has the keys of the shapes that the node has refused, since it last had new and trusted data.
	refusedShapes []string
}

// lock returns the node's record, locked.
func (c *Cluster) lock(name string) *nodeRecord {
	for {
		record := c.recordOf(name)
		record.mutex.Lock()
		if !record.forgotten {
			return record
		}
		record.mutex.Unlock()
	}
}

func (c *Cluster) recordOf(name string) *nodeRecord {
	c.nodesMutex.RLock()
	record := c.nodes[name]
	c.nodesMutex.RUnlock()
	if record != nil {
		return record
	}
	c.nodesMutex.Lock()
	defer c.nodesMutex.Unlock()
	if c.nodes[name] == nil {
		c.nextSlot++
		c.nodes[name] = &nodeRecord{name: name, slot: c.nextSlot % nodeSetSize}
	}
	return c.nodes[name]
}

// forget takes a record that is locked.
func (c *Cluster) forget(record *nodeRecord) {
	c.nodesMutex.Lock()
	defer c.nodesMutex.Unlock()
	record.forgotten = true
	record.setView(nil)
	delete(c.nodes, record.name)
}

// eachRecord visits every record, locked.
func (c *Cluster) eachRecord(visit func(*nodeRecord)) {
	c.nodesMutex.RLock()
	records := slices.Collect(maps.Values(c.nodes))
	c.nodesMutex.RUnlock()
	for _, record := range records {
		record.mutex.Lock()
		if !record.forgotten {
			visit(record)
		}
		record.mutex.Unlock()
	}
}

// AddNode does ahead of time what the node's first decision would have to do. It also starts the timeout of a node
// that has no object.
func (c *Cluster) AddNode(node *corev1.Node) {
	record := c.lock(node.Name)
	defer record.mutex.Unlock()
	c.viewOf(record, node, c.now())
}

// SetReport takes a node's latest object, or nil if that was deleted.
func (c *Cluster) SetReport(node string, report *placement.Report) {
	record := c.lock(node)
	defer record.mutex.Unlock()
	if report.Equal(record.report) {
		return
	}
	record.report, record.published = report, nil
	if report != nil && report.Topology().Name != "" {
		record.lastReadable = report
	}
	now := c.now()
	for _, known := range record.pods {
		known.listed = known.listed || record.lists(known.pod)
		record.noteUnlisted(known, now)
	}
	if record.distrustedSince.IsZero() {
		record.refusedShapes = nil
	}
	c.noteChange(record)
}

// Touch makes the cluster look again at the pods that wait for the node. It is for a change that only the scheduler
// knows of, such as a nomination.
func (c *Cluster) Touch(node string) {
	record := c.lock(node)
	defer record.mutex.Unlock()
	c.touch(record)
}

func (c *Cluster) touch(record *nodeRecord) {
	record.changedAt = c.nextRevision()
	c.changed(record.name)
}

func (c *Cluster) nextRevision() placement.Revision { return placement.Revision(c.lastRevision.Add(1)) }

func (c *Cluster) noteChange(record *nodeRecord) moment {
	record.setView(nil)
	c.touch(record)
	return moment{time: c.now(), revision: record.changedAt}
}

// storedPod returns the store's version of the pod, or nil if it has ended or another has taken its name.
func (c *Cluster) storedPod(pod kubelet.PodRef) *corev1.Pod {
	stored := c.store.Pod(pod.PodName)
	if stored == nil || string(stored.UID) != pod.UID {
		return nil
	}
	return stored
}
