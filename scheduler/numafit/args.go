package numafit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/numascout/numascout/internal/placement/cache"
)

// Args is NUMAFit's entry in a profile's pluginConfig.
type Args struct {
	// AllowUntrustedNodes lets any number of pinned pods go at once to a node whose data cannot be trusted, when
	// no other node is found. The kubelet may refuse them there.
	AllowUntrustedNodes bool `json:"allowUntrustedNodes,omitempty"`
	// UntrustedNodeTimeout is how long a node whose data cannot be trusted takes no pinned pod. After that it is
	// a last resort. The default is two minutes.
	UntrustedNodeTimeout *metav1.Duration `json:"untrustedNodeTimeout,omitempty"`
	// RequireLocalDevices makes a pinned pod wait rather than take a DRA device on another NUMA node.
	RequireLocalDevices bool `json:"requireLocalDevices,omitempty"`
	// FilterTimeout bounds the search for a pod's DRA devices on one node. It should be that of DynamicResources, and has
	// the same default. Zero is no limit.
	FilterTimeout *metav1.Duration `json:"filterTimeout,omitempty"`
}

const defaultUntrustedNodeTimeout = 2 * time.Minute

func (a Args) settings() (cache.Settings, error) {
	settings := cache.Settings{
		AllowUntrustedNodes:  a.AllowUntrustedNodes,
		UntrustedNodeTimeout: defaultUntrustedNodeTimeout,
	}
	if a.UntrustedNodeTimeout != nil {
		settings.UntrustedNodeTimeout = a.UntrustedNodeTimeout.Duration
	}
	return settings, checkTimeout("untrustedNodeTimeout", settings.UntrustedNodeTimeout)
}

func checkTimeout(name string, timeout time.Duration) error {
	if timeout < 0 {
		return fmt.Errorf("the %s of %s is %s: write a duration that is not negative, such as 90s", name, Name, timeout)
	}
	return nil
}

// What each plugin takes, for the error about an argument that cannot be read.
const (
	fitUsage = "allowUntrustedNodes and requireLocalDevices, as true or false, " +
		"and untrustedNodeTimeout and filterTimeout, as durations such as 90s"
	preemptionUsage = "minCandidateNodesPercentage and minCandidateNodesAbsolute, as whole numbers"
)

// decodeArgs refuses unknown fields, which the framework's own DecodeInto would pass over.
func decodeArgs[T any](plugin, usage string, object runtime.Object, args *T) error {
	if object == nil {
		return nil
	}
	raw, isRaw := object.(*runtime.Unknown)
	if !isRaw {
		return fmt.Errorf("reading the args of %s: got a %T, and not JSON or YAML", plugin, object)
	}
	err := yaml.UnmarshalStrict(raw.Raw, args)
	if err == nil {
		return nil
	}
	// The decoder's own words name Go's types, and its layers.
	problem := strings.TrimPrefix(err.Error(), "error unmarshaling JSON: while decoding JSON: ")
	if mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err); isMismatch {
		problem = fmt.Sprintf("%s cannot be this %s", cmp.Or(mismatch.Field, "args"), mismatch.Value)
	}
	return fmt.Errorf("reading the args of %s in pluginConfig: %s; it takes %s", plugin, strings.TrimPrefix(problem, "json: "), usage)
}
