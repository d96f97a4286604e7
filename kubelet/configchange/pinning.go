package configchange

import (
	"cmp"
	"strconv"

	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// Pinning is a choice of the kubelet's policies in which CPUs are pinned.
type Pinning struct {
	Policy     kubelet.TopologyPolicy `json:"policy"`
	Scope      kubelet.TopologyScope  `json:"scope"`
	PinsMemory bool                   `json:"pinsMemory"`
}

// maxNodesForStaticMemory is the most NUMA nodes on which the memory manager is turned on. For each container it goes
// through every subset of them (calculateHints in cm/memorymanager/policy_static.go).
const maxNodesForStaticMemory = 8

func setString[T ~string](key string, value T) kubelet.Fix {
	return kubelet.Fix{Field: kubelet.Field{key}, Value: strconv.Quote(string(value))}
}

// ChangeTo returns the change to those policies, with the reservations and the options that they need on this machine.
func (k *Kubelet) ChangeTo(pinning Pinning) Change {
	memoryPolicy := "None"
	if pinning.PinsMemory && (len(k.Host.Machine.NUMA) <= maxNodesForStaticMemory || k.Settings.MemoryManagerPolicy == "Static") {
		memoryPolicy = "Static"
	}
	change := Change{}.With(
		setString("cpuManagerPolicy", "static"),
		setString("memoryManagerPolicy", memoryPolicy),
		setString("topologyManagerPolicy", pinning.Policy),
		setString("topologyManagerScope", pinning.Scope),
	)
	if memoryPolicy == "Static" && k.Settings.MemoryManagerPolicy != "Static" && k.Settings.ReservesShareOfMemory() {
		change = change.With(k.Settings.FixedMemoryThreshold(k.Host.Machine))
	}
	return *cmp.Or(k.Try(change).Mended, &change)
}

// StartsUnder returns the attempt with another topology policy and scope, and reports whether the kubelet starts with
// that. It is many times quicker than ChangeTo and Try, but mends nothing. The result's Mended is nil.
func (k *Kubelet) StartsUnder(pinning Pinning, attempt Attempt) (Attempt, bool) {
	settings := attempt.Settings
	settings.TopologyManagerPolicy, settings.TopologyManagerScope = pinning.Policy, pinning.Scope
	if len(attempt.Errors) > 0 || !settings.TakesTopologyPolicy(k.Host) {
		return Attempt{}, false
	}
	result := Attempt{Settings: settings}
	if len(k.FromFlags) > 0 {
		result.Overridden = k.overridden(attempt.Mended.Under(pinning), settings)
	}
	return result, true
}

// Under returns the change with another topology policy and scope.
func (c Change) Under(pinning Pinning) Change {
	return c.With(setString("topologyManagerPolicy", pinning.Policy), setString("topologyManagerScope", pinning.Scope))
}

// WithWholeReservations adds the other amounts to each list of reservations that the change sets, from the settings
// after it. It then does the same whether it is merged as a drop-in, or its fields take the place of those in a file.
func (c Change) WithWholeReservations(after kubelet.Settings) Change {
	lists := map[string]map[kubelet.Resource]string{"kubeReserved": after.KubeReserved, "systemReserved": after.SystemReserved}
	for key, amounts := range lists {
		if field := (kubelet.Field{key}); field.ValueIn(c.text) != nil {
			c = c.With(kubelet.Fix{Field: field, Value: string(plainjson.Encode(amounts))})
		}
	}
	return c
}
