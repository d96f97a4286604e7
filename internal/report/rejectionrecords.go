package report

import (
	"bytes"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// Bounds on the record of rejections, which every write of the object carries.
const (
	maxRejections = 8
	// maxRejectionBytes is measured by detailBytes, which also counts the zones' allocations.
	maxRejectionBytes = 96 << 10
	rejectionLifetime = time.Hour
)

// RejectionState follows pods until the kubelet has admitted or rejected them.
type RejectionState struct {
	Records []kubelet.Rejection `json:"records,omitempty"`

	// pending has, for each pod without a verdict, the allocations that it is likely to meet.
	pending map[string]*kubelet.Allocations
	// charged has the API UIDs of the watched pods that were in the allocations. It is kept only beside pending.
	charged sets.Set[string]
	// rejected has the rejected pods of the last reading. It is nil if that reading could have missed some.
	rejected sets.Set[string]
}

// recordRejections records the allocations from just before each new rejection.
func recordRejections(previous RejectionState, node kubelet.Node, seen Observation, now time.Time) RejectionState {
	next := RejectionState{Records: previous.Records}
	if !seen.PodsSynced || node.Condition(kubelet.AllocationsCurrent).Status != kubelet.True {
		return next
	}
	next.rejected = make(sets.Set[string], len(previous.rejected))
	var newlyRejected, undecided []*kubelet.Pod
	for i := range seen.Pods {
		pod := &seen.Pods[i]
		switch {
		case pod.RejectionReason != "":
			next.rejected.Insert(pod.Ref.UID)
			// A pod that was rejected while we were not watching met allocations that we do not know.
			if previous.rejected != nil && !previous.rejected.Has(pod.Ref.UID) {
				newlyRejected = append(newlyRejected, pod)
			}
		case pod.Phase == kubelet.PodPending && !pod.Admitted:
			undecided = append(undecided, pod)
		}
	}
	if followed := slices.Concat(undecided, newlyRejected); len(followed) > 0 {
		var newlyCharged []*kubelet.Pod
		next.charged, newlyCharged = chargedPods(seen.Pods, node.Allocations, previous.charged)
		next.pending = make(map[string]*kubelet.Allocations, len(followed))
		for _, pod := range followed {
			next.pending[pod.Ref.UID] = allocationsMet(pod, previous.pending[pod.Ref.UID], node.Allocations, newlyCharged)
		}
	}

	for _, pod := range worthRecording(newlyRejected, next.pending) {
		next.Records = withRejection(next.Records, *pod, node.Config, *next.pending[pod.Ref.UID])
	}
	next.Records = slices.DeleteFunc(slices.Clone(next.Records), func(record kubelet.Rejection) bool {
		return now.Sub(record.Created) > rejectionLifetime && !explainsAny(record, seen.Pods)
	})
	return next
}

// explainsAny reports whether a pod still exists that was rejected in the way that the record describes.
func explainsAny(record kubelet.Rejection, pods []kubelet.Pod) bool {
	return slices.ContainsFunc(pods, func(pod kubelet.Pod) bool {
		return pod.RejectionReason == record.Reason && pod.Shape() == record.Shape
	})
}

func isCharged(pod *kubelet.Pod, allocations *kubelet.Allocations) bool {
	_, found := slices.BinarySearchFunc(allocations.Pods, pod.Ref, func(a kubelet.PodAssignment, ref kubelet.PodRef) int {
		return kubelet.ComparePodRefs(a.Pod, ref)
	})
	return found
}

func compareCreation(a, b *kubelet.Pod) int { return a.Created.Compare(b.Created) }

// chargedPods returns the UIDs of the pods that are in the allocations. It also returns, oldest first, those
// of them that were not charged before.
func chargedPods(
	pods []kubelet.Pod, allocations *kubelet.Allocations, before sets.Set[string],
) (charged sets.Set[string], newlyCharged []*kubelet.Pod) {
	charged = make(sets.Set[string], len(allocations.Pods))
	for i := range pods {
		if pod := &pods[i]; isCharged(pod, allocations) {
			charged.Insert(pod.Ref.UID)
			if !before.Has(pod.Ref.UID) {
				newlyCharged = append(newlyCharged, pod)
			}
		}
	}
	slices.SortFunc(newlyCharged, compareCreation)
	return charged, newlyCharged
}

// allocationsMet keeps the allocations as they were when the pod arrived, because its verdict is
// heard only later. It moves on when a pod that was ahead in the kubelet's queue is admitted.
func allocationsMet(pod *kubelet.Pod, noted, current *kubelet.Allocations, newlyCharged []*kubelet.Pod) *kubelet.Allocations {
	if noted == nil {
		return current
	}
	for _, other := range newlyCharged {
		if other.Created.After(pod.Created) {
			break
		}
		if other != pod && !isCharged(other, noted) {
			return current
		}
	}
	return noted
}

// worthRecording returns, oldest first, the last maxRejections of the pods that repeat no earlier one. A record
// takes time in proportion to the node's pods, and a restarted kubelet can reject hundreds of them at once.
func worthRecording(rejected []*kubelet.Pod, met map[string]*kubelet.Allocations) []*kubelet.Pod {
	type circumstances struct {
		reason      string
		allocations *kubelet.Allocations
	}
	slices.SortStableFunc(rejected, compareCreation)
	lastOfShape := map[string]circumstances{}
	var distinct []*kubelet.Pod
	for _, pod := range rejected {
		shape, now := pod.Shape(), circumstances{pod.RejectionReason, met[pod.Ref.UID]}
		if lastOfShape[shape] != now {
			lastOfShape[shape] = now
			distinct = append(distinct, pod)
		}
	}
	return distinct[max(len(distinct)-maxRejections, 0):]
}

// withRejection adds a record, unless the latest one for a pod of that shape says the same.
func withRejection(
	records []kubelet.Rejection, pod kubelet.Pod, config kubelet.Config, allocations kubelet.Allocations,
) []kubelet.Rejection {
	allocations = allocations.Release(pod.Ref).WithDeviceCounts()
	if detailBytes(allocations) > maxRejectionBytes {
		allocations = allocations.Summarized()
	}
	record := kubelet.Rejection{
		Pod:         pod.Ref,
		Created:     pod.Created,
		Shape:       pod.Shape(),
		Reason:      pod.RejectionReason,
		Config:      config,
		Allocations: allocations,
	}
	for _, earlier := range slices.Backward(records) {
		if earlier.Shape != record.Shape {
			continue
		}
		if earlier.Reason == record.Reason && sameAllocations(earlier.Allocations, allocations) {
			return records
		}
		break
	}

	records = append(slices.Clone(records), record)
	size := 0
	for i, kept := range slices.Backward(records) {
		size += detailBytes(kept.Allocations)
		if size > maxRejectionBytes || len(records)-i > maxRejections {
			return records[i+1:]
		}
	}
	return records
}

// sameAllocations compares the stored form, because a record may have been read back from the object.
func sameAllocations(a, b kubelet.Allocations) bool {
	return bytes.Equal(plainjson.Encode(a), plainjson.Encode(b))
}
