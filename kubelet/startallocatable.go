package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// This file says what a kubelet offers once it has started with some settings. They must have no StartErrors.

const (
	// nodeFSSignal's hard threshold is reserved of the ephemeral storage.
	nodeFSSignal = "nodefs.available"

	// EphemeralStorage and PodSlots are resources of the Node that no manager hands out.
	EphemeralStorage = Resource(corev1.ResourceEphemeralStorage)
	PodSlots         = Resource(corev1.ResourcePods)
)

// ManagerOf reads cpuManagerPolicy or memoryManagerPolicy.
func ManagerOf(policy string) Manager {
	switch policy {
	case "static", "Static":
		return ManagerOn
	case "none", "None":
		return ManagerOff
	default:
		return ManagerUnknown
	}
}

// StatedConfig returns the settings as admission reads them. What they leave out stays unknown. It fails if
// reservedSystemCPUs is no list of CPUs.
func (s ResourceSettings) StatedConfig() (Config, error) {
	reservedCPUs, err := ParseIDSet(s.ReservedSystemCPUs)
	gates := maps.Clone(s.FeatureGates)
	maps.DeleteFunc(gates, func(gate string, _ bool) bool { return !bearsOnAdmission(gate) })
	return Config{
		Policy:               s.TopologyManagerPolicy,
		Scope:                s.TopologyManagerScope,
		TopologyOptions:      s.TopologyManagerPolicyOptions,
		CPUManager:           ManagerOf(s.CPUManagerPolicy),
		CPUOptions:           s.CPUManagerPolicyOptions,
		MemoryManager:        ManagerOf(s.MemoryManagerPolicy),
		ReservedCPUs:         reservedCPUs,
		ReservedMemory:       s.reservedMemoryByNUMA(),
		FeatureGates:         gates,
		AllowedUnsafeSysctls: s.AllowedUnsafeSysctls,
	}, err
}

// Config is StatedConfig for settings that are complete, so that what they leave out has its default.
func (s ResourceSettings) Config(version string) Config {
	config, _ := s.StatedConfig() // StartErrors has the error.
	config.Version = version
	config.Policy = cmp.Or(config.Policy, PolicyNone)
	config.Scope = cmp.Or(config.Scope, ScopeContainer)
	config.CPUManager = cmp.Or(config.CPUManager, ManagerOff)
	config.MemoryManager = cmp.Or(config.MemoryManager, ManagerOff)
	config.AllowedUnsafeSysctls = append([]string{}, config.AllowedUnsafeSysctls...)
	return config
}

func (s ResourceSettings) reservedMemoryByNUMA() map[int]Amounts {
	if len(s.ReservedMemory) == 0 {
		return nil
	}
	byNUMA := map[int]Amounts{}
	for _, reservation := range s.ReservedMemory {
		// A NUMA node can have several entries, each with other types of memory.
		amounts := reservation.Amounts()
		maps.Copy(amounts, byNUMA[reservation.NUMANode])
		byNUMA[reservation.NUMANode] = amounts
	}
	return byNUMA
}

func bearsOnAdmission(gate string) bool {
	prefixes := []string{
		"CPUManager", "MemoryManager", "TopologyManager", "PodLevel", "InPlacePod", "Sidecar", "DRAExtended",
		"NodeDeclaredFeatures", "SupplementalGroupsPolicy", "TaintTolerationComparisonOperators", "AllAlpha", "AllBeta",
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(gate, prefix) })
}

// WithEvictionDefaults is for the settings of a main configuration file. It models loadConfigFile in
// cmd/kubelet/app/server.go, for the thresholds that are reserved. merges is mergeDefaultEvictionSettings.
func (s Settings) WithEvictionDefaults(merges bool) Settings {
	if s.EvictionHard == nil || merges {
		thresholds := map[string]string{memorySignal: "100Mi", nodeFSSignal: "10%"}
		maps.Copy(thresholds, s.EvictionHard)
		s.EvictionHard = thresholds
	}
	return s
}

// ReservesShareOfMemory reports whether the hard eviction threshold for memory is a percentage. The reservedMemory
// that adds up then differs between machines that differ by a single page.
func (s *Settings) ReservesShareOfMemory() bool {
	text := s.EvictionHard[memorySignal]
	return strings.HasSuffix(text, "%") && !turnsThresholdOff(text)
}

// FixedMemoryThreshold returns a change of such a percentage to about as much in round numbers.
func (s *Settings) FixedMemoryThreshold(machine Machine) Fix {
	const step = 100 << 20
	amount, _ := s.hardThreshold(memorySignal, machine.MemoryCapacity())
	return *setTo(amountText(Memory, max(Value(amount)/step, 1)*step), evictionHardKey, memorySignal)
}

