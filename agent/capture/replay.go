package capture

import (
	"io/fs"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/cgroup"
	"github.com/numascout/numascout/machine"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/topology"
)

// Replay returns what the agent concludes from a capture.
func Replay(capture fs.FS, now time.Time) (topology.Report, error) {
	seen, err := Observe(capture)
	if err != nil {
		return topology.Report{}, err
	}
	_, report := topology.Build(topology.State{}, seen, now)
	return report, nil
}

// Observe reads a capture as the agent reads a live node.
func Observe(capture fs.FS) (seen topology.Observation, err error) {
	if seen.Machine, err = machine.Read(capture); err != nil {
		return seen, err
	}
	kubelet, err := podresources.ReadRecording(capture)
	if err != nil {
		return seen, err
	}
	if seen.Answers = kubelet.Answers(); seen.Answers == nil {
		seen.AnswersProblem = "the capture has no answers of a kubelet"
	}
	seen.Checkpoints, seen.Config = kubelet.Checkpoints, kubelet.Config.KubeletConfig
	seen.Pods, seen.PodsSynced = kubelet.Pods, kubelet.Pods != nil
	if node := kubelet.Node; node != nil {
		seen.NodeName, seen.Config.Settings.Version = node.Name, node.KubeletVersion
	}
	if uids, err := cgroup.NewReader(capture).Pods(); err == nil {
		seen.PodCgroups = sets.New(uids...)
	}
	return seen, nil
}
