package placement

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Pod is a pod that is bound to a node, or that has just left it.
type Pod struct {
	Ref kubelet.PodRef
	// IsMirror is set for the mirror of a static pod, which the kubelet knows by StaticUID.
	IsMirror  bool
	StaticUID string
	// Listed is set once an object has shown the pod as a holder.
	Listed bool
	// Shape is needed only for a pod that is not listed. It is nil if no resource manager could look at the pod.
	Shape       *Shape
	Terminating bool
	// Started is set once the pod's init containers have ended.
	Started bool
	// Overdue is set if the kubelet admitted the pod so long ago that a current object would list what it holds.
	Overdue bool

	// The rest is the pod's history. It is empty for a caller that reads the cluster once.
	BoundAt, StartedAt, LeftAt Revision
	// LacksHistory is set if pods that nobody remembers may have been on the node with this one.
	LacksHistory bool
}

// longAgo comes before every binding.
const longAgo Revision = 1

// progress returns what is known of the pod's start and end.
func (p *Pod) progress() change {
	known := change{
		leaves:    p.LeftAt != 0 || p.Terminating,
		startedAt: cmp.Or(p.StartedAt, notYet),
		leftAt:    cmp.Or(p.LeftAt, notYet),
	}
	if p.Started && p.StartedAt == 0 {
		known.startedAt = longAgo
	}
	return known
}

// history gathers what a node's object does not show, from the node's pods.
type history struct {
	facts   *Facts
	holders []kubelet.PodAssignment
	changes []change
	// accounted marks the holders whose pods have been found.
	accounted []bool
	// isTrusted is set if the object is current.
	isTrusted bool
	// inFlight has the index of each pod in flight.
	inFlight     []int
	lacksHistory bool
}

func newHistory(facts *Facts, isTrusted bool) *history {
	holders := facts.Report.holders()
	h := &history{facts: facts, holders: holders, accounted: make([]bool, len(holders)), isTrusted: isTrusted}
	var arrivals, gone []change
	// The object was written after the binding of each pod that it, or an earlier one, has listed.
	var written Revision
	for i := range facts.Pods {
		if pod := &facts.Pods[i]; pod.Listed {
			written = max(written, pod.BoundAt)
		}
	}
	for i := range facts.Pods {
		switch pod := &facts.Pods[i]; {
		case pod.Listed:
			h.addListed(pod)
		case pod.LeftAt == 0:
			arrivals = h.appendInFlight(arrivals, i)
		case pod.LeftAt > written && !pod.IsMirror:
			gone = h.appendUnpublished(gone, pod)
		}
	}
	h.addUnknownHolders(arrivals)
	arrivals = append(arrivals, h.withTrace(gone, firstBound(arrivals))...)
	h.lacksHistory = slices.ContainsFunc(arrivals, func(arrival change) bool { return arrival.lacksHistory })
	h.changes = append(h.changes, arrivals...)
	// The order of the caller's pods must not decide in which order a search gives up.
	slices.SortFunc(h.changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.boundAt, b.boundAt), cmp.Compare(a.pods[0].UID, b.pods[0].UID))
	})
	h.joinEarlyLeavers(firstBound(arrivals))
	return h
}

func firstBound(arrivals []change) Revision {
	first := notYet
	for _, arrival := range arrivals {
		first = min(first, arrival.boundAt)
	}
	return first
}

// stays is the progress of a holder of which no start and no end is known.
func stays() change { return change{startedAt: notYet, leftAt: notYet} }

// addListed does nothing for a pod that the object no longer lists. Its end has reached the object first.
func (h *history) addListed(pod *Pod) {
	index := h.facts.Report.indexOf(pod.Ref, pod.StaticUID)
	switch {
	case index < 0:
	case pod.IsMirror:
		// Deleting a mirror pod does not stop its static pod.
		h.addHolder(index, stays())
	default:
		h.addHolder(index, pod.progress())
	}
}

// addHolder fills in the rest of what is known of a holder. It does nothing if another pod has accounted for it.
func (h *history) addHolder(index int, known change) {
	if h.accounted[index] {
		return
	}
	h.accounted[index] = true
	known.starts = admission.HoldsInitMemory(h.holders[index])
	if known.starts || known.leaves {
		known.pods = []kubelet.PodRef{h.holders[index].Pod}
		h.changes = append(h.changes, known)
	}
}

