package agent

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/numascout/numascout/agent/debug"
	"github.com/numascout/numascout/cgroup"
	"github.com/numascout/numascout/kube"
	"github.com/numascout/numascout/machine"
	"github.com/numascout/numascout/podresources"
	"github.com/numascout/numascout/topology/model"
)

const (
	hardwareInterval = time.Minute
	// cgroupInterval leaves a second of the 5 s within which a lasting finding is published.
	cgroupInterval = 4 * time.Second
	sampleInterval = 10 * time.Second

	// A refused /configz costs the API server two reviews, so it is asked less and less often.
	configzFirstRetry, configzTransientRetry, configzLastRetry = 250 * time.Millisecond, time.Second, 37 * time.Second
)

type cgroupReading struct {
	cgroups *model.Cgroups
	// folders is where pods' cgroups come and go.
	folders []string
}

func (a *Agent) addPollers(cluster *kube.Client) {
	a.hardware = newPoller(a.wake.on(causeHardware), func(context.Context) (model.Machine, time.Duration, error) {
		hardware, err := machine.Read(a.host)
		hardware.ResourceControl = a.options.resourceControl()
		return hardware, hardwareInterval, a.counted(debug.SourceHardware, err)
	})

	var retry time.Duration
	a.config = newPoller(a.wake.on(causeConfig), func(ctx context.Context) (podresources.ConfigReading, time.Duration, error) {
		config := podresources.ReadConfig(ctx, a.options.Kubelet, cluster.Config, a.ownNode())
		if config.Source == model.FromConfigz {
			retry = 0
			return config, 0, nil // it changes only when the kubelet restarts
		}
		a.monitor.NoteError(debug.SourceConfigz)
		if retry = min(max(2*retry, configzFirstRetry), configzLastRetry); config.Transient {
			retry = min(retry, configzTransientRetry)
		}
		return config, wait.Jitter(retry, 0.5), nil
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

	a.samples = newPoller(a.wake.on(causeUsage), func(context.Context) (*model.UsageSample, time.Duration, error) {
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

// ownNode returns the Node as last seen, or nil.
func (a *Agent) ownNode() *podresources.Node {
	if nodes := a.node.Snapshot().Items; len(nodes) > 0 {
		return &nodes[0]
	}
	return nil
}

// resourceControl asks the running kernel, and so only where the host root shows that very
// kernel's resctrl or is the running system.
func (p Place) resourceControl() *model.ResourceControl {
	if _, err := os.Stat(filepath.Join(p.HostRoot, "sys", "fs", "resctrl", "info")); err != nil && filepath.Clean(p.HostRoot) != "/" {
		return nil
	}
	return machine.ReadResourceControl()
}
