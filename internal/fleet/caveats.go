package fleet

import (
	"slices"

	"github.com/numascout/numascout/kubelet/admission"
)

// Listing is nodes that share a remark.
type Listing struct {
	Remark string   `json:"remark"`
	Nodes  []string `json:"nodes"`
}

// Caveats is the nodes that an answer could not count, or counted with a warning.
type Caveats struct {
	// Unknown nodes count as no capacity, or as no more than is sure.
	Unknown  []Listing `json:"unknown,omitempty"`
	Warnings []Listing `json:"warnings,omitempty"`
}

func list(listings []Listing, remark, node string) []Listing {
	i := slices.IndexFunc(listings, func(l Listing) bool { return l.Remark == remark })
	if i < 0 {
		return append(listings, Listing{remark, []string{node}})
	}
	listings[i].Nodes = append(listings[i].Nodes, node)
	return listings
}

// NUMAOnlyRemark is the warning for nodes that were judged without the ordinary checks.
const NUMAOnlyRemark = "NUMA-only: the Node or its pods are missing, so requests were not added up"

func (c *Caveats) note(node string, filling *admission.Capacity) {
	if filling.Outcome == admission.Unknown {
		c.Unknown = list(c.Unknown, filling.Explanation, node)
	} else if filling.AtLeast {
		c.Unknown = list(c.Unknown, "it may take more replicas than were counted", node)
	}
	for _, warning := range filling.Warnings {
		c.Warnings = list(c.Warnings, warning, node)
	}
	if filling.NUMAOnly && filling.Outcome == admission.Admit {
		c.Warnings = list(c.Warnings, NUMAOnlyRemark, node)
	}
}

// CaveatsOf lists the nodes whose answer is unknown or comes with a warning.
func CaveatsOf(fits []NodeFit) (c Caveats) {
	for i := range fits {
		c.note(fits[i].Node, &fits[i].Capacity)
	}
	return c
}
