//go:build linux && !next

package oracle

import (
	"slices"
	"time"

	"k8s.io/utils/cpuset"
)

// This file says what the promises mean for a pod with GPUs from DRA, and checks that such a pod ends up aligned.

const (
	silentlyRemote   brokenPromise = "aligned: a pod got remote GPUs without an Event"
	needlesslyRemote brokenPromise = "aligned: a pod got remote GPUs while local ones were free"
	wronglyRemote    brokenPromise = "aligned: a pod that requires local GPUs got remote ones"
	futileEviction   brokenPromise = "gentle: a pod was evicted for GPUs"
)

// gpuOffer is what a node has for some pods. A greater one is better.
type gpuOffer int

const (
	tooFewGPUs gpuOffer = iota
	remoteGPUs
	// localGPUs is also for pods that need no GPU, or that have no home.
	localGPUs
)

// freeGPUs includes those that the pods hold themselves.
func (n *simNode) freeGPUs(pods ...*simPod) []draGPU {
	machine := n.scenario.machine
	free := slices.Clone(machine.gpus)
	for _, claim := range n.claims {
		if allocatedOn(claim.stored) == n.name && !slices.Contains(pods, claim.owner) {
			held := machine.gpusOf(claim.stored)
			free = slices.DeleteFunc(free, func(one draGPU) bool { return slices.Contains(held, one) })
		}
	}
	return free
}

// heldGPUs returns the GPUs of a claim that a failed binding has left allocated, and so cannot move.
func (n *simNode) heldGPUs(pod *simPod) (gpus []draGPU, isAllocated bool) {
	if pod.claim == nil || allocatedOn(pod.claim.stored) == "" {
		return nil, false
	}
	if allocatedOn(pod.claim.stored) != n.name {
		return nil, true
	}
	return n.scenario.machine.gpusOf(pod.claim.stored), true
}

func (n *simNode) hasGPUsFor(pods []*simPod) bool {
	for _, pod := range pods {
		if held, isAllocated := n.heldGPUs(pod); isAllocated && len(held) < pod.gpus {
			return false
		}
	}
	return len(n.freeGPUs(pods...)) >= len(pods)*pods[0].gpus
}

// areGPUsKnown reports whether the scheduler knows all that the pods need it to know of claims.
func (n *simNode) areGPUsKnown(pods []*simPod) bool {
	isUnseen := func(pod *simPod) bool { return pod.lastClaimEvent > n.claimWatch.delivered }
	return pods[0].gpus == 0 || n.lastClaimEvent <= n.claimWatch.delivered && !slices.ContainsFunc(pods, isUnseen)
}

// homesOf takes pods that the trial has admitted.
func (t simTrial) homesOf(pods []*simPod) (homes string) {
	for _, pod := range pods {
		homes += t.homeOf(pod.stored).String() + ";"
	}
	return homes
}

// offer takes pods that the trial has admitted. The members of a gang can swap places, so they need one home.
func (t simTrial) offer(pods []*simPod) gpuOffer {
	n, home := t.node, t.homeOf(pods[0].stored)
	switch {
	case pods[0].gpus == 0:
		return localGPUs
	case !n.hasGPUsFor(pods):
		return tooFewGPUs
	case slices.ContainsFunc(pods, func(pod *simPod) bool { return !t.homeOf(pod.stored).Equals(home) }):
		return remoteGPUs
	case home.IsEmpty():
		return localGPUs
	}
	for _, pod := range pods {
		if held, _ := n.heldGPUs(pod); countLocal(held, home) < len(held) {
			return remoteGPUs
		}
	}
	if countLocal(n.freeGPUs(pods...), home) < len(pods)*pods[0].gpus {
		return remoteGPUs
	}
	return localGPUs
}

func (s *simulation) requiresLocalGPUs(pod *simPod) bool {
	return s.plan.requiresLocalDevices || asksForTokens(pod.spec)
}

