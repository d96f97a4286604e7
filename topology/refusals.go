package topology

import (
	"bytes"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/topology/model"
)

// Bounds on the record of refusals, which every write of the object carries.
const (
	maxRefusals     = 8
	maxRefusalBytes = 96 << 10 // by detailBytes, which also counts allocations
	refusalLifetime = time.Hour
)

// RefusalState follows pods up to the kubelet's verdict.
type RefusalState struct {
	Records []model.Refusal `json:"records,omitempty"`
	// Awaiting has, for each pod without a verdict, the books that it is likely to meet. A
	// capture leaves them out.
	Awaiting map[string]*model.Books `json:"-"`
	// Refused has the refused pods of the last reading. It is nil if that reading could have
	// missed some.
	Refused sets.Set[string] `json:"-"`
}

// recordRefusals notes the books from just before each new refusal.
func recordRefusals(previous RefusalState, node model.Node, seen Observation, now time.Time) RefusalState {
	next := RefusalState{Records: previous.Records}
	if !seen.PodsSynced || node.Condition(model.AllocationsCurrent).Status != model.True {
		return next
	}
	next.Awaiting, next.Refused = map[string]*model.Books{}, sets.New[string]()
	var refused []model.Pod
	for _, pod := range seen.Pods {
		uid := pod.Ref.UID
		if pod.Refusal == "" && (pod.Phase != model.PodPending || pod.Admitted) {
			continue
		}
		if !previous.Refused.Has(uid) {
			next.Awaiting[uid] = booksMet(pod, previous.Awaiting[uid], node.Books, seen.Pods)
		}
		if pod.Refusal != "" {
			refused = append(refused, pod)
			next.Refused.Insert(uid)
		}
	}
	slices.SortStableFunc(refused, func(a, b model.Pod) int { return a.Created.Compare(b.Created) })
	for _, pod := range refused {
		if previous.Refused != nil && !previous.Refused.Has(pod.Ref.UID) {
			next.Records = withRefusal(next.Records, pod, node.Settings, *next.Awaiting[pod.Ref.UID])
		}
	}
	next.Records = slices.DeleteFunc(slices.Clone(next.Records), func(record model.Refusal) bool {
		return now.Sub(record.Created) > refusalLifetime &&
			!slices.ContainsFunc(refused, func(pod model.Pod) bool { return pod.Refusal == record.Reason && pod.Shape() == record.Shape })
	})
	return next
}

// booksMet keeps the books as they were when the pod arrived, since its verdict is heard only
// later. It moves on when a pod that was ahead in the kubelet's queue is admitted.
func booksMet(pod model.Pod, noted, current *model.Books, pods []model.Pod) *model.Books {
	if noted == nil {
		return current
	}
	for _, holder := range current.Holders {
		_, known := slices.BinarySearchFunc(noted.Holders, holder.Pod, func(h model.Holder, ref model.PodRef) int { return model.ComparePodRefs(h.Pod, ref) })
		if !known && holder.Pod != pod.Ref && slices.ContainsFunc(pods, func(p model.Pod) bool { return p.Ref == holder.Pod && !p.Created.After(pod.Created) }) {
			return current
		}
	}
	return noted
}

// withRefusal adds a record, unless the latest one of that shape says the same.
func withRefusal(records []model.Refusal, pod model.Pod, settings model.Settings, books model.Books) []model.Refusal {
	books = books.Without(pod.Ref)
	if detailBytes(books) > maxRefusalBytes {
		books = books.Summarized()
	}
	record := model.Refusal{Pod: pod.Ref, Created: pod.Created, Shape: pod.Shape(), Reason: pod.Refusal, Settings: settings, Books: books}
	for _, earlier := range slices.Backward(records) {
		if earlier.Shape == record.Shape {
			if earlier.Reason == record.Reason && sameBooks(earlier.Books, books) {
				return records
			}
			break
		}
	}
	records = append(slices.Clone(records), record)
	size := 0
	for i, kept := range slices.Backward(records) {
		if size += detailBytes(kept.Books); size > maxRefusalBytes || len(records)-i > maxRefusals {
			return records[i+1:]
		}
	}
	return records
}

// sameBooks compares the stored form, since a record may have been read back from the object.
func sameBooks(a, b model.Books) bool { return bytes.Equal(model.JSON(a), model.JSON(b)) }
