package codec

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/api/cnr"
)

// pluginZones sorts plugins' zones into additions to our tree.
type pluginZones struct {
	additions
	ours sets.Set[Key]
	// counted is the resources that the ledger has in any zone.
	counted sets.Set[corev1.ResourceName]
}

func newPluginZones(ours []cnr.Zone) pluginZones {
	p := pluginZones{additions{}, sets.New[Key](), sets.New[corev1.ResourceName]()}
	walk(ours, func(zone *cnr.Zone) {
		p.ours.Insert(keyOf(*zone))
		for name := range zone.Resources.Allocatable {
			p.counted.Insert(name)
		}
	})
	return p
}

// add takes the zones apart.
func (p pluginZones) add(plugin string, zones []cnr.Zone) {
	for _, zone := range p.sift(plugin, Key{}, zones) {
		p.adopt(Key{}, zone)
	}
}

// sift returns the zones that are the plugin's own. One that is also ours is merged wherever we
// have it, which need not be where the plugin put it. A part of the machine that we don't have
// is dropped: a scheduler would place pods on it.
func (p pluginZones) sift(plugin string, parent Key, zones []cnr.Zone) (own []cnr.Zone) {
	for _, zone := range zones {
		key := keyOf(zone)
		if zone.Type == TypeMachine {
			continue
		}
		zone.Children = p.sift(plugin, key, zone.Children)
		zone.Attributes = slices.DeleteFunc(zone.Attributes, func(a cnr.Attribute) bool { return isOurKey(a.Name) })
		switch {
		case p.ours.Has(key):
			p.extend(key, zone)
		case !isStructural(zone.Type) && !looksUnhealthy(parent, zone):
			zone.Allocations = withoutEmpty(zone.Allocations)
			markSource(&zone, "plugin "+plugin)
			own = append(own, zone)
		}
	}
	return own
}

// extend adds to a zone of ours all that is neither the hardware's nor the ledger's to say.
func (p pluginZones) extend(key Key, zone cnr.Zone) {
	isLedgers := func(name corev1.ResourceName, _ resource.Quantity) bool {
		return !strings.Contains(string(name), "/") || p.counted.Has(name)
	}
	maps.DeleteFunc(zone.Resources.Capacity, isLedgers)
	maps.DeleteFunc(zone.Resources.Allocatable, isLedgers)
	for _, allocation := range zone.Allocations {
		maps.DeleteFunc(allocation.Requests, isLedgers)
	}
	to := p.to(key)
	to.Resources = MergeResources(to.Resources, zone.Resources)
	to.Allocations = append(to.Allocations, withoutEmpty(zone.Allocations)...)
	to.Children = append(to.Children, zone.Children...)
	to.Attributes = append(to.Attributes, slices.DeleteFunc(zone.Attributes, func(a cnr.Attribute) bool {
		return a.Name == attrCPUs || a.Name == attrSockets || a.Name == attrDistances
	})...)
	to.Siblings = append(to.Siblings, slices.DeleteFunc(zone.Siblings, func(s cnr.Sibling) bool {
		return key.Type == cnr.ZoneNUMA && s.Type == cnr.ZoneNUMA
	})...)
}

// withoutEmpty drops allocations without requests, on which Katalyst's scheduler panics.
func withoutEmpty(allocations []cnr.Allocation) []cnr.Allocation {
	return slices.DeleteFunc(allocations, func(a cnr.Allocation) bool { return len(a.Requests) == 0 })
}

// looksUnhealthy is true of a mere inventory entry whose pods Katalyst would evict: it takes a
// socket's NIC that offers no bandwidth for a broken one.
func looksUnhealthy(parent Key, zone cnr.Zone) bool {
	return parent.Type == cnr.ZoneSocket && zone.Type == cnr.ZoneNIC && len(zone.Resources.Allocatable) == 0
}

// isStructural reports whether only the agent may make zones of that type.
func isStructural(zoneType cnr.ZoneType) bool {
	return slices.ContainsFunc(
		[]cnr.ZoneType{cnr.ZoneSocket, cnr.ZoneNUMA, cnr.ZoneL3, TypeMachine},
		func(t cnr.ZoneType) bool {
			return strings.EqualFold(string(t), string(zoneType))
		},
	)
}
