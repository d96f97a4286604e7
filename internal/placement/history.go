package placement

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet/admission"
)

// history fills a ChangeList from the pods that are bound to a node, and from those that the cluster saw leave it.
type history struct {
	*ChangeList
	cluster *Cluster
	record  *nodeRecord
	// inFlight has the time at which each pod in flight was bound.
	inFlight []time.Time
}

func (c *Cluster) listChanges(record *nodeRecord, pods, evicted []*corev1.Pod, now time.Time) *history {
	h := &history{ChangeList: NewChangeList(record.published, record.report.holders()), cluster: c, record: record}
	var arrivals []arrival
	for _, pod := range pods {
		if index := record.report.holderIndex(pod); index >= 0 {
			h.AddHolder(index, pod.DeletionTimestamp != nil && !isMirror(pod))
		} else if a, managed := h.arrivalOf(pod); managed {
			arrivals = append(arrivals, a)
			h.noteInFlight(pod, now)
		}
	}
	departed := h.departed(pods, evicted)
	arrivals = append(arrivals, h.withTrace(h.neverPublished(departed), firstBound(arrivals))...)
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.boundAt, b.boundAt) })
	h.addEvicted(evicted)
	h.addDepartedHolders(departed, firstBound(arrivals))
	for _, a := range arrivals {
		h.addArrival(a)
	}
	return h
}

func firstBound(arrivals []arrival) uint64 {
	first := uint64(notYet)
	for _, a := range arrivals {
		first = min(first, a.boundAt)
	}
	return first
}

// arrivalOf reports false for a pod that none of the node's resource managers looks at.
func (h *history) arrivalOf(pod *corev1.Pod) (a arrival, managed bool) {
	if !admission.MayBePinned(pod) {
		return arrival{}, false
	}
	a = arrival{
		ref:         refOf(pod),
		terminating: pod.DeletionTimestamp != nil,
		nominated:   pod.Spec.NodeName == "",
		boundAt:     notYet,
		leftAt:      notYet,
	}
	if known := h.record.pods[pod.UID]; known != nil {
		a.boundAt = known.bound.revision
		a.shape = known.shapeFor(pod, h.cluster.shapes)
	} else {
		a.shape = h.cluster.shapes.Of(pod)
	}
	return a, h.published.Manages(a.shape.pod)
}

func (r *podRecord) shapeFor(pod *corev1.Pod, shapes *Shapes) *Shape {
	if r.shapeOf != pod {
		r.shape = shapes.Of(pod)
		r.shapeOf = pod
	}
	return r.shape
}

func (h *history) noteInFlight(pod *corev1.Pod, now time.Time) {
	if known := h.record.pods[pod.UID]; known != nil {
		h.inFlight = append(h.inFlight, known.bound.time)
	} else if pod.Spec.NodeName != "" {
		h.inFlight = append(h.inFlight, now)
	}
}

// addEvicted lets the victims of a preemption leave together. The pod is checked again before it is
// bound, so their order need not be played now.
func (h *history) addEvicted(evicted []*corev1.Pod) {
	var indexes []int
	for _, pod := range evicted {
		// Deleting a mirror pod does not stop its static pod.
		if index := h.record.report.holderIndex(pod); index >= 0 && !isMirror(pod) {
			indexes = append(indexes, index)
		}
	}
	h.addGone(indexes, notYet)
}

// addDepartedHolders lets those leave together that left before the first unpublished pod was bound, since
// they cannot have shaped where it went.
func (h *history) addDepartedHolders(departed []*podRecord, firstBound uint64) {
	var early []int
	for _, known := range departed {
		index := h.record.report.holderIndex(known.pod)
		switch {
		case index < 0:
		case known.leftAt() < firstBound:
			early = append(early, index)
		default:
			h.addDeparted(index, known.leftAt())
		}
	}
	h.addGone(early, 0)
}

func (r *podRecord) leftAt() uint64 { return cmp.Or(r.left.revision, notYet) }

// departed also asks the store, since the scheduler may hear of a deletion before the cluster does. A
// preemptor that found its victim's resources still held would evict another pod.
func (h *history) departed(pods, evicted []*corev1.Pod) []*podRecord {
	var departed []*podRecord
	for uid, known := range h.record.pods {
		isKnown := func(pod *corev1.Pod) bool { return pod.UID == uid }
		isPresent := slices.ContainsFunc(pods, isKnown) || slices.ContainsFunc(evicted, isKnown)
		if !isPresent && !isMirror(known.pod) && (known.left.isKnown() || !h.cluster.store.HasPod(known.pod)) {
			departed = append(departed, known)
		}
	}
	slices.SortFunc(departed, func(a, b *podRecord) int { return cmp.Compare(a.bound.revision, b.bound.revision) })
	return departed
}

// neverPublished returns the pods that may have come and gone, or been refused, since the object was written.
func (h *history) neverPublished(departed []*podRecord) []arrival {
	if len(departed) == 0 {
		return nil
	}
	// The object was written after the binding of each pod that it, or an earlier one, has listed.
	var written uint64
	for _, known := range h.record.pods {
		if known.listed {
			written = max(written, known.bound.revision)
		}
	}
	var gone []arrival
	for _, known := range departed {
		if known.listed || known.leftAt() <= written {
			continue
		}
		if a, managed := h.arrivalOf(known.pod); managed {
			a.gone = true
			a.leftAt = known.leftAt()
			gone = append(gone, a)
		}
	}
	return gone
}

// withTrace returns those of the pods that are gone which can still matter. Such a pod can have pushed a pod in
// flight to a different NUMA node, itself or by pushing a third. On some nodes it can also have left the managers'
// accounts changed. firstBound is when the first pod in flight was bound.
func (h *history) withTrace(gone []arrival, firstBound uint64) []arrival {
	slices.SortFunc(gone, func(a, b arrival) int { return cmp.Compare(b.leftAt, a.leftAt) })
	overlapping := 0
	for overlapping < len(gone) && gone[overlapping].leftAt >= firstBound {
		firstBound = min(firstBound, gone[overlapping].boundAt)
		overlapping++
	}
	mayLeaveTrace := func(a arrival) bool { return h.published.MayLeaveTrace(a.shape.pod) }
	if slices.ContainsFunc(gone[overlapping:], mayLeaveTrace) {
		return gone
	}
	return gone[:overlapping]
}
