package agent

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/plugins"
	"github.com/numascout/numascout/internal/report"
)

// pluginSource runs a host for reporter plugins, for as long as the settings name a directory.
type pluginSource struct {
	env     environment
	changed changeFlag
	// host is nil while plugins are turned off.
	host atomic.Pointer[plugins.Host]

	dir          string
	stopHost     context.CancelFunc
	running      sync.WaitGroup
	settingsHash string
	// awaited is set while the first write should wait for the plugins.
	awaited bool
	// hasInherited is set once the stored object has been read for an earlier agent's answers.
	hasInherited bool
}

func newPluginSource(env environment) (source, error) {
	return &pluginSource{env: env, changed: changeFlag{wake: env.wake}}, nil
}

// run has nothing to do, because update starts and stops the host.
func (*pluginSource) run(context.Context) {}

func (s *pluginSource) tried() bool { return !s.awaited }

func (s *pluginSource) update(ctx context.Context, r *readings) bool {
	if r.Notes.Agent.Undecided {
		return false
	}
	settings := r.settings.Settings.Plugins
	if settings.Directory != s.dir {
		s.restartHost(ctx, settings.Directory)
	}
	changed := s.changed.take() || s.settingsHash != r.settingsHash
	host := s.host.Load()
	// The object is not written before it has been read, so no version lacks the inherited answers.
	if !s.hasInherited && !r.Stored.Pending {
		s.hasInherited = true
		if host != nil {
			host.Inherit(r.Stored.PluginAnswers)
			changed = true
		}
	}
	if !changed && !r.starting {
		return false
	}
	s.settingsHash = r.settingsHash
	answers := plugins.Snapshot{Loaded: true}
	handover := ""
	if host != nil {
		answers = host.Snapshot(settings.Priorities)
		handover = host.Handover()
	}
	r.Notes.Agent.Plugins = report.Plugins{Contributions: answers.Contributions, Condition: answers.Condition, Handover: handover}
	// Plugins are waited for only if their entries may already be published, and would flicker.
	s.awaited = !answers.Loaded && r.Stored.Node != nil
	return changed
}

func (s *pluginSource) restartHost(ctx context.Context, dir string) {
	s.close()
	s.dir = dir
	if dir == "" {
		return
	}
	host := plugins.NewHost(dir, s.env.StateDir, s.changed.raise, s.env.Log)
	ctx, s.stopHost = context.WithCancel(ctx)
	s.host.Store(host)
	s.running.Go(func() { host.Run(ctx) })
}

// close stops the host, which saves the plugins' last answers.
func (s *pluginSource) close() {
	if s.host.Swap(nil) != nil {
		s.stopHost()
		s.running.Wait()
	}
}

func (s *pluginSource) describe(r *readings, status *debug.Status) {
	host := s.host.Load()
	if host == nil {
		return
	}
	for _, plugin := range host.Snapshot(r.settings.Settings.Plugins.Priorities).Statuses {
		status.Plugins = append(status.Plugins, debug.Part{
			Name:      plugin.Name,
			Working:   plugin.Working,
			Detail:    plugin.Problem,
			Succeeded: plugin.LastAnswer,
		})
	}
}
