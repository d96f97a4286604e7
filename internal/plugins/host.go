// Package plugins hosts reporter plugins: it finds their sockets, keeps each one's last good
// answer, and sets aside those that misbehave. Nothing that a plugin does can hold up a caller.
package plugins

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/numascout/numascout/internal/kube"
)

// Host talks to the plugins in one directory.
type Host struct {
	dir, stateDir string
	changed       func()
	log           *slog.Logger
	periods       periods
	registry      *registry
	saveFails     bool
}

// NewHost returns a host for the sockets in dir, which it only reads and which need not exist
// yet. Answers are saved in stateDir, unless that is empty. It calls changed, at most once a
// second, when a Snapshot is first Loaded and whenever it would then publish something else.
func NewHost(dir, stateDir string, changed func(), log *slog.Logger) *Host {
	return newHost(dir, stateDir, changed, log, defaultPeriods())
}

func newHost(dir, stateDir string, changed func(), log *slog.Logger, periods periods) *Host {
	return &Host{dir: dir, stateDir: stateDir, changed: changed, log: log, periods: periods, registry: newRegistry(periods.retention, log)}
}

// Snapshot returns the plugins' contributions, those of the highest priority first.
func (h *Host) Snapshot(priorities map[string]int) Snapshot {
	return h.registry.snapshot(priorities)
}

// Run serves until the context ends. It is called once.
func (h *Host) Run(ctx context.Context) {
	var saved savedAnswers
	if h.stateDir != "" {
		var err error
		if saved, err = load(h.stateDir); err != nil {
			h.log.Warn("the plugins' saved answers are lost; they return as the plugins answer", "error", err)
		}
	}
	h.registry.restore(saved, time.Now())

	var tasks sync.WaitGroup
	tasks.Go(func() { h.watchDirectory(ctx) })
	defer tasks.Wait()

	var announced Snapshot
	for running := true; running; {
		select {
		case <-ctx.Done():
		case <-h.registry.touched:
		}
		running = ctx.Err() == nil
		pause := h.periods.settle
		if current := h.Snapshot(nil); running && current.Loaded && !current.publishesAs(announced) {
			announced, pause = current, h.periods.announce
			h.changed()
		}
		saved = h.saveChanges(saved)
		kube.Sleep(ctx, pause)
	}
}

// saveChanges leaves the disk alone while plugins only repeat themselves. It returns what it
// last tried to save.
func (h *Host) saveChanges(before savedAnswers) savedAnswers {
	if h.stateDir == "" {
		return nil
	}
	current := h.registry.export()
	if maps.EqualFunc(before, current, func(a, b savedAnswer) bool {
		return bytes.Equal(a.Wire, b.Wire) && a.Expires.Equal(b.Expires) && a.Fault.Kind == b.Fault.Kind
	}) {
		return before
	}
	err := save(h.stateDir, current)
	if err != nil && !h.saveFails {
		h.log.Warn("the plugins' answers will not survive a restart: make the state directory writable", "error", err)
	}
	h.saveFails = err != nil
	return current
}