// MemoryCapacity returns the kernel's MemTotal, which is the sum of its NUMA nodes'.
func (m Machine) MemoryCapacity() (bytes int64) {
	for _, node := range m.NUMA {
		bytes += node.Memory[Memory]
	}
	return bytes
}

// Reservation is GetNodeAllocatableReservation in cm/node_container_manager_linux.go, for a resource of which the node
// has that much.
func (s *Settings) Reservation(name Resource, capacity int64, features Features) resource.Quantity {
	sum, _ := s.reserved(name, features)
	var threshold resource.Quantity
	switch name {
	case CPU:
		cpus, _ := ParseIDSet(s.ReservedSystemCPUs)
		sum.Add(CPU.Quantity(int64(cpus.Size())))
	case Memory:
		threshold, _ = s.hardThreshold(memorySignal, capacity)
	case EphemeralStorage:
		threshold, _ = s.hardThreshold(nodeFSSignal, capacity)
	}
	sum.Add(threshold)
	return sum
}

// NodeStatusAfter returns the Node's status once its kubelet has gone from the present settings to these. It models
// MachineInfo in nodestatus/setters.go.
func (s *Settings) NodeStatusAfter(present *Settings, status corev1.NodeStatus, features Features) corev1.NodeStatus {
	capacity, allocatable := overlay(status.Capacity), overlay(status.Allocatable)
	pods := int64(cmp.Or(s.MaxPods, DefaultMaxPods))
	if s.PodsPerCore > 0 {
		pods = min(pods, int64(s.PodsPerCore)*Value(*capacity.Cpu()))
	}
	capacity[corev1.ResourcePods], allocatable[corev1.ResourcePods] = PodSlots.Quantity(pods), PodSlots.Quantity(pods)

	var hugepages resource.Quantity
	for key, amount := range capacity {
		if Resource(key).IsHugepages() {
			hugepages.Add(amount)
		}
	}
	for key, amount := range capacity {
		name := Resource(key)
		if name != CPU && name != EphemeralStorage && !name.IsMemory() {
			continue
		}
		left := amount.DeepCopy()
		if _, isStated := s.EvictionHard[nodeFSSignal]; name == EphemeralStorage && !isStated {
			// A setup that was read from files does not say whether that threshold has its default.
			left = allocatable[key].DeepCopy()
			left.Add(present.Reservation(name, Value(amount), features))
		}
		left.Sub(s.Reservation(name, Value(amount), features))
		if name == Memory {
			left.Sub(hugepages)
		}
		if left.Sign() < 0 {
			left = resource.Quantity{}
		}
		allocatable[key] = left
	}
	status.Capacity, status.Allocatable = capacity, allocatable
	return status
}

// MemoryAtStart is getDefaultMachineState in cm/memorymanager/policy_static.go. It returns nothing while that manager
// is off. It fails where the kubelet's unsigned numbers wrap around, so that it offers exabytes.
func (c Config) MemoryAtStart(machine Machine) (nodes []NodeMemory, err error) {
	if c.MemoryManager != ManagerOn {
		return nil, nil
	}
	for _, numa := range machine.NUMA {
		allocatable := numa.reservable()
		for _, name := range c.ReservedMemory[numa.ID].names() {
			allocatable[name] -= c.ReservedMemory[numa.ID][name]
			if allocatable[name] < 0 || numa.Memory[name] == 0 {
				return nil, fmt.Errorf("reservedMemory has more %s on NUMA %d than is there, and the kubelet would start "+
					"and miscount it: spread the amount over several NUMA nodes", Field{string(name)}, numa.ID)
			}
		}
		maps.DeleteFunc(allocatable, func(_ Resource, amount int64) bool { return amount <= 0 })
		nodes = append(nodes, NodeMemory{NUMA: numa.ID, Group: NewIDSet(numa.ID), Allocatable: allocatable, Free: allocatable})
	}
	return nodes, nil
}

// reservable returns each type of the NUMA node's memory, with the hugepages taken out of the ordinary memory.
func (n NUMANode) reservable() Amounts {
	amounts := Amounts{Memory: 0}
	for name, amount := range n.Memory {
		amounts[name] += amount
		if name.IsHugepages() {
			amounts[Memory] -= amount
		}
	}
	return amounts
}

// TurnsGateOff reports whether a feature gate that is on under the present settings is off under these.
func (s *Settings) TurnsGateOff(present *Settings, minor int) bool {
	if maps.Equal(s.FeatureGates, present.FeatureGates) {
		return false
	}
	gates := featureGatesOf(min(max(minor, OldestMinor), NewestMinor))
	for name := range gates {
		if gates.isOn(name, present.FeatureGates) && !gates.isOn(name, s.FeatureGates) {
			return true
		}
	}
	return false
}
