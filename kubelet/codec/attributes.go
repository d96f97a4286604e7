package codec

import (
	"strconv"
	"strings"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// Format is the newest version of the numascout.dev/ attributes. It rises only when an older reader
// would draw a wrong conclusion from them; a new field alone does not raise it.
const Format = 2

// formatOf returns the oldest format whose readers understand all of the allocations.
func formatOf(allocations kubelet.Allocations) int {
	if allocations.HasDeviceCounts() || !allocations.HeldButFreeCPUs.IsEmpty() {
		return 2
	}
	return 1
}

// TypeMachine is the type of the root zone that holds what belongs to no socket: the kubelet's
// configuration and allocations, and devices without topology.
const TypeMachine cnr.ZoneType = "Machine"

// MachineKey identifies the one zone of TypeMachine.
func MachineKey() Key { return Key{TypeMachine, "machine"} }

// RejectionsAnnotation holds the state before recent rejections. It is no part of the zones, which a
// rejected pod leaves as they were.
const RejectionsAnnotation = kubelet.KeyPrefix + "refusals"

// PluginAnswersAnnotation holds the reporter plugins' last answers, from when an agent stops until the next one writes.
const PluginAnswersAnnotation = kubelet.KeyPrefix + "plugin-answers"

// Attributes named as Katalyst names them.
const (
	attrCPUs      = "cpu_lists"
	attrSockets   = "sockets"
	attrDistances = "numa_distance"
	attrDistance  = "distance"
)

// Attributes of our own. docs/reference/objects.md describes each.
const (
	attrFormat          = kubelet.KeyPrefix + "format"
	attrAgent           = kubelet.KeyPrefix + "agent"
	attrKubelet         = kubelet.KeyPrefix + "kubelet"
	attrSetup           = kubelet.KeyPrefix + "kubelet-setup"
	attrKernel          = kubelet.KeyPrefix + "kernel"
	attrAllocations     = kubelet.KeyPrefix + "books"
	attrFindings        = kubelet.KeyPrefix + "findings"
	attrFindingsOmitted = kubelet.KeyPrefix + "findings-omitted"
	attrCoverage        = kubelet.KeyPrefix + "audited"
	attrDRA             = kubelet.KeyPrefix + "dra"
	attrResourceControl = kubelet.KeyPrefix + "resctrl"
	attrAppArmor        = kubelet.KeyPrefix + "apparmor"
	attrL3IDsUnknown    = kubelet.KeyPrefix + "l3-ids-unknown"
	attrPCIeRoots       = kubelet.KeyPrefix + "pcie-roots"
	attrCores           = kubelet.KeyPrefix + "cores"
	attrLost            = kubelet.KeyPrefix + "lost"
	attrVendor          = kubelet.KeyPrefix + "vendor"
	attrDevice          = kubelet.KeyPrefix + "device"
	attrDriver          = kubelet.KeyPrefix + "driver"
	attrInterfaces      = kubelet.KeyPrefix + "interfaces"
	attrFunctions       = kubelet.KeyPrefix + "virtual-functions"
	attrNUMA            = kubelet.KeyPrefix + "numa"
	attrSource          = kubelet.KeyPrefix + "source"
)

type attributes []cnr.Attribute

// set leaves out an empty value: what is not known is not published.
func (a *attributes) set(name, value string) {
	if value != "" {
		*a = append(*a, cnr.Attribute{Name: name, Value: value})
	}
}

func (a *attributes) setCount(name string, count int) {
	if count > 0 {
		a.set(name, strconv.Itoa(count))
	}
}

func joinInts(values []int) string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = strconv.Itoa(value)
	}
	return strings.Join(words, ",")
}

// AreOurs reports whether any release of numascout wrote the zones.
func AreOurs(zones []cnr.Zone) bool {
	for i := range zones {
		if _, found := zones[i].Attribute(attrFormat); found {
			return true
		}
	}
	return false
}

func jsonText[T any](value T) string { return string(plainjson.Encode(value)) }