// mayWaitForGood reports whether the pod may refuse remote GPUs: only if others' going could align it.
func (n *simNode) mayWaitForGood(pod *simPod, home cpuset.CPUSet) bool {
	alignsIfEmpty := func(node *simNode) bool { return node.alignsIfEmpty(pod, node.scenario.machine.gpus) }
	return n.requiresLocalGPUs(pod) &&
		(countLocal(n.scenario.machine.gpus, home) >= pod.gpus || slices.ContainsFunc(n.nodes, alignsIfEmpty))
}

// alignsIfEmpty takes the GPUs that the pod could be given.
func (n *simNode) alignsIfEmpty(pod *simPod, gpus []draGPU) bool {
	if len(gpus) < pod.gpus || !n.hasResourcesOf(pod) {
		return false
	}
	empty := n.newTrial().without(n.boundPods()...)
	return empty.admits(pod) && countLocal(gpus, empty.homeOf(pod.stored)) >= pod.gpus
}

// takes reports whether the trial admits the pods, with GPUs that they may not wait for ever to better.
func (t simTrial) takes(pods []*simPod) bool {
	if !t.admits(pods...) {
		return false
	}
	offer := t.offer(pods)
	return offer == localGPUs || offer == remoteGPUs && !t.node.mayWaitForGood(pods[0], t.homeOf(pods[0].stored))
}

// awaitsClaim reports whether the pods would get remote GPUs, while a pod that has ended or is ending holds others.
func (n *simNode) awaitsClaim(pods []*simPod) bool {
	isLeaving := func(claim *simClaim) bool {
		return allocatedOn(claim.stored) == n.name && (claim.owner.isTerminating() || !slices.Contains(n.pods, claim.owner))
	}
	if pods[0].gpus == 0 || !slices.ContainsFunc(n.claims, isLeaving) {
		return false
	}
	copied := n.newTrial()
	return copied.admits(pods...) && copied.offer(pods) == remoteGPUs
}

// gpuEvidence is what was so of a pod's GPUs as the scheduler chose its node.
type gpuEvidence struct {
	// gpus is what the pod's claim held as the pod was bound.
	gpus []draGPU
	// free is nil unless the scheduler knew all about the node, and nothing was under way there.
	free []draGPU
	// eligible is the node's GPUs, or only those of a claim that an earlier binding had left allocated.
	eligible []draGPU
	// changes is the node's count of them.
	changes int
}

func (n *simNode) noteGPUs(pod *simPod) gpuEvidence {
	isChanging := func(other *simPod) bool { return other.isTerminating() || other.isInInitContainers() }
	isCalm := !n.settledSince.IsZero() && n.lastClaimEventBeforeCycle <= n.claimWatch.delivered && !n.mayHaveTrace() &&
		!slices.ContainsFunc(n.boundPods(), isChanging) && len(n.lastNominees) == 0
	eligible := n.scenario.machine.gpus
	if held, isAllocated := n.heldGPUs(pod); isAllocated && pod.hasBeenReserved {
		eligible = held
	}
	if pod.gpus == 0 || pod.gang != nil || pod.hasBeenReserved || !isCalm {
		return gpuEvidence{eligible: eligible}
	}
	return gpuEvidence{free: n.freeGPUs(pod), eligible: eligible, changes: n.changes}
}

// checkAligned takes a pod that the kubelet has just admitted.
func (n *simNode) checkAligned(pod *simPod) {
	bound := pod.binding
	if bound == nil || len(bound.gpus) == 0 || pod.isTerminating() {
		return
	}
	switch home := n.kubelet.homeOf(pod.held); {
	case home.IsEmpty():
		n.count(countWithoutHome)
	case countLocal(bound.gpus, home) == len(bound.gpus):
		n.count(countAligned)
		n.count(played(n.kindOfClaim(pod)))
	default:
		n.note("%s is on the NUMA nodes [%s], with %v", pod, home, bound.gpus)
		n.checkRemote(pod, home)
	}
}

