package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// notYet is the revision of a binding or an end that the cluster has not been told of.
const notYet = math.MaxUint64

// changeList works out what a node's object does not show, from the pods that are bound to the node.
type changeList struct {
	cluster *Cluster
	record  *nodeRecord
	changes []Change
	// leftAt has, for each of the changes, the revision at which its pod left, or notYet.
	leftAt []uint64
	// accounted marks the holders whose pods have been found.
	accounted []bool
	// inFlight has the time at which each pod in flight was bound.
	inFlight []time.Time
}

func (c *Cluster) listChanges(record *nodeRecord, pods, evicted []*corev1.Pod, now time.Time) *changeList {
	l := &changeList{cluster: c, record: record, accounted: make([]bool, len(record.report.holders()))}
	var arriving []*corev1.Pod
	for _, pod := range pods {
		if index := record.report.holderIndex(pod); index >= 0 {
			l.addHolder(index, pod.DeletionTimestamp != nil && !isMirror(pod))
		} else if l.isManaged(pod) {
			arriving = append(arriving, pod)
		}
	}
	departed := l.departed(slices.Concat(pods, evicted))
	arriving = append(arriving, l.neverPublished(departed)...)
	slices.SortStableFunc(arriving, func(a, b *corev1.Pod) int { return cmp.Compare(l.boundAt(a), l.boundAt(b)) })
	firstBound := uint64(notYet)
	if len(arriving) > 0 {
		firstBound = l.boundAt(arriving[0])
	}
	l.addEvicted(evicted)
	l.addDepartedHolders(departed, firstBound)
	for index := range l.accounted {
		// A holder whose pod was never seen may be a static pod, or the watch may lag. It stays.
		l.addHolder(index, false)
	}
	for _, pod := range arriving {
		l.addArriving(pod, slices.Contains(departed, record.pods[pod.UID]), now)
	}
	return l
}

func (l *changeList) add(change Change, leftAt uint64) {
	l.changes = append(l.changes, change)
	l.leftAt = append(l.leftAt, leftAt)
}

func (l *changeList) isManaged(pod *corev1.Pod) bool {
	return admission.MayBePinned(pod) && l.record.published.Manages(l.cluster.shapes.Of(pod).pod)
}

func (l *changeList) boundAt(pod *corev1.Pod) uint64 {
	if known := l.record.pods[pod.UID]; known != nil {
		return known.bound.revision
	}
	return notYet
}

// claim returns a holder's change, and false if another pod has accounted for the holder.
func (l *changeList) claim(index int) (Change, bool) {
	if l.accounted[index] {
		return Change{}, false
	}
	l.accounted[index] = true
	holder := l.record.report.holders()[index]
	return Change{Pods: []kubelet.PodRef{holder.Pod}, Starts: admission.HoldsInitMemory(holder)}, true
}

func (l *changeList) addHolder(index int, terminating bool) {
	change, first := l.claim(index)
	change.Leaves = terminating
	if first && (change.Starts || change.Leaves) {
		l.add(change, notYet)
	}
}

// addEvicted lets the victims of a preemption leave together. The pod is checked again before it is
// bound, so their order need not be played now.
func (l *changeList) addEvicted(evicted []*corev1.Pod) {
	together := Change{Leaves: true, Gone: true}
	for _, pod := range evicted {
		index := l.record.report.holderIndex(pod)
		// Deleting a mirror pod does not stop its static pod.
		if index < 0 || isMirror(pod) {
			continue
		}
		change, _ := l.claim(index)
		together.Pods = append(together.Pods, change.Pods...)
	}
	if together.Pods != nil {
		l.add(together, notYet)
	}
}

// addDepartedHolders lets those leave together that left before the first unpublished pod was bound, since
// they cannot have shaped where it went.
func (l *changeList) addDepartedHolders(departed []*podRecord, firstBound uint64) {
	together := Change{Leaves: true, Gone: true}
	for _, known := range departed {
		index := l.record.report.holderIndex(known.pod)
		if index < 0 {
			continue
		}
		change, first := l.claim(index)
		if known.leftAt() < firstBound {
			together.Pods = append(together.Pods, change.Pods...)
		} else if first {
			change.Leaves, change.Gone = true, true
			l.add(change, known.leftAt())
		}
	}
	if together.Pods != nil {
		l.add(together, 0)
	}
}

func (r *podRecord) leftAt() uint64 { return cmp.Or(r.left.revision, notYet) }

// neverPublished returns the pods that may have come and gone, or been refused, since the object was written.
// Such a pod can push another to a different NUMA node, and can leave the memory manager's table changed.
func (l *changeList) neverPublished(departed []*podRecord) []*corev1.Pod {
	// The object was written after the binding of each pod that it, or an earlier one, has listed.
	var written uint64
	for _, known := range l.record.pods {
		if known.listed {
			written = max(written, known.bound.revision)
		}
	}
	var pods []*corev1.Pod
	for _, known := range departed {
		if !known.listed && known.leftAt() > written && l.isManaged(known.pod) {
			pods = append(pods, known.pod)
		}
	}
	return pods
}

// departed also asks the store, since the scheduler may hear of a deletion before the cluster does. A
// preemptor that found its victim's resources still held would evict another pod.
func (l *changeList) departed(present []*corev1.Pod) []*podRecord {
	var departed []*podRecord
	for uid, known := range l.record.pods {
		isPresent := slices.ContainsFunc(present, func(pod *corev1.Pod) bool { return pod.UID == uid })
		if !isPresent && !isMirror(known.pod) && (known.left.isKnown() || !l.cluster.store.HasPod(known.pod)) {
			departed = append(departed, known)
		}
	}
	slices.SortFunc(departed, func(a, b *podRecord) int { return cmp.Compare(a.bound.revision, b.bound.revision) })
	return departed
}

// addArriving adds a pod that is in flight, is nominated for the node, or left before it was published.
func (l *changeList) addArriving(pod *corev1.Pod, gone bool, now time.Time) {
	shape := l.cluster.shapes.Of(pod)
	change := Change{
		Pods:   []kubelet.PodRef{refOf(pod)},
		Shape:  shape,
		Starts: l.record.published.ChangesAtStart(shape.pod),
		Leaves: gone || pod.DeletionTimestamp != nil,
		Gone:   gone,
	}
	nominated := pod.Spec.NodeName == ""
	for index, other := range l.changes {
		// A nominated pod is bound only once its victims have left.
		if other.Leaves && (nominated || l.leftAt[index] < l.boundAt(pod)) {
			change.After = append(change.After, index)
		}
	}
	known := l.record.pods[pod.UID]
	if gone {
		l.add(change, known.leftAt())
		return
	}
	l.add(change, notYet)
	if known != nil {
		l.inFlight = append(l.inFlight, known.bound.time)
	} else if !nominated {
		l.inFlight = append(l.inFlight, now)
	}
}
