package agent

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/numascout/numascout/cgroup"
	"github.com/numascout/numascout/internal/config"
	"github.com/numascout/numascout/internal/debug"
	"github.com/numascout/numascout/internal/kube"
	"github.com/numascout/numascout/internal/machine"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/podresources"
)

const (
	hardwareInterval = time.Minute
	// cgroupInterval leaves a second of the 5 s within which a lasting finding is published.
	cgroupInterval = 4 * time.Second
	sampleInterval = 10 * time.Second
)

type cgroupReading struct {
	cgroups *kubelet.Cgroups
	// folders is where pods' cgroups come and go.
	folders []string
}

func (a *Agent) addPollers(cluster *kube.Client) {
	a.hardware = newPoller(a.wake.on(causeHardware), func(context.Context) (kubelet.Machine, time.Duration, error) {
		hardware, err := machine.Read(a.host)
		hardware.ResourceControl = a.options.resourceControl()
		return hardware, hardwareInterval, a.counted(debug.SourceHardware, err)
	})

	var retries configzRetries
	a.config = newPoller(a.wake.on(causeConfig), func(ctx context.Context) (podresources.ConfigReading, time.Duration, error) {
		fresh := podresources.ReadConfig(ctx, a.options.Kubelet, cluster.Config, a.ownNode())
		if fresh.Source != kubelet.FromConfigz {
			a.monitor.NoteError(debug.SourceConfigz)
		}
		reading, delay := retries.after(a.config.get().value, fresh, time.Now())
		return reading, delay, nil
	})

	reader := cgroup.NewReader(a.host)
	a.cgroups = newPoller(a.wake.on(causeCgroups), func(context.Context) (read cgroupReading, _ time.Duration, err error) {
		reader.SetPods(a.pods.Snapshot().Items)
		read.cgroups, err = reader.Read()
		for _, folder := range reader.WatchPaths() {
			read.folders = append(read.folders, filepath.Join(a.options.HostRoot, folder))
		}
		return read, cgroupInterval, a.counted(debug.SourceCgroups, err)
	})
	a.cgroups.kick()

	a.samples = newPoller(a.wake.on(causeUsage), func(context.Context) (*kubelet.UsageSample, time.Duration, error) {
		sample, _ := reader.Sample(time.Now()) // its error is Read's, and the host's counters come anyway
		return sample, sampleInterval, nil
	})
}

func (a *Agent) counted(source string, err error) error {
	if err != nil {
		a.monitor.NoteError(source)
	}
	return err
}

// kubeletConfig returns the kubelet's configuration as last read, with the flags that the operator states.
func (a *Agent) kubeletConfig(settings config.Settings) podresources.ConfigReading {
	return a.config.get().value.WithFlags(settings.KubeletFlags)
}

// ownNode returns the Node as last seen, or nil.
func (a *Agent) ownNode() *podresources.Node {
	if nodes := a.node.Snapshot().Items; len(nodes) > 0 {
		return &nodes[0]
	}
	return nil
}

// resourceControl asks the running kernel, and so only where the host root shows that very
// kernel's resctrl or is the running system.
func (p Place) resourceControl() *kubelet.ResourceControl {
	if _, err := os.Stat(filepath.Join(p.HostRoot, "sys", "fs", "resctrl", "info")); err != nil && filepath.Clean(p.HostRoot) != "/" {
		return nil
	}
	return machine.ReadResourceControl()
}
