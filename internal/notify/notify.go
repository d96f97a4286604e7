// Package notify turns inotify events into a wake-up. It only ever makes things sooner: its
// users also poll, since some changes have no event and inotify can run out.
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

// Watcher watches folders that may come and go. Its methods are for one goroutine.
type Watcher struct {
	// Events has a value after one or more changes.
	Events chan struct{}

	matters func(path string) bool
	inotify *fsnotify.Watcher
	relay   sync.WaitGroup
}

// New returns a Watcher of no folders that wakes for the files that matter.
func New(matters func(path string) bool) *Watcher {
	return &Watcher{Events: make(chan struct{}, 1), matters: matters}
}

// Watch adds those of the folders that exist and are not watched. It is called on every poll,
// which brings back the watch of a folder that was replaced.
func (w *Watcher) Watch(folders ...string) (err error) {
	if w.inotify == nil {
		if w.inotify, err = fsnotify.NewWatcher(); err != nil {
			return explain(err)
		}
		w.relay.Go(w.forward)
	}
	watched := w.inotify.WatchList()
	for _, folder := range folders {
		if !slices.Contains(watched, filepath.Clean(folder)) {
			if addErr := w.inotify.Add(folder); addErr != nil && !errors.Is(addErr, fs.ErrNotExist) {
				err = explain(addErr)
			}
		}
	}
	return err
}

func explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) {
		return errors.New("the node has no inotify watches left, so changes take about a second: raise fs.inotify.max_user_watches and max_user_instances")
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
		select {
		case w.Events <- struct{}{}:
		default:
		}
	}
}

// Close ends all watches.
func (w *Watcher) Close() {
	if w.inotify != nil {
		_ = w.inotify.Close() // nothing is lost if it fails
		w.relay.Wait()
	}
}
