package cache

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet/admission"
)

// Node is a node as the scheduler sees it.
type Node struct {
	Object *corev1.Node
	// Pods returns the active pods that are bound or being bound. It is nil for a caller that does not know them.
	Pods func() []*corev1.Pod
	// Generation changes whenever Pods does. It is 0 if that cannot be promised.
	Generation int64
}

// Trial is what the scheduler only supposes of a node.
type Trial struct {
	// Members is the other pods of the gang that it would bind there too.
	Members []*corev1.Pod
	// Nominees is the pods for which it keeps room there.
	Nominees []*corev1.Pod
	// Preempting asks whether there will be room once the terminating pods and Evicted have gone.
	Preempting bool
	Evicted    []*corev1.Pod
}

// Patience is the longest that a pod waits for neighbours that are starting or ending, and that it puts off
// preemption for them. One SweepInterval more makes the 30 seconds that the manual promises.
const Patience = 30*time.Second - SweepInterval

// Attempt is one try to find a node for a pod. Until the pod is bound or tried again, it remembers which
// nodes turned the pod away. It is safe for concurrent use.
type Attempt struct {
	cluster *Cluster
	pod     *corev1.Pod
	// shape is nil for a pod that no resource manager looks at. whole is nil unless another admit handler does.
	shape *placement.Shape
	whole *admission.Pod
	began moment
	// awaitsBinding is set if an earlier binding of the pod may have been stored.
	awaitsBinding bool
	// wokenFor is the node for which the attempt before this one was woken, if any.
	wokenFor string

	// heldSince is when the first of the pod's attempts began that have been held back, without a break.
	heldSince time.Time
	// undecidedSince is since when some node has been Deferred or Uncertain for the pod, in nanoseconds of Unix time,
	// or 0. earlierUndecidedSince is what it was for the attempt before this one.
	undecidedSince        atomic.Int64
	earlierUndecidedSince int64

	// turnedAwayBy has the nodes that did not pass the pod. undecided has those of them that were Deferred or Uncertain,
	// where evicting pods could not help.
	turnedAwayBy, undecided nodeSet
	reasons                 passingReasons
	steps                   allowance
	// isHeldBack is set once a node that every stock filter has passed has turned the pod away.
	isHeldBack, isSettling, holdsPreemption, scoresDiffer atomic.Bool
	deviceWaits                                           deviceWaits
	// woken is nil until the pod is woken. It is then the node for which that was, if any.
	woken atomic.Pointer[string]
	// sweptAt is when Sweep last looked at the attempt, or zero. Only Sweep uses it.
	sweptAt time.Time
}

// Shape returns the pod's shape, or nil if no resource manager of any kubelet could look at the pod.
func (c *Cluster) Shape(pod *corev1.Pod) *placement.Shape {
	if !admission.MayBePinned(pod) {
		return nil
	}
	return c.shapes.Of(pod)
}

// Begin notes the pod as waiting, before any node is looked at. It returns nil if the pod may go to any node, as
// most pods that pin nothing may.
func (c *Cluster) Begin(pod *corev1.Pod) *Attempt { return c.begin(pod, true) }

// BeginAgain is for a gang's further trials in one cycle. It is the first trial that the pod goes on waiting by.
func (c *Cluster) BeginAgain(pod *corev1.Pod) *Attempt { return c.begin(pod, false) }

func (c *Cluster) begin(pod *corev1.Pod, replacesEarlier bool) *Attempt {
	shape, meetsOtherHandlers := c.Shape(pod), admission.MeetsOtherHandlers(pod)
	if shape == nil && !meetsOtherHandlers && c.unconfirmed.Load() == 0 {
		// The pod may have waited for a binding's fate.
		c.podsMutex.Lock()
		defer c.podsMutex.Unlock()
		delete(c.waiting, pod.UID)
		return nil
	}
	a := &Attempt{cluster: c, pod: pod, shape: shape, began: moment{c.now(), c.nextRevision()}}
	if meetsOtherHandlers {
		a.whole = admission.NewPod(pod)
	}
	a.heldSince = a.began.time
	c.podsMutex.Lock()
	defer c.podsMutex.Unlock()
	earlier := c.waiting[pod.UID]
	a.steps.isFirstAttempt = earlier == nil
	if earlier != nil {
		a.earlierUndecidedSince = earlier.undecidedSince.Load()
		if earlier.isHeldBack.Load() {
			a.heldSince = earlier.heldSince
		}
		if node := earlier.woken.Load(); node != nil {
			a.wokenFor = *node
		}
	}
	if pod.Spec.SchedulingGroup != nil {
		// A gang's trial stops at its first member that fails, so each member would otherwise wait in turn.
		a.earlierUndecidedSince = pod.CreationTimestamp.UnixNano()
	}
	a.awaitsBinding = c.sentTo[pod.UID] != ""
	if replacesEarlier || c.waiting[pod.UID] == nil {
		c.waiting[pod.UID] = a
	}
	return a
}

