package codec

import "github.com/numascout/numascout/api/cnr"

// additions holds what is to be merged into the zones of a tree, by their keys. The zero Key's
// children go to the root.
type additions map[Key]*cnr.Zone

func (a additions) to(key Key) *cnr.Zone {
	if a[key] == nil {
		a[key] = &cnr.Zone{}
	}
	return a[key]
}

// adopt adds a zone that is not hardware of ours under one that is.
func (a additions) adopt(parent Key, child cnr.Zone) {
	to := a.to(parent)
	to.Children = append(to.Children, child)
}

// graft returns the tree with the additions. It rewrites the lists of zones in place.
func (a additions) graft(zones []cnr.Zone) []cnr.Zone {
	// Children come first, so that the walk never meets a zone that was just added.
	var below func(zones []cnr.Zone)
	below = func(zones []cnr.Zone) {
		for i := range zones {
			below(zones[i].Children)
			if addition := a[keyOf(zones[i])]; addition != nil {
				zones[i] = mergeZone(zones[i], *addition)
			}
		}
	}
	below(zones)
	if root := a[Key{}]; root != nil {
		return MergeZones(zones, root.Children)
	}
	return zones
}

func walk(zones []cnr.Zone, visit func(*cnr.Zone)) {
	for i := range zones {
		visit(&zones[i])
		walk(zones[i].Children, visit)
	}
}

// markSource keeps FromCNR from taking an added zone for a PCI device of the machine.
func markSource(zone *cnr.Zone, source string) {
	if isPCI(keyOf(*zone)) {
		zone.Attributes = append(zone.Attributes, cnr.Attribute{Name: attrSource, Value: source})
	}
}
