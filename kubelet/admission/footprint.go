package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/numascout/numascout/kubelet"
)

// Footprint is what a pod of any QoS class takes of a Node's allocatable.
type Footprint struct {
	MilliCPU int64 `json:"milliCPU,omitempty"`
	Memory   int64 `json:"memory,omitempty"`
	// Other has ephemeral storage, hugepages and extended resources.
	Other kubelet.Amounts `json:"other,omitempty"`
	Ports []HostPort      `json:"ports,omitempty"`
}

// HostPort is a port of the node's. An empty IP stands for every address.
type HostPort struct {
	IP       string          `json:"ip,omitempty"`
	Protocol corev1.Protocol `json:"protocol"`
	Port     int32           `json:"port"`
}

// FootprintOf adds up a pod's requests and lists its host ports.
func FootprintOf(pod *corev1.Pod) Footprint {
	var f Footprint
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}) {
		switch {
		case name == corev1.ResourceCPU:
			f.MilliCPU = MilliValue(quantity)
		case name == corev1.ResourceMemory:
			f.Memory = Value(quantity)
		case !quantity.IsZero():
			if f.Other == nil {
				f.Other = kubelet.Amounts{}
			}
			f.Other[kubelet.Resource(name)] = Value(quantity)
		}
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; kubelet.IsSidecar(container) {
			f.addPorts(container, pod.Spec.HostNetwork)
		}
	}
	for i := range pod.Spec.Containers {
		f.addPorts(&pod.Spec.Containers[i], pod.Spec.HostNetwork)
	}
	return f
}

func (f *Footprint) addPorts(container *corev1.Container, hostNetwork bool) {
	for _, spec := range container.Ports {
		port := HostPort{IP: spec.HostIP, Protocol: spec.Protocol, Port: spec.HostPort}
		if hostNetwork && port.Port == 0 {
			port.Port = spec.ContainerPort
		}
		if port.IP == "0.0.0.0" {
			port.IP = ""
		}
		if port.Protocol == "" {
			port.Protocol = corev1.ProtocolTCP
		}
		if port.Port > 0 {
			f.Ports = append(f.Ports, port)
		}
	}
}

func (f *Footprint) add(other Footprint) {
	f.MilliCPU += other.MilliCPU
	f.Memory += other.Memory
	for name, amount := range other.Other {
		f.Other[name] += amount
	}
	f.Ports = append(f.Ports, other.Ports...)
}

func (f Footprint) uses(port HostPort) bool {
	return slices.ContainsFunc(f.Ports, func(used HostPort) bool {
		return used.Port == port.Port && used.Protocol == port.Protocol && (used.IP == port.IP || used.IP == "" || port.IP == "")
	})
}

// maxAmount is more than any node has, and small enough that sums do not overflow.
const maxAmount = 1 << 50

// Value returns a quantity in whole units, rounded up, between 0 and 2^50.
func Value(quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() > maxAmount {
		return maxAmount
	}
	return max(quantity.Value(), 0)
}

// MilliValue is Value in thousandths.
func MilliValue(quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() > maxAmount/1000 {
		return maxAmount / 1000 * 1000
	}
	return max(quantity.MilliValue(), 0)
}
