package cache

import (
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/placement"
)

// nodeSetSize is above the 5,000 nodes that Kubernetes supports. Nodes that share a slot can only cause
// a needless look at a pod.
const nodeSetSize = 8192

// nodeSet is a set of nodes' slots. It is safe for concurrent use.
type nodeSet [nodeSetSize / 64]atomic.Uint64

func (s *nodeSet) add(slot uint32) { s[slot/64].Or(1 << (slot % 64)) }

func (s *nodeSet) has(slot uint32) bool { return s[slot/64].Load()&(1<<(slot%64)) != 0 }

func (s *nodeSet) addAll(other *nodeSet) {
	for i := range s {
		s[i].Or(other[i].Load())
	}
}

// Offer makes a waiting pod also wait for a node that it may not have been tried on.
func (c *Cluster) Offer(node string, pod *corev1.Pod) {
	c.podsMutex.Lock()
	attempt := c.waiting[pod.UID]
	c.podsMutex.Unlock()
	if attempt == nil {
		return
	}
	record := c.lock(node)
	defer record.mutex.Unlock()
	attempt.turnedAwayBy.add(record.slot)
	c.touch(record)
}

func (c *Cluster) offerToAll(node string) {
	record := c.lock(node)
	defer record.mutex.Unlock()
	c.podsMutex.Lock()
	for _, attempt := range c.waiting {
		attempt.turnedAwayBy.add(record.slot)
	}
	c.podsMutex.Unlock()
	c.touch(record)
}

// Wake returns the most important of the pods that the node turned away and that are now worth another attempt, or nil.
// The end of that attempt counts as a change of the node, so the next pod is woken only if there is still room.
func (c *Cluster) Wake(name string, nominees func() []*corev1.Pod) *corev1.Pod {
	node := c.store.Node(name)
	if node == nil {
		return nil
	}
	record := c.lock(name)
	if !record.distrustedSince.IsZero() {
		// The timeout must begin again after the briefest time of trust.
		c.viewOf(record, node, c.now())
	}
	attempts := c.waitingFor(record)
	record.mutex.Unlock()
	if len(attempts) == 0 {
		return nil
	}
	// The scheduler holds its queue's lock while it calls the cluster, so it must not be called under a record's.
	call := wakeCall{
		cluster:  c,
		record:   record,
		node:     node,
		nominees: nominees(),
		now:      c.now(),
		answers:  map[wakeQuestion]*placement.Decision{},
		victims:  map[int32][]*corev1.Pod{},
	}
	record.mutex.Lock()
	defer record.mutex.Unlock()
	best := record.woken
	for _, attempt := range attempts {
		if (best == nil || compareImportance(attempt.pod, best.pod) < 0) && call.isWorthRetrying(attempt) {
			best = attempt
		}
	}
	if best == record.woken {
		return nil
	}
	best.woken.Store(&record.name)
	if best.pod.Spec.SchedulingGroup == nil {
		record.woken = best
		return best.pod
	}
	// A gang is tried as a whole, and its trial may never reach this member. So the next pod does not wait for that.
	for _, attempt := range attempts {
		if groupOf(attempt.pod) == groupOf(best.pod) {
			attempt.woken.Store(&record.name)
		}
	}
	c.changed(name)
	return best.pod
}

// groupOf is zero for a pod that is in no gang.
func groupOf(pod *corev1.Pod) types.NamespacedName {
	if pod.Spec.SchedulingGroup == nil {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: pod.Namespace, Name: ptr.Deref(pod.Spec.SchedulingGroup.PodGroupName, "")}
}

// waitingFor leaves out the attempts that have seen the node as it is now.
func (c *Cluster) waitingFor(record *nodeRecord) (attempts []*Attempt) {
	c.podsMutex.Lock()
	defer c.podsMutex.Unlock()
	for _, attempt := range c.waiting {
		if attempt.turnedAwayBy.has(record.slot) && attempt.began.revision < record.changedAt && attempt.woken.Load() == nil {
			attempts = append(attempts, attempt)
		}
	}
	return attempts
}

