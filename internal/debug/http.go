package debug

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// stuckAfter is far longer than the loop waits for a kubelet that hangs.
const stuckAfter = time.Minute

func (m *Monitor) serveHTTP(address string, log *slog.Logger) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving metrics: %w; choose another --metrics-address", err)
	}
	log.Info("serving metrics", "address", listener.Addr().String())
	server := &http.Server{
		Handler:      m.handler(),
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second,
		IdleTimeout:  5 * time.Minute,
	}
	go func() { _ = server.Serve(listener) }() // it returns only once closed
	return func() { _ = server.Close() }, nil
}

func (m *Monitor) handler() http.Handler {
	mux := http.NewServeMux()
	// A gzip writer would add a megabyte to the agent to save a few kilobytes.
	mux.Handle(
		"GET /metrics",
		promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 4}),
	)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, m.alive(), "the agent has stopped reading the node, and must be restarted")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, m.agent.Status().Ready, "an object is not published: run numascout status in this container")
	})
	return mux
}

// alive fails only if the loop is stuck: no outage of the kubelet or the API server restarts the agent.
func (m *Monitor) alive() bool {
	return time.Since(cmp.Or(m.agent.Status().LastLoop, m.started)) < stuckAfter
}

func answer(w http.ResponseWriter, ok bool, problem string) {
	if !ok {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
