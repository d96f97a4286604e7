package agent

import (
	"context"
	"log/slog"
	"sync"

	"github.com/numascout/numascout/internal/plugins"
	"github.com/numascout/numascout/kubelet"
)

// pluginRunner runs a plugin host for as long as the settings name a directory.
type pluginRunner struct {
	stateDir string
	log      *slog.Logger
	changed  func()

	dir      string
	host     *plugins.Host
	cancel   context.CancelFunc
	running  sync.WaitGroup
	snapshot plugins.Snapshot
}

func (p *pluginRunner) apply(ctx context.Context, dir string) {
	if dir == p.dir {
		return
	}
	p.stop()
	if p.dir = dir; dir != "" {
		host := plugins.NewHost(dir, p.stateDir, p.changed, p.log)
		ctx, p.cancel = context.WithCancel(ctx)
		p.host = host
		p.running.Go(func() { host.Run(ctx) })
	}
}

func (p *pluginRunner) stop() {
	if p.host != nil {
		p.cancel()
		p.running.Wait()
		p.host, p.snapshot = nil, plugins.Snapshot{}
	}
}

func (p *pluginRunner) loaded() bool { return p.host == nil || p.host.Snapshot(nil).Loaded }

func (p *pluginRunner) read(priorities map[string]int) {
	if p.host != nil {
		p.snapshot = p.host.Snapshot(priorities)
	}
}

func (p *pluginRunner) conditions() []kubelet.Condition {
	if p.snapshot.Condition.Type == "" {
		return nil
	}
	return []kubelet.Condition{p.snapshot.Condition}
}
