package kube

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Snapshot is the watched objects at one moment. It is not changed afterwards.
type Snapshot[V any] struct {
	// Items is ordered by namespace and name. During an outage it holds the objects last seen.
	Items []V
	// Synced is true while the watch is current.
	Synced bool
	// Err is why the watch is not current. It is nil until the first attempt has ended.
	Err error
	// Lost is when the watch stopped being current.
	Lost time.Time
	// Version is the resourceVersion up to which changes have been seen.
	Version string
	// Interruptions counts the watches that ended early, including those that were resumed without
	// an outage. The API server ends the watches of a custom resource when its CRD changes.
	Interruptions int
}

// Tried reports whether the first attempt has ended.
func (s Snapshot[V]) Tried() bool { return s.Synced || s.Err != nil }

// store is the cache.ReflectorStore behind a Watch. It holds only the trimmed form of each object.
type store[V any] struct {
	trim    func(runtime.Object) V
	changed func()

	mu    sync.Mutex
	items map[string]V
	state Snapshot[V]
	// sorted is true while state.Items matches items.
	sorted bool
}

// listedItem carries a trimmed object from a list, through the Reflector, to Replace.
type listedItem[V any] struct {
	metav1.TypeMeta
	key   string
	value V
}

// DeepCopyObject implements runtime.Object. A trimmed value is never modified, so copies share it.
func (i *listedItem[V]) DeepCopyObject() runtime.Object {
	clone := *i
	return &clone
}

func (s *store[V]) snapshot() Snapshot[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sorted {
		s.state.Items = make([]V, 0, len(s.items))
		for _, key := range slices.Sorted(maps.Keys(s.items)) {
			s.state.Items = append(s.state.Items, s.items[key])
		}
		s.sorted = true
	}
	return s.state
}

// Replace takes the result of a list, which makes the store current.
func (s *store[V]) Replace(listed []any, version string) error {
	items := make(map[string]V, len(listed))
	for _, object := range listed {
		item := object.(*listedItem[V])
		items[item.key] = item.value
	}
	s.modify(func() bool {
		s.items = items
		s.sorted = false
		s.state = Snapshot[V]{Synced: true, Version: version, Interruptions: s.state.Interruptions}
		return true
	})
	return nil
}

func (s *store[V]) Add(object any) error { return s.Update(object) }

func (s *store[V]) Update(object any) error {
	metadata := object.(metav1.Object)
	key := keyOf(metadata)
	value := s.trim(object.(runtime.Object))
	s.modify(func() bool {
		s.state.Version = metadata.GetResourceVersion()
		old, found := s.items[key]
		if found && reflect.DeepEqual(old, value) {
			return false
		}
		s.items[key] = value
		s.sorted = false
		return true
	})
	return nil
}

func (s *store[V]) Delete(object any) error {
	metadata := object.(metav1.Object)
	s.modify(func() bool {
		s.state.Version = metadata.GetResourceVersion()
		delete(s.items, keyOf(metadata))
		s.sorted = false
		return true
	})
	return nil
}

func (s *store[V]) Bookmark(version string) error {
	s.modify(func() bool {
		s.state.Version = version
		return false
	})
	return nil
}

func (s *store[V]) Resync() error { return nil }

func (s *store[V]) markInterrupted() {
	s.modify(func() bool {
		s.state.Interruptions++
		return true
	})
}

// markNotCurrent records an outage. A repeat of the same kind of error does not count as a change.
func (s *store[V]) markNotCurrent(err error) {
	s.modify(func() bool {
		repeated := s.state.Err != nil && apierrors.ReasonForError(s.state.Err) == apierrors.ReasonForError(err)
		if s.state.Synced {
			s.state.Lost = time.Now()
			s.state.Interruptions++
		}
		s.state.Synced = false
		s.state.Err = err
		return !repeated
	})
}

// modify runs change under the lock. If it reports a change, the owner is told without the lock.
func (s *store[V]) modify(change func() (changed bool)) {
	s.mu.Lock()
	changed := change()
	s.mu.Unlock()
	if changed {
		s.changed()
	}
}

func keyOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }
