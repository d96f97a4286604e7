package kube

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// The longest waits between attempts, before jitter. Each follows from how soon the published
// objects must be correct again once that class of fault has ended.
const (
	busyDelay      = time.Second
	outageDelay    = 2 * time.Second
	rejectionDelay = 54 * time.Second
)

const (
	defaultFirstDelay = 100 * time.Millisecond
	// Jitter lengthens a wait by up to jitterFactor of itself, and by at most maxJitter.
	jitterFactor = 0.5
	maxJitter    = 5 * time.Second
)

// Backoff spaces out attempts that keep failing. Each wait is twice the one before, plus jitter.
// The zero value is ready to use.
type Backoff struct {
	// First is the first wait. Zero means 100 ms.
	First time.Duration

	steps wait.Backoff
}

// After returns how long to wait after an error from a server. The longest wait depends on whether
// the server is busy, is unreachable, or has refused the request.
func (b *Backoff) After(err error) time.Duration {
	switch {
	case IsRejection(err):
		return b.UpTo(rejectionDelay)
	case isBusy(statusCode(err)):
		return b.UpTo(busyDelay)
	default:
		return b.UpTo(outageDelay)
	}
}

// UpTo returns the next wait, which before jitter is no longer than the limit.
func (b *Backoff) UpTo(limit time.Duration) time.Duration {
	// The limit may differ from the last call's, so each step is set up anew.
	delay := min(cmp.Or(b.steps.Duration, b.First, defaultFirstDelay), limit)
	b.steps = wait.Backoff{
		Duration: delay,
		Factor:   2,
		Jitter:   min(jitterFactor, float64(maxJitter)/float64(delay)),
		Steps:    1,
	}
	return b.steps.Step()
}

// Reset starts again from the first wait. Call it after a success.
func (b *Backoff) Reset() { b.steps = wait.Backoff{} }
