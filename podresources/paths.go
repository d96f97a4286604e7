package podresources

import (
	"cmp"
	"path/filepath"

	"github.com/numascout/numascout/kubelet"
)

// The names of the kubelet's files, in its own directories and in a capture.
const (
	CPUCheckpointName    = kubelet.CPUCheckpointName
	MemoryCheckpointName = kubelet.MemoryCheckpointName
	DeviceCheckpointName = "kubelet_internal_checkpoint"
)

// SignalNames returns the files in the kubelet's root whose content is of no use, but which it
// writes right after an admission and right before a pod leaves List.
func SignalNames() []string { return []string{"allocated_pods_state", "dra_manager_state"} }

// NoPath, as a Config or a ConfigDir, says that the kubelet runs without that flag.
const NoPath = "none"

// Paths says where the kubelet keeps its files.
type Paths struct {
	Root string
	// DevicePlugins does not follow a changed Root on most distributions.
	DevicePlugins string
	// Config is the kubelet's --config, or NoPath.
	Config string
	// ConfigDir is the kubelet's --config-dir, or NoPath. If it is empty, the drop-ins are taken from
	// the directory that is named as Config with .d added, if that exists.
	ConfigDir string
}

// WithDefaults fills in what is empty with the places below Root.
func (p Paths) WithDefaults() Paths {
	p.DevicePlugins = cmp.Or(p.DevicePlugins, filepath.Join(p.Root, "device-plugins"))
	p.Config = cmp.Or(p.Config, filepath.Join(p.Root, "config.yaml"))
	return p
}

// SocketPath returns the PodResources socket of a kubelet root.
func SocketPath(kubeletRoot string) string {
	return filepath.Join(kubeletRoot, "pod-resources", "kubelet.sock")
}
