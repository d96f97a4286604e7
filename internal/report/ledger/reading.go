package ledger

import (
	"time"

	"github.com/numascout/numascout/internal/deadline"
)

// rereadInterval is how soon the ledger asks for another reading while it waits for one.
const rereadInterval = 100 * time.Millisecond

// ReadTimes says how old each part of a reading of the kubelet may be. The ledger compares these times with
// each other to learn in which order things happened. The zero value means that every source, the pod watch
// and the cgroups included, was read at one instant.
type ReadTimes struct {
	// Connected is a time by which the kubelet's present process had started. A new value means a possible restart.
	Connected time.Time `json:"connected,omitzero"`
	// Listed is a time just before the call of List. The checkpoints were read after that call.
	Listed time.Time `json:"listed,omitzero"`
	// Mirrored is set if the checkpoints are the mirror's copies. They have all that was written before then.
	Mirrored time.Time `json:"mirrored,omitzero"`
}

func (t ReadTimes) isOneInstant() bool { return t.Listed.IsZero() }

// CopiesPredateKubelet reports whether the checkpoints may lack what the kubelet admitted before it restarted.
func (t ReadTimes) CopiesPredateKubelet() bool {
	return !t.Mirrored.IsZero() && t.Mirrored.Before(t.Connected)
}

// asOf returns a time such that List and the checkpoints' files both show all that happened before it.
func (r *update) asOf() time.Time {
	if r.Times.isOneInstant() {
		return r.now
	}
	return deadline.Earliest(r.Times.Listed, r.Times.Mirrored)
}

// wasReadSince reports whether List and the checkpoints' files show all that happened before the time. If
// they do not, it asks for another reading.
func (r *update) wasReadSince(at time.Time) bool {
	if !r.asOf().Before(at) {
		return true
	}
	if at.After(r.now) {
		r.recheck = deadline.Earliest(r.recheck, at)
	} else {
		r.readAgainSoon()
	}
	return false
}

// readAgainSoon does not poll a stalled mirror, whose return is a change of the input.
func (r *update) readAgainSoon() {
	if r.MirrorProblem == "" {
		r.recheck = deadline.Earliest(r.recheck, r.now.Add(rereadInterval))
	}
}

// observedWithoutGap reports whether this reading and the previous one were both of the same running kubelet.
func (r *update) observedWithoutGap() bool {
	wasAvailable := r.previous.Initialized && r.previous.UnavailableSince.IsZero()
	return wasAvailable && !r.kubeletUnavailable && r.previous.Connected.Equal(r.Times.Connected)
}
