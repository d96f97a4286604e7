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

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/cgroup"
	"github.com/numascout/numascout/internal/machine"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/internal/report/usage"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

const notesFile = "state.json"

// Snapshot is one reading of a node. A live node and a capture differ only in where it is read.
type Snapshot struct {
	// Host holds sys/ and maybe proc/.
	Host    fs.FS
	Kubelet podresources.Recording
	Notes   Notes
}

// Notes is what a capture holds beside the node's own files.
type Notes struct {
	AnswersProblem  string                   `json:"answersProblem,omitempty"`
	ConfigProblem   string                   `json:"configProblem,omitempty"`
	ResourceControl *kubelet.ResourceControl `json:"resourceControl,omitempty"`
	Localities      []kubelet.DeviceLocality `json:"localities,omitempty"`
	// Agent is set in a capture from a running agent.
	Agent *AgentNotes `json:"agent,omitempty"`
}

// AgentNotes is what a running agent knew and did at the time.
type AgentNotes struct {
	Time        time.Time                         `json:"time"`
	State       report.State                      `json:"state"`
	Untainted   []kubelet.TaintKey                `json:"untainted,omitempty"`
	DeviceZones map[kubelet.Resource]cnr.ZoneType `json:"deviceZones,omitempty"`
}

// ReadSnapshot reads an open capture.
func ReadSnapshot(capture fs.FS) (snapshot Snapshot, err error) {
	snapshot.Host = capture
	if snapshot.Kubelet, err = podresources.ReadRecording(capture); err != nil {
		return snapshot, err
	}
	notes, err := fs.ReadFile(capture, notesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return snapshot, nil
	} else if err == nil {
		err = json.Unmarshal(notes, &snapshot.Notes)
	}
	if err != nil {
		return snapshot, fmt.Errorf("the capture is damaged: %s: %w; take it again with numascout capture",
			notesFile, err)
	}
	return snapshot, nil
}

// Replay returns what the agent concludes from a capture.
func Replay(capture fs.FS, now time.Time) (report.Report, error) {
	snapshot, err := ReadSnapshot(capture)
	if err != nil {
		return report.Report{}, err
	}
	return snapshot.Report(now)
}

// Report returns what the agent concludes from the snapshot.
func (s Snapshot) Report(now time.Time) (report.Report, error) {
	seen, err := s.observe(now)
	if err != nil {
		return report.Report{}, err
	}
	var state report.State
	if agent := s.Notes.Agent; agent != nil {
		// Its findings stand as they were: they have outlasted a grace that one reading cannot give.
		state, now, seen.Untainted, seen.Kernel = agent.State, agent.Time, agent.Untainted, nil
	}
	_, report := report.Build(state, seen, now)
	return report, nil
}

// observe reads the snapshot as a single reading.
func (s Snapshot) observe(now time.Time) (seen report.Observation, err error) {
	if seen.Machine, err = machine.Read(s.Host); err != nil {
		return seen, err
	}
	seen.Machine.ResourceControl = s.Notes.ResourceControl
	recording := s.Kubelet
	seen.PodResources = recording.Answers()
	seen.PodResourcesProblem = cmp.Or(s.Notes.AnswersProblem, "the capture has no answers of a kubelet")
	seen.Checkpoints, seen.Config = recording.Checkpoints, recording.Config.ObservedConfig
	seen.Config.Problem = cmp.Or(s.Notes.ConfigProblem, seen.Config.Problem)
	seen.Pods, seen.PodsSynced = recording.Pods, recording.Pods != nil
	if node := recording.Node; node != nil {
		seen.NodeName, seen.Config.Config.Version = node.Name, node.KubeletVersion
	}

	reader := cgroup.NewReader(s.Host)
	seen.Kernel = &report.Kernel{Localities: s.Notes.Localities, Single: true}
	if seen.Kernel.Cgroups, err = reader.Read(); err != nil {
		seen.Kernel.Problem = err.Error()
	} else {
		seen.PodCgroups = sets.KeySet(seen.Kernel.Cgroups.Pods)
	}
	sample, _ := reader.Sample(now) // its error is Read's, and the host's counters come anyway
	var window usage.Window
	window.Add(sample, seen.Pods, kubelet.Node{Machine: seen.Machine})
	seen.Kernel.Usage = window.Usage()
	return seen, nil
}

// Write writes the snapshot as a capture archive.
func (s Snapshot) Write(w io.Writer) error {
	files, err := s.Kubelet.Export()
	if err != nil {
		return fmt.Errorf("writing the capture: %w", err)
	}
	s.Notes.ConfigProblem = cmp.Or(s.Notes.ConfigProblem, s.Kubelet.Config.Problem)
	if files[notesFile], err = json.Marshal(s.Notes); err != nil {
		return fmt.Errorf("writing the capture: %w", err)
	}
	return Write(w, s.Host, files)
}
