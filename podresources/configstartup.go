package podresources

import (
	"cmp"
	"maps"
	"strings"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/kubelet"
)

// The signal of evictionHard that is part of the node's reservation, and its default in
// eviction/defaults_linux.go.
const (
	memorySignal          = "memory.available"
	defaultMemoryEviction = "100Mi"
)

// withEvictionDefault models loadConfigFile in cmd/kubelet/app/server.go, which fills in the default
// before the drop-ins are merged.
func (f configFile) withEvictionDefault() configFile {
	_, isStated := f.EvictionHard[memorySignal]
	if f.EvictionHard == nil || f.MergeDefaultEvictionSettings && !isStated {
		thresholds := map[string]string{memorySignal: defaultMemoryEviction}
		maps.Copy(thresholds, f.EvictionHard)
		f.EvictionHard = thresholds
	}
	return f
}

// startup returns what the kubelet would start with. It is nil if that cannot be told from the files.
func (f *configFile) startup() *kubelet.StartupConfig {
	if f == nil || f.DropInsUnread {
		return nil
	}
	observed := f.observed(kubelet.FromFile)
	if observed.Source == "" {
		return nil
	}
	startup := &kubelet.StartupConfig{Config: observed.Config}
	for _, text := range []string{f.KubeReserved[kubelet.Memory], f.SystemReserved[kubelet.Memory]} {
		amount, err := quantity.Parse(cmp.Or(text, "0"))
		if err != nil {
			return nil
		}
		startup.Reserved += amount.Value()
	}
	// parseThresholdStatement in eviction/helpers.go takes 0% and 100% for no threshold.
	switch threshold := f.EvictionHard[memorySignal]; {
	case threshold == "" || threshold == "0%" || threshold == "100%":
	case strings.HasSuffix(threshold, "%"):
		startup.EvictionIsPercentage = true
	default:
		amount, err := quantity.Parse(threshold)
		if err != nil {
			return nil
		}
		startup.Eviction = amount.Value()
	}
	return startup
}

// ConfigFiles is one reading of the kubelet's configuration file and drop-ins.
type ConfigFiles struct {
	// merged is nil if they cannot be read.
	merged *configFile
}

// ReadConfigFiles reads the files alone. ReadConfig says what keeps them from being read.
func ReadConfigFiles(paths Paths) ConfigFiles {
	merged, _ := readConfigFiles(paths)
	return ConfigFiles{merged}
}

// WithFiles returns the reading with a newer reading of the files, which decides only the next start.
func (r ConfigReading) WithFiles(files ConfigFiles) ConfigReading {
	r.onDisk = files.merged
	r.Startup = files.merged.startup()
	return r
}
