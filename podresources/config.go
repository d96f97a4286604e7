package podresources

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/kubelet"
)

// configFile is all of the kubelet's configuration that numascout reads.
type configFile struct {
	Kind                         string                 `json:"kind,omitempty"`
	CPUManagerPolicy             string                 `json:"cpuManagerPolicy,omitempty"`
	CPUManagerPolicyOptions      kubelet.Options        `json:"cpuManagerPolicyOptions,omitempty"`
	CPUManagerReconcilePeriod    metav1.Duration        `json:"cpuManagerReconcilePeriod,omitzero"`
	MemoryManagerPolicy          string                 `json:"memoryManagerPolicy,omitempty"`
	TopologyManagerPolicy        kubelet.TopologyPolicy `json:"topologyManagerPolicy,omitempty"`
	TopologyManagerScope         kubelet.TopologyScope  `json:"topologyManagerScope,omitempty"`
	TopologyManagerPolicyOptions kubelet.Options        `json:"topologyManagerPolicyOptions,omitempty"`
	ReservedSystemCPUs           string                 `json:"reservedSystemCPUs,omitempty"`
	ReservedMemory               []memoryReservation    `json:"reservedMemory,omitempty"`
	FeatureGates                 map[string]bool        `json:"featureGates,omitempty"`
	TLSCertFile                  string                 `json:"tlsCertFile,omitempty"`
}

type memoryReservation struct {
	NUMANode int                 `json:"numaNode"`
	Limits   corev1.ResourceList `json:"limits"`
}

type configzReply struct {
	KubeletConfig *configFile `json:"kubeletconfig"`
}

func parseConfigFile(data []byte) (*configFile, error) {
	text, err := yaml.YAMLToJSON(data)
	if err != nil {
		return nil, err
	}
	if err := quantity.Check[configFile](text, quantity.MaxLength); err != nil {
		return nil, err
	}
	var file configFile
	// Unlike a plain conversion, yaml.Unmarshal takes `full-pcpus-only: true` for the string.
	if err := yaml.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	if file.Kind != "" && file.Kind != "KubeletConfiguration" {
		return nil, fmt.Errorf("its kind is %.40q, not KubeletConfiguration", file.Kind)
	}
	return &file, nil
}

func parseConfigz(data []byte) (*configFile, error) {
	var reply configzReply
	if err := quantity.Unmarshal(data, &reply); err != nil {
		return nil, err
	}
	if reply.KubeletConfig == nil {
		return nil, errors.New("it has no kubeletconfig")
	}
	return reply.KubeletConfig, nil
}

// reading returns what the configuration says. A policy that it leaves out stays unknown, since
// a flag may set it.
func (f *configFile) reading(source kubelet.ConfigSource) kubelet.ObservedConfig {
	settings := kubelet.Config{
		CPUManager: managerOf(f.CPUManagerPolicy), CPUOptions: f.CPUManagerPolicyOptions,
		MemoryManager: managerOf(f.MemoryManagerPolicy), TopologyOptions: f.TopologyManagerPolicyOptions,
		ReconcileSeconds: int(math.Ceil(f.CPUManagerReconcilePeriod.Seconds())),
		FeatureGates:     maps.Clone(f.FeatureGates),
	}
	maps.DeleteFunc(settings.FeatureGates, func(gate string, _ bool) bool { return !bearsOnAdmission(gate) })
	for _, reservation := range f.ReservedMemory {
		if settings.ReservedMemory == nil {
			settings.ReservedMemory = map[int]kubelet.Amounts{}
		}
		amounts := kubelet.Amounts{}
		for name, limit := range reservation.Limits {
			amounts[kubelet.Resource(name)] = limit.Value()
		}
		settings.ReservedMemory[reservation.NUMANode] = amounts
	}
	var err error
	if settings.ReservedCPUs, err = kubelet.ParseIDSet(f.ReservedSystemCPUs); err != nil {
		return kubelet.ObservedConfig{Problem: "reservedSystemCPUs in the kubelet's configuration: " + err.Error()}
	}

	config := kubelet.ObservedConfig{Config: settings, Source: source}
	policy, scope := f.TopologyManagerPolicy, cmp.Or(f.TopologyManagerScope, kubelet.ScopeContainer)
	known := []kubelet.TopologyPolicy{kubelet.PolicyNone, kubelet.PolicyBestEffort, kubelet.PolicyRestricted, kubelet.PolicySingleNUMANode}
	switch {
	case policy == "":
		config.Problem = "the kubelet's configuration file leaves out topologyManagerPolicy, which a flag may set"
	case !slices.Contains(known, policy) || scope != kubelet.ScopeContainer && scope != kubelet.ScopePod:
		config.Problem = fmt.Sprintf("numascout does not know the topology policy %.40q with scope %.40q", policy, scope)
	default:
		config.Config.Policy, config.Config.Scope = policy, scope
	}
	return config
}

func bearsOnAdmission(gate string) bool {
	return slices.ContainsFunc([]string{"CPUManager", "MemoryManager", "TopologyManager", "PodLevel", "InPlacePod", "Sidecar", "DRAExtended", "AllAlpha", "AllBeta"},
		func(prefix string) bool { return strings.HasPrefix(gate, prefix) })
}
