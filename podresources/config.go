package podresources

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/kubelet"
)

// configFile is all of the kubelet's configuration that numascout reads. The fields that the kubelet
// gives a default are encoded even when empty, which mergeDropIns relies on.
type configFile struct {
	Kind                         string                      `json:"kind,omitempty"`
	CPUManagerPolicy             string                      `json:"cpuManagerPolicy"`
	CPUManagerPolicyOptions      kubelet.Options             `json:"cpuManagerPolicyOptions,omitempty"`
	CPUManagerReconcilePeriod    metav1.Duration             `json:"cpuManagerReconcilePeriod"`
	MemoryManagerPolicy          string                      `json:"memoryManagerPolicy"`
	TopologyManagerPolicy        kubelet.TopologyPolicy      `json:"topologyManagerPolicy"`
	TopologyManagerScope         kubelet.TopologyScope       `json:"topologyManagerScope"`
	TopologyManagerPolicyOptions kubelet.Options             `json:"topologyManagerPolicyOptions,omitempty"`
	ReservedSystemCPUs           string                      `json:"reservedSystemCPUs,omitempty"`
	ReservedMemory               []kubelet.MemoryReservation `json:"reservedMemory,omitempty"`
	FeatureGates                 map[string]bool             `json:"featureGates,omitempty"`
	TLSCertFile                  string                      `json:"tlsCertFile,omitempty"`
	KubeReserved                 map[kubelet.Resource]string `json:"kubeReserved,omitempty"`
	SystemReserved               map[kubelet.Resource]string `json:"systemReserved,omitempty"`
	// EvictionHard is nil if it is left out, which gives the defaults, and empty if there are no thresholds.
	EvictionHard                 map[string]string `json:"evictionHard,omitzero"`
	MergeDefaultEvictionSettings bool              `json:"mergeDefaultEvictionSettings,omitempty"`
	// AllowedUnsafeSysctls is nil if it is not known, and empty if there are none.
	AllowedUnsafeSysctls []string `json:"allowedUnsafeSysctls,omitzero"`
	kubelet.GeneralSettings

	// Undecodable is not the kubelet's. It says why the kubelet could not decode one of its files.
	Undecodable string `json:"numascout.dev/undecodable,omitempty"`
	// DropInsUnread is not the kubelet's. It tells the reader of a mirror or a capture that drop-ins
	// may change the other fields.
	DropInsUnread bool `json:"numascout.dev/dropInsUnread,omitempty"`
	// These are not the kubelet's either. FilesUnknown goes with DropInsUnread: see unknownFiles.
	// FlagsUnread says that kubeadm's flags may change the other fields.
	FilesUnknown bool       `json:"numascout.dev/filesUnknown,omitempty"`
	FlagsUnread  bool       `json:"numascout.dev/flagsUnread,omitempty"`
	SetByFlags   setByFlags `json:"numascout.dev/setByFlags,omitzero"`
	// FromFlags and FromDropIns are the fields that the main file does not decide.
	FromFlags   []kubelet.Field `json:"numascout.dev/fromFlags,omitempty"`
	FromDropIns []kubelet.Field `json:"numascout.dev/fromDropIns,omitempty"`
	// Digests stands for fields that are not kept.
	Digests kubelet.Digests `json:"numascout.dev/digests,omitempty"`
}

const configKind = "KubeletConfiguration"

type configzReply struct {
	KubeletConfig *configFile `json:"kubeletconfig"`
}

// parseConfigFile ignores a key in the wrong case, as the kubelet does
// (pkg/kubelet/kubeletconfig/util/codec/codec.go).
func parseConfigFile(data []byte) (*configFile, error) {
	text, err := yaml.YAMLToJSON(data)
	if err != nil {
		return nil, err
	}
	if err := quantity.Check[configFile](text, quantity.MaxLength); err != nil {
		return nil, err
	}
	if err := kubelet.CheckDecodes(text); err != nil {
		return nil, err
	}
	var file configFile
	if err := k8sjson.UnmarshalCaseSensitivePreserveInts(text, &file); err != nil {
		return nil, err
	}
	if file.Kind != "" && file.Kind != configKind {
		return nil, fmt.Errorf("its kind is %.40q, not KubeletConfiguration", file.Kind)
	}
	file.Digests = file.Digests.With(kubelet.DigestsOf(text))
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
	file := reply.KubeletConfig
	file.Digests = file.Digests.With(kubelet.DigestsOf(kubelet.Field{"kubeletconfig"}.ValueIn(data)))
	return file, nil
}

// parseRecordedConfigz tells the kubelet's own answer, which always has maxPods, from a trimmed
// one. Older captures were trimmed of allowedUnsafeSysctls, so there its absence says nothing.
func parseRecordedConfigz(data []byte) (*configFile, error) {
	file, err := parseConfigz(data)
	if err != nil {
		return nil, err
	}
	var reply struct{ KubeletConfig struct{ MaxPods *int } }
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, err
	}
	if reply.KubeletConfig.MaxPods != nil {
		file.markComplete()
	}
	return file, nil
}

// markComplete is for a configuration that leaves out only what is empty, as an untrimmed answer of /configz does.
func (f *configFile) markComplete() {
	if f.AllowedUnsafeSysctls == nil {
		f.AllowedUnsafeSysctls = []string{}
	}
}

// observed returns what the configuration says. A policy that it leaves out stays unknown.
func (f *configFile) observed(source kubelet.ConfigSource) kubelet.ObservedConfig {
	if f.DropInsUnread {
		return kubelet.ObservedConfig{Source: source, Problem: dropInsUnreadProblem}
	}
	config, err := f.resourceSettings().StatedConfig()
	if err != nil {
		return kubelet.ObservedConfig{Problem: "reservedSystemCPUs in the kubelet's configuration: " + err.Error()}
	}
	config.ReconcileSeconds = int(math.Ceil(f.CPUManagerReconcilePeriod.Seconds()))
	config.Policy, config.Scope = kubelet.PolicyUnknown, kubelet.ScopeUnknown
	observed := kubelet.ObservedConfig{Source: source, Config: config}

	policy := f.TopologyManagerPolicy
	scope := cmp.Or(f.TopologyManagerScope, kubelet.ScopeContainer)
	isModelled := slices.Contains(kubelet.TopologyPolicies(), cmp.Or(policy, kubelet.PolicyNone)) &&
		slices.Contains(kubelet.TopologyScopes(), scope)
	if !isModelled {
		observed.Problem = fmt.Sprintf("numascout does not know the topology policy %.40q with scope %.40q",
			policy, scope)
	}
	// In a file, such a value is a mistake with which no kubelet runs. From /configz, it is a later release's, and
	// readers must not take it for one of those that they know.
	if isModelled || source == kubelet.FromConfigz {
		observed.Config.Policy = policy
		observed.Config.Scope = scope
	}
	return observed
}
