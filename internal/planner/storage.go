package planner

import (
	"fmt"
	"slices"

	"github.com/numascout/numascout/internal/planner/volumes"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
)

// This file says what a count on each node leaves open about the pods' volumes.

// volumesOf takes the index of a StatefulSet's pod, or -1 for any pod that is new.
func (p *problem) volumesOf(w *workload.Workload, index int) volumes.Rule {
	if !w.HasVolumes() {
		return volumes.Rule{}
	}
	if p.storage == nil {
		p.storage = p.shared.volumes().Without(p.isGone)
	}
	return p.storage.RuleOf(w, index)
}

func (p *problem) uncheckedOfVolumes(placement []volumes.Placed) []kinds.Unchecked {
	if p.storage == nil {
		return nil
	}
	var rules []volumes.Rule
	for _, part := range p.parts {
		if part.Replicas > 0 {
			rules = append(rules, part.volumes)
		}
	}
	placement = slices.DeleteFunc(placement, func(placed volumes.Placed) bool { return placed.Node == nil || placed.Pods == 0 })
	return slices.Concat(volumes.Contended(rules), volumes.Overdrawn(placement), p.missingDrivers())
}

// missingDrivers looks for a node to which the scheduler may send a pod, and where its volume cannot be mounted.
func (p *problem) missingDrivers() (unchecked []kinds.Unchecked) {
	for _, parts := range p.partsOf {
		if driver, node := p.nodeWithoutDriver(parts); driver != "" {
			remark := fmt.Sprintf(
				"the scheduler may send %s to a node that lacks the CSI driver %q, such as %s",
				parts[0].Title(),
				driver,
				node,
			)
			unchecked = append(unchecked, kinds.Unchecked{Name: "csidriver/" + driver, Remark: remark})
		}
	}
	return unchecked
}

func (p *problem) nodeWithoutDriver(parts []*part) (driver, name string) {
	for index, node := range p.nodes[:p.open] {
		i := slices.IndexFunc(parts, func(part *part) bool {
			if part.Replicas == 0 || part.volumes.MissingDriver(node.Name) == "" {
				return false
			}
			most, _ := p.limitOn(part, index)
			return most > 0
		})
		if i >= 0 && node.outlook.Room(&p.sim, parts[i].candidate, 1).Replicas > 0 {
			return parts[i].volumes.MissingDriver(node.Name), node.Name
		}
	}
	return "", ""
}

// volumesPlaced returns where the layout has put its pods' volumes.
func (l *layout) volumesPlaced() (placement []volumes.Placed) {
	if l.storage == nil {
		return nil
	}
	for _, a := range l.assignments {
		placement = append(placement, volumes.Placed{Rule: &l.parts[a.part].volumes, Node: l.nodes[a.node].Object, Pods: 1})
	}
	return placement
}

// volumesOfCounts is for a problem of one workload, and takes how many of its pods go to each node. It is not known which
// pod goes where, so each counts as a new one, which needs the most.
func (p *problem) volumesOfCounts(podsOn func(node int) int) (placement []volumes.Placed) {
	if p.storage == nil {
		return nil
	}
	rule := p.volumesOf(&p.workloads[0], -1)
	for node := range p.open {
		placement = append(placement, volumes.Placed{Rule: &rule, Node: p.nodes[node].Object, Pods: podsOn(node)})
	}
	return placement
}
