//go:build linux && !next

package oracle

import (
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
)

// This file checks the promises of docs/concepts/guarantees.md. Each question about room goes to a copy of the real kubelet.

// The bounds that the manual states.
const (
	promptly             = time.Second
	longestWait          = 30 * time.Second
	untrustedNodeTimeout = 2 * time.Minute
	agentGrace           = 2 * time.Minute
)

type brokenPromise string

const (
	refusal           brokenPromise = "safe: the kubelet refused a pod"
	repeatedRefusal   brokenPromise = "safe: a last resort refused one shape twice"
	partialGang       brokenPromise = "safe: a part of a gang was bound"
	needlessWait      brokenPromise = "live: a pod that fits waited"
	overlongWait      brokenPromise = "live: a pod waited over 30 s for its neighbours"
	closedForGood     brokenPromise = "live: a node without an agent never became a last resort"
	noPreemptionTried brokenPromise = "live: a pod that could preempt did not"
	busyLoop          brokenPromise = "live: the scheduler never came to rest"
	needlessEviction  brokenPromise = "gentle: a pod was evicted where there was room"
	needlessViolation brokenPromise = "gentle: a disruption budget was broken where other victims would do"
)

func (s *simulation) breaks(promise brokenPromise, format string, args ...any) {
	if s.broken == "" {
		s.broken = promise
		s.note("BROKEN: %s: %s", promise, fmt.Sprintf(format, args...))
	}
}

// checkSafe takes a pod that the kubelet has just refused.
func (n *simNode) checkSafe(pod *simPod) {
	bound := pod.binding
	switch {
	case bound == nil:
		n.count(countOthersRefused)
	case pod.isTerminating():
		// Nobody wants the pod any more.
	case n.hasSurprise(unforeseeable, bound.podEvents) || n.lastNodeEvent > bound.nodeEvents:
		n.count(apartUnseenChange)
	case bound.waited >= longestWait-promptly && n.hasSurprise(foreseeable, bound.podEvents):
		n.count(apartSlowNeighbour)
	case bound.unmanaged:
		n.count(apartUnmanaged)
	case bound.withoutObject && pod.spec.SecurityContext != nil:
		n.count(apartUnknownSysctls)
	case bound.timedOut || bound.unpredictable:
		n.count(apartLastResort)
		if slices.Contains(n.refusedBlindly, pod.spec) {
			n.breaks(repeatedRefusal, "%s on %s", pod, n.name)
		}
		n.refusedBlindly = append(n.refusedBlindly, pod.spec)
	case bound.lostHistory && n.mayKeepTraces():
		n.count(apartLostHistory)
	default:
		n.breaks(refusal, "%s on %s", pod, n.name)
	}
}

// mayKeepTraces reports whether a pod that has come and gone can leave the managers' tables changed.
func (n *simNode) mayKeepTraces() bool {
	machine, config := n.scenario.machine, &n.scenario.config
	mayPinWidely := config.memoryPolicy == "Static" && config.policy != "single-numa-node"
	return mayPinWidely || machine.is(kindHybrid) || machine.is(kindOffline)
}

// checkGangIsWhole takes a pod that has just been tried.
func (s *simulation) checkGangIsWhole(pod *simPod) {
	if pod.gang == nil || len(s.bindings) == 0 {
		return
	}
	s.count(countGangsBound)
	for _, member := range pod.gang {
		// A binding that fails is beyond the trial. Its member may be bound later, alone.
		if member.node == nil && member.assumedOn == nil && member.dueFrom.IsZero() && slices.Contains(s.pods, member) {
			s.breaks(partialGang, "%s was left out", member)
		}
	}
}

// checkGentle takes the pod or gang that has just been tried, and its victims, which have yet to be deleted.
func (s *simulation) checkGentle(preemptors, victims []*simPod) {
	if len(victims) == 0 {
		return
	}
	for _, node := range s.nodes {
		own := slices.DeleteFunc(slices.Clone(victims), func(victim *simPod) bool { return victim.node != node })
		switch {
		case node.mustGiveWay(preemptors):
		case len(own) > 0:
			node.checkEviction(preemptors, own)
		case !node.settledSince.IsZero() && node.areGPUsKnown(preemptors) && node.surelyAdmits(preemptors):
			s.breaks(needlessEviction, "%s would admit %s as it is", node.name, preemptors)
		}
	}
}

