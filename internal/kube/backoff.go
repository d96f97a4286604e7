package kube

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The longest waits between attempts, before jitter. Each is set by how soon the objects must be
// right once that kind of fault has ended.
const (
	busyDelay    = time.Second
	outageDelay  = 2 * time.Second
	refusalDelay = 54 * time.Second

	firstDelay = 100 * time.Millisecond
	// Jitter adds up to half as much again, and at most maxJitter.
	maxJitter = 5 * time.Second
)

// Backoff spaces out attempts that keep failing. The zero value is ready.
type Backoff struct{ delay time.Duration }

// After returns how long to wait after the error. The wait doubles, up to a limit that depends on
// whether the server is busy, is down, or has said no.
func (b *Backoff) After(err error) time.Duration {
	limit := outageDelay
	if IsRefusal(err) {
		limit = refusalDelay
	} else if isBusy(statusCode(err)) {
		limit = busyDelay
	}
	b.delay = min(max(2*b.delay, firstDelay), limit)
	return wait.Jitter(b.delay, min(0.5, float64(maxJitter)/float64(b.delay)))
}

// IsRefusal reports whether the server has said no in a way that trying again soon will not change.
func IsRefusal(err error) bool {
	code := statusCode(err)
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && !isBusy(code)
}

func isBusy(code int32) bool {
	return code == http.StatusConflict || code == http.StatusTooManyRequests || code == http.StatusGone
}

func statusCode(err error) int32 {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return status.Status().Code
	}
	return 0
}

// Reset is called after a success.
func (b *Backoff) Reset() { b.delay = 0 }

// RetryAfter returns how much longer the server has asked us to leave this resource alone.
func (r *Resource) RetryAfter() time.Duration {
	return max(time.Until(time.Unix(0, r.notBefore.Load())), 0)
}

// Sleep waits for the duration, and reports false if the context ends first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