// wakeCall is one look at the pods that wait for a node.
type wakeCall struct {
	cluster  *Cluster
	record   *nodeRecord
	node     *corev1.Node
	nominees []*corev1.Pod
	now      time.Time
	steps    allowance
	// answers spares the replicas of a pod the questions that the view does not keep.
	answers map[wakeQuestion]*placement.Decision
	// victims has, for each priority, the pinned pods below it.
	victims map[int32][]*corev1.Pod
}

type wakeQuestion struct {
	shape                 *placement.Shape
	priority              int32
	hasWaited, preempting bool
}

func (w *wakeCall) isWorthRetrying(a *Attempt) bool {
	decision := w.ask(a, Trial{})
	switch {
	case w.steps.ranOut.Load():
		return true
	case decision.Accepts():
		return !a.deviceWaits.has(w.record.slot, decision.Home)
	}
	a.reasons.compare(w.record.slot, decision)
	wasUndecided := a.undecided.has(w.record.slot)
	a.noteUndecided(w.record, decision, w.now)
	switch {
	case a.holdsPreemption.Load() && wasUndecided && decision.Outcome != placement.Deferred:
		return true
	case decision.Outcome != placement.NoRoom && decision.Outcome != placement.Deferred:
		return false
	case a.pod.Status.NominatedNodeName == w.record.name || slices.ContainsFunc(w.nominees, a.isFor):
		// The pod waits for its victims, unless they turn out not to be enough.
		return decision.Outcome == placement.NoRoom
	case a.holdsPreemption.Load() && decision.Outcome == placement.Deferred:
		return false
	}
	victims := w.possibleVictimsOf(a.pod)
	return len(victims) > 0 && w.ask(a, Trial{Preempting: true, Evicted: victims}).Accepts()
}

func (a *Attempt) isFor(pod *corev1.Pod) bool { return pod.UID == a.pod.UID }

func (w *wakeCall) ask(a *Attempt, trial Trial) *placement.Decision {
	priority := corehelpers.PodPriority(a.pod)
	for _, nominee := range w.nominees {
		if !a.isFor(nominee) && corehelpers.PodPriority(nominee) >= priority {
			trial.Nominees = append(trial.Nominees, nominee)
		}
	}
	v := w.cluster.viewOf(w.record, w.node, w.now)
	if len(v.unrecorded) > 0 {
		// Whether they are still there is for the scheduler to say.
		v = w.cluster.newView(w.record, w.node, nil, w.now)
		w.record.setView(v)
	}
	decide := func() *placement.Decision { return a.decide(w.record, v, Node{Object: w.node}, trial, w.now, &w.steps) }
	isLikeItsReplicas := a.whole == nil && !slices.ContainsFunc(w.nominees, a.isFor)
	if !isLikeItsReplicas || !trial.Preempting && trial.Nominees == nil {
		return decide()
	}
	asked := wakeQuestion{a.shape, priority, a.undecidedFor(w.now) >= Patience, trial.Preempting}
	if w.answers[asked] == nil {
		w.answers[asked] = decide()
	}
	return w.answers[asked]
}

func (w *wakeCall) possibleVictimsOf(preemptor *corev1.Pod) []*corev1.Pod {
	if ptr.Deref(preemptor.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) == corev1.PreemptNever {
		return nil
	}
	priority := corehelpers.PodPriority(preemptor)
	victims, found := w.victims[priority]
	if found {
		return victims
	}
	for _, known := range w.record.pods {
		if !known.left.isKnown() && corehelpers.PodPriority(known.pod) < priority {
			victims = append(victims, known.pod)
		}
	}
	slices.SortFunc(victims, compareImportance)
	w.victims[priority] = victims
	return victims
}
