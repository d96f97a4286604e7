package kube

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// watchLifetime is how long a watch lasts at least before it is renewed.
const watchLifetime = 30 * time.Minute

var errWatchDropped = errors.New("the watch was dropped")

// Snapshot is the watched objects at one moment. It is not changed afterwards.
type Snapshot[V any] struct {
	// Items is ordered by namespace and name. While the watch is down it has the last ones seen.
	Items []V
	// Synced is set while the watch is current.
	Synced bool
	// Err is why it is not. Both are zero until the first attempt has ended.
	Err error
	// Lost is when it last stopped being current.
	Lost time.Time
	// Version is the resourceVersion up to which changes have been seen.
	Version string
}

// Tried reports whether the first attempt has ended.
func (s Snapshot[V]) Tried() bool { return s.Synced || s.Err != nil }

// Watch keeps a trimmed copy of the objects that match a field selector. Unlike an informer it
// says when it is no longer current, which the ledger needs, and retries at Backoff's pace.
type Watch[V any] struct {
	// BuiltIn marks a resource that only an upgrade of the cluster can bring, so that asking for
	// it every minute would be a waste.
	BuiltIn bool

	resource *Resource
	selector string
	trim     func(runtime.Object) V
	changed  func()

	mu       sync.Mutex
	items    map[string]V
	snapshot Snapshot[V]
	sorted   bool
}

// NewWatch returns a watch that calls changed whenever its Snapshot would differ.
func NewWatch[O runtime.Object, V any](resource *Resource, selector string, trim func(O) V, changed func()) *Watch[V] {
	return &Watch[V]{resource: resource, selector: selector, changed: changed,
		trim: func(object runtime.Object) V { return trim(object.(O)) }}
}

// Snapshot returns what is known now.
func (w *Watch[V]) Snapshot() Snapshot[V] {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.sorted {
		w.snapshot.Items, w.sorted = make([]V, 0, len(w.items)), true
		for _, key := range slices.Sorted(maps.Keys(w.items)) {
			w.snapshot.Items = append(w.snapshot.Items, w.items[key])
		}
	}
	return w.snapshot
}

// Run lists and watches until the context ends.
func (w *Watch[V]) Run(ctx context.Context) {
	var backoff Backoff
	for {
		start := time.Now()
		err := w.list(ctx)
		for err == nil {
			err = w.follow(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(start) > requestTimeout+time.Second {
			backoff.Reset()
		}
		w.update(func() bool {
			changed := w.snapshot.Synced || w.snapshot.Err == nil || apierrors.ReasonForError(w.snapshot.Err) != apierrors.ReasonForError(err)
			if w.snapshot.Synced {
				w.snapshot.Lost = time.Now()
			}
			w.snapshot.Synced, w.snapshot.Err = false, err
			return changed
		})
		delay := w.resource.RetryAfter() + backoff.After(err)
		if w.BuiltIn && apierrors.IsNotFound(err) {
			delay = wait.Jitter(watchLifetime, 1)
		}
		if !Sleep(ctx, delay) {
			return
		}
	}
}

// Once lists the objects and does not watch them.
func (w *Watch[V]) Once(ctx context.Context) ([]V, error) {
	if err := w.list(ctx); err != nil {
		return nil, errors.New(w.resource.Explain(err))
	}
	return w.Snapshot().Items, nil
}

// list replaces the copy with one reading. It is served from the API server's cache, but is never
// older than what was seen before.
func (w *Watch[V]) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := w.resource.request(http.MethodGet).Param("fieldSelector", w.selector)
	if seen := w.Snapshot().Version; seen != "" {
		request.Param("resourceVersion", seen).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchNotOlderThan))
	} else {
		request.Param("resourceVersion", "0")
	}
	list, err := request.Do(ctx).Get()
	if apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		// The cache is behind, or etcd was restored from a backup.
		list, err = w.resource.request(http.MethodGet).Param("fieldSelector", w.selector).Do(ctx).Get()
	}
	if err != nil {
		return err
	}
	items := map[string]V{}
	if err := meta.EachListItem(list, func(object runtime.Object) error {
		items[keyOf(object)] = w.trim(object)
		return nil
	}); err != nil {
		return err
	}
	w.update(func() bool {
		w.items, w.sorted = items, false
		w.snapshot = Snapshot[V]{Synced: true, Version: list.(metav1.ListInterface).GetResourceVersion()}
		return true
	})
	return nil
}

// follow applies events until the server ends the watch. It returns nil if that was on time.
func (w *Watch[V]) follow(ctx context.Context) error {
	start, lifetime := time.Now(), wait.Jitter(watchLifetime, 1)
	stream, err := w.resource.watch(ctx, w.resource.request(http.MethodGet).Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("fieldSelector", w.selector).Param("resourceVersion", w.Snapshot().Version).
		Param("timeoutSeconds", strconv.Itoa(int(lifetime.Seconds()))))
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		w.apply(event)
	}
	if time.Since(start) < watchLifetime {
		return errWatchDropped
	}
	return nil
}

func (w *Watch[V]) apply(event watch.Event) {
	key := keyOf(event.Object)
	w.update(func() (changed bool) {
		w.snapshot.Version = event.Object.(metav1.Object).GetResourceVersion()
		old, had := w.items[key]
		switch event.Type {
		case watch.Bookmark:
		case watch.Deleted:
			delete(w.items, key)
			changed = true
		default:
			w.items[key] = w.trim(event.Object)
			changed = !had || !reflect.DeepEqual(old, w.items[key])
		}
		w.sorted = w.sorted && !changed
		return changed
	})
}

func (w *Watch[V]) update(change func() (changed bool)) {
	w.mu.Lock()
	changed := change()
	w.mu.Unlock()
	if changed {
		w.changed()
	}
}

func keyOf(object runtime.Object) string {
	metadata := object.(metav1.Object)
	return metadata.GetNamespace() + "/" + metadata.GetName()
}
