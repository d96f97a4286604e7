package admission

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/numascout/numascout/kubelet"
)

// rules is a kubelet's configuration, as far as admission goes.
type rules struct {
	policy               kubelet.TopologyPolicy
	podScope             bool
	pinsCPUs, pinsMemory bool

	fullCores             bool
	distributeAcrossNUMA  bool
	distributeAcrossCores bool
	alignBySocket         bool
	alignByUncoreCache    bool
	preferClosest         bool

	// minor is the kubelet's minor version, or 0 if that is not known.
	minor int
	// surely and possibly differ only if the kubelet's version is not known.
	surely, possibly kubelet.Features
}

// managerFeatures is the features that change what the resource managers do with a given request.
const managerFeatures = kubelet.ChecksMemoryGroups | kubelet.HintsDeviceNodesOnly |
	kubelet.SplitsCoreInUncoreCache | kubelet.DistributesUnequally

func newRules(config kubelet.Config) rules {
	r := rules{
		policy:                config.Policy,
		podScope:              config.AlignsWholePods(),
		pinsCPUs:              config.CPUManager == kubelet.ManagerOn,
		pinsMemory:            config.MemoryManager == kubelet.ManagerOn,
		fullCores:             config.CPUOptions.Enabled(kubelet.OptionFullCores),
		distributeAcrossNUMA:  config.CPUOptions.Enabled(kubelet.OptionDistributeAcrossNUMA),
		distributeAcrossCores: config.CPUOptions.Enabled(kubelet.OptionDistributeAcrossCores),
		alignBySocket:         config.CPUOptions.Enabled(kubelet.OptionAlignBySocket),
		alignByUncoreCache:    config.CPUOptions.Enabled(kubelet.OptionAlignByUncoreCache),
		preferClosest: config.TopologyOptions.Enabled(kubelet.OptionPreferClosestNUMA) &&
			config.Policy != kubelet.PolicySingleNUMANode,
		surely: ^kubelet.Features(0),
	}
	r.minor, _ = config.MinorVersion()
	for _, features := range config.PossibleFeatures() {
		r.surely &= features
		r.possibly |= features
	}
	return r
}

// whyNotModelled says why nothing can be predicted under a configuration. It is empty for most.
func whyNotModelled(config kubelet.Config) string {
	minor, known := config.MinorVersion()
	if known && minor < kubelet.OldestMinor {
		return fmt.Sprintf("kubelet %s is not modelled: the oldest is 1.%d", config.Version, kubelet.OldestMinor)
	}
	switch config.Policy {
	case kubelet.PolicyNone:
	case kubelet.PolicyBestEffort, kubelet.PolicyRestricted, kubelet.PolicySingleNUMANode:
		if config.Scope != kubelet.ScopePod && config.Scope != kubelet.ScopeContainer {
			return "the topology manager's scope is not known"
		}
	default:
		return "the topology manager's policy is not known"
	}
	for _, manager := range []kubelet.Manager{config.CPUManager, config.MemoryManager} {
		if manager != kubelet.ManagerOn && manager != kubelet.ManagerOff {
			return "the CPU or memory manager's policy is not known"
		}
	}
	for _, options := range []kubelet.Options{config.CPUOptions, config.TopologyOptions} {
		for _, name := range slices.Sorted(maps.Keys(options)) {
			if !isModelledOption(name, options[name]) {
				return fmt.Sprintf("the kubelet's option %s is not modelled", name)
			}
		}
	}
	return ""
}

func isModelledOption(name, value string) bool {
	switch name {
	case kubelet.OptionFullCores, kubelet.OptionDistributeAcrossNUMA, kubelet.OptionDistributeAcrossCores,
		kubelet.OptionAlignBySocket, kubelet.OptionAlignByUncoreCache, kubelet.OptionStrictReservation,
		kubelet.OptionPreferClosestNUMA, kubelet.OptionMaxNUMANodes:
		return true
	default:
		// An option from a later release does no harm while it is turned off.
		enabled, err := strconv.ParseBool(value)
		return err == nil && !enabled
	}
}
