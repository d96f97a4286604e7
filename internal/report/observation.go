package report

import (
	"time"

	nrtapi "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report/ledger"
	"github.com/numascout/numascout/internal/report/nrt"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// Observation is the latest reading of every source. A source that failed leaves a problem, which
// is one line with the cause and the remedy. Nothing that an Observation points to is modified
// afterwards, so a new pointer means a new reading.
type Observation struct {
	NodeName string
	// Agent is the pod that observes. It is zero outside a pod.
	Agent kubelet.PodRef
	// Stopping marks the agent's last observation.
	Stopping bool
	Settings Settings
	Machine  kubelet.Machine

	PodResources        *kubelet.PodResources
	PodResourcesProblem string
	Checkpoints         kubelet.Checkpoints
	// ReadTimes says how old PodResources and Checkpoints may be.
	ReadTimes ledger.ReadTimes
	// MirrorProblem is set while Checkpoints comes from a copy that is no longer kept current.
	MirrorProblem string
	Config        kubelet.ObservedConfig
	Setup         kubelet.EncodedSetup

	Pods []kubelet.Pod
	// PodsSynced is set while Pods is current, so that a pod's absence shows that it has gone.
	PodsSynced   bool
	SliceDevices []kubelet.SliceDevice
	// UnhealthyDevices is from the Node's status, and counts the devices that pods have too.
	UnhealthyDevices kubelet.Amounts

	// PodCgroups has the kubelet UID of every pod with a cgroup. It is nil if kubepods is unreadable.
	PodCgroups sets.Set[string]
	// Kernel is audited once, by the first Build that sees it. Other Builds keep the last findings,
	// so the audit does not delay the publishing of an admission.
	Kernel *Kernel
	// Sample is added to the usage window once, by the first Build that sees it.
	Sample *hoststate.UsageSample

	Plugins Plugins
	Stored  Stored
}

// Kernel is one reading of what the kernel enforces.
type Kernel struct {
	// Cgroups is nil if they cannot be read, and Problem then says why.
	Cgroups *hoststate.Cgroups `json:"cgroups,omitempty"`
	Problem string             `json:"problem,omitempty"`
	// Host is nil in the captures of releases that did not read it.
	Host *hoststate.Host `json:"host,omitempty"`
	// Single marks a reading that no other follows, so findings need not outlast a grace period.
	Single bool `json:"-"`
}

// Plugins is what the reporter plugins have answered. It is zero while they are turned off.
type Plugins struct {
	// Contributions is in merge order.
	Contributions []codec.Contribution `json:"contributions,omitempty"`
	Condition     kubelet.Condition    `json:"condition,omitzero"`
	// Handover is the answers in the form in which an agent that stops leaves them for the next.
	Handover string `json:"-"`
}

// Stored is what an earlier agent left in the API server. It is zero if there is nothing to resume.
type Stored struct {
	// Pending is set until the stored CustomNodeResource has been read. A write before then could
	// lift its taints and forget its findings.
	Pending bool
	// Node is the decoded CustomNodeResource, and NodeMetrics is its nodeMetricStatus.
	Node        *kubelet.Node
	NodeMetrics *cnr.NodeMetricStatus
	// PluginAnswers is the Plugins.Handover of an agent that has stopped.
	PluginAnswers string
	// NRT is needed only until the first complete reading of the kubelet.
	NRT *nrtapi.NodeResourceTopology
}

// Settings is the part of the agent's configuration that Build follows. The zero value means the
// defaults. A capture omits the fields that decide only whether an object is published.
type Settings struct {
	// Undecided is set while overrides await the Node's labels. Nothing is published until then,
	// because the base settings might delete an object that this node keeps.
	Undecided bool `json:"-"`
	CNROff    bool `json:"-"`
	NRTOff    bool `json:"-"`

	// File is set if the settings come from a configuration file.
	File *SettingsFile `json:"configurationFile,omitempty"`
	// Untainted lists the taints that the operator has turned off.
	Untainted           []kubelet.TaintKey                `json:"untainted,omitempty"`
	DeviceZones         map[kubelet.Resource]cnr.ZoneType `json:"deviceZones,omitempty"`
	InformerMode        nrt.InformerMode                  `json:"informerMode,omitempty"`
	RemoteMemoryPercent int                               `json:"remoteMemoryPercent,omitempty"`
	HostLoadPercent     int                               `json:"hostLoadPercent,omitempty"`
	ExpectIsolation     bool                              `json:"expectIsolation,omitempty"`
	Silenced            []kubelet.FindingKind             `json:"silenced,omitempty"`
	NodeMetrics         NodeMetricsSettings               `json:"nodeMetrics,omitzero"`
}

// SettingsFile says why the configuration file is not in force. It is zero if the file is in force.
type SettingsFile struct {
	// Invalid is the error from reading or parsing the file.
	Invalid string `json:"invalid,omitempty"`
	// Tie is the error from choosing between overrides.
	Tie string `json:"tie,omitempty"`
}

// NodeMetricsSettings says whether nodeMetricStatus is published, and how often.
type NodeMetricsSettings struct {
	Enabled          bool          `json:"enabled"`
	ThresholdPercent int           `json:"thresholdPercent"`
	MinInterval      time.Duration `json:"minInterval"`
}
