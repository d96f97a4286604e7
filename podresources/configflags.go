package podresources

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// KubeletFlags is what the kubelet's command line is known to set. The keys are those of the kubelet's
// configuration file.
type KubeletFlags struct {
	// Complete says that the kubelet has no flags that bear on admission but these and those in its
	// kubeadm-flags.env. Only then are its files and defaults believed for the other settings.
	Complete bool `json:"complete,omitempty"`

	TopologyManagerPolicy        kubelet.TopologyPolicy `json:"topologyManagerPolicy,omitempty"`
	TopologyManagerScope         kubelet.TopologyScope  `json:"topologyManagerScope,omitempty"`
	TopologyManagerPolicyOptions kubelet.Options        `json:"topologyManagerPolicyOptions,omitzero"`
	CPUManagerPolicy             string                 `json:"cpuManagerPolicy,omitempty"`
	CPUManagerPolicyOptions      kubelet.Options        `json:"cpuManagerPolicyOptions,omitzero"`
	MemoryManagerPolicy          string                 `json:"memoryManagerPolicy,omitempty"`
	ReservedSystemCPUs           string                 `json:"reservedSystemCPUs,omitempty"`
	FeatureGates                 map[string]bool        `json:"featureGates,omitzero"`
	AllowedUnsafeSysctls         []string               `json:"allowedUnsafeSysctls,omitzero"`
}

// CPUManagerPolicies returns the values of cpuManagerPolicy.
func CPUManagerPolicies() []string { return []string{"none", "static"} }

// MemoryManagerPolicies returns the values of memoryManagerPolicy on Linux.
func MemoryManagerPolicies() []string { return []string{"None", "Static"} }

// Clone returns a deep copy.
func (k KubeletFlags) Clone() KubeletFlags {
	k.TopologyManagerPolicyOptions = maps.Clone(k.TopologyManagerPolicyOptions)
	k.CPUManagerPolicyOptions = maps.Clone(k.CPUManagerPolicyOptions)
	k.FeatureGates = maps.Clone(k.FeatureGates)
	k.AllowedUnsafeSysctls = slices.Clone(k.AllowedUnsafeSysctls)
	return k
}

// Validate returns an error that starts with the key at fault.
func (k KubeletFlags) Validate() error {
	if _, err := kubelet.ParseIDSet(k.ReservedSystemCPUs); err != nil {
		return fmt.Errorf("reservedSystemCPUs is %.60q: give a list such as 0-1,32-33", k.ReservedSystemCPUs)
	}
	return cmp.Or(
		checkChoice("topologyManagerPolicy", k.TopologyManagerPolicy, kubelet.TopologyPolicies()),
		checkChoice("topologyManagerScope", k.TopologyManagerScope, kubelet.TopologyScopes()),
		checkChoice("cpuManagerPolicy", k.CPUManagerPolicy, CPUManagerPolicies()),
		checkChoice("memoryManagerPolicy", k.MemoryManagerPolicy, MemoryManagerPolicies()),
	)
}

func checkChoice[T ~string](key string, value T, choices []T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %.60q: choose from %v", key, value, choices)
}

// setByFlags says which of a configFile's settings come from a flag, and so cannot be overridden by one.
type setByFlags struct {
	Policy          bool `json:"policy,omitempty"`
	Scope           bool `json:"scope,omitempty"`
	TopologyOptions bool `json:"topologyOptions,omitempty"`
	CPUOptions      bool `json:"cpuOptions,omitempty"`
	Sysctls         bool `json:"sysctls,omitempty"`
	// NoOthers is set if it is known that no other setting comes from a flag.
	NoOthers bool `json:"noOthers,omitempty"`
}

// unknownFiles stands for configuration files that say nothing of the running kubelet, so that flags can
// still be laid over them. Whoever makes one says why.
func unknownFiles() *configFile { return &configFile{DropInsUnread: true, FilesUnknown: true} }

