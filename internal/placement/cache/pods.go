package cache

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet/admission"
)

// This file follows each pod from its binding to its end.

type podRecord struct {
	pod *corev1.Pod
	// These are when the cluster learnt of each. Its own clock is the only one that it goes by.
	bound, admitted, started, left moment
	// listed is set once an object has shown the pod as a holder.
	listed bool
	// unlisted is when the object stopped doing so, if that came before its end was seen. It is kept only for a pod with claims.
	unlisted time.Time
	// seenBound is set once the watch has shown the pod on the node.
	seenBound bool
	// lacksHistory is set if pods that the cluster does not remember may have been on the node with this one.
	lacksHistory bool
	// shape is set at its first use.
	shape *placement.Shape
}

type moment struct {
	time     time.Time
	revision placement.Revision
}

func (m moment) isKnown() bool { return m.revision != 0 }

func (r *podRecord) shapeIn(shapes *placement.Shapes) *placement.Shape {
	if r.shape == nil {
		r.shape = shapes.Of(r.pod)
	}
	return r.shape
}

func (r *podRecord) asOf(now time.Time, shapes *placement.Shapes) placement.Pod {
	pod := placement.Pod{
		Ref:          refOf(r.pod),
		Listed:       r.listed,
		Terminating:  r.pod.DeletionTimestamp != nil,
		Started:      r.started.isKnown(),
		Overdue:      r.admitted.isKnown() && now.Sub(r.admitted.time) >= admission.MissingPodGrace,
		BoundAt:      r.bound.revision,
		StartedAt:    r.started.revision,
		LeftAt:       r.left.revision,
		LacksHistory: r.lacksHistory,
	}
	pod.StaticUID, pod.IsMirror = r.pod.Annotations[corev1.MirrorPodAnnotationKey]
	if !r.listed && admission.MayBePinned(r.pod) {
		pod.Shape = r.shapeIn(shapes)
	}
	return pod
}

// isUnpublished reports whether the pod is there, and no object has listed it.
func (r *podRecord) isUnpublished() bool { return !r.listed && !r.left.isKnown() }

// AddExistingPod takes a pod that was there before the cluster began to watch.
func (c *Cluster) AddExistingPod(pod *corev1.Pod) { c.setPod(pod, true) }

// SetPod takes a pod that was added or updated.
func (c *Cluster) SetPod(pod *corev1.Pod) { c.setPod(pod, false) }

func (c *Cluster) setPod(pod *corev1.Pod, lacksHistory bool) {
	if pod.Spec.NodeName == "" {
		return
	}
	if sentTo := c.stopWaiting(pod.UID); sentTo != "" && sentTo != pod.Spec.NodeName {
		c.dropBinding(pod, sentTo)
	}
	record := c.lock(pod.Spec.NodeName)
	defer record.mutex.Unlock()
	c.recordPod(record, pod, lacksHistory)
	if known := record.pods[pod.UID]; known != nil {
		known.seenBound = true
	}
}

func (c *Cluster) recordPod(record *nodeRecord, pod *corev1.Pod, lacksHistory bool) {
	known := record.pods[pod.UID]
	if known == nil && !admission.MayBePinned(pod) && !hasAgentLabel(pod) {
		if record.isWrittenBy(pod) {
			c.noteChange(record)
		}
		return
	}
	if known == nil {
		known = &podRecord{pod: pod, bound: c.noteChange(record), lacksHistory: lacksHistory}
		known.listed = record.lists(pod)
		if record.pods == nil {
			record.pods = map[types.UID]*podRecord{}
		}
		record.pods[pod.UID] = known
		c.countAgent(pod, 1)
	}
	if known.left.isKnown() {
		return
	}
	before := known.pod
	known.pod = pod
	c.countAgent(before, -1)
	c.countAgent(pod, 1)
	if before.Generation != pod.Generation && !known.listed {
		// The pod may have been resized.
		known.shape = nil
		c.noteChange(record)
	}
	if !known.admitted.isKnown() && admission.IsAdmitted(pod) {
		known.admitted = c.noteChange(record)
	}
	if !known.started.isKnown() && pod.Status.Phase == corev1.PodRunning && len(pod.Spec.InitContainers) > 0 {
		known.started = c.noteChange(record)
	}
	beginsToEnd := before.DeletionTimestamp == nil && pod.DeletionTimestamp != nil
	isAgent := hasAgentLabel(before) || hasAgentLabel(pod) || record.isWrittenBy(pod)
	if beginsToEnd || isAgent && before != pod {
		c.noteChange(record)
	}
}

// DeletePod takes a pod that was deleted, or has ended.
func (c *Cluster) DeletePod(pod *corev1.Pod) {
	// After a break in the watch, the last version that was seen can be from before the binding.
	node := cmp.Or(pod.Spec.NodeName, c.stopWaiting(pod.UID))
	if node == "" {
		return
	}
	record := c.lock(node)
	defer record.mutex.Unlock()
	c.recordEnd(record, pod)
}

func (c *Cluster) recordEnd(record *nodeRecord, pod *corev1.Pod) {
	if c.confirm(record, pod.UID) || record.isWrittenBy(pod) {
		c.noteChange(record)
	}
	known := record.pods[pod.UID]
	if known == nil || known.left.isKnown() {
		return
	}
	c.countAgent(known.pod, -1)
	known.left = c.noteChange(record)
	// The scheduler's watch leaves out failed pods, and so never shows why one has gone. A pod that goes
	// before it was admitted, and without a grace period, has most likely been refused.
	if known.seenBound && !known.admitted.isKnown() && !known.listed && known.pod.DeletionTimestamp == nil {
		if key := known.shapeIn(c.shapes).Key(); !slices.Contains(record.refusedShapes, key) {
			record.refusedShapes = append(record.refusedShapes, key)
		}
	}
}

// CatchUp asks the store which of the node's pods have ended. The scheduler can hear of that before the cluster does,
// and a preemptor that found its victim's resources still held would look for other victims.
func (c *Cluster) CatchUp(node string) {
	record := c.lock(node)
	defer record.mutex.Unlock()
	for _, known := range record.pods {
		if !known.left.isKnown() && c.storedPod(refOf(known.pod)) == nil {
			c.recordEnd(record, known.pod)
		}
	}
}

func (c *Cluster) countAgent(pod *corev1.Pod, delta int64) {
	if hasAgentLabel(pod) {
		c.agentPods.Add(delta)
	}
}

func hasAgentLabel(pod *corev1.Pod) bool {
	return pod.Labels[admission.AgentLabel] == admission.AgentName
}

// keepEndedPods is how long a pod that has left is remembered although no object lists it. An object that is late may
// still do so, or may yet show a trace of it.
const keepEndedPods = time.Minute

// forgetEndedPods reports whether that can alter a decision, which it can for a pod that was never published.
func (r *nodeRecord) forgetEndedPods(now time.Time) (matters bool) {
	var lastLeft placement.Revision
	for uid, ended := range r.pods {
		if !ended.left.isKnown() || now.Sub(ended.left.time) <= keepEndedPods || r.lists(ended.pod) {
			continue
		}
		delete(r.pods, uid)
		if !ended.listed {
			lastLeft = max(lastLeft, ended.left.revision)
		}
	}
	if lastLeft == 0 {
		return false
	}
	// Such a pod may have steered one that is still in flight, itself or through a third.
	for _, other := range r.pods {
		if other.bound.revision < lastLeft {
			other.lacksHistory = true
		}
	}
	return true
}
