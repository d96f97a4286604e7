package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/internal/render"
)

const maxDirectoryEntries = 4096

// socket is one socket file. A file that is made anew under the same name is another socket.
type socket struct {
	path string
	info fs.FileInfo
	stop context.CancelFunc
}

// is compares times too, since a new file often gets the inode of the one it replaces.
func (s *socket) is(info fs.FileInfo) bool {
	return os.SameFile(s.info, info) && s.info.ModTime().Equal(info.ModTime()) && s.info.Name() == info.Name()
}

func (s *socket) newerThan(other *socket) bool {
	return s.info.ModTime().After(other.info.ModTime())
}

// label stands for the name of a plugin that has not given one.
func (s *socket) label() string {
	return render.Text(strings.TrimSuffix(filepath.Base(s.path), ".sock"))
}

// watchDirectory runs one goroutine for each socket. File events only bring the next reading
// forward, so all still works, more slowly, where there are none.
func (h *Host) watchDirectory(ctx context.Context) {
	watcher := notify.New(func(string) bool { return true })
	defer watcher.Close()
	var sessions sync.WaitGroup
	defer sessions.Wait()
	ticker := time.NewTicker(h.periods.poll)
	defer ticker.Stop()
	startup := time.After(h.periods.startup)

	var sockets []*socket
	for {
		_ = watcher.Watch(h.dir) // the agent's own watcher reports a lack of inotify
		sockets = h.scan(ctx, sockets, &sessions)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			h.registry.sweep(time.Now())
		case <-startup:
			h.registry.stopWaiting()
		case <-watcher.Events:
			kube.Sleep(ctx, h.periods.settle)
		}
	}
}

// scan starts a session for each new socket, and stops those whose socket has gone.
func (h *Host) scan(ctx context.Context, known []*socket, sessions *sync.WaitGroup) []*socket {
	found, err := listSockets(h.dir)
	known = slices.DeleteFunc(known, func(s *socket) bool {
		missing := !slices.ContainsFunc(found, s.is)
		if missing {
			s.stop()
		}
		return missing
	})
	var fresh []*socket
	for _, info := range found {
		if !slices.ContainsFunc(known, func(s *socket) bool { return s.is(info) }) {
			fresh = append(fresh, &socket{path: filepath.Join(h.dir, info.Name()), info: info})
		}
	}
	if room := maxSockets - len(known); len(fresh) > room {
		fresh, err = fresh[:room], fmt.Errorf("it has more than %d sockets", maxSockets)
	}
	problem := ""
	if err != nil {
		problem = fmt.Sprintf("reading the plugin directory %q: %s; name a readable directory that only plugins use", h.dir, render.Text(err.Error()))
	}
	h.registry.noteScan(fresh, problem)
	for _, s := range fresh {
		sessionCtx, stop := context.WithCancel(ctx)
		s.stop = stop
		sessions.Go(func() {
			h.serve(sessionCtx, s)
			// When it is the agent that stops, the plugin is not at fault.
			if ctx.Err() == nil {
				h.registry.release(s, time.Now())
			}
		})
	}
	return append(known, fresh...)
}

// listSockets passes over links, so that a plugin cannot point the agent at another socket.
func listSockets(dir string) (sockets []fs.FileInfo, err error) {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(maxDirectoryEntries + 1)
	if errors.Is(err, io.EOF) {
		err = nil
	} else if len(entries) > maxDirectoryEntries {
		err = fmt.Errorf("it has more than %d files", maxDirectoryEntries)
	}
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
