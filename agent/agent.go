// Package agent is the loop: it wakes, reads the sources, builds a report and hands it on.
package agent

import (
	"cmp"
	"context"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/reporter"
)

// stopTimeout leaves a margin within the 2 s in which the agent exits.
const stopTimeout = 1500 * time.Millisecond

// Options is what the flags say.
type Options struct {
	Version string
	Place
	// ConfigFile is optional, and Flags is laid over what it says.
	ConfigFile string
	Flags      FlagSettings
	// StateDir keeps the plugins' last answers across a restart.
	StateDir string
	TakeOver bool
	// ImpersonateNode reads pods, the Node and ResourceSlices as the node's own user.
	ImpersonateNode bool
	// Pod is the agent's own pod. It is zero outside a pod.
	Pod            kubelet.PodRef
	MetricsAddress string
	DebugSocket    string
	Log            *slog.Logger
}

// Place says where a node's sources are.
type Place struct {
	NodeName string
	// HostRoot holds sys/ and proc/.
	HostRoot string
	Kubelet  podresources.Paths
	// Socket is the PodResources socket.
	Socket string
}

// Agent keeps one node's objects exact.
type Agent struct {
	options  Options
	host     fs.FS
	reporter *reporter.Reporter
	monitor  *debug.Monitor
	wake     *wakeups

	// The sources that run on goroutines of their own.
	node     *kube.Watch[podresources.Node]
	pods     *kube.Watch[kubelet.Pod]
	slices   *kube.Watch[[]kubelet.DeviceLocality]
	hardware *poller[kubelet.Machine]
	config   *poller[podresources.ConfigReading]
	cgroups  *poller[cgroupReading]
	samples  *poller[*kubelet.UsageSample]

	// view is what the loop last concluded, for the debug endpoint and the metrics.
	view atomic.Pointer[view]

	// The rest belongs to the loop.
	kubelet  kubeletReader
	settings settingsReader
	plugins  pluginRunner
	kernel   kernelState
	state    report.State
	report   report.Report
	out      outbox
}

// Run runs an agent until the context ends, and then marks it not ready.
func Run(ctx context.Context, cluster *kube.Client, options Options) error {
	a, err := newAgent(cluster, options)
	if err != nil {
		return err
	}
	stopServing, err := a.monitor.Serve(options.MetricsAddress, options.DebugSocket, options.Log)
	if err != nil {
		return err
	}
	defer stopServing()

	var sources, keepers sync.WaitGroup
	// The reporter outlives the context, for its last write.
	reporting, stopReporting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReporting()
	keepers.Go(func() { a.reporter.CNR.Run(reporting) })
	for _, run := range []func(context.Context){
		a.reporter.NRT.Run, a.reporter.Events.Run, a.node.Run, a.pods.Run, a.slices.Run, a.hardware.run, a.config.run, a.cgroups.run, a.samples.run,
	} {
		sources.Go(func() { run(ctx) })
	}
	options.Log.Info("numascout started", "version", options.Version, "node", options.NodeName)

	a.loop(ctx)

	deadline := time.AfterFunc(stopTimeout, stopReporting)
	defer deadline.Stop()
	if !a.sayStopped(reporting, &keepers) {
		stopReporting()
	}
	a.kubelet.client.Close()
	a.plugins.stop()
	keepers.Wait()
	sources.Wait()
	return nil
}

func newAgent(cluster *kube.Client, options Options) (*Agent, error) {
	a := &Agent{options: options, host: options.hostFS(), wake: newWakeups()}
	a.monitor = debug.NewMonitor(a)
	a.kubelet = newKubeletReader(options.Place)
	a.plugins = pluginRunner{stateDir: options.StateDir, log: options.Log, changed: a.wake.on(causePlugins)}
	a.settings = newSettingsReader(options)
	if err := a.settings.load(); err != nil {
		return nil, err
	}
	a.addPollers(cluster)
	if err := a.hardware.readNow(context.Background()); err != nil {
		return nil, err
	}

	reader := cluster
	if options.ImpersonateNode {
		reader = cluster.AsNode(options.NodeName)
	}
	var errs [4]error
	a.node, errs[0] = podresources.WatchNode(reader, options.NodeName, a.wake.on(causeNode))
	a.pods, errs[1] = podresources.WatchPods(reader, options.NodeName, a.wake.on(causePods))
	a.slices, errs[2] = podresources.WatchSlices(reader, options.NodeName, a.wake.on(causeSlices))
	a.reporter, errs[3] = reporter.New(cluster, reporter.Options{
		NodeName: options.NodeName, TakeOver: options.TakeOver, Log: options.Log,
		Changed: a.wake.on(causeObjects), Wrote: a.monitor.NoteWrite,
	})
	return a, cmp.Or(errs[:]...)
}

func (p Place) hostFS() fs.FS { return os.DirFS(p.HostRoot) }
