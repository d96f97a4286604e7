// Package statecopy copies the few things that the agent needs out of the kubelet's root, which also
// holds every pod's secrets and the kubelet's key. It runs in a container with no token and no
// listener, so that the agent's container, which has both, never sees the kubelet's root.
package statecopy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/podresources"
)

const pollInterval = time.Second

// entry is one file of the allow-list.
type entry struct {
	// name is its place in the mirror, which is laid out as a kubelet's root.
	name string
	// sources are the files whose change makes content worth calling.
	sources []string
	// moreSources, if set, lists further such files, which come and go. They are polled, not watched.
	moreSources func() []string
	// content may return an error beside the content, which is then logged and the content copied.
	content func() ([]byte, error)
	// isCheckpoint marks a file without which allocations would be published as free.
	isCheckpoint bool

	copied  []fs.FileInfo
	problem string
}

func allowList(from podresources.Paths) []*entry {
	trimmed := func(name, source string, trim func([]byte) []byte) *entry {
		parse := func(data []byte) (*[]byte, error) { return new(trim(data)), nil }
		file := podresources.File[[]byte]{Path: source, Open: podresources.OpenOnHost, Parse: parse}
		return &entry{name: name, sources: []string{source}, isCheckpoint: true, content: func() ([]byte, error) {
			content, err := file.Read()
			if err != nil {
				return nil, err
			}
			return *content, nil
		}}
	}
	inRoot := func(name string, trim func([]byte) []byte) *entry {
		return trimmed(name, filepath.Join(from.Root, name), trim)
	}
	configPaths := func() []string { return podresources.ConfigPaths(from) }
	entries := []*entry{
		// Devices, CPUs, memory: the order in which the kubelet writes them.
		trimmed(filepath.Join("device-plugins", podresources.DeviceCheckpointName),
			filepath.Join(from.DevicePlugins, podresources.DeviceCheckpointName), podresources.TrimDeviceCheckpoint),
		inRoot(podresources.CPUCheckpointName, podresources.TrimCPUCheckpoint),
		inRoot(podresources.MemoryCheckpointName, podresources.TrimMemoryCheckpoint),
		{
			name: "config.yaml", moreSources: configPaths,
			content: func() ([]byte, error) { return podresources.TrimmedConfig(from) },
		},
		{
			name:    filepath.Join("pki", "kubelet.crt"),
			sources: podresources.CertificatePaths(from), moreSources: configPaths,
			content: func() ([]byte, error) { return podresources.ServingCertificates(from) },
		},
	}
	// The agent needs only to hear that these were written, so they are never opened.
	for _, name := range podresources.SignalNames() {
		source := filepath.Join(from.Root, name)
		entries = append(entries, &entry{name: name, sources: []string{source}, content: func() ([]byte, error) {
			_, err := os.Stat(source)
			return nil, err
		}})
	}
	return entries
}

// Run keeps the directory to in step with the kubelet's files until the context ends.
func Run(ctx context.Context, from podresources.Paths, to string, log *slog.Logger) error {
	entries := allowList(from)
	var directories, sources []string
	for _, e := range entries {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(to, e.name)), 0o750); err != nil {
			return fmt.Errorf("preparing the mirror: %w; --to must name a writable directory", err)
		}
		for _, source := range e.sources {
			directories = append(directories, filepath.Dir(source))
			sources = append(sources, filepath.Clean(source))
		}
	}
	if err := createStamp(to); err != nil {
		return fmt.Errorf("preparing the mirror: %w; --to must name a writable directory", err)
	}
	slices.Sort(directories)
	directories = slices.Compact(directories)
	watcher := notify.New(func(path string) bool { return slices.Contains(sources, path) })
	defer watcher.Close()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	var watchProblem, stampProblem string
	watch := func() { logChange(log, "watch the kubelet's files", &watchProblem, watcher.Watch(directories...)) }
	watch()
	for {
		started := time.Now()
		if syncAll(entries, to, log) {
			logChange(log, "tell the agent that its copies are current", &stampProblem, renewStamp(to, started))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Events:
		case <-poll.C:
			watch()
		}
	}
}

// syncAll reports whether every copy is now current.
func syncAll(entries []*entry, to string, log *slog.Logger) bool {
	allCurrent := true
	for _, e := range entries {
		current, err := e.sync(filepath.Join(to, e.name))
		logChange(log, "copy "+e.name+" for the agent", &e.problem, err)
		allCurrent = allCurrent && current
	}
	return allCurrent
}

// logChange logs the start and the end of a problem, so that the last line of the log is never a fault that is over.
func logChange(log *slog.Logger, task string, last *string, err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	switch problem {
	case *last:
	case "":
		log.Info("the mirror can " + task + " again")
	default:
		log.Warn("the mirror cannot "+task, "problem", problem)
	}
	*last = problem
}

// sync copies the file if a source has changed, by rename, so that the agent never reads half of it.
// It reports whether the copy is now current.
func (e *entry) sync(target string) (current bool, err error) {
	versions := e.versions()
	changed := e.copied == nil || !slices.EqualFunc(versions, e.copied, sameVersion)
	// Inodes are used again and clocks are coarse, so a file written just now can change unseen.
	fresh := slices.ContainsFunc(versions, func(version fs.FileInfo) bool {
		return version != nil && time.Since(version.ModTime()) < 2*pollInterval
	})
	// A file that could not be read may become readable without a new version.
	if !changed && !fresh && e.problem == "" {
		return true, nil
	}
	content, readErr := e.content()
	switch {
	case content == nil && errors.Is(readErr, fs.ErrNotExist):
		readErr = nil
		err = os.RemoveAll(target)
	case content == nil && readErr != nil:
		// A copy that cannot be renewed would only grow stale.
		err = os.RemoveAll(target)
		return err == nil && !e.isCheckpoint, errors.Join(fmt.Errorf("%w; run as uid 0", readErr), err)
	default:
		if present, _ := os.ReadFile(target); changed || !bytes.Equal(present, content) {
			err = replace(target, content)
		}
	}
	if err == nil {
		e.copied = versions
	}
	return err == nil, errors.Join(readErr, err)
}

// versions has nil for a source that is missing.
func (e *entry) versions() []fs.FileInfo {
	sources := e.sources
	if e.moreSources != nil {
		sources = slices.Concat(sources, e.moreSources())
	}
	versions := make([]fs.FileInfo, len(sources))
	for i, source := range sources {
		versions[i], _ = os.Stat(source)
	}
	return versions
}

func sameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func replace(target string, content []byte) error {
	temporary := filepath.Join(filepath.Dir(target), ".new")
	if err := os.WriteFile(temporary, content, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, target)
}
