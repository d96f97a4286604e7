package capture

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/cgroup"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/machine"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/ledger"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

const notesFile = "state.json"

// Snapshot is the latest reading of every source. The running agent, `numascout show` and
// ReadSnapshot each fill one in, and Observe turns it into the input of report.Build.
type Snapshot struct {
	// Host holds sys/ and maybe proc/.
	Host    fs.FS
	Machine kubelet.Machine
	Kubelet podresources.Recording
	// PodResources is the decoded form of the kubelet's replies in Kubelet.
	PodResources *kubelet.PodResources
	Kernel       *report.Kernel
	Sample       *hoststate.UsageSample
	// Stored is not archived, because the agent's State has all that was taken from it.
	Stored report.Stored
	Notes  Notes
}

// Notes is what a capture holds beside the node's own files.
type Notes struct {
	PodResourcesProblem string                   `json:"answersProblem,omitempty"`
	ConfigProblem       string                   `json:"configProblem,omitempty"`
	MirrorProblem       string                   `json:"mirrorProblem,omitempty"`
	ReadTimes           ledger.ReadTimes         `json:"readTimes,omitzero"`
	ResourceControl     *kubelet.ResourceControl `json:"resourceControl,omitempty"`
	UnhealthyDevices    kubelet.Amounts          `json:"unhealthyDevices,omitempty"`
	SliceDevices        []kubelet.SliceDevice    `json:"sliceDevices,omitempty"`
	// PodsOutdated is set if the pods are those last seen by a watch that is no longer current.
	PodsOutdated bool `json:"podsOutdated,omitempty"`
	// Agent is zero unless the snapshot is a running agent's.
	Agent AgentNotes `json:"agent,omitzero"`
}

// AgentNotes is what only a running agent knows.
type AgentNotes struct {
	report.Settings
	Pod      kubelet.PodRef `json:"pod,omitzero"`
	Stopping bool           `json:"-"`
	Plugins  report.Plugins `json:"plugins,omitzero"`

	// Time and State are those of the agent's last Build. SetState fills them in.
	Time  time.Time    `json:"time"`
	State report.State `json:"state"`
	// Counted is State.Ledger.Counted, which the ledger does not encode.
	Counted []string `json:"counted,omitempty"`
	// Kernel is the agent's own last reading. The archive's cgroup files were read later.
	Kernel *report.Kernel `json:"kernel,omitempty"`
}

// SetState records the agent's last Build, from which a replay continues.
func (s *Snapshot) SetState(state report.State, built time.Time) {
	s.Notes.Agent.Time = built
	s.Notes.Agent.State = state
	s.Notes.Agent.Counted = sets.List(state.Ledger.Counted)
	s.Notes.Agent.Kernel = s.Kernel
}

func (s Snapshot) hasState() bool { return !s.Notes.Agent.Time.IsZero() }

// Observe returns the snapshot as the input of report.Build. It does no I/O.
func (s Snapshot) Observe() report.Observation {
	seen := report.Observation{
		Agent:               s.Notes.Agent.Pod,
		Stopping:            s.Notes.Agent.Stopping,
		Settings:            s.Notes.Agent.Settings,
		Machine:             s.Machine,
		PodResources:        s.PodResources,
		PodResourcesProblem: cmp.Or(s.Notes.PodResourcesProblem, "the capture has no answers of a kubelet"),
		Checkpoints:         s.Kubelet.Checkpoints,
		ReadTimes:           s.Notes.ReadTimes,
		MirrorProblem:       s.Notes.MirrorProblem,
		Config:              s.Kubelet.Config.ObservedConfig,
		Setup:               s.Kubelet.Config.Setup,
		Pods:                s.Kubelet.Pods,
		PodsSynced:          s.Kubelet.Pods != nil && !s.Notes.PodsOutdated,
		UnhealthyDevices:    s.Notes.UnhealthyDevices,
		SliceDevices:        s.Notes.SliceDevices,
		Kernel:              s.Kernel,
		Sample:              s.Sample,
		Plugins:             s.Notes.Agent.Plugins,
		Stored:              s.Stored,
	}
	seen.Machine.ResourceControl = s.Notes.ResourceControl
	seen.Config.Problem = cmp.Or(s.Notes.ConfigProblem, seen.Config.Problem)
	if node := s.Kubelet.Node; node != nil {
		seen.NodeName = node.Name
		seen.Config.Config.Version = node.KubeletVersion
	}
	if s.Kernel != nil && s.Kernel.Cgroups != nil {
		seen.PodCgroups = sets.KeySet(s.Kernel.Cgroups.Pods)
	}
	return seen
}