// addUnknownHolders takes the holders whose pods the caller has never seen. Such a pod may be too new for the list
// of pods, or may have ended before it. So it is played both as present and as gone.
func (h *history) addUnknownHolders(arrivals []change) {
	takenNames := sets.New[kubelet.PodName]()
	for _, arrival := range arrivals {
		takenNames.Insert(arrival.pods[0].PodName)
	}
	for index := range h.holders {
		if h.accounted[index] {
			continue
		}
		holder := h.holders[index].Pod
		known := stays()
		// A static pod without a mirror goes by a hash of its manifest. The API server's UIDs have dashes.
		known.leaves = !h.facts.PodsUnknown && holder.UID != kubelet.UnknownUID && strings.Contains(holder.UID, "-")
		if known.leaves && takenNames.Has(holder.PodName) {
			known.leftAt = longAgo
		}
		h.addHolder(index, known)
	}
}

func (h *history) appendInFlight(arrivals []change, index int) []change {
	pod := &h.facts.Pods[index]
	// Where it is not known whether a pod gets anything, a trusted object that has lacked it for so long says no.
	if pod.Shape == nil || pod.Overdue && h.isTrusted && !h.facts.Published.CanPlay(pod.Shape.pod) {
		return arrivals
	}
	before := len(arrivals)
	arrivals = h.appendUnpublished(arrivals, pod)
	if len(arrivals) > before {
		h.inFlight = append(h.inFlight, index)
	}
	return arrivals
}

// appendUnpublished leaves out a pod that none of the node's resource managers looks at.
func (h *history) appendUnpublished(arrivals []change, pod *Pod) []change {
	if pod.Shape == nil || !h.facts.Published.Manages(pod.Shape.pod) {
		return arrivals
	}
	arrival := arrivalOn(h.facts.Published, pod.Ref, pod.Shape, cmp.Or(pod.BoundAt, notYet))
	known := pod.progress()
	arrival.leaves = known.leaves
	arrival.leftAt = known.leftAt
	arrival.lacksHistory = pod.LacksHistory
	// Without a history, it is not known which other pods in flight came before the pod's start.
	arrival.startedAt = cmp.Or(pod.StartedAt, notYet)
	return append(arrivals, arrival)
}

// withTrace returns those of the pods that came and went which can still matter. Such a pod can have pushed a pod in
// flight to a different NUMA node, itself or by pushing a third. On some nodes it can also have left the managers'
// accounts changed. firstBound is when the first pod in flight was bound.
func (h *history) withTrace(gone []change, firstBound Revision) []change {
	slices.SortFunc(gone, func(a, b change) int { return cmp.Compare(b.leftAt, a.leftAt) })
	overlapping := 0
	for overlapping < len(gone) && gone[overlapping].leftAt >= firstBound {
		firstBound = min(firstBound, gone[overlapping].boundAt)
		overlapping++
	}
	mayLeaveTrace := func(pod change) bool { return h.facts.Published.MayLeaveTrace(pod.shape.pod) }
	if slices.ContainsFunc(gone[overlapping:], mayLeaveTrace) {
		return gone
	}
	return gone[:overlapping]
}

// joinEarlyLeavers makes one change of the holders that left before the first unpublished pod was bound. They cannot
// have steered it, and the kubelet releases them together.
func (h *history) joinEarlyLeavers(firstBound Revision) {
	together := change{leaves: true, startedAt: notYet}
	h.changes = slices.DeleteFunc(h.changes, func(pod change) bool {
		isEarly := pod.shape == nil && pod.leftAt < firstBound
		if isEarly {
			together.pods = append(together.pods, pod.pods...)
		}
		return isEarly
	})
	if together.pods != nil {
		h.changes = slices.Insert(h.changes, 0, together)
	}
}

func (h *history) forecast() *Forecast {
	forecast := newForecast(h.facts.Published, h.changes)
	forecast.lacksHistory = h.lacksHistory && forecast.inFlight
	return forecast
}
