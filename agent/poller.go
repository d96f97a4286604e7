package agent

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/numascout/numascout/internal/notify"
)

// polled is a poller's last good value, and how its last attempt went.
type polled[T any] struct {
	value     T
	err       error
	succeeded time.Time
}

// poller reads something slow on a goroutine of its own, so that it never delays an admission.
type poller[T any] struct {
	// read also returns how long to wait for the next reading. Zero means until one is requested.
	read     func(context.Context) (T, time.Duration, error)
	wake     notify.Signal
	requests notify.Signal

	latest atomic.Pointer[polled[T]]
	// taken is the last reading that take returned. Only the loop uses it.
	taken *polled[T]
	delay time.Duration
}

func newPoller[T any](wake notify.Signal, read func(context.Context) (T, time.Duration, error)) *poller[T] {
	return &poller[T]{read: read, wake: wake, requests: notify.NewSignal()}
}

// get returns the last reading, which is zero before the first.
func (p *poller[T]) get() polled[T] {
	if latest := p.latest.Load(); latest != nil {
		return *latest
	}
	return polled[T]{}
}

// take returns the last reading if the loop has not had it yet, and otherwise nil.
func (p *poller[T]) take() *polled[T] {
	latest := p.latest.Load()
	if latest == p.taken {
		return nil
	}
	p.taken = latest
	return latest
}

func (p *poller[T]) tried() bool { return p.taken != nil }

// request asks for a reading now.
func (p *poller[T]) request() { p.requests.Send() }

// readNow reads on the caller's goroutine. It must not be called once run has started.
func (p *poller[T]) readNow(ctx context.Context) error {
	next := p.get()
	value, delay, err := p.read(ctx)
	p.delay = delay
	next.err = err
	if err == nil {
		next.value = value
		next.succeeded = time.Now()
	}
	p.latest.Store(&next)
	p.wake.Send()
	return err
}

// run reads whenever a reading is due. The first one needs a request or a readNow.
func (p *poller[T]) run(ctx context.Context) {
	for {
		var due <-chan time.Time
		if p.delay > 0 {
			due = time.After(p.delay)
		}
		select {
		case <-ctx.Done():
			return
		case <-p.requests:
		case <-due:
		}
		_ = p.readNow(ctx) // The error is kept in the reading.
	}
}
