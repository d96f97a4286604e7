package audit

import (
	"cmp"
	"time"

	"github.com/numascout/numascout/kubelet"
)

// CoverageState is what the audit could check, and what it waits to say about that.
type CoverageState struct {
	Published kubelet.Coverage `json:"published,omitzero"`
	// Unseen is the time since which no pinned container's cgroup has been found.
	Unseen time.Time `json:"unseen,omitzero"`
}

func cover(previous CoverageState, s *snapshot, now time.Time) (next CoverageState) {
	if s.pinnedCgroupsMissing() {
		next.Unseen = cmp.Or(previous.Unseen, now)
	}
	return next
}
