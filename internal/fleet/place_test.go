package fleet_test

import (
	"fmt"
	"testing"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/fleet/spread"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

func place(t *testing.T, f *fleet.Fleet, replicas int, spreads ...fleet.Spread) (fleet.Plan, string) {
	t.Helper()
	plan, err := f.Place(threeCPUs(), replicas, spreads, fleet.Grouping{})
	fixture.Must(t, err)
	text := ""
	for _, at := range plan.Nodes {
		text += fmt.Sprint(at.Node, at.NUMA, " ")
	}
	return plan, text
}

func TestPlacePrefersAnEvenSpreadThenTheLeastStranded(t *testing.T) {
	hosts := labs("a", "a", "b")
	hosts[1].Hold("snug", "2-4", mi, "0")
	if _, got := place(t, synthetic.Fleet(hosts...), 4, fleet.Spread{Key: fleet.KeyZone}); got != "n1[[1] [2]] n2[[1] [2]] " {
		t.Errorf("got %s", got)
	}
}

func TestPlaceClaimsNothingOfUnknownNodes(t *testing.T) {
	hosts := labs("a", "b")
	hosts[0].Topology.Taints = []kubelet.TaintKey{kubelet.TaintDrift}
	hosts[1].Topology.Taints = []kubelet.TaintKey{kubelet.TaintStale}
	f := synthetic.Fleet(hosts...)
	if plan, _ := place(t, f, 3); plan.Outcome != fleet.Placed || plan.Unknown[0].Nodes[0] != "n1" || plan.Warnings[0].Nodes[0] != "n0" {
		t.Errorf("got %+v", plan)
	}
	if plan, _ := place(t, f, 2, fleet.Spread{Key: fleet.KeyZone, Bounds: spread.Bounds{Min: 2}}); plan.Outcome != fleet.PlanNotKnown || plan.Short != 1 {
		t.Errorf("got %+v", plan)
	}
}

func TestWhatIf(t *testing.T) {
	hosts := labs("a", "a", "b", "c")
	for _, h := range hosts {
		h.Hold("hog-"+h.Node.Name, "2-15", 2000*mi, "0-1").Node.Spec.Unschedulable = true
	}
	hosts[0].AddMemory(3, kubelet.Memory, -1000*mi)
	f := synthetic.Fleet(hosts...)
	changed, err := f.WhatIf([]fleet.Addition{{Pool: "rt", Count: 3}}, []fleet.Removal{{Key: fleet.KeyZone, Value: "b"}}, fleet.Grouping{})
	fixture.Must(t, err)
	if plan, _ := place(t, changed, 9, fleet.Spread{Key: fleet.KeyZone}); fmt.Sprint(plan.Groups) != "[{zone map[a:6 c:3]}]" {
		t.Errorf("new nodes must be empty, usual, and in the zones that are left: got %+v", plan)
	}
	if plan, _ := place(t, f, 1); len(f.Nodes) != 4 || plan.Outcome != fleet.Impossible {
		t.Errorf("the original changed: %+v", plan)
	}
}
