package debug

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/numascout/numascout/reporter"
)

const rememberedWrites = 64

// Monitor collects what happens in an agent, and serves it.
type Monitor struct {
	agent   Agent
	started time.Time
	metrics *metrics

	mu     sync.Mutex
	writes []reporter.Write
	// changed is closed, and replaced, at each change.
	changed chan struct{}
}

// NewMonitor returns a Monitor that serves nothing yet.
func NewMonitor(agent Agent) *Monitor {
	m := &Monitor{agent: agent, started: time.Now(), changed: make(chan struct{})}
	m.metrics = newMetrics(agent, m.started)
	return m
}

// NoteChange wakes the clients that watch.
func (m *Monitor) NoteChange() {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *Monitor) nextChange() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

// NoteError counts a failed reading of a source.
func (m *Monitor) NoteError(source string) { m.metrics.errors.WithLabelValues(source).Inc() }

// NoteWrite records a write to the API server.
func (m *Monitor) NoteWrite(write reporter.Write) {
	m.metrics.observe(write)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writes = append(m.writes[max(len(m.writes)+1-rememberedWrites, 0):], write)
}

func (m *Monitor) recentWrites() []reporter.Write {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.writes)
}

// Serve starts the HTTP and gRPC servers. An empty address or socket leaves that one off.
func (m *Monitor) Serve(address, socket string, log *slog.Logger) (stop func(), err error) {
	stopHTTP := func() {}
	stopGRPC := func() {}
	if address != "" {
		stopHTTP, err = m.serveHTTP(address, log)
		if err != nil {
			return nil, err
		}
	}
	if socket != "" {
		// The objects matter more than the means to debug them.
		if stop, err := m.serveGRPC(socket); err != nil {
			log.Warn("numascout status will not work", "error", err)
		} else {
			stopGRPC = stop
		}
	}
	return func() { stopHTTP(); stopGRPC() }, nil
}