func (n *simNode) checkEviction(preemptors, victims []*simPod) {
	known := n.podWatch.delivered
	hasUnseenChange := n.hasSurprise(unforeseeable, known) || n.hasSurprise(foreseeable, known) || n.hasDeletedNominee()
	if hasUnseenChange || n.lastNodeEvent > n.nodeWatch.delivered || time.Now().Before(n.lostBindingFailsAt) {
		n.count(apartUnseenEviction)
		return
	}
	var leaving, arriving, unprotected []*simPod
	for _, pod := range n.pods {
		if pod.assumedOn == n {
			arriving = append(arriving, pod)
		}
	}
	for _, pod := range n.boundPods() {
		switch {
		case pod.isTerminating():
			leaving = append(leaving, pod)
		case pod.awaitsAdmission():
			arriving = append(arriving, pod)
		case !pod.protected && pod.priority < preemptors[0].priority:
			unprotected = append(unprotected, pod)
		}
	}
	hasRoomWithout := func(gone []*simPod) bool {
		copied := n.newTrial()
		return n.hasResourcesOf(preemptors[0]) && copied.admits(arriving...) && copied.without(gone...).admits(preemptors...)
	}
	isProtected := func(pod *simPod) bool { return pod.protected }
	switch {
	case n.areGPUsKnown(preemptors) && !n.hasGPUsFor(preemptors):
		n.breaks(futileEviction, "%s has too few free GPUs for %s", n.name, preemptors)
	case hasRoomWithout(leaving):
		n.breaks(needlessEviction, "%s would admit %s once its terminating pods have gone", n.name, preemptors)
	case len(preemptors) == 1 && slices.ContainsFunc(victims, isProtected) && hasRoomWithout(slices.Concat(leaving, unprotected)) &&
		n.newTrial().without(slices.Concat(leaving, unprotected)...).takes(preemptors):
		n.breaks(needlessViolation, "%s would admit %s without %s", n.name, preemptors, unprotected)
	}
}

// question is one that checkLive puts to a kubelet. Its answer holds for all replicas whose claims hold nothing.
type question struct {
	spec    *corev1.PodSpec
	holder  *simPod
	promise brokenPromise
}

// checkLive is called after every event. It asks only about pods that have waited for longer than a bound.
func (s *simulation) checkLive() {
	for _, pod := range s.pods {
		s.observeAssumed(pod)
	}
	for _, node := range s.nodes {
		node.observe()
	}
	for _, pod := range s.pods {
		if pod.node != nil {
			continue
		}
		waiting, bound := []*simPod{pod}, promptly
		if pod.gang != nil {
			// The longest backoff grows with the root of a gang's size.
			waiting, bound = pod.gang, time.Duration(float64(maxBackoff)*math.Sqrt(float64(len(pod.gang))))
		}
		if waiting[0] != pod {
			continue
		}
		if since, known := s.dueSince(waiting); known {
			for _, node := range s.nodes {
				node.checkWait(waiting, since, bound)
			}
		}
	}
}

// dueSince returns from when on the scheduler could have bound all of the pods.
func (s *simulation) dueSince(pods []*simPod) (since time.Time, known bool) {
	since = s.scheduler.started
	known = true
	for _, pod := range pods {
		if pod.lastEvent > s.podWatch.delivered || pod.lastClaimEvent > s.claimWatch.delivered || pod.awaitsClaimCreation() {
			pod.dueFrom = later(pod.dueFrom, time.Now())
		}
		known = known && pod.node == nil && pod.assumedOn == nil && time.Since(pod.created) < abandonedAfter
		since = later(since, pod.dueFrom)
	}
	return since, known
}

func (n *simNode) checkWait(pods []*simPod, due time.Time, bound time.Duration) {
	pod := pods[0]
	if pod.gpus > 0 {
		due = later(due, n.claimsLastUnseen)
	}
	// isOverdue is true once for each state of the kubelet.
	isOverdue := func(promise brokenPromise, since time.Time, limit time.Duration) bool {
		asked := question{spec: pod.spec, promise: promise}
		if _, isAllocated := n.heldGPUs(pod); isAllocated {
			asked.holder = pod
		}
		if since.IsZero() || time.Since(later(since, due)) <= limit || n.checked[asked] || n.mustGiveWay(pods) {
			return false
		}
		if n.checked == nil {
			n.checked = map[question]bool{}
		}
		n.checked[asked] = true
		return true
	}
	switch {
	case isOverdue(needlessWait, n.settledSince, bound) && n.surelyAdmits(pods):
		n.breaks(needlessWait, "%s would admit %s", n.name, pods)
	case isOverdue(overlongWait, n.settledSince, longestWait+bound) && n.admitsNow(pods):
		n.breaks(overlongWait, "%s would admit %s", n.name, pods)
	case isOverdue(noPreemptionTried, n.settledSince, longestWait+bound) && n.admitsAfterPreemption(pods):
		n.breaks(noPreemptionTried, "%s would admit %s", n.name, pods)
	case len(pods) == 1 && isOverdue(closedForGood, n.agentSeenGone, untrustedNodeTimeout+2*promptly) && n.admitsNow(pods):
		isAlike := func(spec *corev1.PodSpec) bool { return describePod(spec) == describePod(pod.spec) }
		if !slices.ContainsFunc(n.refusedBlindly, isAlike) {
			n.breaks(closedForGood, "%s would admit %s", n.name, pods)
		}
	}
}

