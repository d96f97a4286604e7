package agent

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/capture"
	"github.com/numascout/numascout/internal/config"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/plugins"
	"github.com/numascout/numascout/internal/report"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

// view is a copy of the loop's state that other goroutines may read. All that it points to is
// never changed, so taking it costs little and nobody can hold up the loop.
type view struct {
	time, lastWhole time.Time
	node            kubelet.Node
	findings        []kubelet.Finding
	state           report.State
	usage           *kubelet.Usage
	kubelet         kubeletReader
	recording       podresources.Recording
	pods            kube.Snapshot[kubelet.Pod]
	watchErr        error
	settings        config.Resolved
	settingsHash    string
	untainted       []kubelet.TaintKey
	plugins         *plugins.Host
}

func (a *Agent) updateView(watchErr error, changed bool) {
	next := &view{
		time: time.Now(), node: a.fullNode(), findings: a.report.Findings, state: a.state, usage: a.kernel.window.Usage(),
		kubelet: a.kubelet, recording: a.kubelet.recording(), pods: a.pods.Snapshot(), watchErr: watchErr,
		settings: a.settings.current, settingsHash: a.settings.hash, untainted: a.settings.untainted(), plugins: a.plugins.host,
	}
	last := a.view.Load()
	if a.report.Complete {
		next.lastWhole = a.kubelet.answered
	} else if last != nil {
		next.lastWhole = last.lastWhole
	}
	a.view.Store(next)
	if watchErr != nil && (last == nil || last.watchErr == nil) {
		a.options.Log.Warn(watchErr.Error())
	}
	if changed {
		a.monitor.NoteChange()
	}
}

// Capture writes a capture of what the agent last read, with its State.
func (a *Agent) Capture(w io.Writer) error {
	v := a.view.Load()
	if v == nil {
		return errors.New("the agent has not read the node yet: try again in a moment")
	}
	snapshot := capture.Snapshot{Host: a.host, Kubelet: v.recording, Notes: capture.Notes{
		AnswersProblem: v.kubelet.problem, ResourceControl: v.node.Machine.ResourceControl, Localities: slices.Concat(a.slices.Snapshot().Items...),
		Agent: &capture.AgentNotes{Time: v.time, State: v.state, Untainted: v.untainted, DeviceZones: v.settings.Settings.DeviceZones},
	}}
	snapshot.Kubelet.Config = a.kubeletConfig(v.settings.Settings)
	snapshot.Kubelet.Node = &podresources.Node{Name: v.node.Name, KubeletVersion: v.node.Config.Version}
	if v.pods.Synced {
		snapshot.Kubelet.Pods = v.pods.Items
	}
	return snapshot.Write(w)
}
