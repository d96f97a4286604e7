package agent

import (
	"context"
	"sync/atomic"
	"time"
)

// reading is a source's last good value, and how its last attempt went.
type reading[T any] struct {
	value   T
	err     error
	success time.Time
}

// poller reads a slow source on a goroutine of its own, so that it never holds up an admission.
type poller[T any] struct {
	// read also returns how long to wait for the next reading. Zero means until kicked.
	read    func(context.Context) (T, time.Duration, error)
	changed func()

	latest atomic.Pointer[reading[T]]
	wait   time.Duration
	kicks  chan struct{}
}

func newPoller[T any](changed func(), read func(context.Context) (T, time.Duration, error)) *poller[T] {
	return &poller[T]{read: read, changed: changed, kicks: make(chan struct{}, 1)}
}

// get returns the last reading, which is zero before the first.
func (p *poller[T]) get() (last reading[T]) {
	if latest := p.latest.Load(); latest != nil {
		last = *latest
	}
	return last
}

func (p *poller[T]) tried() bool { return p.latest.Load() != nil }

// kick asks for a reading now.
func (p *poller[T]) kick() {
	select {
	case p.kicks <- struct{}{}:
	default:
	}
}

func (p *poller[T]) readNow(ctx context.Context) error {
	next := p.get()
	var value T
	if value, p.wait, next.err = p.read(ctx); next.err == nil {
		next.value, next.success = value, time.Now()
	}
	p.latest.Store(&next)
	p.changed()
	return next.err
}

// run reads whenever that is due. The first reading, too, needs a kick or a readNow.
func (p *poller[T]) run(ctx context.Context) {
	for {
		var due <-chan time.Time
		if p.wait > 0 {
			due = time.After(p.wait)
		}
		select {
		case <-ctx.Done():
			return
		case <-p.kicks:
		case <-due:
		}
		_ = p.readNow(ctx) // the error is kept in the reading
	}
}
