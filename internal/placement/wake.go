package placement

import (
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
)

// nodeSetSize is above the 5,000 nodes that Kubernetes supports. Nodes that share a slot can only cause
// a needless look at a pod.
const nodeSetSize = 8192

// nodeSet is a set of nodes' slots. It is safe for concurrent use.
type nodeSet [nodeSetSize / 64]atomic.Uint64

func (s *nodeSet) add(slot uint32) { s[slot/64].Or(1 << (slot % 64)) }

func (s *nodeSet) has(slot uint32) bool { return s[slot/64].Load()&(1<<(slot%64)) != 0 }

// Wake returns the pods that the node turned away and that are now worth another attempt, and stops
// counting them as waiting. The scheduler skips its backoff for them, so no other pod is returned.
func (c *Cluster) Wake(node string) []*corev1.Pod {
	attempts := c.attempts()
	object := c.store.Node(node)
	if len(attempts) == 0 || object == nil {
		return nil
	}
	var pods []*corev1.Pod
	for _, attempt := range c.worthRetrying(object, attempts) {
		c.waitingMutex.Lock()
		// A later attempt may have begun, which must go on waiting if it fails.
		if c.waiting[attempt.pod.UID] == attempt {
			delete(c.waiting, attempt.pod.UID)
		}
		c.waitingMutex.Unlock()
		pods = append(pods, attempt.pod)
	}
	return pods
}

func (c *Cluster) worthRetrying(node *corev1.Node, attempts []*Attempt) []*Attempt {
	record := c.lock(node.Name)
	defer record.mutex.Unlock()
	attempts = slices.DeleteFunc(attempts, func(attempt *Attempt) bool { return !attempt.refused.has(record.slot) })
	if len(attempts) == 0 {
		return nil
	}
	v := c.newView(record, node, record.livePods(), nil, c.now())
	return slices.DeleteFunc(attempts, func(attempt *Attempt) bool {
		decision := c.decide(v, attempt.shape)
		mayPreemptNow := decision.Outcome == NoRoom && attempt.undecided.has(record.slot)
		return !attempt.Accepts(decision) && !mayPreemptNow
	})
}

// MayHaveRefused reports whether the node turned the pod away in its latest attempt. It is true if that
// is not known.
func (c *Cluster) MayHaveRefused(node string, pod *corev1.Pod) bool {
	c.waitingMutex.Lock()
	attempt := c.waiting[pod.UID]
	c.waitingMutex.Unlock()
	record, found := c.nodes.Load(node)
	return attempt == nil || !found || attempt.refused.has(record.(*nodeRecord).slot)
}
