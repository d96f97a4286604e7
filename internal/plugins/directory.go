package plugins

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/numascout/numascout/internal/notify"
)

// socket is one socket file. A file that is made again under the same name is another socket.
type socket struct {
	path string
	info fs.FileInfo
	stop context.CancelFunc
}

// is compares times too, because a new file often gets the inode of the file that it replaces.
func (s *socket) is(info fs.FileInfo) bool {
	return os.SameFile(s.info, info) && s.info.ModTime().Equal(info.ModTime()) && s.info.Name() == info.Name()
}

func (s *socket) newerThan(other *socket) bool {
	return s.info.ModTime().After(other.info.ModTime())
}

// label stands in for the name of a plugin that has not registered one.
func (s *socket) label() string {
	return printable(strings.TrimSuffix(filepath.Base(s.path), ".sock"))
}

// watchDirectory runs one goroutine for each socket. File events only bring the next reading of the
// directory forward, so the host still works, more slowly, on a node that is out of inotify watches.
func (h *Host) watchDirectory(ctx context.Context) {
	watcher := notify.New(func(string) bool { return true })
	defer watcher.Close()
	var sessions sync.WaitGroup
	defer sessions.Wait()
	ticker := time.NewTicker(h.periods.poll)
	defer ticker.Stop()
	startup := time.After(h.periods.startup)
	pace := rate.NewLimiter(rate.Every(h.periods.settle), 1)

	var sockets []*socket
	for pace.Wait(ctx) == nil {
		_ = watcher.Watch(h.dir) // the agent's own watcher reports a lack of inotify watches
		sockets = h.scan(ctx, sockets, &sessions)
		select {
		case <-ctx.Done():
		case <-watcher.Events:
		case <-ticker.C:
			h.registry.sweep(time.Now())
		case <-startup:
			h.registry.stopWaiting()
		}
	}
}

// scan starts serving each new socket, and stops serving those that have gone. It returns the
// sockets that are served now.
func (h *Host) scan(ctx context.Context, known []*socket, sessions *sync.WaitGroup) []*socket {
	found, err := listSockets(h.dir)
	var kept, added []*socket
	for _, s := range known {
		if slices.ContainsFunc(found, s.is) {
			kept = append(kept, s)
		} else {
			s.stop()
		}
	}
	for _, info := range found {
		if slices.ContainsFunc(kept, func(s *socket) bool { return s.is(info) }) {
			continue
		}
		if len(kept)+len(added) == maxSockets {
			err = fmt.Errorf("it has more than %d sockets", maxSockets)
			break
		}
		added = append(added, &socket{path: filepath.Join(h.dir, info.Name()), info: info})
	}

	problem := ""
	if err != nil {
		problem = fmt.Sprintf("reading the plugin directory %q: %s; name a readable directory that only plugins use",
			h.dir, printable(err.Error()))
	}
	h.registry.noteScan(added, problem)

	for _, s := range added {
		socketCtx, stop := context.WithCancel(ctx)
		s.stop = stop
		sessions.Go(func() {
			h.serve(socketCtx, s)
			if ctx.Err() == nil { // when the agent is stopping, the plugin has not gone
				h.registry.release(s, time.Now())
			}
		})
	}
	return append(kept, added...)
}

// listSockets leaves out links and hidden files.
func listSockets(dir string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var sockets []fs.FileInfo
	for _, entry := range entries {
		if entry.Type() != fs.ModeSocket || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if info, err := entry.Info(); err == nil {
			sockets = append(sockets, info)
		}
	}
	return sockets, err
}
