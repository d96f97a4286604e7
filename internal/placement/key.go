package placement

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"
)

// KeyOf is equal for two forecasts of any nodes if they give their questions the same answer.
func (f *Forecast) KeyOf(q *Question) [sha256.Size]byte {
	var key []byte
	appendNumber := func(number int) { key = binary.AppendVarint(key, int64(number)) }
	appendFlags := func(flags ...bool) {
		for _, flag := range flags {
			key = strconv.AppendBool(key, flag)
		}
	}
	// Only the order of the revisions matters.
	revisions := []Revision{notYet}
	for _, change := range f.changes {
		revisions = append(revisions, change.boundAt, change.startedAt, change.leftAt)
	}
	slices.Sort(revisions)
	revisions = slices.Compact(revisions)
	appendNumber(len(revisions))
	appendNumber(len(f.changes))
	evicted := sets.New(q.Evicted...)
	for _, change := range f.changes {
		appendFlags(change.starts, change.leaves, change.shape != nil)
		appendNumber(len(change.pods))
		for _, at := range []Revision{change.boundAt, change.startedAt, change.leftAt} {
			rank, _ := slices.BinarySearch(revisions, at)
			appendNumber(rank)
		}
		if change.shape != nil {
			appendFlags(evicted.Has(change.pods[0]))
			appendNumber(int(change.shape.id))
		}
	}
	appendFlags(f.lacksHistory, q.HasWaited, q.Preempting)
	appendNumber(len(q.Evicted))
	for _, pods := range [][]PlannedPod{q.newcomers(), q.Nominees} {
		appendNumber(len(pods))
		for _, pod := range pods {
			appendNumber(int(pod.Shape.id))
		}
	}
	return sha256.Sum256(f.published.AppendIdentity(key, slices.Concat(f.podsOf(isPublished), q.Evicted)))
}
