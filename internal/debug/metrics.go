package debug

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/reporter"
)

// The sources whose failed readings are counted, beside each object's failed writes.
const (
	SourceKubelet     = "podresources"
	SourceCheckpoints = "checkpoints"
	SourceConfigz     = "configz"
	SourceCgroups     = "cgroups"
	SourceHardware    = "hardware"
)

// metrics has no per-pod label.
type metrics struct {
	registry       *prometheus.Registry
	writes, errors *prometheus.CounterVec
	latency        *prometheus.HistogramVec
}

func newMetrics(agent Agent, started time.Time) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		writes: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: "numascout_writes_total", Help: "Successful writes to the API server."},
			[]string{"object"},
		),
		errors: prometheus.NewCounterVec(
			prometheus.CounterOpts{
				Name: "numascout_errors_total",
				Help: "Failed readings of a source, and failed writes of an object.",
			},
			[]string{"source"},
		),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "numascout_publish_duration_seconds",
			Help:    "From noticing a change until the API server has stored it.",
			Buckets: prometheus.ExponentialBuckets(0.005, 2, 12),
		}, []string{"object"}),
	}
	// A counter that starts at its first event would hide that event from rate().
	for _, source := range []string{
		SourceKubelet,
		SourceCheckpoints,
		SourceConfigz,
		SourceCgroups,
		SourceHardware,
		cnr.Kind,
		nrt.Kind,
	} {
		m.errors.WithLabelValues(source)
	}
	for _, object := range []string{cnr.Kind, nrt.Kind} {
		m.writes.WithLabelValues(object)
		m.latency.WithLabelValues(object)
	}
	m.registry.MustRegister(
		newStatusCollector(agent, started),
		m.writes,
		m.errors,
		m.latency,
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return m
}

func (m *metrics) observe(write reporter.Write) {
	if write.Err != nil {
		m.errors.WithLabelValues(write.Kind).Inc()
		return
	}
	m.writes.WithLabelValues(write.Kind).Inc()
	if write.Latency > 0 {
		m.latency.WithLabelValues(write.Kind).Observe(write.Latency.Seconds())
	}
}