func (n *simNode) checkRemote(pod *simPod, home cpuset.CPUSet) {
	bound := pod.binding
	isTold := n.events.hasRemoteDevices(pod.stored.Name)
	isBeside := func(member *simPod) bool { return member != pod && member.node == n }
	isUnchanged := n.changes == bound.changes+1
	switch {
	case n.hasSurprise(unforeseeable, bound.podEvents) || n.lastNodeEvent > bound.nodeEvents:
		n.count(apartRemoteUnseen)
	case bound.unmanaged || bound.withoutObject || bound.timedOut || n.isUnpredictable(pod) || bound.lostHistory && n.mayKeepTraces():
		n.count(apartRemoteUntrusted)
	case isTold && n.kubelet.pinnedTo(pod.held).IsEmpty():
		// Only devices from plugins say where the pod is, and a plugin may have the choice among those.
		n.count(countRemote)
	case isTold && isUnchanged && countLocal(bound.free, home) >= pod.gpus:
		n.breaks(needlesslyRemote, "%s on %s, where %v were free", pod, n.name, bound.free)
	case isTold && n.requiresLocalGPUs(pod) && slices.ContainsFunc(pod.gang, isBeside):
		n.count(apartRemoteInGang)
	case isTold && n.requiresLocalGPUs(pod) && n.alignsIfEmpty(pod, bound.eligible):
		n.breaks(wronglyRemote, "%s on %s", pod, n.name)
	case isTold:
		n.count(countRemote)
	case bound.waited >= longestWait-promptly && n.hasSurprise(foreseeable, bound.podEvents):
		n.count(apartRemoteSlowNeighbour)
	case bound.waited >= longestWait-promptly && bound.objectIsStalled:
		// The object lists a pod that the scheduler does not know, and nothing says which of its two watches is late.
		n.count(apartRemoteUnseen)
	default:
		n.breaks(silentlyRemote, "%s on %s", pod, n.name)
	}
}

// claimKind is a way in which a pod comes to be aligned.
type claimKind string

const (
	fromTemplate     claimKind = "aligned, with a claim from a template"
	fromExtended     claimKind = "aligned, with an extended resource"
	withTokens       claimKind = "aligned, with tokens"
	withRequireLocal claimKind = "aligned, under requireLocalDevices"
)

func (s *simulation) kindOfClaim(pod *simPod) claimKind {
	switch {
	case asksForTokens(pod.spec):
		return withTokens
	case s.plan.requiresLocalDevices:
		return withRequireLocal
	case len(pod.spec.ResourceClaims) == 0:
		return fromExtended
	default:
		return fromTemplate
	}
}

// noteAssumed takes a pod that has just been tried. With claims, seconds can pass between that and its binding.
func (s *simulation) noteAssumed(pod *simPod) {
	if pod.gpus == 0 || pod.node != nil || !s.isAssumed(pod) {
		return
	}
	assumed, err := s.scheduler.Cache.GetPod(pod.stored)
	if err != nil {
		s.t.Fatal(err)
	}
	pod.assumedOn = s.nodeNamed(assumed.Spec.NodeName)
	pod.assumedOn.noteBinding(pod)
	s.note("%s is assumed on %s", pod, pod.assumedOn.name)
}

func (s *simulation) isAssumed(pod *simPod) bool {
	isAssumed, err := s.scheduler.Cache.IsAssumedPod(pod.stored)
	return err == nil && isAssumed
}

// observeAssumed notices that the scheduler has given up a binding.
func (s *simulation) observeAssumed(pod *simPod) {
	if pod.assumedOn != nil && !s.isAssumed(pod) {
		pod.assumedOn.forgetVerdicts()
		pod.assumedOn, pod.binding = nil, nil
		pod.dueFrom = time.Now().Add(maxBackoff)
	}
}
