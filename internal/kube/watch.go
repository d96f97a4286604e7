package kube

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// minWatchTimeout is the shortest time after which we ask the server to end a watch.
	minWatchTimeout = 30 * time.Minute
	// stableAfter is how long an attempt must last for its failure to start a new back-off.
	stableAfter = requestTimeout + time.Second
)

// Watch keeps a trimmed copy of the objects that match a field selector, using a cache.Reflector.
// Unlike an informer, it reports when the copy is not current, because a pod's absence from an
// outdated copy does not show that the pod has ended.
//
// A watch that closes cleanly is resumed, and the copy stays current. After any error the copy is
// not current until a new list succeeds: a resumed watch would not say when it had caught up.
type Watch[V any] struct {
	// BuiltIn marks a resource that only an upgrade of the cluster can add. If the server does not
	// have it, the next attempt is made after half an hour or more, rather than within a minute.
	BuiltIn bool

	resource *Resource
	selector string
	store    *store[V]
}

// NewWatch returns a watch that calls changed whenever its objects or its state change.
func NewWatch[O runtime.Object, V any](resource *Resource, selector string, trim func(O) V, changed func()) *Watch[V] {
	return &Watch[V]{
		resource: resource,
		selector: selector,
		store: &store[V]{
			trim:    func(object runtime.Object) V { return trim(object.(O)) },
			changed: changed,
		},
	}
}

// Snapshot returns what is known now.
func (w *Watch[V]) Snapshot() Snapshot[V] { return w.store.snapshot() }

// Problem says why the watch is not current. It is empty while the watch is current.
func (w *Watch[V]) Problem() string {
	snapshot := w.Snapshot()
	if !snapshot.Tried() {
		return "waiting for the API server's first answer"
	}
	return w.resource.Explain(snapshot.Err)
}

// Run lists and watches until the context ends. It does not use the Reflector's own Run, which
// hides errors and has one back-off for every class of error.
func (w *Watch[V]) Run(ctx context.Context) {
	var backoff Backoff
	for {
		start := time.Now()
		err := w.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		w.store.markNotCurrent(err)

		if time.Since(start) > stableAfter {
			backoff.Reset()
		}
		delay := w.resource.RetryAfter() + backoff.After(err)
		if w.BuiltIn && apierrors.IsNotFound(err) {
			delay = wait.Jitter(minWatchTimeout, 1)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// Once lists the objects and does not watch them.
func (w *Watch[V]) Once(ctx context.Context) ([]V, error) {
	list, err := w.listTrimmed(ctx)
	if err != nil {
		return nil, errors.New(w.resource.Explain(err))
	}
	items := make([]any, len(list.Items))
	for i, item := range list.Items {
		items[i] = item.Object
	}
	err = w.store.Replace(items, list.ResourceVersion)
	return w.Snapshot().Items, err
}

// listAndWatch runs a Reflector until the first error, and returns that error.
func (w *Watch[V]) listAndWatch(ctx context.Context) error {
	// Errors reach the operator through Problem, so the Reflector gets a logger that discards.
	ctx, fail := context.WithCancelCause(klog.NewContext(ctx, klog.Logger{}))
	defer fail(nil)
	source := &listerWatcher[V]{watch: w, fail: fail}
	reflector := cache.NewReflectorWithOptions(source, nil, w.store, cache.ReflectorOptions{
		Name:            w.resource.plural,
		MinWatchTimeout: minWatchTimeout,
	})
	err := reflector.ListAndWatchWithContext(ctx)
	// The Reflector returns nil after a watch that closed at once and delivered nothing.
	return cmp.Or(context.Cause(ctx), err, errWatchDropped)
}

// listTrimmed trims each page as it arrives. The Reflector would collect every page first, and it
// applies a store's transformer only to streaming lists.
func (w *Watch[V]) listTrimmed(ctx context.Context) (*metav1.List, error) {
	list := &metav1.List{}
	version, err := w.resource.list(ctx, w.selector, func(object runtime.Object) {
		item := &listedItem[V]{key: keyOf(object.(metav1.Object)), value: w.store.trim(object)}
		list.Items = append(list.Items, runtime.RawExtension{Object: item})
	})
	list.ResourceVersion = version
	return list, err
}

// listerWatcher makes the requests of one Reflector. It stops the Reflector at the first error,
// because the Reflector would retry some errors silently while the copy falls behind.
type listerWatcher[V any] struct {
	// The Reflector's constructor asks for this interface, but calls only the methods with a context.
	cache.ListerWatcher

	watch *Watch[V]
	fail  context.CancelCauseFunc
	// expires is when the server is due to end the latest watch. It is zero before the first watch.
	expires time.Time
}

// IsWatchListSemanticsUnSupported turns off the Reflector's streaming list. Not every supported
// API server has streaming lists, and pages bound memory on all of them.
func (*listerWatcher[V]) IsWatchListSemanticsUnSupported() bool { return true }

// ListWithContext ignores the Reflector's options, which would accept a list from a lagging cache.
func (l *listerWatcher[V]) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list, err := l.watch.listTrimmed(ctx)
	if err != nil {
		return nil, l.stop(err)
	}
	return list, nil
}

func (l *listerWatcher[V]) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	interrupted := time.Now().Before(l.expires)
	l.expires = time.Now().Add(time.Duration(*options.TimeoutSeconds) * time.Second)

	unanswered := time.AfterFunc(requestTimeout, func() { l.fail(errWatchUnanswered) })
	defer unanswered.Stop()
	options.FieldSelector = l.watch.selector
	stream, err := l.watch.resource.watch(ctx, options)
	if err != nil {
		return nil, l.stop(err)
	}
	if interrupted {
		l.watch.store.markInterrupted()
	}
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go l.forward(stream, events, proxy.StopChan())
	return proxy, nil
}

// forward passes the stream's events to the Reflector, except for an error event.
func (l *listerWatcher[V]) forward(stream watch.Interface, events chan<- watch.Event, stopped <-chan struct{}) {
	defer close(events)
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			l.fail(apierrors.FromObject(event.Object))
			return
		}
		select {
		case events <- event:
		case <-stopped:
			return
		}
	}
}

// stop ends the Reflector with the error as the cause. It returns an error that is never retried.
func (l *listerWatcher[V]) stop(err error) error {
	l.fail(err)
	return context.Canceled
}
