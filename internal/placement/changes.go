package placement

import (
	"math"
	"slices"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// notYet is the revision of a binding or an end that the cluster has not been told of.
const notYet = math.MaxUint64

// Holders is the pods that a node's object lists.
type Holders []kubelet.PodAssignment

// Index returns the pod's place among the holders, or -1. The name counts only for a holder whose UID is not known.
func (h Holders) Index(pod kubelet.PodRef) int {
	for index := range h {
		holder := &h[index].Pod
		if holder.UID == pod.UID || holder.UID == kubelet.UnknownUID && holder.PodName == pod.PodName {
			return index
		}
	}
	return -1
}

// AreSummed reports whether the node has too many pods for its object to name them.
func (h Holders) AreSummed() bool {
	return slices.ContainsFunc(h, func(holder kubelet.PodAssignment) bool { return holder.Pod == kubelet.AllPods() })
}

// ChangeList gathers what a node's object does not show, for a Forecast. Holders are added before arrivals, and
// arrivals in the order in which they were bound.
type ChangeList struct {
	published *admission.Node
	holders   Holders
	changes   []Change
	// leftAt has, for each of the changes, the revision at which its pod left, or notYet.
	leftAt []uint64
	// accounted marks the holders whose pods have been found.
	accounted []bool
}

// NewChangeList takes the node as its object shows it.
func NewChangeList(published *admission.Node, holders Holders) *ChangeList {
	return &ChangeList{published: published, holders: holders, accounted: make([]bool, len(holders))}
}

func (l *ChangeList) add(change Change, leftAt uint64) {
	l.changes = append(l.changes, change)
	l.leftAt = append(l.leftAt, leftAt)
}

// claim returns a holder's change, and false if another pod has accounted for the holder.
func (l *ChangeList) claim(index int) (Change, bool) {
	if l.accounted[index] {
		return Change{}, false
	}
	l.accounted[index] = true
	holder := &l.holders[index]
	return Change{Pods: []kubelet.PodRef{holder.Pod}, Starts: admission.HoldsInitMemory(*holder)}, true
}

// AddHolder takes the index of a holder whose pod is still there.
func (l *ChangeList) AddHolder(index int, terminating bool) {
	if !terminating && !admission.HoldsInitMemory(l.holders[index]) {
		l.accounted[index] = true
		return
	}
	change, first := l.claim(index)
	change.Leaves = terminating
	if first {
		l.add(change, notYet)
	}
}

// addGone takes the indexes of holders that leave together, and the revision at which they left.
func (l *ChangeList) addGone(indexes []int, leftAt uint64) {
	together := Change{Leaves: true, Gone: true}
	for _, index := range indexes {
		change, _ := l.claim(index)
		together.Pods = append(together.Pods, change.Pods...)
	}
	if together.Pods != nil {
		l.add(together, leftAt)
	}
}

// addDeparted takes the index of a holder that may have started or left at any moment before that revision.
func (l *ChangeList) addDeparted(index int, leftAt uint64) {
	change, first := l.claim(index)
	change.Leaves = true
	change.Gone = true
	if first {
		l.add(change, leftAt)
	}
}

// arrival is a pod that is in flight, is nominated for the node, or left before it was published.
type arrival struct {
	ref                          kubelet.PodRef
	shape                        *Shape
	terminating, gone, nominated bool
	boundAt, leftAt              uint64
}

// AddInFlight takes a pod that is bound to the node, and that the object does not list.
func (l *ChangeList) AddInFlight(pod kubelet.PodRef, shape *Shape) {
	l.addArrival(arrival{ref: pod, shape: shape, boundAt: notYet, leftAt: notYet})
}

func (l *ChangeList) addArrival(a arrival) {
	change := Change{
		Pods:   []kubelet.PodRef{a.ref},
		Shape:  a.shape,
		Starts: l.published.ChangesAtStart(a.shape.pod),
		Leaves: a.gone || a.terminating,
		Gone:   a.gone,
	}
	for index, other := range l.changes {
		// A nominated pod is bound only once its victims have left.
		if other.Leaves && (a.nominated || l.leftAt[index] < a.boundAt) {
			change.After = append(change.After, index)
		}
	}
	l.add(change, a.leftAt)
}

// Forecast completes the list, which must not be used again.
func (l *ChangeList) Forecast() *Forecast {
	for index := range l.holders {
		// A holder whose pod was never seen may be a static pod, or the watch may lag. It stays.
		l.AddHolder(index, false)
	}
	return newForecast(l.published, l.changes)
}