// AwaitsBinding reports whether the pod may be bound already, and so must not be bound anywhere else.
func (a *Attempt) AwaitsBinding() bool { return a.awaitsBinding }

// IsAlsoWaiting reports whether another pod has been tried, and no binding of it has been sent.
func (a *Attempt) IsAlsoWaiting(pod *corev1.Pod) bool {
	c := a.cluster
	c.podsMutex.Lock()
	defer c.podsMutex.Unlock()
	return c.waiting[pod.UID] != nil
}

// IsAgent reports whether the pod is the agent's, which cannot wait for the data that it will write itself.
func IsAgent(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return hasAgentLabel(pod) && owner != nil && owner.Kind == "DaemonSet"
}

// Decide says whether the pod may be bound to the node.
func (a *Attempt) Decide(node Node, trial Trial) *placement.Decision {
	c := a.cluster
	asksOnlyOfShape := a.asksOnlyOfShape(node, trial)
	if asksOnlyOfShape && c.isKnownAligned(node, a.shape) {
		a.steps.noteAccepted(a.shape.Aligned())
		return a.shape.Aligned()
	}
	record := c.lock(node.Object.Name)
	defer record.mutex.Unlock()
	v := c.viewAsSchedulerSees(record, node, a.began.time)
	decision := a.decide(record, v, node, trial, a.began.time, &a.steps)
	// The record is still locked, so any later change to it finds the refusal noted.
	if trial.Preempting || !decision.Accepts() {
		a.turnedAwayBy.add(record.slot)
	}
	switch {
	case trial.Preempting:
		if decision.Outcome == placement.Deferred {
			a.noteUndecided(record, decision, a.began.time)
		}
	case !decision.Accepts():
		a.isHeldBack.Store(true)
		a.reasons.add(record.slot, decision)
		a.noteUndecided(record, decision, a.began.time)
		if record.changedAt > a.began.revision {
			// That change may be a timeout which passed after the time that this attempt goes by.
			c.changed(record.name)
		}
	default:
		if !decision.Aligned {
			a.scoresDiffer.Store(true)
		}
		a.steps.noteAccepted(decision)
		if asksOnlyOfShape && decision.IsSimplyAligned() {
			c.noteAligned(v, node, a.shape)
		}
	}
	return decision
}

func (a *Attempt) decide(
	record *nodeRecord, v *view, node Node, trial Trial, now time.Time, steps *allowance,
) *placement.Decision {
	c := a.cluster
	if len(record.unconfirmed) > 0 && c.isClosedByBindings(record, node.Pods) {
		return placement.NewDecision(
			placement.Deferred,
			"node(s) take no pod until the API server says whether it stored a binding that got no reply",
		)
	}
	if a.whole != nil {
		if objection := placement.Objection(record.published, a.whole); objection != nil {
			return objection
		}
	}
	switch {
	case a.shape == nil:
		return &placement.Decision{Outcome: placement.Fits, Aligned: true}
	case v.unmanaged:
		return &placement.Decision{Outcome: placement.LastResort}
	case v.distrust != nil && !record.published.MayRefuse(a.shape.Pod()):
		// Such a kubelet can still choose among a plugin's devices, and so give the pod a home.
		return &placement.Decision{Outcome: placement.Fits, Home: admission.Home{IsUnclear: record.published.Manages(a.shape.Pod())}}
	case v.distrust != nil:
		return a.asLastResort(record, v.distrust, trial, now.Sub(record.distrustedSince))
	}
	q := placement.Question{Shape: a.shape, HasWaited: a.undecidedFor(now) >= Patience, Preempting: trial.Preempting}
	q.Members = c.plan(trial.Members)
	q.Nominees = c.plan(byImportance(trial.Nominees))
	for _, pod := range trial.Evicted {
		// Deleting a mirror pod does not stop its static pod.
		if record.pods[pod.UID] != nil && !isMirror(pod) || slices.Contains(v.unrecorded, pod) {
			holder, _ := holderOf(record.report, pod)
			q.Evicted = append(q.Evicted, holder)
		}
	}
	decision := c.answer(record, v, &q, steps)
	if decision.Outcome == placement.Uncertain {
		return a.asLastResort(record, decision, trial, a.undecidedFor(now))
	}
	return decision
}

