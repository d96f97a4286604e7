package agent

import (
	"context"
	"path/filepath"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
)

const (
	// pollInterval is the net under the events: some changes have none. It is most of an idle
	// agent's work, and leaves 0.3 s of the 1.5 s within which such a change is published.
	pollInterval = 1200 * time.Millisecond
	// retryInterval follows a failed call, and followUp a change to the pods, which the kubelet
	// hears of at the same moment.
	retryInterval, followUp = 300 * time.Millisecond, 100 * time.Millisecond
	// burstRest merges the rest of a burst of events, and leaves the CPU to the writes. No second
	// write would be made that soon.
	burstRest = 25 * time.Millisecond
	// startTimeout bounds the wait for each source's first attempt.
	startTimeout = 3 * time.Second
)

func (a *Agent) loop(ctx context.Context) {
	files := notify.New(a.options.signalsChange)
	defer files.Close()
	a.awaitSources(ctx)

	timer := time.NewTimer(0)
	defer timer.Stop()
	var nextPoll time.Time
	var watchErr error
	for causes := causeStart; ctx.Err() == nil; causes = a.sleep(ctx, files, timer) {
		now := time.Now()
		if !now.Before(nextPoll) {
			causes |= causePoll
			nextPoll = now.Add(pollInterval)
			watchErr = files.Watch(append([]string{a.options.Kubelet.Root, a.options.Kubelet.DevicePlugins, filepath.Dir(a.options.Socket)},
				a.cgroups.get().value.folders...)...)
		}
		if due := a.report.Recheck; !due.IsZero() && !now.Before(due) {
			causes |= causeDeadline
		}
		changed := a.step(ctx, causes, now)
		a.updateView(watchErr, changed || causes.has(causeObjects|causeUsage|causeSlices))

		if a.kubelet.answers == nil {
			nextPoll = kubelet.Earliest(nextPoll, time.Now().Add(wait.Jitter(retryInterval, 0.5)))
		} else if causes.has(causePods) {
			nextPoll = kubelet.Earliest(nextPoll, now.Add(followUp))
		}
		timer.Reset(time.Until(kubelet.Earliest(nextPoll, a.report.Recheck)))
	}
}

// sleep waits for the first event, and returns with all that have come by then.
func (a *Agent) sleep(ctx context.Context, files *notify.Watcher, timer *time.Timer) (causes cause) {
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-a.wake.ready:
	case <-files.Events:
		return a.wake.take() | causeFiles
	}
	select {
	case <-files.Events:
		causes = causeFiles
	default:
	}
	return causes | a.wake.take()
}

// awaitSources gives each source a moment for its first attempt, so that the first write does not
// say "unknown" of what is about to be known.
func (a *Agent) awaitSources(ctx context.Context) {
	timeout, asked := time.After(startTimeout), false
	for {
		if !asked && a.node.Snapshot().Tried() {
			asked = true
			a.config.kick()
			a.settings.refresh(a.ownNode(), time.Now())
			a.plugins.apply(ctx, a.settings.current.Settings.Plugins.Directory)
		}
		// Plugins are waited for only where their entries may be published already, and would flicker.
		stored := a.reporter.CNR.Stored()
		if a.config.tried() && a.cgroups.tried() && a.pods.Snapshot().Tried() && stored.Tried() && (len(stored.Items) == 0 || a.plugins.loaded()) {
			a.wake.take()
			return
		}
		select {
		case <-a.wake.ready:
		case <-ctx.Done():
			return
		case <-timeout:
			a.config.kick()
			return
		}
	}
}

// step reads what may have changed, publishes if it has, and reports whether it had.
func (a *Agent) step(ctx context.Context, causes cause, noticed time.Time) bool {
	const needsBuild = causeStart | causeDeadline | causePods | causeNode | causeHardware | causeConfig | causePlugins | causeSettings
	if causes.has(causePoll|causeNode) && a.settings.refresh(a.ownNode(), noticed) {
		causes |= causeSettings
		a.plugins.apply(ctx, a.settings.current.Settings.Plugins.Directory)
	}
	if causes.has(causeNode) && a.config.get().value.Source != kubelet.FromConfigz {
		a.config.kick()
	}
	changed := causes.has(needsBuild)
	if causes.has(causeFiles | causePoll | causeDeadline) {
		kubeletChanged, restarted := a.kubelet.read(ctx)
		if ctx.Err() != nil {
			return false
		}
		if a.kubelet.answers == nil {
			a.monitor.NoteError(debug.SourceKubelet)
		}
		if a.kubelet.checkpoints.Problem != "" {
			a.monitor.NoteError(debug.SourceCheckpoints)
		}
		if restarted {
			a.hardware.kick()
			a.config.kick()
		}
		changed = changed || kubeletChanged
		if a.needsCgroups(noticed) {
			a.cgroups.kick()
		}
	}
	resumed := a.resume()
	kernel := a.readKernel(causes, changed || resumed, noticed)
	metricsChanged := (resumed || causes.has(causeUsage|causeSettings)) && a.updateNodeMetrics()
	if !changed && !resumed && !metricsChanged && kernel == nil {
		return false
	}

	before := a.report
	a.state, a.report = report.Build(a.state, a.observe(kernel), time.Now())
	if resumed || metricsChanged || causes.has(causeNode|causePlugins|causeSettings) || before.Initialized != a.report.Initialized ||
		!reflect.DeepEqual(before.Node, a.report.Node) || !reflect.DeepEqual(before.Counted, a.report.Counted) || len(before.Findings) != len(a.report.Findings) {
		a.publish(causes.String(), noticed)
		if causes.has(causeFiles) {
			kube.Sleep(ctx, burstRest)
		}
	}
	if causes.has(causeStart) {
		a.samples.kick()
	}
	return true
}

func (a *Agent) observe(kernel *report.Kernel) report.Observation {
	pods := a.pods.Snapshot()
	seen := report.Observation{
		NodeName: a.options.NodeName, Agent: a.options.Pod, Machine: a.hardware.get().value,
		PodResources: a.kubelet.answers, PodResourcesProblem: a.kubelet.problem, Checkpoints: a.kubelet.checkpoints,
		Config: a.kubeletConfig(a.settings.current.Settings).ObservedConfig, Pods: pods.Items, PodsSynced: pods.Synced,
		PodCgroups: a.kernel.podCgroups, Kernel: kernel, Untainted: a.settings.untainted(),
	}
	if !a.config.tried() {
		seen.Config.Problem = "waiting for the kubelet's /configz"
	}
	if node := a.ownNode(); node != nil {
		a.out.kubeletVersion = node.KubeletVersion
	}
	seen.Config.Config.Version = a.out.kubeletVersion
	return seen
}
