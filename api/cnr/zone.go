package cnr

import corev1 "k8s.io/api/core/v1"

// ZoneType is a kind of zone. Any string is allowed.
type ZoneType string

// The zone types of Katalyst's that the agent publishes.
const (
	ZoneSocket  ZoneType = "Socket"
	ZoneNUMA    ZoneType = "Numa"
	ZoneL3      ZoneType = "L3CacheGroup"
	ZoneGPU     ZoneType = "GPU"
	ZoneNIC     ZoneType = "NIC"
	ZoneStorage ZoneType = "Storage"
)

// Zone is a part of the machine, what it offers and who holds it.
type Zone struct {
	Type        ZoneType     `json:"type"`
	Name        string       `json:"name"`
	Resources   Resources    `json:"resources,omitempty,omitzero"`
	Attributes  []Attribute  `json:"attributes,omitempty"`
	Allocations []Allocation `json:"allocations,omitempty"`
	// Children are zones. A CRD's schema cannot be recursive.
	//
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Children []Zone    `json:"children,omitempty"`
	Siblings []Sibling `json:"siblings,omitempty"`
}

// Resources is what a zone or a node offers.
type Resources struct {
	// An empty map is kept and a nil one dropped: Katalyst's scheduler panics on a Numa zone
	// without allocatable.

	// Allocatable is capacity less reservations, before any allocation.
	//
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitzero"`
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitzero"`
	// +listType=map
	// +listMapKey=packageName
	ResourcePackages []ResourcePackage `json:"resourcePackages,omitempty"`
	// +listType=map
	// +listMapKey=poolName
	ResourcePools []ResourcePool `json:"resourcePools,omitempty"`
}

// ResourcePackage is a named share of the resources.
type ResourcePackage struct {
	PackageName string              `json:"packageName"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	Attributes  []Attribute         `json:"attributes,omitempty"`
}

// ResourcePool is a named share of the resources, between two bounds.
type ResourcePool struct {
	PoolName       string              `json:"poolName"`
	MinAllocatable corev1.ResourceList `json:"minAllocatable,omitempty"`
	MaxAllocatable corev1.ResourceList `json:"maxAllocatable,omitempty"`
	Attributes     []Attribute         `json:"attributes,omitempty"`
}

// Attribute is a named fact about a zone.
type Attribute struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Allocation is what one pod holds in a zone.
type Allocation struct {
	// Consumer is namespace/name/uid.
	Consumer string              `json:"consumer"`
	Requests corev1.ResourceList `json:"requests,omitempty"`
}

// Sibling points at a neighbouring zone.
type Sibling struct {
	Type       ZoneType    `json:"type"`
	Name       string      `json:"name"`
	Attributes []Attribute `json:"attributes,omitempty"`
}

// Attribute returns the value of the zone's attribute of that name.
func (z *Zone) Attribute(name string) (value string, found bool) {
	for _, attribute := range z.Attributes {
		if attribute.Name == name {
			return attribute.Value, true
		}
	}
	return "", false
}