// hasResourcesOf is needed because a kubelet ignores a request for a device that it has no plugin for.
func (n *simNode) hasResourcesOf(pod *simPod) bool { return n.fitsByTotals(pod, nil) }

// fitsByTotals is the stock scheduler's check. It is also far quicker than a trial.
func (n *simNode) fitsByTotals(pod *simPod, beside []*simPod) bool {
	info := framework.NewNodeInfo()
	info.SetNode(n.stored)
	for _, other := range beside {
		info.AddPod(other.stored)
	}
	if n.agent.pod != nil {
		info.AddPod(n.agent.pod.stored)
	}
	options := noderesources.ResourceRequestsOptions{EnablePodLevelResources: true}
	asking := pod.stored
	if pod.gpus > 0 {
		asking = asking.DeepCopy()
		delete(gpuContainer(&asking.Spec).Resources.Requests, gpuResource)
	}
	return len(noderesources.Fits(asking, info, nil, options)) == 0
}

// admitsNow is false where the kubelet's answer is left to chance.
func (n *simNode) admitsNow(pods []*simPod) bool {
	if !n.fitsByTotals(pods[0], slices.Concat(n.boundPods(), pods[1:])) || !n.hasGPUsFor(pods) || !n.newTrial().takes(pods) {
		return false
	}
	if !n.agent.isAway() && n.isUnpredictable(pods...) {
		n.count(apartUnpredictable)
		return false
	}
	return true
}

// surelyAdmits reports whether the kubelet admits the pods now, and no order of its neighbours' changes refuses them.
func (n *simNode) surelyAdmits(pods []*simPod) bool {
	if !n.admitsNow(pods) {
		return false
	}
	if n.awaitsClaim(pods) {
		n.count(countClaimAwaited)
		return false
	}
	if n.mayHaveTrace() || n.someOrderRefuses(pods) {
		n.count(countOrderFound)
		return false
	}
	return true
}

// mayHaveTrace is needed as no object says whether a pod that none of them listed has left a trace. A late one would look the same.
func (n *simNode) mayHaveTrace() bool {
	const traceIsPublishedWithin = time.Minute + 2*promptly
	return n.mayKeepTraces() && time.Since(n.unpublishedPodLeft) < traceIsPublishedWithin
}

// maxChanges is the most changes of which every subset is tried. Of more, as many subsets are drawn.
const maxChanges = 7

// someOrderRefuses lets subsets of the terminating pods stop, and of those in their init containers start. An order that
// moves a pod with GPUs to other NUMA nodes counts as one that refuses it.
func (n *simNode) someOrderRefuses(pods []*simPod) bool {
	var starts, stops []func(simTrial)
	for _, pod := range n.boundPods() {
		if pod.isInInitContainers() {
			starts = append(starts, func(t simTrial) { t.withStarted(pod) })
		}
		if pod.isTerminating() {
			stops = append(stops, func(t simTrial) { t.without(pod) })
		}
	}
	changes := slices.Concat(starts, stops)
	choices := newDice(len(changes))
	homes := sets.New[string]()
	for subset := range 1 << min(len(changes), maxChanges) {
		copied, share := n.newTrial(), choices.between(5, 100)
		for index, change := range changes {
			happens := subset&(1<<index) != 0
			if len(changes) > maxChanges {
				happens = choices.percent(share)
			}
			if happens {
				change(copied)
			}
		}
		if !copied.admits(pods...) {
			return true
		}
		if pods[0].gpus > 0 {
			homes.Insert(copied.homesOf(pods))
		}
	}
	return homes.Len() > 1
}

func (n *simNode) admitsAfterPreemption(pods []*simPod) bool {
	if pods[0].stored.Status.NominatedNodeName != "" {
		return false
	}
	var victims, others []*simPod
	for _, pod := range n.boundPods() {
		if pod.priority < pods[0].priority {
			victims = append(victims, pod)
		} else {
			others = append(others, pod)
		}
	}
	if len(victims) == 0 || !n.fitsByTotals(pods[0], slices.Concat(others, pods[1:])) {
		return false
	}
	// Nobody is evicted only to bring a pod to its GPUs.
	if pods[0].gpus > 0 && n.newTrial().admits(pods...) {
		return false
	}
	return n.newTrial().without(victims...).takes(pods) && !n.isUnpredictable(pods...)
}
