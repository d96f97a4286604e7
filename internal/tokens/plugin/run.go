// Package plugin is `numascout tokens`, the device plugin that offers a node's tokens to its kubelet.
package plugin

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/notify"
	"github.com/numascout/numascout/internal/tokens"
	"github.com/numascout/numascout/kubelet"
)

// pollInterval is how late a token may follow a GPU that a pod without tokens takes or frees. The kubelet sends no
// notice of that. A pod that has tokens changes nothing in the list.
const pollInterval = time.Second

// Options says which GPUs to follow, and where the kubelet is.
type Options struct {
	NodeName        string
	ImpersonateNode bool
	Machine         kubelet.Machine
	GPUs            tokens.Selector

	DevicePluginDir, PodResourcesSocket string
	// ProbeAddress serves /readyz, unless it is empty.
	ProbeAddress string
	Log          *slog.Logger
}

// Run keeps the kubelet's tokens in step with the free GPUs until the context ends.
func Run(ctx context.Context, client *kube.Client, options Options) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// A kubelet that starts refuses a pod whose container is not running unless its tokens are back, so we register at once.
	files := notify.New(func(path string) bool { return filepath.Base(path) == kubeletSocketName })
	defer files.Close()
	cluster, err := newCluster(client, options, files.Events.Send)
	if err != nil {
		return err
	}
	background.Go(func() { cluster.slices.Run(ctx) })
	background.Go(func() { cluster.rules.Run(ctx) })

	var ready atomic.Bool
	if options.ProbeAddress != "" {
		listener, err := net.Listen("tcp", options.ProbeAddress)
		if err != nil {
			return fmt.Errorf("serving the probe: %w; choose another --probe-address", err)
		}
		server := &http.Server{Handler: readiness(&ready), ReadHeaderTimeout: 10 * time.Second}
		defer server.Close()
		background.Go(func() { _ = server.Serve(listener) }) // It ends only when it is closed.
	}

	reconciler := newReconciler(cluster, options, files.Events.Send)
	defer reconciler.close()
	for lastProblem := ""; ; {
		_ = files.Watch(options.DevicePluginDir) // Without inotify, the poll finds a new kubelet.
		// Every start waits for the API server's first answers, so that is no cause for a warning.
		isStarting := !cluster.slices.Snapshot().Tried() || !cluster.rules.Snapshot().Tried()
		err := reconciler.reconcile(ctx)
		ready.Store(err == nil)
		if err == nil && lastProblem != "" {
			lastProblem = ""
			options.Log.Info("the tokens match the free GPUs again")
		} else if err != nil && err.Error() != lastProblem && !isStarting && ctx.Err() == nil {
			lastProblem = err.Error()
			options.Log.Warn("the tokens may not match the free GPUs, so pods may get remote GPUs or wait", "problem", lastProblem)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-files.Events:
		case <-time.After(pollInterval):
		}
	}
}

// readiness keeps a rolling update from stopping the old plugin before the kubelet has the new one.
func readiness(ready *atomic.Bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "the tokens may not match the free GPUs: see the log", http.StatusServiceUnavailable)
		}
	})
	return mux
}
