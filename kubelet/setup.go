package kubelet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	logsapi "k8s.io/component-base/logs/api/v1"
	tracingapi "k8s.io/component-base/tracing/api/v1"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/plainjson"
)

// Setup is what the kubelet runs with, as far as it takes to say what a change of its configuration would do.
type Setup struct {
	// Settings includes what flags set. Its evictionHard is what is in force, so one that is absent has no default.
	Settings Settings `json:"settings"`
	// FromFlags is the fields that the kubelet does not take from its files, and FromDropIns those that a drop-in sets.
	FromFlags   []Field `json:"fromFlags,omitempty"`
	FromDropIns []Field `json:"fromDropIns,omitempty"`
	// Digests is what the files say in the UnmodelledFields, or what the kubelet says if they cannot be read.
	Digests Digests `json:"digests,omitempty"`
	// FlagsUnknown is set if flags may set further fields than FromFlags.
	FlagsUnknown bool `json:"flagsUnknown,omitempty"`
	// FilesOnly is set if the kubelet itself could not be asked.
	FilesOnly bool `json:"filesOnly,omitempty"`
}

// EncodedSetup is a Setup as JSON. It stays encoded, since the nodes of a pool have the same one and few readers need it.
type EncodedSetup string

// maxSetupBytes is many times what the longest real list of feature gates takes.
const maxSetupBytes = 16 << 10

// Encode returns nothing for a setup that is too large to publish.
func (s Setup) Encode() EncodedSetup {
	text := plainjson.Encode(s)
	if len(text) > maxSetupBytes {
		return ""
	}
	return EncodedSetup(text)
}

// Decode is for text that anybody may have written.
func (e EncodedSetup) Decode() (setup Setup, err error) {
	if len(e) > maxSetupBytes {
		return setup, fmt.Errorf("it is over %d KiB", maxSetupBytes>>10)
	}
	err = quantity.Unmarshal([]byte(e), &setup)
	return setup, err
}

// Kernel is what of the host, beside its hardware, can keep a kubelet from starting.
type Kernel struct {
	CgroupV1 bool `json:"cgroupV1,omitempty"`
	SwapIsOn bool `json:"swapIsOn,omitempty"`
}

// SetupFromFiles is for a kubelet that cannot be asked.
func SetupFromFiles(files Settings) Setup {
	return Setup{Settings: files.essentials(), FilesOnly: true}
}

// SetupFromConfigz takes the kubelet's own answer, and what its files say, which is nil if they cannot be read.
func SetupFromConfigz(running Settings, files *Settings) Setup {
	stated := ptr.Deref(files, Settings{})
	// No flag sets these, and their defaults depend on other fields. So only the files show which of them were stated.
	running.CrashLoopBackOff = stated.CrashLoopBackOff
	running.ImagePullCredentialsVerificationPolicy = stated.ImagePullCredentialsVerificationPolicy
	running.SerializeImagePulls = stated.SerializeImagePulls
	running.SingleProcessOOMKill = stated.SingleProcessOOMKill
	if running.ReservedSystemCPUs != "" {
		// The kubelet writes the number of those CPUs over the amounts that it was given (run in cmd/kubelet/app/server.go).
		running.KubeReserved = withCPUOf(running.KubeReserved, stated.KubeReserved)
		running.SystemReserved = withCPUOf(running.SystemReserved, stated.SystemReserved)
	}
	setup := Setup{Settings: running.essentials(), FlagsUnknown: files == nil}
	if files != nil {
		setup.FromFlags = running.FieldsDifferingFrom(stated)
	}
	return setup
}

func withCPUOf(amounts, source map[Resource]string) map[Resource]string {
	changed := map[Resource]string{}
	maps.Copy(changed, amounts)
	delete(changed, CPU)
	if text, isStated := source[CPU]; isStated {
		changed[CPU] = text
	}
	return changed
}

// FieldsDifferingFrom returns the fields that a Setup has and in which the settings differ. Each is at the top level,
// but for the feature gates, which a flag sets one by one.
func (s Settings) FieldsDifferingFrom(other Settings) (fields []Field) {
	own, others := s.comparedFields(), other.comparedFields()
	for _, key := range keysOfBoth(own, others) {
		if !bytes.Equal(own[key], others[key]) {
			fields = append(fields, Field{key})
		}
	}
	for _, gate := range keysOfBoth(s.FeatureGates, other.FeatureGates) {
		on, isStated := s.FeatureGates[gate]
		if otherOn, otherIsStated := other.FeatureGates[gate]; on != otherOn || isStated != otherIsStated {
			fields = append(fields, Field{featureGatesKey, gate})
		}
	}
	return fields
}