func (c *Cluster) plan(pods []*corev1.Pod) (planned []placement.PlannedPod) {
	for _, pod := range pods {
		if shape := c.Shape(pod); shape != nil {
			planned = append(planned, placement.PlannedPod{Ref: refOf(pod), Shape: shape})
		}
	}
	return planned
}

func byImportance(pods []*corev1.Pod) []*corev1.Pod {
	if len(pods) < 2 {
		return pods
	}
	return slices.SortedFunc(slices.Values(pods), compareImportance)
}

// compareImportance puts a higher priority first, and then an older pod.
func compareImportance(a, b *corev1.Pod) int {
	return cmp.Or(
		cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Name, b.Name),
	)
}

// asLastResort takes a decision that is Untrusted or Uncertain, and has been for that long.
func (a *Attempt) asLastResort(
	record *nodeRecord, doubt *placement.Decision, trial Trial, lasted time.Duration,
) *placement.Decision {
	settings := a.cluster.settings
	lastResort := &placement.Decision{Outcome: placement.LastResort, Home: admission.Home{IsUnclear: true}}
	// A known danger is no lack of data, so the setting does not allow it.
	if settings.AllowUntrustedNodes && !doubt.IsLeftToChance || IsAgent(a.pod) {
		return lastResort
	}
	// Waiting would not make a pod that is too hard to predict any easier.
	if lasted < settings.UntrustedNodeTimeout && !doubt.IsTooHard {
		return doubt.Adding("; such a node becomes a last resort after " + settings.UntrustedNodeTimeout.String())
	}
	if slices.Contains(record.refusedShapes, a.shape.Key()) {
		return doubt.Adding("; as a last resort it has refused a pod like this one, and gets no other")
	}
	if len(trial.Members) > 0 || record.awaitsAdmission() {
		return doubt.Adding("; as a last resort it gets one pod at a time")
	}
	return lastResort
}

// awaitsAdmission reports whether the node has a pinned pod of which the kubelet has yet to say anything.
func (r *nodeRecord) awaitsAdmission() bool {
	for _, known := range r.pods {
		if known.isUnpublished() && !known.admitted.isKnown() && admission.MayBePinned(known.pod) {
			return true
		}
	}
	return false
}

// noteUndecided takes a decision that does not accept the pod.
func (a *Attempt) noteUndecided(record *nodeRecord, decision *placement.Decision, now time.Time) {
	if decision.Outcome == placement.Deferred {
		a.isSettling.Store(true)
	}
	if decision.Outcome == placement.Deferred || decision.Outcome == placement.Uncertain {
		a.undecided.add(record.slot)
		a.undecidedSince.CompareAndSwap(0, cmp.Or(a.earlierUndecidedSince, now.UnixNano()))
	}
}

func (a *Attempt) undecidedFor(now time.Time) time.Duration {
	since := cmp.Or(a.undecidedSince.Load(), a.earlierUndecidedSince)
	if since == 0 {
		return 0
	}
	return now.Sub(time.Unix(0, since))
}

// IsHeldBack reports whether some node has turned the pod away although every stock filter has passed it.
func (a *Attempt) IsHeldBack() bool { return a.isHeldBack.Load() }

// AllAligned reports whether the pod will be aligned on every node that has been accepted so far.
func (a *Attempt) AllAligned() bool { return !a.scoresDiffer.Load() }

// HoldsPreemption is for a caller that is about to evict pods. It reports whether that would be too early, because some
// node may soon take the pod as it is. The pod is then woken as soon as that is known.
func (a *Attempt) HoldsPreemption() bool {
	isSettling := a.isSettling.Load() && a.undecidedFor(a.began.time) < Patience
	holds := a.steps.ranOut.Load() || isSettling || !a.deviceWaits.firstDeadline().IsZero()
	if holds && !a.holdsPreemption.Swap(true) {
		// A node may have settled since it was asked, when that was no reason yet to wake the pod.
		a.cluster.eachRecord(func(record *nodeRecord) {
			if a.undecided.has(record.slot) {
				a.cluster.changed(record.name)
			}
		})
	}
	return holds
}

// IsHoldingPreemption reports whether HoldsPreemption has said yes.
func (a *Attempt) IsHoldingPreemption() bool { return a.holdsPreemption.Load() }

// Finish ends the attempt. If the pod was woken for a node, the next pod that waits for that node has its turn.
func (a *Attempt) Finish() {
	if a.wokenFor == "" {
		return
	}
	record := a.cluster.lock(a.wokenFor)
	defer record.mutex.Unlock()
	record.woken = nil
	a.cluster.changed(record.name)
}
