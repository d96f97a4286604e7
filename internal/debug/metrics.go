package debug

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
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

// metrics has no per-pod label. The gauges are read from the agent at each scrape.
type metrics struct {
	agent          Agent
	started        time.Time
	registry       *prometheus.Registry
	writes, errors *prometheus.CounterVec
	latency        *prometheus.HistogramVec

	capacity, allocatable, allocated, condition, age, findings, pluginUp, cpu, memory *prometheus.Desc
}

func newMetrics(agent Agent, started time.Time) *metrics {
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("numascout_"+name, help, labels, nil)
	}
	m := &metrics{
		agent:    agent,
		started:  started,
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
		capacity: gauge("capacity", "The hardware, in CPUs, bytes or devices.", "numa", "resource"),
		allocatable: gauge(
			"allocatable",
			"What the kubelet could hand out, before any allocation.",
			"numa",
			"resource",
		),
		allocated: gauge(
			"allocated",
			"What pods hold. Absent where the kubelet does not track the resource.",
			"numa",
			"resource",
		),
		condition: gauge("condition", "1 for the status that a condition has, else 0.", "type", "status"),
		age: gauge(
			"last_whole_reading_age_seconds",
			"Time since the last complete reading of the kubelet, or since the agent started.",
		),
		findings: gauge("findings", "Current findings of the audit.", "kind", "severity"),
		pluginUp: gauge("plugin_up", "1 for a reporter plugin that works, 0 for one that is set aside.", "plugin"),
		cpu: gauge(
			"cpu_usage_cores",
			`Mean CPU use over a minute. The totals are numa="all" and group="node".`,
			"numa",
			"group",
		),
		memory: gauge(
			"memory_usage_bytes",
			`95th percentile of memory use over a minute. The totals are numa="all" and group="node".`,
			"numa",
			"group",
		),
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
	m.writes.WithLabelValues(cnr.Kind)
	m.writes.WithLabelValues(nrt.Kind)
	m.registry.MustRegister(
		m,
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

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		m.capacity,
		m.allocatable,
		m.allocated,
		m.condition,
		m.age,
		m.findings,
		m.pluginUp,
		m.cpu,
		m.memory,
	} {
		out <- desc
	}
}

// scrape is one run of Collect.
type scrape struct {
	*metrics
	out chan<- prometheus.Metric
}

func (s scrape) set(desc *prometheus.Desc, value float64, labels ...string) {
	// A name that is not UTF-8 loses its own series, and no other.
	if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
		s.out <- metric
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	s := scrape{m, out}
	status := m.agent.Status()
	s.set(m.age, time.Since(cmp.Or(status.LastComplete, m.started)).Seconds())
	totals, unplaced := status.Node.ZoneTotals()
	for _, total := range totals {
		s.zone(status.Node, strconv.Itoa(total.NUMA), total)
	}
	s.zone(status.Node, "none", unplaced)
	for _, condition := range status.Node.Conditions {
		for _, value := range []kubelet.Status{kubelet.True, kubelet.False, kubelet.Unknown} {
			s.set(m.condition, oneIf(condition.Status == value), string(condition.Type), string(value))
		}
	}
	s.countFindings(status.Node.Findings)
	for _, plugin := range status.Plugins {
		s.set(m.pluginUp, oneIf(plugin.Working), plugin.Name)
	}
	if status.Usage != nil {
		s.use("node", status.Usage.Node)
		for _, group := range status.Usage.Groups {
			s.use(strings.TrimSuffix(group.Level, "_cores"), group.Use)
		}
	}
}

func (s scrape) zone(node kubelet.Node, numa string, total kubelet.ZoneTotals) {
	for resource, amount := range total.Capacity {
		s.set(s.capacity, float64(amount), numa, string(resource))
	}
	for resource, amount := range total.Allocatable {
		s.set(s.allocatable, float64(amount), numa, string(resource))
		if node.Tracks(resource) {
			s.set(s.allocated, float64(total.Allocated(resource)), numa, string(resource))
		}
	}
}

func (s scrape) countFindings(findings []kubelet.Finding) {
	for _, kind := range audit.Kinds() {
		counts := map[kubelet.Severity]float64{}
		for _, finding := range findings {
			counts[finding.Severity] += oneIf(finding.Kind == kind)
		}
		for _, severity := range []kubelet.Severity{
			kubelet.SeverityError,
			kubelet.SeverityWarning,
			kubelet.SeverityNote,
		} {
			s.set(s.findings, counts[severity], string(kind), string(severity))
		}
	}
}

func (s scrape) use(group string, use hoststate.Use) {
	load := func(numa string, load hoststate.Load) {
		if load.MilliCPU != nil {
			s.set(s.cpu, float64(load.MilliCPU.Mean)/1000, numa, group)
		}
		if load.Memory != nil {
			s.set(s.memory, float64(load.Memory.P95), numa, group)
		}
	}
	load("all", use.Total)
	for id, each := range use.NUMA {
		load(strconv.Itoa(id), each)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