func (s Settings) comparedFields() (fields map[string]json.RawMessage) {
	s = s.essentials()
	s.FeatureGates = nil
	// The agent fills in no default but that for memory as it reads the files.
	delete(s.EvictionHard, nodeFSSignal)
	_ = json.Unmarshal(plainjson.Encode(s), &fields) // It is an object.
	return fields
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// essentials leaves out the values that are defaults, and the fields that a running kubelet has shown to be valid
// whatever else changes.
func (s Settings) essentials() Settings {
	resources := s.ResourceSettings
	resources.CPUManagerPolicy = unlessEqual(s.CPUManagerPolicy, "none")
	resources.MemoryManagerPolicy = unlessEqual(s.MemoryManagerPolicy, "None")
	resources.TopologyManagerPolicy = unlessEqual(s.TopologyManagerPolicy, PolicyNone)
	resources.TopologyManagerScope = unlessEqual(s.TopologyManagerScope, ScopeContainer)
	resources.ReservedMemory = InUsualSpelling(s.ReservedMemory)
	resources.EvictionHard = maps.Clone(s.EvictionHard)
	maps.DeleteFunc(resources.EvictionHard, func(signal, _ string) bool { return signal != memorySignal && signal != nodeFSSignal })
	return Settings{ResourceSettings: resources, GeneralSettings: s.essentialGeneralSettings()}
}

// essentialGeneralSettings keeps the fields that decide what is allocatable, and those that some rule reads together
// with another field or with a feature gate.
func (s GeneralSettings) essentialGeneralSettings() GeneralSettings {
	kept := GeneralSettings{
		EvictionSoft:            s.EvictionSoft,
		EvictionSoftGracePeriod: s.EvictionSoftGracePeriod,
		KubeReservedCgroup:      s.KubeReservedCgroup,
		SystemReservedCgroup:    s.SystemReservedCgroup,

		CgroupsPerQOS:           unlessPointsTo(s.CgroupsPerQOS, true),
		CgroupRoot:              s.CgroupRoot,
		SystemCgroups:           s.SystemCgroups,
		FailCgroupV1:            unlessPointsTo(s.FailCgroupV1, true),
		SingleProcessOOMKill:    s.SingleProcessOOMKill,
		FailSwapOn:              unlessPointsTo(s.FailSwapOn, true),
		MemorySwap:              s.MemorySwap,
		MemoryThrottlingFactor:  unlessPointsTo(s.MemoryThrottlingFactor, formerThrottlingFactor),
		MemoryReservationPolicy: unlessEqual(s.MemoryReservationPolicy, "None"),

		MaxPods:                          unlessEqual(s.MaxPods, DefaultMaxPods),
		PodsPerCore:                      s.PodsPerCore,
		DefaultPodSysctls:                s.DefaultPodSysctls,
		CrashLoopBackOff:                 s.CrashLoopBackOff,
		ShutdownGracePeriod:              s.ShutdownGracePeriod,
		ShutdownGracePeriodCriticalPods:  s.ShutdownGracePeriodCriticalPods,
		ShutdownGracePeriodByPodPriority: s.ShutdownGracePeriodByPodPriority,

		ImageGCHighThresholdPercent:            unlessPointsTo(s.ImageGCHighThresholdPercent, defaultImageGCHigh),
		ImageGCLowThresholdPercent:             unlessPointsTo(s.ImageGCLowThresholdPercent, defaultImageGCLow),
		ImageMaximumGCAge:                      s.ImageMaximumGCAge,
		SerializeImagePulls:                    s.SerializeImagePulls,
		MaxParallelImagePulls:                  s.MaxParallelImagePulls,
		ImagePullCredentialsVerificationPolicy: s.ImagePullCredentialsVerificationPolicy,
		PreloadedImagesVerificationAllowlist:   s.PreloadedImagesVerificationAllowlist,

		ServerTLSBootstrap:            s.ServerTLSBootstrap,
		TLSMinVersion:                 s.TLSMinVersion,
		ServerCertificateKeyAlgorithm: unlessPointsTo(s.ServerCertificateKeyAlgorithm, "ECDSA-P256"),
		EnableSystemLogHandler:        unlessPointsTo(s.EnableSystemLogHandler, true),
		EnableSystemLogQuery:          s.EnableSystemLogQuery,
	}
	kept.ImageMinimumGCAge.Duration = unlessEqual(s.ImageMinimumGCAge.Duration, defaultImageMinimumGCAge)
	if period := s.CPUCFSQuotaPeriod; period != nil && period.Duration != defaultCFSQuotaPeriod {
		kept.CPUCFSQuotaPeriod = period
	}
	switch enforced := s.EnforceNodeAllocatable; {
	case len(enforced) == 0 && kept.CgroupsPerQOS != nil:
		// The kubelet's answer leaves out an empty list. Without cgroups for the QoS classes, it starts with no other.
		kept.EnforceNodeAllocatable = []string{}
	case len(enforced) > 0 && !slices.Equal(enforced, []string{"pods"}):
		kept.EnforceNodeAllocatable = enforced
	}
	if format := cmp.Or(s.Logging.Format, logsapi.DefaultLogFormat); format != logsapi.DefaultLogFormat {
		kept.Logging.Format = format
	}
	if s.Tracing != nil {
		// No rule that can change reads the collector's address.
		kept.Tracing = &tracingapi.TracingConfiguration{}
	}
	return kept
}

// The defaults in apis/config/v1beta1/defaults.go.
const (
	DefaultMaxPods           = 110
	defaultImageGCHigh       = 85
	defaultImageGCLow        = 80
	defaultImageMinimumGCAge = 2 * time.Minute
	defaultCFSQuotaPeriod    = 100 * time.Millisecond
	// formerThrottlingFactor is stated in the files of earlier releases, since it was the default then.
	formerThrottlingFactor = 0.9
)

func unlessEqual[T comparable](value, usual T) (kept T) {
	if value == usual {
		return kept
	}
	return value
}

func unlessPointsTo[T comparable](value *T, usual T) *T {
	if ptr.Deref(value, usual) == usual {
		return nil
	}
	return value
}
