// Package statecopy copies the few things that the agent needs out of the kubelet's root, which also
// holds every pod's secrets and the kubelet's key. It runs in a container with no token and no
// listener, so that the one that has those never sees that folder.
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

const (
	pollInterval = time.Second
	// filledName marks a mirror in which a missing file is missing at the kubelet too.
	filledName = ".filled"
)

// entry is one file of the allow-list.
type entry struct {
	// name is its place in the mirror, which is laid out as a kubelet's root.
	name string
	// sources are the files whose change makes content worth calling.
	sources []string
	content func() ([]byte, error)

	copied  []fs.FileInfo
	problem string
}

func allowList(from podresources.Paths) []*entry {
	trimmed := func(name, source string, trim func([]byte) []byte) *entry {
		file := podresources.File[[]byte]{Path: source, Open: podresources.OpenOnHost, Parse: func(data []byte) (*[]byte, error) { return new(trim(data)), nil }}
		return &entry{name: name, sources: []string{source}, content: func() ([]byte, error) {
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
	entries := []*entry{
		// Devices, CPUs, memory: the order in which the kubelet writes them.
		trimmed(filepath.Join("device-plugins", podresources.DeviceCheckpointName),
			filepath.Join(from.DevicePlugins, podresources.DeviceCheckpointName), podresources.TrimDeviceCheckpoint),
		inRoot(podresources.CPUCheckpointName, podresources.TrimCPUCheckpoint),
		inRoot(podresources.MemoryCheckpointName, podresources.TrimMemoryCheckpoint),
		trimmed("config.yaml", from.Config, podresources.TrimConfig),
		{
			name: filepath.Join("pki", "kubelet.crt"), sources: append(podresources.CertificatePaths(from), from.Config),
			content: func() ([]byte, error) { return podresources.ServingCertificates(from) },
		},
	}
	// The agent needs only to hear that these were written, so they are never opened.
	for _, name := range podresources.SignalNames() {
		entries = append(entries, &entry{name: name, sources: []string{filepath.Join(from.Root, name)}, content: func() ([]byte, error) { return nil, nil }})
	}
	return entries
}

// Run keeps the folder to in step with the kubelet's files until the context ends.
func Run(ctx context.Context, from podresources.Paths, to string, log *slog.Logger) error {
	entries := allowList(from)
	var folders, sources []string
	for _, e := range entries {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(to, e.name)), 0o750); err != nil {
			return fmt.Errorf("preparing the mirror: %w; --to must name a writable folder", err)
		}
		for _, source := range e.sources {
			folders, sources = append(folders, filepath.Dir(source)), append(sources, filepath.Clean(source))
		}
	}
	slices.Sort(folders)
	folders = slices.Compact(folders)
	watcher := notify.New(func(path string) bool { return slices.Contains(sources, path) })
	defer watcher.Close()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	var watchProblem string
	logChange(log, &watchProblem, watcher.Watch(folders...))
	syncAll := func() {
		for _, e := range entries {
			logChange(log, &e.problem, e.sync(filepath.Join(to, e.name)))
		}
	}
	syncAll()
	if err := replace(filepath.Join(to, filledName), nil); err != nil {
		return fmt.Errorf("filling the mirror: %w; --to must name a writable folder", err)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Events:
		case <-poll.C:
			logChange(log, &watchProblem, watcher.Watch(folders...))
		}
		syncAll()
	}
}

// Check fails until Run has filled the folder once. An agent that started sooner would find no
// checkpoints, and publish what init containers still hold as free.
func Check(to string) error {
	if _, err := os.Stat(filepath.Join(to, filledName)); err != nil {
		return fmt.Errorf("the mirror is not filled yet: %w; if this lasts, read its log", err)
	}
	return nil
}

func logChange(log *slog.Logger, last *string, err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	if problem != *last && problem != "" {
		log.Warn(problem)
	}
	*last = problem
}

// sync copies the file if a source has changed, by rename, so that the agent never reads half of it.
func (e *entry) sync(target string) error {
	versions := make([]fs.FileInfo, len(e.sources))
	for i, source := range e.sources {
		versions[i], _ = os.Stat(source) // nil for one that is missing
	}
	changed := !slices.EqualFunc(versions, e.copied, sameVersion)
	// Inodes are used again and clocks are coarse, so a file written just now can change unseen.
	fresh := slices.ContainsFunc(versions, func(v fs.FileInfo) bool { return v != nil && time.Since(v.ModTime()) < 2*pollInterval })
	if !changed && !fresh {
		return nil
	}
	content, err := e.content()
	switch {
	case errors.Is(err, fs.ErrNotExist) || !slices.ContainsFunc(versions, func(v fs.FileInfo) bool { return v != nil }):
		err = os.RemoveAll(target)
	case err != nil: // and a copy that cannot be renewed would only grow stale
		return errors.Join(fmt.Errorf("%w; run as uid 0", err), os.RemoveAll(target))
	default:
		if present, _ := os.ReadFile(target); changed || !bytes.Equal(present, content) {
			err = replace(target, content)
		}
	}
	if err == nil {
		e.copied = versions
	}
	return err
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