// Report returns what the agent concludes from the snapshot. An agent's capture is replayed at the
// time of that agent's last Build, and from its State.
func (s Snapshot) Report(now time.Time) report.Report {
	seen := s.Observe()
	agent := s.Notes.Agent
	if s.hasState() {
		now = agent.Time
		agent.State.Ledger.Counted = sets.New(agent.Counted...)
		// Format 1 lacks the agent's reading and its usage, so its findings stand as they are.
		seen.Kernel = agent.Kernel
	}
	_, built := report.Build(agent.State, seen, now)
	return built
}

// ReadSnapshot reads an open capture.
func ReadSnapshot(capture fs.FS, now time.Time) (Snapshot, error) {
	recording, err := podresources.ReadRecording(capture)
	if err != nil {
		return Snapshot{}, err
	}
	notes, err := readNotes(capture)
	if err != nil {
		return Snapshot{}, err
	}
	hardware, err := machine.Read(capture)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{
		Host:         capture,
		Machine:      hardware,
		Kubelet:      recording,
		PodResources: recording.Answers(),
		Kernel:       notes.Agent.Kernel,
		Notes:        notes,
	}
	if snapshot.Kernel == nil {
		snapshot.ReadKernel(now)
	}
	if snapshot.hasState() {
		snapshot.Sample = nil // The State has the usage that the agent measured.
	}
	return snapshot, nil
}

// ReadKernel reads the host's cgroups and counters, as a single reading that no other follows.
func (s *Snapshot) ReadKernel(now time.Time) {
	reader := cgroup.NewReader(s.Host)
	cgroups, err := reader.Read()
	s.Kernel = &report.Kernel{Cgroups: cgroups, Host: reader.Host(), Single: true}
	if err != nil {
		s.Kernel = &report.Kernel{Problem: err.Error(), Single: true}
	}
	// Which CPUs are exclusive is not worked out yet, so any of them may be.
	focus := hoststate.Focus{Exclusive: s.Machine.CPUs()}
	// Sample fails only as Read has, and it still returns the host's counters.
	s.Sample, _ = reader.Sample(now, focus)
}

func readNotes(capture fs.FS) (Notes, error) {
	var stored struct {
		Notes
		// Localities is what releases up to 0.2 kept of the ResourceSlices.
		Localities []struct {
			Device kubelet.ClaimedDevice `json:"device"`
			NUMA   kubelet.IDSet         `json:"numa"`
		} `json:"localities"`
	}
	data, err := fs.ReadFile(capture, notesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Notes{}, nil
	}
	if err == nil {
		err = quantity.Unmarshal(data, &stored)
	}
	if err != nil {
		return Notes{}, fmt.Errorf("the capture is damaged: %s: %w; take it again with numascout capture", notesFile, err)
	}
	for _, old := range stored.Localities {
		// No machine has more NUMA nodes, and a range in a damaged file could be far longer than its text.
		if old.NUMA.Size() <= kubelet.MaxNUMANodes {
			location := kubelet.DeviceLocation{NUMA: old.NUMA.List()}
			stored.SliceDevices = append(stored.SliceDevices, kubelet.SliceDevice{Name: old.Device, Location: location})
		}
	}
	return stored.Notes, nil
}

// Replay returns what the agent concludes from a capture.
func Replay(capture fs.FS, now time.Time) (report.Report, error) {
	snapshot, err := ReadSnapshot(capture, now)
	if err != nil {
		return report.Report{}, err
	}
	return snapshot.Report(now), nil
}

// Write writes the snapshot as a capture archive.
func (s Snapshot) Write(w io.Writer) error {
	files, err := s.Kubelet.Export()
	if err != nil {
		return fmt.Errorf("writing the capture: %w", err)
	}
	s.Notes.ConfigProblem = cmp.Or(s.Notes.ConfigProblem, s.Kubelet.Config.Problem)
	files[notesFile], err = json.Marshal(s.Notes)
	if err != nil {
		return fmt.Errorf("writing the capture: %w", err)
	}
	return Write(w, s.Host, files)
}
