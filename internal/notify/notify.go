// Package notify wakes a loop when there is work for it. A Signal is the wake-up itself, and a
// Watcher sends one when files change.
package notify

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// Watcher watches directories that may come and go. Its users must also poll, because some changes
// have no inotify event and a node can run out of watches. Its methods are for one goroutine.
type Watcher struct {
	// Events has a wake-up pending after one or more changes.
	Events Signal

	matters func(path string) bool
	inotify *fsnotify.Watcher
	relay   sync.WaitGroup
}

// New returns a Watcher that reports changes to the files that matter. It watches nothing yet.
func New(matters func(path string) bool) *Watcher {
	return &Watcher{Events: NewSignal(), matters: matters}
}

// Watch adds each directory that exists and is not watched yet. Call it on every poll: that brings
// back the watch of a directory that was replaced.
func (w *Watcher) Watch(dirs ...string) error {
	if w.inotify == nil {
		inotify, err := fsnotify.NewWatcher()
		if err != nil {
			return explain(err)
		}
		w.inotify = inotify
		w.relay.Go(w.forward)
	}
	var failure error
	watched := w.inotify.WatchList()
	for _, dir := range dirs {
		if slices.Contains(watched, filepath.Clean(dir)) {
			continue
		}
		if err := w.inotify.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = explain(err)
		}
	}
	return failure
}

func explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) {
		return errors.New("the node has no inotify watches left, so changes take about a second: " +
			"raise fs.inotify.max_user_watches and max_user_instances")
	}
	return fmt.Errorf("watching for changes: %w; they take about a second instead", err)
}

func (w *Watcher) forward() {
	for {
		select {
		case event, open := <-w.inotify.Events:
			if !open {
				return
			}
			if event.Op == fsnotify.Chmod || !w.matters(event.Name) {
				continue
			}
		case _, open := <-w.inotify.Errors: // an overflow, after which anything may have changed
			if !open {
				return
			}
		}
		w.Events.Send()
	}
}

// Close ends all watches.
func (w *Watcher) Close() {
	if w.inotify != nil {
		_ = w.inotify.Close() // nothing is lost if it fails
		w.relay.Wait()
	}
}
