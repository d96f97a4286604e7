package agent

import (
	"cmp"
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

const (
	// A rejected request for /configz costs the API server two reviews, so retries grow further apart.
	configzFirstRetry = 250 * time.Millisecond
	configzLastRetry  = 50 * time.Second
	// A fault that is likely to pass is retried every second, for its first minutes.
	configzQuickRetry = time.Second
	configzQuickFor   = 2 * time.Minute
	// configzGrace lets a restarted kubelet open its port before its policy counts as unknown.
	configzGrace = 10 * time.Second
	// filesInterval is how often the configuration files are read while the kubelet is down.
	filesInterval = time.Second
)

// kubeletConfigSource reads the kubelet's configuration from /configz, or else from its files.
type kubeletConfigSource struct {
	*poller[podresources.ConfigReading]
	env environment
	// node gives the poller's goroutine the kubelet's address.
	node    atomic.Pointer[podresources.Node]
	retries configzRetries

	requested    bool
	settingsHash string
	// files is what the kubelet would start with, as read at filesRead.
	files     podresources.ConfigFiles
	filesRead time.Time
}

func newKubeletConfigSource(env environment) (source, error) {
	s := &kubeletConfigSource{env: env}
	s.poller = newPoller(env.wake, s.readConfig)
	return s, nil
}

func (s *kubeletConfigSource) readConfig(ctx context.Context) (podresources.ConfigReading, time.Duration, error) {
	var credentials *rest.Config
	if s.env.cluster != nil {
		credentials = s.env.cluster.Config
	}
	fresh := podresources.ReadConfig(ctx, s.env.Kubelet, credentials, s.node.Load())
	if fresh.Source != kubelet.FromConfigz {
		s.env.noteError(debug.SourceConfigz)
	}
	reading, delay := s.retries.after(s.get().value, fresh, time.Now())
	return reading, delay, nil
}

func (s *kubeletConfigSource) update(_ context.Context, r *readings) bool {
	nodeChanged := s.node.Swap(r.node) != r.node
	// The first reading waits for the Node, which has the kubelet's address.
	firstIsDue := !s.requested && (r.nodeTried || !r.starting)
	filesChanged := s.readFiles(r)
	mayHaveChanged := (nodeChanged || filesChanged) && s.get().value.Source != kubelet.FromConfigz
	if firstIsDue || mayHaveChanged || r.kubeletCalls.restarted {
		s.requested = true
		s.request()
	}

	isNew := s.take() != nil
	if !s.tried() {
		r.Kubelet.Config.Problem = "waiting for the kubelet's /configz"
		return false
	}
	if !isNew && !filesChanged && !nodeChanged && s.settingsHash == r.settingsHash {
		return false
	}
	s.settingsHash = r.settingsHash
	r.Kubelet.Config = s.taken.value.SinceStart(s.files).WithFiles(s.files).
		WithFlags(r.node.KubeletFlags()).WithFlags(r.settings.Settings.KubeletFlags)
	return true
}

// readFiles reads the configuration files when the kubelet has started, and while it is down. It reads on
// the loop's own goroutine, so that a kubelet that has started is never compared with older files.
func (s *kubeletConfigSource) readFiles(r *readings) (changed bool) {
	isFirst := s.filesRead.IsZero()
	dueWhileDown := r.PodResources == nil && r.now.Sub(s.filesRead) >= filesInterval
	if !isFirst && !dueWhileDown && !r.kubeletCalls.restarted {
		return false
	}
	files := podresources.ReadConfigFiles(s.env.Kubelet)
	changed = !isFirst && !reflect.DeepEqual(files, s.files)
	s.files = files
	s.filesRead = r.now
	return changed
}

func (s *kubeletConfigSource) readOnce(ctx context.Context, r *readings) error {
	s.node.Store(r.node)
	err := s.readNow(ctx)
	r.Kubelet.Config = s.get().value.WithFlags(r.node.KubeletFlags())
	return err
}

func (s *kubeletConfigSource) describe(r *readings, status *debug.Status) {
	reading := s.get()
	config := r.Kubelet.Config.ObservedConfig
	part := sourcePart("kubelet configuration", "from /configz", config.Problem, reading.succeeded, config)
	policyKnown := r.report.Node.Condition(kubelet.PolicyKnown)
	if config.Source != kubelet.FromConfigz && policyKnown.Status == kubelet.True {
		part.Working = true
		part.Detail = "from its file, since " + config.Problem
		if r.report.Node.Config.UnknownSettings() != nil {
			part.Detail = policyKnown.Message
		}
	}
	status.Sources = append(status.Sources, part)

	// A manager that is off is the commonest reason for an empty tree.
	if r.report.Node.Config.CPUManager == kubelet.ManagerOff {
		status.Sources = append(status.Sources, debug.Part{
			Name: "CPU manager",
			Detail: "off, so CPUs are not tracked: to pin them, set the kubelet's cpuManagerPolicy to static. " +
				"That alone keeps a kubelet from starting: `kubectl numa try-config` says what else it takes",
		})
	}
	if r.report.Node.Config.MemoryManager == kubelet.ManagerOff {
		status.Sources = append(status.Sources, debug.Part{
			Name: "memory manager",
			Detail: "off, so memory is not tracked: to pin it, set the kubelet's memoryManagerPolicy to Static. " +
				"That alone keeps a kubelet from starting: `kubectl numa try-config` says what else it takes",
		})
	}
}

// configzRetries follows one run of failures of /configz.
type configzRetries struct {
	since   time.Time
	backoff kube.Backoff
}

// after returns which reading to use, and when to read again. Zero means not until the kubelet restarts.
func (r *configzRetries) after(
	last, fresh podresources.ConfigReading, now time.Time,
) (podresources.ConfigReading, time.Duration) {
	if fresh.Source == kubelet.FromConfigz {
		*r = configzRetries{}
		return fresh, 0
	}
	r.since = cmp.Or(r.since, now)
	failingFor := now.Sub(r.since)
	limit := configzLastRetry
	if fresh.Transient && failingFor < configzQuickFor {
		limit = configzQuickRetry
	}
	r.backoff.First = configzFirstRetry
	delay := r.backoff.UpTo(limit)

	// A kubelet whose files have changed may have been restarted to change its policy.
	stillHolds := last.Source == kubelet.FromConfigz && last.Files().AgreeOnAdmission(fresh.Files())
	if stillHolds && fresh.Transient && failingFor < configzGrace {
		return last, delay
	}
	return fresh, delay
}
