package admission

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/numascout/numascout/kubelet"
)

// The minor versions of Kubernetes 1 whose kubelets are modelled.
const (
	oldestMinor = 30
	newestMinor = 37
)

// rules is a kubelet's configuration, as far as admission goes.
type rules struct {
	policy                    kubelet.TopologyPolicy
	podScope                  bool
	pinsCPUs, pinsMemory      bool
	fullCores, distribute     bool
	alignBySocket, preferNear bool
	// reorders names an option that changes which CPUs are taken in a way that is not modelled.
	reorders string
	// minor is 0 if the version is not known.
	minor int
	gates map[string]bool
}

func newRules(settings kubelet.Config) (r rules, doubt string) {
	r = rules{
		policy: settings.Policy, podScope: settings.Scope == kubelet.ScopePod, gates: settings.FeatureGates,
		pinsCPUs: settings.CPUManager == kubelet.ManagerOn, pinsMemory: settings.MemoryManager == kubelet.ManagerOn,
	}
	if parsed, err := version.ParseGeneric(settings.Version); err == nil {
		if r.minor = int(parsed.Minor()); parsed.Major() != 1 || r.minor < oldestMinor {
			return r, fmt.Sprintf("kubelet %s is not modelled: the oldest is 1.%d", settings.Version, oldestMinor)
		}
	}
	switch settings.Policy {
	case kubelet.PolicyNone:
	case kubelet.PolicyBestEffort, kubelet.PolicyRestricted, kubelet.PolicySingleNUMANode:
		if !r.podScope && settings.Scope != kubelet.ScopeContainer {
			return r, "the topology manager's scope is not known"
		}
	default:
		return r, "the topology manager's policy is not known"
	}
	if !r.pinsCPUs && settings.CPUManager != kubelet.ManagerOff || !r.pinsMemory && settings.MemoryManager != kubelet.ManagerOff {
		return r, "the CPU or memory manager's policy is not known"
	}
	for _, options := range []kubelet.Options{settings.CPUOptions, settings.TopologyOptions} {
		for _, name := range slices.Sorted(maps.Keys(options)) {
			if !r.setOption(name, options[name]) {
				return r, fmt.Sprintf("the kubelet's option %s is not modelled", name)
			}
		}
	}
	return r, ""
}

func (r *rules) setOption(name, value string) (modelled bool) {
	on, err := strconv.ParseBool(value)
	switch name {
	case "full-pcpus-only":
		r.fullCores = on
	case "distribute-cpus-across-numa":
		r.distribute = on
	case "align-by-socket":
		r.alignBySocket = on
	case "prefer-closest-numa-nodes":
		r.preferNear = on && r.policy != kubelet.PolicySingleNUMANode
	case "distribute-cpus-across-cores", "prefer-align-cpus-by-uncorecache":
		if on {
			r.reorders = name
		}
	case "strict-cpu-reservation", "max-allowable-numa-nodes": // neither bears on a pod
	default:
		return err == nil && !on
	}
	return true
}

// enforces reports whether the policy refuses what it cannot align.
func (r *rules) enforces() bool {
	return r.policy == kubelet.PolicyRestricted || r.policy == kubelet.PolicySingleNUMANode
}

// quirks is a set of behaviours that only newer kubelets have.
type quirks uint8

const (
	// checksGroups refuses, at allocation, a set of nodes that breaks a memory group.
	checksGroups quirks = 1 << iota
	// hintsDeviceNodesOnly leaves nodes without the device out of its hints.
	hintsDeviceNodesOnly
	// hintsInitMemory counts, in pod scope, types of memory that only init containers ask for.
	hintsInitMemory
	// distributesOverHint distributes CPUs over no fewer nodes than the hint has.
	distributesOverHint
)

// possibleQuirks returns each set of quirks that this kubelet may have and the pod may notice.
func (r *rules) possibleQuirks(p *Pod) []quirks {
	const unsettled = 1 << 30
	possible := []quirks{0}
	for _, q := range []struct {
		quirk            quirks
		earliest, surely int
		matters          bool
	}{
		{checksGroups, 32, 32, r.pinsMemory},
		{hintsDeviceNodesOnly, 36, 36, len(p.whole.devices) > 0},
		{hintsInitMemory, 35, unsettled, r.podScope && len(p.whole.memory) != len(p.wholeOfApps.memory)},
		{distributesOverHint, 35, unsettled, r.distribute},
	} {
		if !q.matters || r.minor != 0 && r.minor < q.earliest {
			continue
		}
		for i := range possible {
			if r.minor < q.surely {
				possible = append(possible, possible[i])
			}
			possible[i] |= q.quirk
		}
	}
	return possible
}

// podLevelDoubt says why a pod with spec.resources cannot be judged.
func (r *rules) podLevelDoubt() string {
	on, set := r.gates["PodLevelResources"]
	switch {
	case r.gates["PodLevelResourceManagers"]:
		return "pinning by spec.resources (PodLevelResourceManagers) is not modelled"
	case set && !on || !set && r.minor < 34:
		return "the pod sets spec.resources, which this kubelet may not support"
	}
	return ""
}