// confirmed returns what the files and the known flags prove of the running kubelet, for want of /configz. A flag
// beats the files, so they count only if all flags are known.
func (f configFile) confirmed() kubelet.ObservedConfig {
	set := f.SetByFlags
	var problem string
	switch {
	case f.FilesUnknown:
	case f.DropInsUnread:
		problem = dropInsUnreadProblem
	case f.FlagsUnread:
		problem = "the kubelet's " + kubeadmFlagsName + " cannot be read"
	case set.NoOthers:
		f.TopologyManagerPolicy = cmp.Or(f.TopologyManagerPolicy, kubelet.PolicyNone)
		f.markComplete()
		return f.observed(kubelet.FromFile)
	default:
		problem = fmt.Sprintf("the kubelet's files give the policy %.40q, but a flag may override what they say; "+
			"in the agent's configuration, list any such flags under kubeletFlags, and set kubeletFlags.complete to true",
			cmp.Or(f.TopologyManagerPolicy, kubelet.PolicyNone))
	}

	// The file's other settings serve the audit, which allows for flags.
	if f.DropInsUnread {
		f = configFile{
			TopologyManagerPolicy:        f.TopologyManagerPolicy,
			TopologyManagerScope:         f.TopologyManagerScope,
			TopologyManagerPolicyOptions: f.TopologyManagerPolicyOptions,
			CPUManagerPolicyOptions:      f.CPUManagerPolicyOptions,
			AllowedUnsafeSysctls:         f.AllowedUnsafeSysctls,
		}
	}
	if !set.Policy {
		f.TopologyManagerPolicy = kubelet.PolicyUnknown
	}
	observed := f.observed(kubelet.FromFile)
	config := &observed.Config
	config.FeatureGatesUnknown = true
	if !set.Scope {
		config.Scope = kubelet.ScopeUnknown
	}
	if !set.TopologyOptions {
		config.TopologyOptions, config.TopologyOptionsUnknown = nil, true
	}
	if !set.CPUOptions {
		config.CPUOptions, config.CPUOptionsUnknown = nil, true
	}
	if !set.Sysctls {
		config.AllowedUnsafeSysctls = nil
	}
	if config.UnknownSettings() != nil {
		observed.Problem = cmp.Or(observed.Problem, problem)
	}
	return observed
}

// applyTo models kubeletConfigFlagPrecedence in cmd/kubelet/app/server.go: a flag replaces the
// file's value, and only feature gates are merged.
func (k KubeletFlags) applyTo(file configFile) *configFile {
	file.SetByFlags = setByFlags{
		Policy:          file.SetByFlags.Policy || k.TopologyManagerPolicy != "",
		Scope:           file.SetByFlags.Scope || k.TopologyManagerScope != "",
		TopologyOptions: file.SetByFlags.TopologyOptions || k.TopologyManagerPolicyOptions != nil,
		CPUOptions:      file.SetByFlags.CPUOptions || k.CPUManagerPolicyOptions != nil,
		Sysctls:         file.SetByFlags.Sysctls || k.AllowedUnsafeSysctls != nil,
		NoOthers:        file.SetByFlags.NoOthers || k.Complete,
	}
	stated := k
	stated.Complete = false
	file.FromFlags = sortedFields(file.FromFlags, fieldsOf(plainjson.Encode(stated)))
	file.TopologyManagerPolicy = cmp.Or(k.TopologyManagerPolicy, file.TopologyManagerPolicy)
	file.TopologyManagerScope = cmp.Or(k.TopologyManagerScope, file.TopologyManagerScope)
	file.CPUManagerPolicy = cmp.Or(k.CPUManagerPolicy, file.CPUManagerPolicy)
	file.MemoryManagerPolicy = cmp.Or(k.MemoryManagerPolicy, file.MemoryManagerPolicy)
	file.ReservedSystemCPUs = cmp.Or(k.ReservedSystemCPUs, file.ReservedSystemCPUs)
	if k.TopologyManagerPolicyOptions != nil {
		file.TopologyManagerPolicyOptions = k.TopologyManagerPolicyOptions
	}
	if k.CPUManagerPolicyOptions != nil {
		file.CPUManagerPolicyOptions = k.CPUManagerPolicyOptions
	}
	if k.AllowedUnsafeSysctls != nil {
		file.AllowedUnsafeSysctls = k.AllowedUnsafeSysctls
	}
	if k.FeatureGates != nil {
		gates := map[string]bool{}
		maps.Copy(gates, file.FeatureGates)
		maps.Copy(gates, k.FeatureGates)
		file.FeatureGates = gates
	}
	return &file
}
