package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/config"
	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/podresources"
)

// FlagSettings is the settings given as flags, which override the file. Nil means not given.
type FlagSettings struct {
	CNR, NRT  *bool
	PluginDir *string
}

func (f FlagSettings) applyTo(settings *config.Settings) {
	settings.Objects.CustomNodeResource = ptr.Deref(f.CNR, settings.Objects.CustomNodeResource)
	settings.Objects.NodeResourceTopology = ptr.Deref(f.NRT, settings.Objects.NodeResourceTopology)
	settings.Plugins.Directory = ptr.Deref(f.PluginDir, settings.Plugins.Directory)
}

// settingsSource follows the agent's configuration file. It polls, and so sees a ConfigMap's swap
// of a symbolic link like any other change.
type settingsSource struct {
	nodeName string
	flags    FlagSettings
	reader   podresources.File[config.File]
	nextPoll time.Time

	// file is the last good file. It is nil if the agent has none.
	file *config.File
	// labels is nil until the Node has been seen.
	labels   labels.Set
	expires  time.Time
	problems report.SettingsFile
	current  config.Resolved
	hash     string
}

// newSettingsSource fails on a bad file, because at the start there are no last good settings.
func newSettingsSource(env environment) (source, error) {
	s := &settingsSource{
		nodeName: env.NodeName,
		flags:    env.Flags,
		reader: podresources.File[config.File]{
			Path:  env.ConfigFile,
			Open:  podresources.OpenOnHost,
			Parse: config.Parse,
		},
	}
	if env.ConfigFile != "" {
		var err error
		s.file, err = config.Load(env.ConfigFile)
		if err != nil {
			return nil, err
		}
	}
	// If overrides turn out to tie on the Node's labels, these are the last good settings.
	s.adopt(config.Resolved{Settings: s.file.Base()})
	if s.file.NeedsLabels() {
		return s, nil
	}
	return s, s.resolve(time.Now())
}

// run has nothing to do, because update polls.
func (*settingsSource) run(context.Context) {}

// tried is always true, because the file was read when the source was opened.
func (*settingsSource) tried() bool { return true }

func (s *settingsSource) update(_ context.Context, r *readings) bool {
	var file *report.SettingsFile
	if s.reader.Path != "" {
		s.refresh(r)
		file = new(s.problems)
	}
	last := r.Notes.Agent.Settings
	unchanged := s.hash == r.settingsHash && s.current.Override == r.settings.Override &&
		s.undecided() == last.Undecided && ptr.Equal(file, last.File)
	if unchanged {
		return false
	}
	r.settings = s.current
	r.settingsHash = s.hash
	r.Notes.Agent.Settings = s.current.Settings.ForReport()
	r.Notes.Agent.Undecided = s.undecided()
	r.Notes.Agent.File = file
	return true
}

// refresh resolves the settings again if the file or the Node's labels have changed, or an override
// has expired.
func (s *settingsSource) refresh(r *readings) {
	outdated := r.isDue(s.expires)
	if !r.now.Before(s.nextPoll) {
		// The kubelet's polls bring the loop round often enough, so this source asks for no pass.
		s.nextPoll = r.now.Add(pollInterval / 2)
		file, err := s.reader.Read()
		s.problems.Invalid = errorText(err)
		if err == nil && file != s.file {
			s.file = file
			outdated = true
		}
	}
	if r.node != nil && (s.labels == nil || !labels.Equals(s.labels, r.node.Labels)) {
		s.labels = labels.Merge(r.node.Labels, nil)
		outdated = true
	}
	if outdated && !s.undecided() {
		s.problems.Tie = errorText(s.resolve(r.now))
	}
}

func (s *settingsSource) undecided() bool { return s.labels == nil && s.file.NeedsLabels() }

func (s *settingsSource) resolve(now time.Time) error {
	resolved, err := s.file.Resolve(s.nodeName, s.labels, now)
	s.expires = resolved.Expires
	if err == nil {
		s.adopt(resolved)
	}
	return err
}

func (s *settingsSource) adopt(resolved config.Resolved) {
	s.flags.applyTo(&resolved.Settings)
	s.current = resolved
	s.hash = resolved.Settings.Hash()
}

func (*settingsSource) describe(r *readings, status *debug.Status) {
	status.Settings = debug.Settings{Values: r.settings.Settings, Hash: r.settingsHash, Override: r.settings.Override}
}
