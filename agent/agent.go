package agent

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/reporter"
)

// stopTimeout leaves a margin within the 2 s in which the agent exits.
const stopTimeout = 1500 * time.Millisecond

// Options is what the flags say.
type Options struct {
	Version string
	Location
	// Pod is the agent's own pod. It is zero outside a pod.
	Pod kubelet.PodRef
	// ImpersonateNode reads pods, the Node and ResourceSlices as the node's own user.
	ImpersonateNode bool
	// ConfigFile is optional, and Flags overrides what it says.
	ConfigFile string
	Flags      FlagSettings
	// StateDir keeps the plugins' last answers across a restart.
	StateDir       string
	TakeOver       bool
	MetricsAddress string
	DebugSocket    string
	Log            *slog.Logger
}

// Location says where a node's sources are.
type Location struct {
	NodeName string
	// NoPodWatch leaves the API server's pods unread, for an account that may not list them.
	NoPodWatch bool
	// HostRoot holds sys/ and proc/.
	HostRoot string
	Kubelet  podresources.Paths
	// Socket is the PodResources socket.
	Socket string
}

func (l Location) hostFS() fs.FS { return os.DirFS(l.HostRoot) }

// Run runs an agent until the context ends, and then marks it not ready.
func Run(ctx context.Context, cluster *kube.Client, options Options) error {
	inspected := &inspector{options: options}
	monitor := debug.NewMonitor(inspected)
	wake := notify.NewSignal()
	objects, err := reporter.New(cluster, reporter.Options{
		NodeName: options.NodeName,
		TakeOver: options.TakeOver,
		Log:      options.Log,
		Wrote:    monitor.NoteWrite,
		Changed: func() {
			monitor.NoteChange()
			wake.Send()
		},
	})
	if err != nil {
		return err
	}
	sources, err := newSources(environment{
		Options:   options,
		cluster:   cluster,
		objects:   objects,
		wake:      wake,
		noteError: monitor.NoteError,
	})
	if err != nil {
		return err
	}
	output := &publisher{objects: objects, log: options.Log}
	mainLoop := newLoop(sources, wake, newReadings(options), func(current *view) {
		output.publish(current)
		if current.rebuilt {
			monitor.NoteChange()
		}
	})
	inspected.loop = mainLoop
	inspected.objects = objects

	stopServing, err := monitor.Serve(options.MetricsAddress, options.DebugSocket, options.Log)
	if err != nil {
		return err
	}
	defer stopServing()

	// The reconcilers outlive the context, for their last writes.
	lastWrite, abandonLastWrite := context.WithCancel(context.WithoutCancel(ctx))
	defer abandonLastWrite()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { objects.CNR.Run(lastWrite) })
	tasks.Go(func() { objects.NRT.Run(lastWrite) })
	tasks.Go(func() { objects.Events.Run(ctx) })
	for _, each := range sources {
		tasks.Go(func() { each.run(ctx) })
	}
	options.Log.Info("numascout started", "version", options.Version, "node", options.NodeName)

	last := mainLoop.run(ctx)
	defer closeSources(sources)

	if last == nil {
		abandonLastWrite()
		return nil
	}
	time.AfterFunc(stopTimeout, abandonLastWrite)
	output.publishStop(lastWrite, last)
	return nil
}
