package placement

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/kubelet/admission"
)

// Node is a node as the scheduler sees it.
type Node struct {
	Object *corev1.Node
	// Pods returns the active pods that are bound, being bound or nominated. The last have no spec.nodeName.
	Pods func() []*corev1.Pod
	// Version changes whenever Object or Pods does.
	Version Version
}

// Version identifies one state of a Node. The zero Version is for a trial state, which is not cached.
type Version struct {
	Generation int64
	Pods       int
}

// SettlingTime is how long a pod in flight is expected to take, at most, to appear in its node's object.
const SettlingTime = 30 * time.Second

// Attempt is one try to find a node for a pod. Until the pod is bound or tried again, it remembers which
// nodes turned the pod away. It is safe for concurrent use.
type Attempt struct {
	cluster *Cluster
	pod     *corev1.Pod
	shape   *Shape
	began   time.Time
	// allowUntrusted lets the pod go to an Untrusted node.
	allowUntrusted bool
	// refused has the nodes that turned the pod away. undecided has those of them on which preemption
	// had no say, since the node was Deferred or Untrusted.
	refused, undecided  nodeSet
	settling, unaligned atomic.Bool
}

// Shape returns the pod's shape, or nil if no resource manager of any kubelet could look at the pod.
func (c *Cluster) Shape(pod *corev1.Pod) *Shape {
	if !admission.MayBePinned(pod) {
		return nil
	}
	return c.shapes.Of(pod)
}

// Begin notes the pod as waiting, before any node is looked at. It returns nil for a pod that pins nothing.
func (c *Cluster) Begin(pod *corev1.Pod, allowUntrusted bool) *Attempt {
	shape := c.Shape(pod)
	if shape == nil {
		return nil
	}
	attempt := &Attempt{cluster: c, pod: pod, shape: shape, began: c.now(), allowUntrusted: allowUntrusted || IsAgent(pod)}
	c.waitingMutex.Lock()
	defer c.waitingMutex.Unlock()
	c.waiting[pod.UID] = attempt
	return attempt
}

// IsAgent reports whether the pod is the agent's, which cannot wait for the data that it will write itself.
func IsAgent(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return hasAgentLabel(pod) && owner != nil && owner.Kind == "DaemonSet"
}

// Accepts reports whether the decision lets the pod be bound.
func (a *Attempt) Accepts(decision *Decision) bool {
	return decision.Outcome == Fits || decision.Outcome == Untrusted && a.allowUntrusted
}

// Decide says whether the pod may be bound to the node, once the evicted pods have left it.
func (a *Attempt) Decide(node Node, evicted []*corev1.Pod) *Decision {
	c, object, version := a.cluster, node.Object, node.Version
	record := c.lockNode(object)
	defer record.mutex.Unlock()
	v := record.view
	cacheable := version != Version{} && len(evicted) == 0
	if !cacheable || v == nil || v.version != version || v.hasAgents != (c.agentPods.Load() > 0) || v.hasExpired(a.began) {
		v = c.newView(record, object, node.Pods(), evicted, a.began)
		v.version = version
	}
	if cacheable {
		record.view = v
	}
	decision := c.decide(v, a.shape)
	// The record is still locked, so any later change to it finds the refusal noted.
	if !a.Accepts(decision) {
		a.refused.add(record.slot)
		if decision.Outcome != NoRoom {
			a.undecided.add(record.slot)
		}
	} else if !decision.Aligned {
		a.unaligned.Store(true)
	}
	if decision.Outcome == Deferred && len(evicted) == 0 && v.settlesSoon(a.began) {
		a.settling.Store(true)
	}
	return decision
}

// AllAligned reports whether the pod will be aligned on every node that has been accepted so far.
func (a *Attempt) AllAligned() bool { return !a.unaligned.Load() }

func (v *view) settlesSoon(now time.Time) bool {
	return len(v.inFlight) > 0 && now.Sub(slices.MinFunc(v.inFlight, time.Time.Compare)) < SettlingTime
}

// AwaitsSettling reports whether some node may take the pod as soon as its pods in flight are published.
// It would then be too early to evict anything.
func (a *Attempt) AwaitsSettling() bool { return a.settling.Load() }

func (c *Cluster) stopWaiting(uid types.UID) {
	c.waitingMutex.Lock()
	defer c.waitingMutex.Unlock()
	delete(c.waiting, uid)
}

func (c *Cluster) attempts() []*Attempt {
	c.waitingMutex.Lock()
	defer c.waitingMutex.Unlock()
	return slices.Collect(maps.Values(c.waiting))
}
