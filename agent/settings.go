package agent

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/config"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

// FlagSettings is the settings given as flags, which win over the file. Nil means not given.
type FlagSettings struct {
	CNR, NRT  *bool
	PluginDir *string
}

func (f FlagSettings) layOver(settings *config.Settings) {
	settings.Objects.CustomNodeResource = ptr.Deref(f.CNR, settings.Objects.CustomNodeResource)
	settings.Objects.NodeResourceTopology = ptr.Deref(f.NRT, settings.Objects.NodeResourceTopology)
	settings.Plugins.Directory = ptr.Deref(f.PluginDir, settings.Plugins.Directory)
}

// settingsReader follows the configuration file. It is read on every poll, which sees a
// ConfigMap's swap of a symlink like any other change.
type settingsReader struct {
	nodeName string
	flags    FlagSettings
	source   podresources.File[config.File]

	file    *config.File // the last good one
	labels  labels.Set
	expires time.Time
	// decided is unset while overrides await the Node's labels. Nothing is published until then,
	// since the base settings might delete an object that this node keeps.
	decided         bool
	fileErr, tieErr error
	current         config.Resolved
	hash            string
}

func newSettingsReader(options Options) settingsReader {
	return settingsReader{
		nodeName: options.NodeName, flags: options.Flags,
		source: podresources.File[config.File]{Path: options.ConfigFile, Open: podresources.OpenOnHost, Parse: config.Parse},
	}
}

// load reads the file at start, when a bad one is an error.
func (s *settingsReader) load() (err error) {
	if s.source.Path != "" {
		if s.file, err = config.Load(s.source.Path); err != nil {
			return err
		}
	}
	// If overrides turn out to tie on the Node's labels, there are no last good settings but these.
	s.adopt(config.Resolved{Settings: s.file.Base()})
	if !s.file.NeedsLabels() {
		s.resolve(time.Now())
	}
	return s.tieErr
}

// refresh reports whether the settings, or what is wrong with them, have changed.
func (s *settingsReader) refresh(node *podresources.Node, now time.Time) (changed bool) {
	if s.source.Path == "" {
		s.decided = true
		return false
	}
	before, problem := *s, s.problem()
	stale := !s.expires.IsZero() && !now.Before(s.expires)
	var file *config.File
	if file, s.fileErr = s.source.Read(); s.fileErr == nil && file != s.file {
		s.file, stale = file, true
	}
	if node != nil && (s.labels == nil || !labels.Equals(s.labels, node.Labels)) {
		s.labels, stale = labels.Merge(node.Labels, nil), true
	}
	if s.decided = s.labels != nil || !s.file.NeedsLabels(); stale && s.decided {
		s.resolve(now)
	}
	return s.hash != before.hash || s.current.Override != before.current.Override || s.decided != before.decided || s.problem() != problem
}

func (s *settingsReader) resolve(now time.Time) {
	var resolved config.Resolved
	resolved, s.tieErr = s.file.Resolve(s.nodeName, s.labels, now)
	if s.expires = resolved.Expires; s.tieErr == nil {
		s.adopt(resolved)
	}
}

func (s *settingsReader) adopt(resolved config.Resolved) {
	s.flags.layOver(&resolved.Settings)
	s.current, s.hash = resolved, resolved.Settings.Hash()
}

func (s *settingsReader) problem() string {
	if err := cmp.Or(s.fileErr, s.tieErr); err != nil {
		return err.Error()
	}
	return ""
}

func (s *settingsReader) conditions() []kubelet.Condition {
	if s.source.Path == "" {
		return nil
	}
	condition := kubelet.Condition{Type: kubelet.ConfigurationValid, Status: kubelet.True, Reason: "Loaded"}
	if problem := s.problem(); problem != "" {
		condition.Status, condition.Reason, condition.Message = kubelet.False, "BadFile", "the last good settings stay in force: "+problem
		if s.fileErr == nil {
			condition.Reason = "OverridesTie"
		}
	}
	return []kubelet.Condition{condition}
}

func (s *settingsReader) untainted() (keys []kubelet.TaintKey) {
	if !s.current.Settings.Taints.Stale {
		keys = append(keys, kubelet.TaintStale)
	}
	if !s.current.Settings.Taints.Drift {
		keys = append(keys, kubelet.TaintDrift)
	}
	return keys
}
