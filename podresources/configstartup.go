package podresources

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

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

// beforeDropIns is for a kubelet that has a directory of drop-ins, even an empty one.
func (f configFile) beforeDropIns() configFile {
	f.GeneralSettings = f.BeforeDropIns()
	f.ReservedMemory = kubelet.InUsualSpelling(f.ReservedMemory)
	return f
}

// whyUndecodable is empty unless the error is one of decoding. Its text may be published, so it has nothing of the
// file's but the name of a field.
func whyUndecodable(err error) string {
	var wrongType *json.UnmarshalTypeError
	switch {
	case !errors.Is(err, ErrUnparsed):
		return ""
	case errors.As(err, &wrongType) && wrongType.Field != "":
		return fmt.Sprintf("a value of the wrong type in %.60q", wrongType.Field)
	default:
		return "a file that does not parse"
	}
}

// atNextStart takes the results of reading the kubelet's files. It keeps the news that they cannot be decoded.
func atNextStart(file *configFile, err error) *configFile {
	if why := whyUndecodable(err); file == nil && why != "" {
		return &configFile{DropInsUnread: true, Undecodable: why}
	}
	return file
}

// startup returns what the kubelet would start with. It is nil if that cannot be told from the files.
func (f *configFile) startup() *kubelet.StartupConfig {
	switch {
	case f != nil && f.Undecodable != "":
		return &kubelet.StartupConfig{Undecodable: f.Undecodable}
	case f == nil || f.DropInsUnread:
		return nil
	}
	return &kubelet.StartupConfig{
		Config:   f.observed(kubelet.FromFile).Config,
		Settings: kubelet.Settings{ResourceSettings: f.resourceSettings(), GeneralSettings: f.GeneralSettings},
	}
}

func (f *configFile) resourceSettings() kubelet.ResourceSettings {
	return kubelet.ResourceSettings{
		CPUManagerPolicy:             f.CPUManagerPolicy,
		CPUManagerPolicyOptions:      f.CPUManagerPolicyOptions,
		MemoryManagerPolicy:          f.MemoryManagerPolicy,
		TopologyManagerPolicy:        f.TopologyManagerPolicy,
		TopologyManagerScope:         f.TopologyManagerScope,
		TopologyManagerPolicyOptions: f.TopologyManagerPolicyOptions,
		ReservedSystemCPUs:           f.ReservedSystemCPUs,
		ReservedMemory:               f.ReservedMemory,
		KubeReserved:                 f.KubeReserved,
		SystemReserved:               f.SystemReserved,
		FeatureGates:                 f.FeatureGates,
		AllowedUnsafeSysctls:         f.AllowedUnsafeSysctls,
		EvictionHard:                 f.EvictionHard,
	}
}

// ConfigFiles is one reading of the kubelet's configuration file and drop-ins.
type ConfigFiles struct {
	// merged is nil if they cannot be read.
	merged *configFile
}

// ReadConfigFiles reads the files alone. ReadConfig says what keeps them from being read.
func ReadConfigFiles(paths Paths) ConfigFiles {
	return ConfigFiles{atNextStart(readConfigFiles(paths))}
}

// WithFiles returns the reading with a newer reading of the files, which decides only the next start.
func (r ConfigReading) WithFiles(files ConfigFiles) ConfigReading {
	r.onDisk = files.merged
	r.Startup = files.merged.startup()
	r.Setup = r.setup()
	return r
}
