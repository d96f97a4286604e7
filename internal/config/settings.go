// Package config reads the AgentConfiguration file, and says what it means for one node.
package config

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/audit"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/internal/report/usage"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

// The comments on fields are also the descriptions in deploy/config.schema.json.

// Settings is all that can be tuned.
type Settings struct {
	// Objects says which objects the agent publishes.
	Objects Objects `json:"objects"`
	// Fingerprint matches the NodeResourceTopology's pod fingerprint to the scheduler's settings.
	Fingerprint Fingerprint `json:"fingerprint"`
	// KubeletFlags states what the kubelet's command line sets. It is used only where /configz cannot be read.
	KubeletFlags podresources.KubeletFlags `json:"kubeletFlags,omitzero"`
	// Taints says which taints the agent may put on the CustomNodeResource.
	Taints Taints `json:"taints"`
	// Findings tunes the audit.
	Findings Findings `json:"findings"`
	// NodeMetrics puts measured use into the CustomNodeResource.
	NodeMetrics NodeMetrics `json:"nodeMetrics"`
	// DeviceZones gives each device of a resource a zone of the given type, such as nvidia.com/gpu: GPU.
	DeviceZones map[kubelet.Resource]cnr.ZoneType `json:"deviceZones,omitempty"`
	// Plugins lets other programs add to the CustomNodeResource.
	Plugins Plugins `json:"plugins"`
}

// Objects says which objects are published.
type Objects struct {
	// CustomNodeResource is the object that kubectl numa and Katalyst read.
	CustomNodeResource bool `json:"customNodeResource"`
	// NodeResourceTopology is the object that the topology-aware scheduler reads.
	NodeResourceTopology bool `json:"nodeResourceTopology"`
}

// Fingerprint says which pods the fingerprint covers.
type Fingerprint struct {
	// InformerMode must equal cache.informerMode in the scheduler's NodeResourceTopologyMatchArgs.
	InformerMode nrt.InformerMode `json:"informerMode"`
}

// Taints says which taints may be set.
type Taints struct {
	// Stale is numascout.dev/stale, set while the kubelet cannot be read.
	Stale bool `json:"stale"`
	// Drift is numascout.dev/drift, set while cgroups disagree with the kubelet.
	Drift bool `json:"drift"`
}

// Findings tunes the audit.
type Findings struct {
	// RemoteMemoryPercent is the share of a container's memory that may lie off its NUMA nodes.
	RemoteMemoryPercent int `json:"remoteMemoryPercent"`
	// HostLoadPercent is how much of one CPU other tasks may use on a container's exclusive CPUs.
	HostLoadPercent int `json:"hostLoadPercent"`
	// ExpectIsolation makes interrupts and host services on exclusive CPUs a warning, and not a note.
	ExpectIsolation bool `json:"expectIsolation"`
	// Silenced kinds of finding are not looked for.
	Silenced []kubelet.FindingKind `json:"silenced,omitempty"`
}

// NodeMetrics tunes status.nodeMetricStatus.
type NodeMetrics struct {
	// Enabled publishes status.nodeMetricStatus.
	Enabled bool `json:"enabled"`
	// ThresholdPercent is by how much a figure must move to be worth a write.
	ThresholdPercent int `json:"thresholdPercent"`
	// MinInterval is the least time between two such writes, such as 90s or 5m.
	MinInterval metav1.Duration `json:"minInterval"`
}

// Plugins configures the host of reporter plugins.
type Plugins struct {
	// Directory is where plugins put their sockets. While it is empty, the host is off.
	Directory string `json:"directory,omitempty"`
	// Priorities decides, by plugin name, who wins a clash: the highest. The default is 0.
	Priorities map[string]int `json:"priorities,omitempty"`
}

// Defaults returns the settings of an agent without a file.
func Defaults() Settings {
	return Settings{
		Objects:     Objects{CustomNodeResource: true, NodeResourceTopology: true},
		Fingerprint: Fingerprint{InformerMode: nrt.InformerDedicated},
		Taints:      Taints{Stale: true, Drift: true},
		Findings: Findings{
			RemoteMemoryPercent: audit.DefaultRemoteMemoryPercent,
			HostLoadPercent:     audit.DefaultHostLoadPercent,
		},
		NodeMetrics: NodeMetrics{
			ThresholdPercent: usage.DefaultThresholdPercent,
			MinInterval:      metav1.Duration{Duration: usage.DefaultMinInterval},
		},
	}
}

// ForReport returns the settings that report.Build follows.
func (s Settings) ForReport() report.Settings {
	settings := report.Settings{
		CNROff:              !s.Objects.CustomNodeResource,
		NRTOff:              !s.Objects.NodeResourceTopology,
		DeviceZones:         s.DeviceZones,
		InformerMode:        s.Fingerprint.InformerMode,
		RemoteMemoryPercent: s.Findings.RemoteMemoryPercent,
		HostLoadPercent:     s.Findings.HostLoadPercent,
		ExpectIsolation:     s.Findings.ExpectIsolation,
		Silenced:            s.Findings.Silenced,
		NodeMetrics: report.NodeMetricsSettings{
			Enabled:          s.NodeMetrics.Enabled,
			ThresholdPercent: s.NodeMetrics.ThresholdPercent,
			MinInterval:      s.NodeMetrics.MinInterval.Duration,
		},
	}
	if !s.Taints.Stale {
		settings.Untainted = append(settings.Untainted, kubelet.TaintStale)
	}
	if !s.Taints.Drift {
		settings.Untainted = append(settings.Untainted, kubelet.TaintDrift)
	}
	return settings
}

// Hash is a short digest of the settings. How the file spells or orders them plays no part.
func (s Settings) Hash() string {
	sum := sha256.Sum256(plainjson.Encode(s.normalized()))
	return hex.EncodeToString(sum[:6])
}

// normalized returns a deep copy in a fixed order. A resource mapped to nothing is dropped: that
// is how an override takes back an entry of the base.
func (s Settings) normalized() Settings {
	s.Findings.Silenced = slices.Compact(slices.Sorted(slices.Values(s.Findings.Silenced)))
	s.Plugins.Priorities = maps.Clone(s.Plugins.Priorities)
	s.KubeletFlags = s.KubeletFlags.Clone()
	s.DeviceZones = maps.Clone(s.DeviceZones)
	maps.DeleteFunc(s.DeviceZones, func(_ kubelet.Resource, zoneType cnr.ZoneType) bool { return zoneType == "" })
	return s
}
