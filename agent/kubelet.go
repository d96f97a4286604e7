package agent

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

// kubeletReader reads the two sources that an admission changes. It runs in the loop itself.
type kubeletReader struct {
	client      *podresources.Client
	files       *podresources.CheckpointReader
	connections int64

	// answers is nil while the calls fail, and problem then says why.
	answers     *kubelet.PodResources
	problem     string
	checkpoints kubelet.Checkpoints
	// answered and checkpointed are the times of the last successes.
	answered, checkpointed time.Time
}

func newKubeletReader(place Place) kubeletReader {
	return kubeletReader{client: podresources.NewClient(place.Socket), files: podresources.NewCheckpointReader(place.Kubelet, podresources.OpenOnHost)}
}

// read reports whether anything differs from the last reading, and whether the kubelet may have
// restarted since.
func (k *kubeletReader) read(ctx context.Context) (changed, restarted bool) {
	answers, err := k.client.Read(ctx)
	// Read second, the checkpoints have all that List shows.
	checkpoints, problem, now := k.files.Read(), "", time.Now()
	if err != nil {
		problem = err.Error()
	} else {
		// A kubelet that was down when the agent started has started since, too.
		restarted = k.client.Connections() != k.connections && (k.connections > 0 || k.problem != "")
		k.answered, k.connections = now, k.client.Connections()
	}
	if checkpoints.Problem == "" {
		k.checkpointed = now
	}
	changed = answers != k.answers || problem != k.problem || checkpoints != k.checkpoints
	k.answers, k.problem, k.checkpoints = answers, problem, checkpoints
	return changed, restarted
}

// recording returns the last reading in the form that a capture takes.
func (k *kubeletReader) recording() podresources.Recording {
	recording := podresources.Recording{Checkpoints: k.checkpoints, Contents: k.files.Contents()}
	if k.answers != nil {
		recording.List, recording.Offer = k.client.Replies()
	}
	return recording
}

// signalsChange reports whether a change to the file may mean that the kubelet's answers differ.
func (p Place) signalsChange(path string) bool {
	switch name := filepath.Base(path); name {
	case podresources.CPUCheckpointName, podresources.MemoryCheckpointName, podresources.DeviceCheckpointName, filepath.Base(p.Socket):
		return true
	default:
		isPodCgroup := strings.Contains(name, "pod") && strings.HasPrefix(path, filepath.Join(p.HostRoot, "sys"))
		return isPodCgroup || slices.Contains(podresources.SignalNames(), name)
	}
}
