package report

import (
	"bytes"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/kubelet"
)

// Bounds on the record of refusals, which every write of the object carries.
const (
	maxRefusals     = 8
	maxRefusalBytes = 96 << 10 // by detailBytes, which also counts allocations
	refusalLifetime = time.Hour
)

// RejectionState follows pods up to the kubelet's verdict.
type RejectionState struct {
	Records []kubelet.Rejection `json:"records,omitempty"`
	// Awaiting has, for each pod without a verdict, the books that it is likely to meet. A
	// capture leaves them out.
	Awaiting map[string]*kubelet.Allocations `json:"-"`
	// Refused has the refused pods of the last reading. It is nil if that reading could have
	// missed some.
	Refused sets.Set[string] `json:"-"`
}

// recordRefusals notes the books from just before each new refusal.
func recordRefusals(previous RejectionState, node kubelet.Node, seen Observation, now time.Time) RejectionState {
	next := RejectionState{Records: previous.Records}
	if !seen.PodsSynced || node.Condition(kubelet.AllocationsCurrent).Status != kubelet.True {
		return next
	}
	next.Awaiting, next.Refused = map[string]*kubelet.Allocations{}, sets.New[string]()
	var refused []kubelet.Pod
	for _, pod := range seen.Pods {
		uid := pod.Ref.UID
		if pod.RejectionReason == "" && (pod.Phase != kubelet.PodPending || pod.Admitted) {
			continue
		}
		if !previous.Refused.Has(uid) {
			next.Awaiting[uid] = booksMet(pod, previous.Awaiting[uid], node.Allocations, seen.Pods)
		}
		if pod.RejectionReason != "" {
			refused = append(refused, pod)
			next.Refused.Insert(uid)
		}
	}
	slices.SortStableFunc(refused, func(a, b kubelet.Pod) int { return a.Created.Compare(b.Created) })
	for _, pod := range refused {
		if previous.Refused != nil && !previous.Refused.Has(pod.Ref.UID) {
			next.Records = withRefusal(next.Records, pod, node.Config, *next.Awaiting[pod.Ref.UID])
		}
	}
	next.Records = slices.DeleteFunc(slices.Clone(next.Records), func(record kubelet.Rejection) bool {
		return now.Sub(record.Created) > refusalLifetime &&
			!slices.ContainsFunc(refused, func(pod kubelet.Pod) bool { return pod.RejectionReason == record.Reason && pod.Shape() == record.Shape })
	})
	return next
}

// booksMet keeps the books as they were when the pod arrived, since its verdict is heard only
// later. It moves on when a pod that was ahead in the kubelet's queue is admitted.
func booksMet(pod kubelet.Pod, noted, current *kubelet.Allocations, pods []kubelet.Pod) *kubelet.Allocations {
	if noted == nil {
		return current
	}
	for _, holder := range current.Pods {
		_, known := slices.BinarySearchFunc(noted.Pods, holder.Pod, func(h kubelet.PodAssignment, ref kubelet.PodRef) int { return kubelet.ComparePodRefs(h.Pod, ref) })
		if !known && holder.Pod != pod.Ref && slices.ContainsFunc(pods, func(p kubelet.Pod) bool { return p.Ref == holder.Pod && !p.Created.After(pod.Created) }) {
			return current
		}
	}
	return noted
}

// withRefusal adds a record, unless the latest one of that shape says the same.
func withRefusal(records []kubelet.Rejection, pod kubelet.Pod, settings kubelet.Config, books kubelet.Allocations) []kubelet.Rejection {
	books = books.Release(pod.Ref).WithDeviceCounts()
	if detailBytes(books) > maxRefusalBytes {
		books = books.Summarized()
	}
	record := kubelet.Rejection{Pod: pod.Ref, Created: pod.Created, Shape: pod.Shape(), Reason: pod.RejectionReason, Config: settings, Allocations: books}
	for _, earlier := range slices.Backward(records) {
		if earlier.Shape == record.Shape {
			if earlier.Reason == record.Reason && sameBooks(earlier.Allocations, books) {
				return records
			}
			break
		}
	}
	records = append(slices.Clone(records), record)
	size := 0
	for i, kept := range slices.Backward(records) {
		if size += detailBytes(kept.Allocations); size > maxRefusalBytes || len(records)-i > maxRefusals {
			return records[i+1:]
		}
	}
	return records
}

// sameBooks compares the stored form, since a record may have been read back from the object.
func sameBooks(a, b kubelet.Allocations) bool { return bytes.Equal(kubelet.JSON(a), kubelet.JSON(b)) }
